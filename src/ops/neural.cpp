// docs/numerics.md states each of these formulas; changing one changes results.

#include "samebits/ops/neural.h"

#include <initializer_list>
#include <limits>
#include <numbers>
#include <span>
#include <string_view>
#include <vector>

#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/ops/operators.h"
#include "samebits/ops/reductions.h"

namespace samebits {
namespace {

/// Scales each row of `x` to a mean square of 1, after taking out its mean if it `is_centred`.
Array normalize(std::string_view caller, const Array& x, bool is_centred, const std::optional<Array>& weight,
                const std::optional<Array>& bias, const Scalar& eps) {
  if (x.ndim() == 0) fail<ShapeError>(caller, " needs an axis, but the shape is ()");
  if (!(eps >= 0)) fail<ValueError>(caller, ": eps is ", eps, ", but must be 0 or more");
  std::vector<Operand> operands{x, eps};
  const auto add_vector = [&](std::string_view name, const Array& vector) {
    if (vector.ndim() != 1 || vector.shape(0) != x.shape(-1)) {
      fail<ShapeError>(caller, ": the ", name, " has the shape ", vector.shape(),
                       ", but must be a vector as long as the last axis of ", x.shape());
    }
    operands.emplace_back(vector);
  };
  if (weight) add_vector("weight", *weight);
  if (bias) add_vector("bias", *bias);

  const auto body = [&](std::span<const Operand> given) {
    Array y = ops::to_working_float(given[0].array());
    if (is_centred) y = y - mean(y, -1, true);
    y = y * rsqrt(mean(y * y, -1, true) + given[1]);
    if (weight) y = y * astype(given[2].array(), y.dtype());
    if (bias) y = y + astype(given.back().array(), y.dtype());
    return Function::Results{{ops::round_like(x, y)}};
  };
  return dispatch::fused(cat(caller, weight ? " weight" : "", bias ? " bias" : ""), operands, body)[0];
}

Array activate(std::string_view name, const Array& x, Array (*formula)(const Array&)) {
  const auto body = [&](std::span<const Operand> given) {
    return Function::Results{{ops::round_like(x, formula(ops::to_working_float(given[0].array())))}};
  };
  return dispatch::fused(name, std::vector<Operand>{x}, body)[0];
}

/// `x * sigmoid(gate)`. The bound makes that -0 at -inf, and not NaN.
Array gated(const Array& x, const Array& gate) {
  return maximum(x, std::numeric_limits<float>::lowest()) * sigmoid(gate);
}

/// By Horner's rule. The leading coefficient is 1, and the others follow from the highest power down.
Array monic_polynomial(const Array& x, std::initializer_list<double> coefficients) {
  Array value = x + *coefficients.begin();
  for (const double coefficient : std::span(coefficients).subspan(1)) value = value * x + coefficient;
  return value;
}

Array exact_gelu(const Array& x) {
  const Array central = x * 0.5 * (1 + erf(x * (std::numbers::sqrt2 / 2)));
  // Far to the left, 1 + erf cancels. There the result is the normal density times the eighth convergent of
  // Laplace's continued fraction, which takes over about where it becomes the more accurate.
  constexpr double kDensityAtZero = 0.3989422804014327;  // 1 / sqrt(2 pi)
  const Array s = minimum(x * x, 1600);                  // the density is 0 by then
  const Array ratio = s * monic_polynomial(s, {27, 185, 279}) / monic_polynomial(s, {28, 210, 420, 105});
  const Array tail = exp(s * -0.5) * (ratio * -kDensityAtZero);
  return where(x < (x.dtype() == DType::Float64 ? -6 : -3), tail, central);
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
Array tanh_gelu(const Array& x) {
  constexpr double kSlope = 1.5957691216057308;  // sqrt(8 / pi)
  return gated(x, x * (x * x * (0.044715 * kSlope) + kSlope));
}

}  // namespace

Array rms_norm(const Array& x, const std::optional<Array>& weight, const Scalar& eps) {
  return normalize("rms_norm", x, /*is_centred=*/false, weight, std::nullopt, eps);
}

Array layer_norm(const Array& x, const std::optional<Array>& weight, const std::optional<Array>& bias,
                 const Scalar& eps) {
  return normalize("layer_norm", x, /*is_centred=*/true, weight, bias, eps);
}

Array stop_gradient(const Array& x) { return primitive::stop_gradient(x); }

Array silu(const Array& x) {
  return activate("silu", x, [](const Array& wide) { return gated(wide, wide); });
}

Array gelu(const Array& x, const std::string& approximate) {
  if (approximate == "none") return activate("gelu", x, exact_gelu);
  if (approximate == "tanh") return activate("gelu tanh", x, tanh_gelu);
  fail<ValueError>("gelu: approximate is 'none' or 'tanh', not '", approximate, "'");
}

}  // namespace samebits
