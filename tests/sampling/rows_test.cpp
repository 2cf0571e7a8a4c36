// Settings that differ from row to row, log-probabilities and penalties.

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "samebits/compile.h"
#include "samebits/ops.h"
#include "samebits/random.h"
#include "samebits/sampling.h"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using Integers = std::vector<std::int64_t>;
using enum DType;

/// One row for each mix of settings, with some that only float64 tells from a step that is off.
struct Batch {
  explicit Batch(const std::vector<int>& top_ks, const std::vector<double>& top_ps) {
    for (const double temperature : {0.0, 1e-50, 0.6, 40.0}) {
      for (const int k : top_ks) {
        for (const double top_p : top_ps) {
          for (const double min_p : {0.0, 0.3})
            rows.push_back({temperature, k > 0 ? std::optional<Dim>(k) : std::nullopt, top_p, min_p});
        }
      }
    }
  }

  [[nodiscard]] RowSamplingOptions arrays() const {
    const auto column = [&](DType dtype, const auto& read) {
      std::vector<double> values;
      values.reserve(rows.size());
      for (const SamplingOptions& row : rows) values.push_back(Scalar(read(row)).value());
      return vector_of(values, dtype);
    };
    return {column(Float64, [](const auto& row) { return row.temperature; }),
            column(Int32, [](const auto& row) { return row.top_k.value_or(0); }),
            column(Float64, [](const auto& row) { return row.top_p; }),
            column(Float64, [](const auto& row) { return row.min_p; })};
  }

  std::vector<SamplingOptions> rows;
};

Array row_keys(const Dim& rows) { return random::split(random::key(3, reference_device()), rows); }

TEST(Rows, EachGetsWhatItGetsAlone) {
  const Batch batch({0, 1, 7, 45}, {1.0, 1 - 1e-12, 0.7, 1e-60});
  const Array keys = row_keys(batch.rows.size());
  for (const DType dtype : {BFloat16, Float64}) {
    const Array logits = random_array(dtype, {batch.rows.size(), 45}, Mix::Ordinary, 1);
    const Array tokens = sample_rows(keys, logits, batch.arrays());
    const Array scores = log_probability(logits, tokens, batch.arrays());
    EXPECT_TRUE(all(isfinite(scores)));
    for (int i = 0; i < std::ssize(batch.rows); ++i) {
      const auto& [temperature, k, top_p, min_p] = batch.rows[i];
      const Array row = slice(logits, {i});
      const Array token = sample(slice(keys, {i}), row, batch.rows[i]);
      EXPECT_TRUE(same_bits(slice(tokens, {i}), token)) << i;
      const RowSamplingOptions alone{temperature, k ? std::optional<Operand>(*k) : std::nullopt, top_p,
                                     min_p};
      EXPECT_TRUE(same_bits(slice(scores, {i}), log_probability(row, token, alone))) << i;
    }
  }
}

TEST(Rows, ThatShareAKeyGetWhatPlainNumbersGive) {
  const Batch batch({0, 5, 12}, {1.0, 0.7});
  const Array keys = row_keys(batch.rows.size());
  const Array logits = random_array(Float32, {batch.rows.size(), 4, 20}, Mix::Ordinary, 2);
  const Array tokens = sample_rows(keys, logits, batch.arrays());
  for (int i = 0; i < std::ssize(batch.rows); ++i)
    EXPECT_TRUE(same_bits(slice(tokens, {i}), sample(slice(keys, {i}), slice(logits, {i}), batch.rows[i])))
        << i;
}

TEST(Rows, TheBoundChangesNoBit) {
  const Array keys = row_keys(3).to(Device());
  const Array logits = random::normal(keys, {2500});
  const Array k = asarray<int>({1100, 3, 60});
  const auto compiled = compile([](const Array& key, const Array& x, const Array& top_k, const Dim& bound) {
    const RowSamplingOptions options{.top_k = top_k, .top_p = 0.95, .max_top_k = bound};
    return log_probability(x, sample_rows(key, x, options), options);
  });
  const Array unbounded = compiled(keys, logits, k, 2500);
  EXPECT_TRUE(all(isfinite(unbounded)));
  EXPECT_TRUE(same_bits(compiled(keys, logits, k, 1100), unbounded));
  EXPECT_TRUE(
      same_bits(compiled(slice(keys, {Slice{1}}), slice(logits, {Slice{1}}), slice(k, {Slice{1}}), 60),
                slice(unbounded, {Slice{1}})));
}

TEST(Rows, InATraceABadSettingSpoilsOnlyItsRow) {
  const auto compiled = compile(
      [](const Array& key, const Array& x, const Array& temperature, const Array& k, const Array& top_p,
         const Array& min_p) { return sample_rows(key, x, {temperature, k, top_p, min_p, 3}); });
  const Array logits = broadcast_to(vector_of({0, 0, 99, 0, 0}), {9, 5});
  const Array tokens =
      compiled(row_keys(9), logits, vector_of({1, -1, nan, 1, 1, 1, 1, 1, 0}),
               vector_of({3, 0, 0, -1, 4, 0, 2, 0, 0}, Int64), vector_of({0.5, 1, 1, 1, 1, 0.5, 0, 1, 1}),
               vector_of({0, 0, 0, 0, 0, 0, 0, 2, 1}));
  EXPECT_EQ(tokens.to_vector<std::int64_t>(), (Integers{2, 5, 5, 5, 5, 5, 5, 5, 2}));
}

TEST(Rows, NameWhatIsWrong) {
  const Array logits = zeros({2, 3}, Float32, reference_device());
  const auto message = [&](const RowSamplingOptions& options) -> std::string {
    try {
      sample_rows(row_keys(2), logits, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  using testing::HasSubstr;
  EXPECT_THAT(message({.temperature = vector_of({1, -2})}), HasSubstr("element 1 of temperature is -2"));
  EXPECT_THAT(message({.top_k = vector_of({4, 0}, Int32)}), HasSubstr("must be from 0 to 3"));
  EXPECT_THAT(message({.top_k = vector_of({1, 1})}), HasSubstr("top_k holds integers"));
  EXPECT_THAT(message({.top_p = vector_of({1, nan})}), HasSubstr("element 1 of top_p"));
  EXPECT_THAT(message({.min_p = vector_of({0, 0, 0})}), HasSubstr("min_p has the shape (3,)"));
  EXPECT_THAT(message({.top_p = vector_of({1, 0.5}), .max_top_k = 2}), HasSubstr("ranks 3 tokens"));
  EXPECT_THROW(log_probability(logits, vector_of({0, 3}, Int32)), IndexError);
  EXPECT_THROW(log_probability(logits, vector_of({0}, Int32)), ShapeError);
  EXPECT_THROW(log_probability(logits, vector_of({0, 1})), TypeError);
  EXPECT_THROW(penalize(logits, logits), TypeError);
  EXPECT_THROW(penalize(logits, vector_of({0, 1, 2}, Int32)), ShapeError);
  EXPECT_THROW(penalize(logits, logits > 0, {.repetition = vector_of({1, 0})}), ValueError);
  EXPECT_THROW(penalize(logits, logits > 0, {.presence = inf}), ValueError);
}

TEST(LogProbability, IsThatOfWhatTheSettingsLeave) {
  const Array logits = broadcast_to(log(vector_of({0.1, 0.4, 0.2, 0.3})), {4, 4});
  const Array each = vector_of({0, 1, 2, -1}, Int32);
  const auto expect = [&](const RowSamplingOptions& options, const std::vector<float>& probabilities) {
    EXPECT_THAT(exp(log_probability(logits, each, options)).to_vector<float>(),
                testing::Pointwise(testing::FloatNear(1e-6F), probabilities));
  };
  expect({.temperature = 0}, {0, 1, 0, 0});
  expect({.temperature = 0.5}, {1 / 30.F, 16 / 30.F, 4 / 30.F, 9 / 30.F});
  expect({.top_k = 3}, {0, 4 / 9.F, 2 / 9.F, 3 / 9.F});
  expect({.top_p = 0.6}, {0, 4 / 7.F, 0, 3 / 7.F});
  expect({.min_p = 0.3}, {0, 4 / 9.F, 2 / 9.F, 3 / 9.F});
  EXPECT_TRUE(same_bits(log_probability(logits, each), log_softmax(slice(logits, {0}))));
}

TEST(Penalties, ApplyInOrderToTokensThatOccurred) {
  const Array logits = broadcast_to(vector_of({6, -6, 6, -inf, 0}, BFloat16), {2, 5});
  const Array counts = broadcast_to(vector_of({1, 3, 0, 2, 1}, UInt8), {2, 5});
  const Array result =
      penalize(logits, counts, {vector_of({2, 1}), vector_of({0.5, 0}), vector_of({0.25, 0})});
  EXPECT_TRUE(
      same_bits(result, reshape(vector_of({2.25, -13.75, 6, -inf, -0.75, 6, -6, 6, -inf, 0}), {2, 5})));
}

}  // namespace
}  // namespace samebits::test
