// The WGSL library's exact operations, whether or not this driver needs them, and the defences against
// rewrites.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "core/text.h"
#include "probe/samples.h"
#include "probe/trials.h"
#include "webgpu/webgpu_fixture.h"

namespace samebits::test {
namespace {

using kernel::Builder;
using kernel::Value;
using probe::Trial;
using probe::Verdict;

class WebGpuArithmetic : public WebGpuTest {
 protected:
  static Target distrusting(bool has_64_bits) {
    Target weak = target();
    weak.has_exact_fma = weak.has_exact_divide = weak.has_exact_sqrt = weak.keeps_fma_chains = false;
    if (has_64_bits) return weak;
    for (const DType dtype : {DType::Int64, DType::UInt64, DType::Float64}) weak.support(dtype) = {};
    return weak;
  }

  static bool has(DType dtype) { return target().support(dtype).buffer != Support::Absent; }

  static void expect_exact(std::vector<Trial> trials, const Target& on) {
    std::erase_if(trials, [](const Trial& trial) { return !has(trial.operand) || !has(trial.result); });
    const std::vector<Verdict> verdicts = probe::TrialBatch(trials, on, 30'000).run(backend());
    for (std::size_t i = 0; i < trials.size(); ++i) {
      const Trial& trial = trials[i];
      EXPECT_EQ(verdicts[i], Verdict::Right) << cat(trial.op, " from ", trial.operand, " to ", trial.result);
    }
  }

  // Sums that cancel, and sums that land on or just beside a tie, which random operands never do.
  template <class Float, class Bits>
  static void expect_exact_fma_near_ties(const Target& on) {
    constexpr int kDigits = std::numeric_limits<Float>::digits;
    std::mt19937_64 random(1);
    const auto factor = [&] {
      const int digits = 1 + static_cast<int>(random() % kDigits);
      const Float sparse =
          1 + std::ldexp(static_cast<Float>(static_cast<int>(random() % 7) - 3), -digits - 1);
      const Float dense = 1 + std::ldexp(static_cast<Float>(random() >> (64 - digits)), -digits);
      return std::ldexp(random() % 2 == 0 ? sparse : -dense, static_cast<int>(random() % 9) - 4);
    };
    std::vector<Float> operands;
    for (int i = 0; i < 40'000; ++i) {
      const Float a = factor();
      const Float b = factor();
      const int distance = static_cast<int>(random() % (5 * kDigits)) - 3 * kDigits;
      const Float cancelling =
          std::bit_cast<Float>(static_cast<Bits>(std::bit_cast<Bits>(-a * b) + random() % 5 - 2));
      operands.insert(operands.end(), {a, b, i % 4 == 0 ? cancelling : std::ldexp(factor(), distance), 0});
    }

    Builder b;
    const auto rows = b.declare({.dtype = dtype_of<Float>});
    const Value row =
        b.apply(Op::Multiply, {b.position(kernel::Position::Group), b.integer({DType::Int32}, 4)});
    const auto at = [&](int column) { return b.apply(Op::Add, {row, b.integer({DType::Int32}, column)}); };
    b.store(rows, at(3), b.apply(Op::Fma, {b.load(rows, at(0)), b.load(rows, at(1)), b.load(rows, at(2))}));
    const Source source = emit::source(b.finish(), on);
    const Buffer buffer = upload(operands);
    launch(*backend().load(source.text, source.signature), {buffer}, std::ssize(operands) / 4);

    const std::vector<Float> x = download<Float>(buffer);
    for (std::size_t i = 0; i < x.size(); i += 4) {
      ASSERT_EQ(std::bit_cast<Bits>(x[i + 3]), std::bit_cast<Bits>(std::fma(x[i], x[i + 1], x[i + 2])))
          << std::hexfloat << x[i] << " * " << x[i + 1] << " + " << x[i + 2];
    }
  }
};

TEST_F(WebGpuArithmetic, DeclaresNothing) {
  EXPECT_THAT(target().deviations, testing::IsEmpty());
  const Target claimed = backend().claimed_target();
  for (const DType dtype : kAllDTypes) {
    EXPECT_EQ(target().support(dtype).arithmetic, claimed.support(dtype).arithmetic) << name(dtype);
  }
}

TEST_F(WebGpuArithmetic, BuildsExactFmaDivisionAndSquareRoot) {
  std::vector<Trial> trials;
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const Op op : {Op::Fma, Op::Divide, Op::Sqrt}) trials.push_back({op, dtype});
  }
  expect_exact(trials, distrusting(true));
}

TEST_F(WebGpuArithmetic, AddsAndMultipliesThroughFmas) {
  Target trusting = target();
  trusting.keeps_fma_chains = true;
  expect_exact({{Op::Add}, {Op::Subtract}, {Op::Multiply}, {Op::Add, DType::Float64}}, trusting);
}

TEST_F(WebGpuArithmetic, NeedsNo64BitTypeForThem) {
  expect_exact({{Op::Fma}, {Op::Divide}, {Op::Sqrt}, {Op::MultiplyHigh, DType::UInt32}}, distrusting(false));
  const std::string text = probe::TrialBatch({{Op::Fma}, {Op::Exp}}, distrusting(false), 1).text();
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("[iuf]64")));
}

TEST_F(WebGpuArithmetic, FmaRoundsOnceNearTies) {
  expect_exact_fma_near_ties<float, std::uint32_t>(distrusting(false));
  if (!has(DType::Float64)) return;
  expect_exact_fma_near_ties<float, std::uint32_t>(distrusting(true));
  expect_exact_fma_near_ties<double, std::uint64_t>(distrusting(true));
}

TEST_F(WebGpuArithmetic, ComparesRoundsAndCastsSubnormalsExactly) {
  std::vector<Trial> trials;
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const Op op : {Op::Equal, Op::NotEqual, Op::Less, Op::GreaterEqual})
      trials.push_back({op, dtype, DType::Bool});
    for (const Op op : {Op::Floor, Op::Ceil, Op::Trunc, Op::Round, Op::Minimum})
      trials.push_back({op, dtype});
    for (const DType other :
         {DType::Int32, DType::UInt32, DType::Int64, DType::UInt64, DType::Float32, DType::BFloat16}) {
      trials.insert(trials.end(), {{Op::Cast, dtype, other}, {Op::Cast, other, dtype}});
    }
  }
  expect_exact(trials, target());
}

TEST_F(WebGpuArithmetic, SurvivesTheDriversRewrites) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<float> inputs{1, 0x1p30F, NAN, kInfinity, -0.0F, 1 + 0x1p-12F, 5};
  Builder b;
  const auto in = b.declare({.dtype = DType::Float32});
  const auto out = b.declare({.dtype = DType::Float32});
  const auto x = [&](int i) { return b.load(in, b.integer({DType::Int32}, i)); };
  const auto constant = [&](float value) {
    return b.constant({DType::Float32}, std::bit_cast<std::uint32_t>(value));
  };
  const Value square = b.apply(Op::Multiply, {x(5), x(5)});
  const Value infinite = x(3);
  const std::vector<std::pair<Value, float>> cases{
      {b.apply(Op::Subtract, {b.apply(Op::Add, {x(0), x(1)}), x(1)}), 0},
      {b.apply(Op::Multiply, {x(2), constant(0)}), NAN},
      {b.apply(Op::Subtract, {infinite, infinite}), NAN},
      {b.apply(Op::Divide, {infinite, infinite}), NAN},
      {b.apply(Op::Add, {x(4), constant(0)}), 0},
      {b.apply(Op::Add, {square, constant(-1)}), 0x1p-11F},
      {b.apply(Op::Divide, {x(6), constant(3)}), 5.0F / 3},
      {b.apply(Op::Add, {x(0), constant(-kInfinity)}), -kInfinity},
      {b.cast(b.apply(Op::NotEqual, {x(2), x(2)}), DType::Float32), 1},
      {b.cast(b.cast(x(5), DType::Float16), DType::Float32), 1}};
  for (std::size_t i = 0; i < cases.size(); ++i) b.store(out, b.integer({DType::Int32}, i), cases[i].first);

  const Buffer output = backend().allocate(cases.size() * sizeof(float));
  launch(*build(b), {upload(inputs), output}, 1);
  const std::vector<std::uint32_t> results = download<std::uint32_t>(output);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_TRUE(
        probe::is_same_value(DType::Float32, results[i], std::bit_cast<std::uint32_t>(cases[i].second)))
        << "case " << i << " gave " << std::bit_cast<float>(results[i]);
  }
}

}  // namespace
}  // namespace samebits::test
