#include "samebits/ops/numpy.h"

#include <algorithm>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"

namespace samebits {
namespace {

/// `abs(a - b)` as a float. Integers are subtracted first, so that neighbours stay apart however large.
Array distance_between(const Array& a, const Array& b) {
  if (is_float(a.dtype())) return abs(ops::to_working_float(a) - ops::to_working_float(b));
  const DType word = bit_width(a.dtype()) == 64 ? DType::UInt64 : DType::UInt32;
  const Array difference = astype(a, word) - astype(b, word);
  const Array is_below = a.dtype() == DType::Bool ? b : a < b;
  return astype(where(is_below, 0 - difference, difference), DType::Float32);
}

}  // namespace

Array concatenate(const std::vector<Array>& arrays, std::optional<int> axis) { return concat(arrays, axis); }

Array transpose(const Array& x, const Axes& axes) {
  std::vector<int> order = ops::checked_axes("transpose", axes, x.ndim());
  if (std::ssize(order) != x.ndim())
    fail<ShapeError>("transpose: (", join(order), ") does not name each axis of ", x.shape());
  if (!axes.list()) std::ranges::reverse(order);
  return primitive::permute(x, order);
}

Array flatten(const Array& x, int start_axis, int end_axis) {
  Shape shape = x.ndim() == 0 ? Shape{1} : x.shape();
  const int rank = static_cast<int>(shape.size());
  const auto first = shape.begin() + ops::checked_axis("flatten", start_axis, rank);
  const auto last = shape.begin() + ops::checked_axis("flatten", end_axis, rank);
  if (first > last) fail<ShapeError>("flatten: axis ", start_axis, " comes after axis ", end_axis);
  *last = ops::product({first, last + 1});
  shape.erase(first, last);
  return primitive::reshape(x, shape);
}

Array cumsum(const Array& x, std::optional<int> axis, std::optional<DType> dtype) {
  return cumulative_sum(axis ? x : ops::flatten(x), axis, dtype);
}

Array allclose(const Operand& a, const Operand& b, const Scalar& rtol, const Scalar& atol, bool equal_nan) {
  const auto body = [&](std::span<const Operand> operands) {
    const DType dtype = primitive::common_type(operands.first(2));
    const auto promoted = [&](const Operand& x) {
      return x.is_array() ? astype(x.array(), dtype) : primitive::fill(x.scalar(), dtype, {}, std::nullopt);
    };
    const Array actual = promoted(operands[0]);
    const Array wanted = promoted(operands[1]);
    const Array tolerance = operands[3].scalar() + operands[2].scalar() * abs(ops::to_working_float(wanted));
    Array is_close = distance_between(actual, wanted) <= tolerance;
    if (is_float(dtype)) is_close = is_close & isfinite(actual) & isfinite(wanted);
    if (is_float(dtype) && equal_nan) is_close = is_close | (isnan(actual) & isnan(wanted));
    return Function::Results{{all(is_close | (actual == wanted))}};
  };
  return dispatch::fused(equal_nan ? "allclose with NaN" : "allclose", std::vector<Operand>{a, b, rtol, atol},
                         body)[0];
}

}  // namespace samebits
