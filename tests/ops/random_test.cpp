#include "samebits/random.h"

#include <algorithm>
#include <cmath>

#include "ops/expectations.h"
#include "ops/philox.h"
#include "samebits/compile.h"

namespace samebits::test {
namespace {

using enum DType;

Array key_of(std::int64_t seed) { return random::key(seed, reference_device()); }

/// Kolmogorov and Smirnov's statistic, scaled so that a right distribution exceeds 1.95 once in 1000 times.
double distance_from(double (*cdf)(double), const Array& draws) {
  std::vector<double> values = astype(draws, Float64).to_vector<double>();
  std::sort(values.begin(), values.end());
  const auto count = static_cast<double>(values.size());
  double rank = 0;
  double distance = 0;
  for (const double value : values) {
    distance = std::max({distance, cdf(value) - rank / count, (rank + 1) / count - cdf(value)});
    ++rank;
  }
  return distance * std::sqrt(count);
}

TEST(Philox, GivesThePublishedVectors) {
  // The known-answer tests of Random123, one in each column.
  const auto words = [](const Bits& bits) { return from_bits(bits, UInt32); };
  const auto block = ops::philox({words({0, 0xFFFFFFFF, 0x243F6A88}), words({0, 0xFFFFFFFF, 0x85A308D3}),
                                  words({0, 0xFFFFFFFF, 0x13198A2E}), words({0, 0xFFFFFFFF, 0x03707344})},
                                 {words({0, 0xFFFFFFFF, 0xA4093822}), words({0, 0xFFFFFFFF, 0x299F31D0})});
  EXPECT_EQ(bits_of(block[0]), (Bits{0x6627E8D5, 0x408F276D, 0xD16CFE09}));
  EXPECT_EQ(bits_of(block[1]), (Bits{0xE169C58D, 0x41C83B0E, 0x94FDCCEB}));
  EXPECT_EQ(bits_of(block[2]), (Bits{0xBC57AC4C, 0xA20BC7C6, 0x5001E420}));
  EXPECT_EQ(bits_of(block[3]), (Bits{0x9B00DBD8, 0x6D5451FD, 0x24126EA1}));
  EXPECT_EQ(bits_of(random::bits(key_of(0), {}, UInt64)), Bits{0x6627E8D5'E169C58D});
}

TEST(RandomKeys, AreTheSeedsWords) {
  EXPECT_EQ(bits_of(key_of(0x5'0000'0007)), (Bits{7, 5}));
  EXPECT_EQ(bits_of(key_of(-2)), (Bits{0xFFFFFFFE, 0xFFFFFFFF}));
  EXPECT_EQ(bits_of(random::key(vector_of({-2, 3}, Int8))), (Bits{0xFFFFFFFE, 0xFFFFFFFF, 3, 0}));
}

TEST(RandomKeys, TakeAnySeedOf64Bits) {
  const auto compiled = compile([](const Array& x, const Scalar& seed) { return random::key(seed) + x; });
  const Array zero = vector_of({0}, UInt32);
  for (const std::uint64_t bits :
       {UINT64_MAX, std::uint64_t{1} << 63, std::uint64_t{0x9E37'79B9'7F4A'7C15}, UINT64_MAX / 2}) {
    const Bits words{bits & 0xFFFFFFFF, bits >> 32};
    for (const Scalar& seed : {Scalar(bits), Scalar(static_cast<std::int64_t>(bits))}) {
      EXPECT_EQ(bits_of(random::key(seed, reference_device())), words);
      EXPECT_EQ(bits_of(compiled(zero, seed)), words);
      EXPECT_TRUE(same_bits(random::fold_in(key_of(1), seed),
                            random::fold_in(key_of(1), from_bits({bits}, UInt64, {}))));
    }
  }
}

TEST(RandomKeys, DeriveDistinctKeys) {
  const Array key = key_of(1);
  const Array folded = random::fold_in(key, counting({100}, Int32));
  EXPECT_TRUE(same_bits(slice(folded, {42}), random::fold_in(key, 42)));
  Bits words = bits_of(concat({folded, random::split(key, 100), random::bits(key, {100, 2})}));
  std::sort(words.begin(), words.end());
  EXPECT_EQ(std::adjacent_find(words.begin(), words.end()), words.end());
}

TEST(RandomKeys, GiveTheSameAloneAndInABatch) {
  const Array keys = random::split(key_of(2), 5);
  const Array logits = random::normal(key_of(3), {5, 300});
  for (int row = 0; row < 5; ++row) {
    const Array key = slice(keys, {row});
    EXPECT_TRUE(same_bits(slice(random::normal(keys, {2, 3}), {row}), random::normal(key, {2, 3})));
    EXPECT_TRUE(same_bits(slice(random::categorical(keys, logits), {row}),
                          random::categorical(key, slice(logits, {row}))));
  }
}

TEST(RandomDraws, AreUniform) {
  for (const DType dtype : {Float32, Float64}) {
    EXPECT_LT(distance_from([](double x) { return (x + 1) / 4; },
                            random::uniform(key_of(4), {50'000}, dtype, -1, 3)),
              1.95);
  }
  const Array x = random::uniform(key_of(5), {50'001}, Float64) - 0.5;
  const double correlation = 12 * mean(slice(x, {Slice{1}}) * slice(x, {Slice{0, -1}})).item().value();
  EXPECT_LT(std::fabs(correlation) * std::sqrt(50'000), 3.3);
}

TEST(RandomDraws, StayBelowTheUpperBound) {
  EXPECT_HOLDS(max(random::uniform(key_of(6), {5000}, BFloat16)), {}, {1 - 0x1p-8}, BFloat16);
  EXPECT_HOLDS(max(random::uniform(key_of(6), {5000}, BFloat16, 100, 101)), {}, {100.5}, BFloat16);
}

TEST(RandomDraws, AreNormal) {
  for (const DType dtype : {Float32, Float64}) {
    EXPECT_LT(distance_from([](double x) { return std::erfc(-x / std::sqrt(2)) / 2; },
                            random::normal(key_of(7), {50'000}, dtype)),
              1.95);
  }
}

TEST(RandomDraws, FollowTheLogits) {
  constexpr int kDraws = 20'000;
  const std::vector<double> chances{0.5, 0.25, 0, 0.2, 0.04, 0.01};
  const Array tokens = random::categorical(key_of(8), broadcast_to(log(vector_of(chances)) + 3, {kDraws, 6}));
  double chi_squared = 0;
  for (int token = 0; token < 6; ++token) {
    const double excess = count_nonzero(tokens == token).item().value() - kDraws * chances[token];
    if (excess != 0) chi_squared += excess * excess / (kDraws * chances[token]);
  }
  EXPECT_LT(chi_squared, 18.47);  // exceeded once in 1000 times with 4 degrees of freedom
}

TEST(RandomDraws, SpanARangeWhoseWidthOverflows) {
  for (const auto& [dtype, bound] : {std::pair{Float32, 3e38}, {BFloat16, 3e38}, {Float64, 1.5e308}}) {
    const Array narrower = random::uniform(key_of(0), {100}, dtype, -bound / 4, bound / 4);
    EXPECT_TRUE(same_bits(random::uniform(key_of(0), {100}, dtype, -bound, bound), narrower * 4));
  }
}

TEST(RandomDraws, RefuseARangeThatTheDTypeCannotHold) {
  const Array key = key_of(0);
  EXPECT_ERROR(ValueError, "random.uniform: the range from 0 to inf does not fit in float64",
               random::uniform(key, {}, Float64, 0, inf));
  EXPECT_ERROR(ValueError, "random.uniform: the range from -1e+39 to 0 does not fit in float32",
               random::uniform(key, {}, Float32, -1e39, 0));
  EXPECT_ERROR(ValueError, "random.uniform: the range from 0 to 100000 does not fit in float16",
               random::uniform(key, {}, Float16, 0, 100'000));
  EXPECT_TRUE(same_bits(random::uniform(key, {9}, Float16, 0, 65'536),
                        random::uniform(key, {9}, Float16, 0, 32'768) * 2));
}

TEST(RandomDraws, NeverChooseATokenThatIsRuledOut) {
  const Array logits = shaped({4, 3}, {-inf, 0, nan, -inf, inf, inf, -inf, -3e38, -inf, -inf, -inf, -inf});
  EXPECT_HOLDS(random::categorical(key_of(0), logits), {4}, {2, 1, 1, 0}, Int64);
}

TEST(RandomDraws, RefuseBadArguments) {
  const Array key = key_of(0);
  EXPECT_ERROR(TypeError, "random.key takes an integer, not 0.5", random::key(0.5));
  EXPECT_ERROR(TypeError, "random.fold_in takes integers, not float32", random::fold_in(key, counting({1})));
  EXPECT_ERROR(TypeError, "random.bits: a key is uint32, not float32; make one with random.key",
               random::bits(counting({2})));
  EXPECT_ERROR(ShapeError, "random.split: a key's last axis has size 2, but the shape is (2, 3)",
               random::split(counting({2, 3}, UInt32)));
  EXPECT_ERROR(TypeError, "random.bits makes unsigned integers, not int32", random::bits(key, {}, Int32));
  EXPECT_ERROR(TypeError, "random.normal makes floats, not bool", random::normal(key, {}, Bool));
  EXPECT_ERROR(ValueError, "random.uniform: the range from 2 to 1 is empty",
               random::uniform(key, {}, Float32, 2, 1));
  EXPECT_ERROR(ShapeError, "random.categorical: keys of shape (2, 2) do not fit logits of shape (3, 4)",
               random::categorical(random::split(key), counting({3, 4})));
  EXPECT_ERROR(TypeError, "random.categorical: logits are floats, not int8",
               random::categorical(key, counting({3}, Int8)));
  EXPECT_ERROR(ValueError, "random.categorical: logits of shape (1, 0) leave nothing to choose from",
               random::categorical(key, counting({1, 0})));
}

}  // namespace
}  // namespace samebits::test
