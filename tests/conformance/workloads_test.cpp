// What inference engines write, and the benchmark's workloads: each is one kernel, and one trace serves all
// sizes.

#include <cmath>

#include "conformance/suite.h"
#include "core/access.h"
#include "registry/devices.h"

namespace samebits::test {
namespace {

using enum DType;
using Arrays = std::vector<Array>;

/// What an argument looks like, for R rows and C columns.
enum class Kind : std::uint8_t {
  Matrix,
  NonNegative,
  Transposed,
  Row,
  HalfMatrix,
  HalfRow,
  Labels,
  Packed,
  Groups,
  Real,
  Integer
};
using enum Kind;

struct Workload {
  const char* name;
  std::vector<Kind> arguments;
  Arrays (*body)(Inputs);
  int most_gpu_kernels = 1;
  int most_cpu_kernels = 1;
};

constexpr int kGroup = 32;

Array f32(const Array& x) { return astype(x, Float32); }
Array row_sum(const Array& x) { return sum(x, -1, true); }
Array row_mean(const Array& x) { return mean(x, -1, true); }
Array row_max(const Array& x) { return max(x, -1, true); }
Array gelu_erf(const Array& x) { return x * (1 + erf(x / 1.4142135623730951)) / 2; }
Array gelu_tanh(const Array& x) { return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x))); }

Array rotate(const Array& x, const Array& cosine, const Array& sine) {
  const Arrays halves = split(x, 2, -1);
  return concat({halves[0] * cosine - halves[1] * sine, halves[1] * cosine + halves[0] * sine}, -1);
}

Arrays rope_with_offset(Inputs in) {
  const Array& x = in[0];
  const Array positions = f32(arange(x.shape(0), Int32, x.device()) + in.scalar(1));
  const Dim half = x.shape(1) / 2;
  const Array frequencies =
      exp(f32(arange(half, Int32, x.device())) * (Scalar(-9.210340371976184) / Scalar(half)));
  const Array angles = expand_dims(positions, 1) * frequencies;
  return {astype(rotate(f32(x), cos(angles), sin(angles)), x.dtype())};
}

/// Eight 4-bit weights to a word, with a scale and a bias for each group.
Arrays quantised_matvec(Inputs in) {
  const Dim& rows = in[0].shape(0);
  const Array nibbles = (expand_dims(in[0], -1) >> arange(0, 32, 4, UInt32, in[0].device())) & 15;
  const Array groups = astype(reshape(nibbles, {rows, -1, kGroup}), in[1].dtype());
  const Array weights = groups * expand_dims(in[1], -1) + expand_dims(in[2], -1);
  return {matmul(reshape(weights, {rows, -1}), in[3])};
}

Arrays add_rmsnorm(Inputs in) {
  const Array h = in[0] + in[1];
  const Array f = f32(h);
  return {h, astype(f / sqrt(row_mean(f * f) + 1e-6), h.dtype()) * in[2]};
}

/// The tenth step, of parameters, gradients and the two moments.
Arrays adamw(Inputs in) {
  constexpr double kRate = 1e-3;
  constexpr double kBeta1 = 0.9;
  constexpr double kBeta2 = 0.999;
  constexpr double kDecay = 0.01;
  constexpr int kStep = 10;
  const Array m = kBeta1 * in[2] + (1 - kBeta1) * in[1];
  const Array v = kBeta2 * in[3] + (1 - kBeta2) * in[1] * in[1];
  const Array denominator = sqrt(v) / std::sqrt(1 - std::pow(kBeta2, kStep)) + 1e-8;
  return {in[0] * (1 - kRate * kDecay) - kRate / (1 - std::pow(kBeta1, kStep)) * (m / denominator), m, v};
}

Arrays layernorm(Inputs in) {
  const Array d = in[0] - row_mean(in[0]);
  return {d / sqrt(row_mean(d * d) + 1e-5) * in[1] + in[2]};
}

Arrays min_p(Inputs in) {
  const Array p = softmax(in[0]);
  return {where(p >= row_max(p) * 0.3, in[0], -inf)};
}

Arrays spelled_out_log_softmax(Inputs in) {
  const Array d = f32(in[0]) - row_max(f32(in[0]));
  return {astype(d - log(row_sum(exp(d))), in[0].dtype())};
}

Arrays quantize_fp8(Inputs in) {
  const Array scale = row_max(abs(f32(in[0]))) / 448;
  return {astype(f32(in[0]) / scale, Float8E4M3FN), scale};
}

Arrays clamped_swiglu(Inputs in) {
  const Array gate = minimum(in[0], 7.0);
  return {gate * sigmoid(1.702 * gate) * (clip(in[1], -7.0, 7.0) + 1)};
}

#define RETURNS(...) [](Inputs in) { return Arrays{__VA_ARGS__}; }

std::vector<Workload> workloads() {
  return {
      {"cast", {Matrix}, RETURNS(astype(in[0], in[0].dtype() == BFloat16 ? Float16 : BFloat16))},
      {"where_less", {Matrix, Matrix}, RETURNS(where(in[0] < in[1], in[0], in[1]))},
      {"swiglu", {Matrix, Matrix}, RETURNS(in[0] * (1 / (1 + exp(-in[0]))) * in[1])},
      {"gelu_tanh", {Matrix}, RETURNS(gelu_tanh(in[0]))},
      {"softcap", {Matrix}, RETURNS(tanh(in[0] / 30) * 30)},
      {"adamw", {Matrix, Matrix, Matrix, NonNegative}, adamw},
      {"add_rmsnorm", {Matrix, Matrix, Row}, add_rmsnorm},
      {"layernorm", {Matrix, Row, Row}, layernorm},
      {"softmax", {Matrix}, RETURNS(astype(softmax(f32(in[0])), in[0].dtype()))},
      {"min_p", {Matrix}, min_p},
      {"log_softmax", {Matrix}, spelled_out_log_softmax},
      {"rope", {Matrix, HalfMatrix, HalfRow}, RETURNS(rotate(in[0], in[1], in[2]))},
      {"quantize_fp8", {Matrix}, quantize_fp8},
      {"transpose_add", {Matrix, Transposed}, RETURNS(in[0] + matrix_transpose(in[1]))},
      {"column_sum", {Matrix}, RETURNS(sum(f32(in[0]), 0)), 2},
      {"silu", {Matrix}, RETURNS(in[0] * sigmoid(in[0]))},
      {"relu_squared", {Matrix}, RETURNS(square(maximum(in[0], 0)))},
      {"gelu_erf", {Matrix}, RETURNS(gelu_erf(in[0]))},
      {"geglu_erf", {Matrix, Matrix}, RETURNS(gelu_erf(in[0]) * in[1])},
      {"geglu_tanh", {Matrix, Matrix}, RETURNS(gelu_tanh(in[0]) * in[1])},
      {"clamped_swiglu", {Matrix, Matrix}, clamped_swiglu},
      {"softcap_with_cap", {Matrix, Real}, RETURNS(tanh(in[0] / in.scalar(1)) * in.scalar(1))},
      {"clipped_residual",
       {Matrix, Matrix},
       RETURNS(astype(clip(f32(in[0]) + f32(in[1]), -65504, 65504), Float16))},
      {"softplus_step", {Matrix, Row, Real}, RETURNS(clip(log1p(exp(in[0] + in[1])), 0.001, in.scalar(2)))},
      {"sparse_gelu",
       {Matrix, Real},
       RETURNS(gelu_tanh(maximum(in[0] - row_mean(in[0]) - in.scalar(1) * stddev(in[0], -1, true), 0)))},
      {"normalised_scores", {Matrix}, RETURNS(in[0] / (row_sum(in[0]) + 1e-20))},
      // Both halves need each sine, so one kernel would take several times as long.
      {"rope_with_offset", {Matrix, Integer}, rope_with_offset, 2, 2},
      {"cross_entropy",
       {Matrix, Labels},
       RETURNS(logsumexp(in[0], -1) - squeeze(take_along_axis(in[0], expand_dims(in[1], -1)), -1))},
      {"quantised_matvec", {Packed, Groups, Groups, Row}, quantised_matvec},
      {"greedy_token", {Matrix}, RETURNS(astype(argmax(in[0], -1), Int32))},
  };
}

Operand make_argument(Kind kind, DType dtype, int rows, int columns, std::uint64_t seed) {
  const auto values = [&](const Shape& shape) { return random_array(dtype, shape, Mix::Ordinary, seed); };
  switch (kind) {
    case Matrix: return values({rows, columns});
    case NonNegative: return abs(values({rows, columns}));
    case Transposed: return values({columns, rows});
    case Row: return values({columns});
    case HalfMatrix: return values({rows, columns / 2});
    case HalfRow: return values({columns / 2});
    case Groups: return values({rows, columns / kGroup});
    case Labels: return random_array(Int32, {rows}, Mix::Wild, seed) % columns;
    case Packed: return random_array(UInt32, {rows, columns / 8}, Mix::Wild, seed);
    case Real: return 0.5 + rows / 8.0;
    default: return 100 * rows;
  }
}

Operands make_arguments(const Workload& workload, DType dtype, int rows, int columns) {
  Operands operands;
  for (const Kind kind : workload.arguments)
    operands.push_back(make_argument(kind, dtype, rows, columns, operands.size()));
  return operands;
}

Subject subject_of(const Workload& workload, Device device, bool shapeless) {
  const auto body = [&workload](Inputs in) {
    Outputs outputs;
    for (const Array& result : workload.body(in)) outputs.push_back({cat("result ", outputs.size()), result});
    return outputs;
  };
  return {device, body, {.shapeless = shapeless}};
}

void expect_fused(const Subject& subject, const Workload& workload, const Operands& operands, Device device) {
  if (device == reference_device()) return;
  EXPECT_LE(subject.kernel_count(operands),
            device.name() == "cpu" ? workload.most_cpu_kernels : workload.most_gpu_kernels)
      << subject.explain(operands);
}

TEST_P(Conformance, WorkloadsAreOneKernelAndOneTrace) {
  int turn = 0;
  for (const Workload& workload : workloads()) {
    for (const DType dtype : {Float32, Float16, BFloat16}) {
      SCOPED_TRACE(cat(workload.name, " in ", dtype));
      const Subject subject = subject_of(workload, device(), true);
      const Operands small = make_arguments(workload, dtype, 5, 192);
      expect_fused(subject, workload, small, device());
      // Four and three have no common factor, so the sample covers each dtype.
      if (is_sampled(device()) && turn++ % 4 != 0) continue;
      subject.expect_conforms(small);
      subject.expect_compiled(make_arguments(workload, dtype, 3, is_sampled(device()) ? 256 : 4160));
      EXPECT_EQ(subject.stats().traces, 1);
    }
  }
}

TEST_P(Conformance, WorkloadsAtTheWidthsOfAModel) {
  for (const Workload& workload : workloads()) {
    SCOPED_TRACE(workload.name);
    const Subject subject = subject_of(workload, device(), false);
    const Operands operands = make_arguments(workload, BFloat16, 8, 4096);
    expect_fused(subject, workload, operands, device());
    if (!is_sampled(device())) subject.expect_compiled(operands);
  }
}

TEST_P(Conformance, MinPOverAVocabulary) {
  const Workload workload{"min_p", {Matrix}, min_p};
  const Subject subject = subject_of(workload, device(), false);
  for (const int rows : is_sampled(device()) ? std::vector{1} : std::vector{1, 32}) {
    const Operands operands = make_arguments(workload, Float32, rows, 151'936);
    // Without clusters, the maximum and the sum each take two kernels, so that many groups share a row.
    const Target& target = detail::Access::state(device())->target();
    if (target.is_gpu() && target.max_cluster_size == 1) {
      EXPECT_LE(subject.kernel_count(operands), 5) << subject.explain(operands);
    } else {
      expect_fused(subject, workload, operands, device());
    }
    subject.expect_conforms(operands);
  }
}

TEST_P(Conformance, TheGreatestProbabilityOfASoftmax) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const auto body = [](Inputs in) { return Outputs{{"max", max(softmax(in[0]), -1)}}; };
  const Array corners = vector_of(
      {0, -0.0, -1e-9, 1, kInf, 1, -kInf, -kInf, -kInf, -kInf, 2, -kInf, 3e38, -3e38, 0}, DType::Float32);
  const Subject subject(device(), body);
  subject.expect_conforms({reshape(corners, {5, 3})});
  subject.expect_conforms({random_array(DType::Float32, {200, 9}, Mix::FewSpecial, 1)});
}

}  // namespace
}  // namespace samebits::test
