#include "samebits/sampling.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "samebits/compile.h"
#include "samebits/ops.h"
#include "samebits/random.h"
#include "sampling/speed.h"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using Tokens = std::vector<std::int64_t>;

const SamplingOptions kUsual{.temperature = 0.8, .top_k = 50, .top_p = 0.9};

Array keys_for(int rows, Device device) {
  return random::split(random::key(7, reference_device()), rows).to(device);
}

class Sampling : public testing::TestWithParam<Device> {};

TEST_P(Sampling, PicksTheTokensThatTheReferenceDoes) {
  if (is_test_driver(GetParam())) GTEST_SKIP() << "its hand-written kernels are top_k's, which run here";
  const Array logits = random_array(DType::Float32, {3, 1700}, Mix::Ordinary, 1);
  EXPECT_TRUE(same_bits(sample(keys_for(3, GetParam()), logits.to(GetParam()), kUsual),
                        sample(keys_for(3, reference_device()), logits, kUsual)));
}

TEST_P(Sampling, ARowGetsOneTokenAloneAndInABatch) {
  if (runs_slowly(GetParam())) GTEST_SKIP() << "too slow here";
  const Array keys = keys_for(32, GetParam());
  const Array logits = random::normal(random::key(1, GetParam()), {32, 151'936}) * 2;
  const auto compiled = compile([](const Array& key, const Array& x) { return sample(key, x, kUsual); });
  const Tokens together = sample(keys, logits, kUsual).to_vector<std::int64_t>();
  EXPECT_EQ(sample(keys.to(Device()), logits.to(Device()), kUsual).to_vector<std::int64_t>(), together);
  for (int row = 0; row < 32; ++row) {
    const Array alone = compiled(slice(keys, {row}).copy(), slice(logits, {row}).copy());
    EXPECT_EQ(alone.item().value(), together[row]);
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Sampling, testing::ValuesIn(devices_under_test()),
                         [](const auto& each) { return test_name(each.param); });

const std::vector<double> kProbabilities{0.05, 0.3, 0.02, 0.15, 0.1, 0.25, 0.1, 0.03};

/// Tests that only the tokens in `kept` are drawn, and those as often as they should be.
void check_distribution(const SamplingOptions& options, const std::vector<int>& kept) {
  constexpr int kDraws = 20'000;
  // What chi-squared exceeds once in a thousand times, by its degrees of freedom.
  constexpr std::array kCritical{0.0, 10.83, 13.82, 16.27, 18.47, 20.52, 22.46, 24.32};
  const Array logits = broadcast_to(log(vector_of(kProbabilities)).to(Device()), {kDraws, 8}).copy();
  std::vector<int> counts(8);
  for (const auto token : sample(keys_for(kDraws, Device()), logits, options).to_vector<std::int64_t>())
    ++counts.at(token);

  const auto weight = [&](int token) {
    return std::pow(kProbabilities[token], 1 / options.temperature.value());
  };
  const double total = std::transform_reduce(kept.begin(), kept.end(), 0.0, std::plus(), weight);
  double chi_squared = 0;
  int drawn = 0;
  for (const int token : kept) {
    const double expected = kDraws * weight(token) / total;
    chi_squared += std::pow(counts[token] - expected, 2) / expected;
    drawn += counts[token];
  }
  EXPECT_EQ(drawn, kDraws);
  EXPECT_LE(chi_squared, kCritical.at(kept.size() - 1));
}

TEST(Distribution, Temperature) { check_distribution({.temperature = 2.0}, {0, 1, 2, 3, 4, 5, 6, 7}); }
TEST(Distribution, TopK) { check_distribution({.top_k = 4}, {1, 5, 3, 4}); }  // 4 ties with 6
TEST(Distribution, TopP) { check_distribution({.top_p = 0.6}, {1, 5, 3}); }
TEST(Distribution, MinP) { check_distribution({.min_p = 0.15}, {1, 5, 3, 4, 6, 0}); }
// Squared, the first four are 0.49, 0.34, 0.12 and 0.05 of their sum.
TEST(Distribution, TopPActsOnWhatTemperatureAndTopKLeave) {
  check_distribution({.temperature = 0.5, .top_k = 4, .top_p = 0.8}, {1, 5});
}

TEST(Sample, ExtremeSettingsLeaveTheLikeliestToken) {
  const Array logits = broadcast_to(vector_of({1, -INFINITY, 3, 2.9}), {20, 4});
  for (const SamplingOptions& options : std::vector<SamplingOptions>{{.temperature = 0},
                                                                     {.temperature = 1e-60},
                                                                     {.temperature = 2e-38},
                                                                     {.top_k = 1},
                                                                     {.top_p = 1e-60},
                                                                     {.min_p = 1}}) {
    EXPECT_EQ(sample(keys_for(20, reference_device()), logits, options).to_vector<std::int64_t>(),
              Tokens(20, 2));
  }
}

TEST(Sample, SettingsChangeWithoutATraceAndAreStillChecked) {
  const auto compiled =
      compile([](const Array& key, const Array& x, const Scalar& temperature, const Scalar& p) {
        return sample(key, x, {.temperature = temperature, .top_k = 5, .top_p = p});
      });
  const Array keys = keys_for(9, reference_device());
  const Array logits = random_array(DType::Float16, {9, 20}, Mix::Ordinary, 2);
  for (const double x : {0.3, 0.7, 0.95})
    EXPECT_TRUE(same_bits(compiled(keys, logits, 2 * x, x), sample(keys, logits, {2 * x, 5, x})));
  EXPECT_EQ(compiled.stats().traces, 1);
  EXPECT_THROW(compiled(keys, logits, -1.0, 0.5), ValueError);
  EXPECT_THROW(compiled(keys, logits, 1.0, NAN), ValueError);
}

TEST(Sample, ARowWithNoFiniteMaximumGetsItsArgmax) {
  const Array logits = reshape(vector_of({-inf, 0,    nan,  0,   -inf, inf,  nan,  nan,    //
                                          -inf, 0,    inf,  inf, -inf, -inf, -inf, -3e38,  //
                                          -inf, -inf, -inf, -inf}),
                               {5, 4});
  const Array keys = keys_for(5, reference_device());
  const Tokens expected{2, 2, 2, 3, 0};
  const auto by_row = [](const Scalar& value) { return full({5}, value, {}, reference_device()); };
  for (const SamplingOptions& options : std::vector<SamplingOptions>{
           {}, {.temperature = 0}, {.top_k = 3}, {.top_p = 0.5}, {.min_p = 0.1}, {3e38, 4, 0.9, 0.5}}) {
    EXPECT_EQ(sample(keys, logits, options).to_vector<std::int64_t>(), expected);
    const RowSamplingOptions arrays{by_row(options.temperature), by_row(options.top_k.value_or(0)),
                                    by_row(options.top_p), by_row(options.min_p)};
    EXPECT_EQ(sample_rows(keys, logits, arrays).to_vector<std::int64_t>(), expected);
  }
}

TEST(Sample, NamesWhatIsWrong) {
  const Array key = random::key(0, reference_device());
  const Array logits = vector_of({1, 2, 3});
  const auto refuses = [&](const SamplingOptions& options, const char* cause) {
    EXPECT_THAT([&] { sample(key, logits, options); },
                testing::ThrowsMessage<ValueError>(testing::HasSubstr(cause)));
  };
  for (const double bad : {-0.5, double{NAN}, double{INFINITY}}) {
    refuses({.temperature = bad}, "temperature");
    refuses({.top_p = bad}, "top_p");
    refuses({.min_p = bad}, "min_p");
  }
  refuses({.top_p = 0}, "top_p");
  refuses({.top_k = 0}, "top_k is 0, but must be from 1 to 3");
  refuses({.top_k = 4}, "top_k is 4");
  EXPECT_THROW(sample(logits, logits), TypeError);
  EXPECT_THROW(sample(key, key), TypeError);
  EXPECT_THROW(sample(random::split(key, 3), logits), ShapeError);
  EXPECT_THROW(sample(key, vector_of({})), ValueError);
}

}  // namespace
}  // namespace samebits::test
