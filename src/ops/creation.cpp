#include "samebits/ops/creation.h"

#include <cmath>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "ops/checks.h"
#include "ops/ranges.h"
#include "primitive/primitives.h"
#include "samebits/ops/operators.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

using ops::is_always;

DType default_dtype(const Scalar& value) {
  const Operand operand = value;
  return primitive::common_type({&operand, 1});
}

bool is_finite(const Scalar& x) { return !ops::overflows(x, DType::Float64); }

/// `(stop - start) / divisor`, also where only the difference is too great for a double.
Scalar span_over(const Scalar& start, const Scalar& stop, const Scalar& divisor) {
  if (is_finite(stop - start)) return (stop - start) / divisor;
  return (stop / 2 - start / 2) / divisor * 2;
}

/// `fma(i, step, start)` in float32, or in float64 if that is the dtype.
Array real_sequence(const Array& positions, const Scalar& start, const Scalar& step, DType dtype) {
  const Array i = astype(positions, dtype == DType::Float64 ? dtype : DType::Float32);
  if (!ops::overflows(step, dtype) || !is_finite(step)) return fma(i, step, start);
  // Half the step may overflow too, and 0 times that is NaN.
  return where(positions == 0, start, ops::at_half_scale(i, step / 2, start));
}

void check_fits(const Dim& value, DType dtype) {
  if (dtype == DType::Int64) return;
  const auto highest = static_cast<std::int64_t>(highest_bits(dtype));
  const std::int64_t lowest = is_signed_integer(dtype) ? -highest - 1 : 0;
  if (value < lowest || (dtype != DType::UInt64 && value > highest)) {
    fail<ValueError>("arange: the integer ", value, " does not fit in ", dtype);
  }
}

Array integer_range(const Dim& start, const Dim& stop, const Dim& step, DType dtype,
                    std::optional<Device> device) {
  const bool descends = step < 0;
  if (descends ? start <= stop : stop <= start) return zeros({0}, dtype, device);
  const Dim count = (stop + (descends ? 1 : -1) - start) / step + 1;
  const Dim last = start + (count - 1) * step;
  if (is_integer(dtype)) {
    check_fits(start, dtype);
    check_fits(last, dtype);
  }
  // The product may wrap, but the sum is in range and so comes out right.
  Array values = primitive::iota(
      count, dtype == DType::Int64 ? dtype : ops::index_dtype({start, step, last, count}), device);
  if (!is_always(step, 1)) values = values * step;
  if (!is_always(start, 0)) values = values + start;
  return astype(values, dtype);
}

Array real_range(const Scalar& start, const Scalar& stop, const Scalar& step, DType dtype,
                 std::optional<Device> device) {
  const StandardFloatMode float_mode;
  const double steps = std::ceil(span_over(start, stop, step).value());
  if (!(steps < 0x1p63)) {
    fail<ValueError>("arange: cannot count the steps of ", step, " from ", start, " to ", stop);
  }
  const Dim count = steps > 0 ? static_cast<std::int64_t>(steps) : 0;
  return astype(real_sequence(primitive::iota(count, ops::index_dtype({count}), device), start, step, dtype),
                dtype);
}

/// Each element's diagonal, in a dtype that also holds `k`.
Array diagonals(const Dim& rows, const Dim& columns, const Dim& k, std::optional<Device> device) {
  const DType dtype = ops::index_dtype({rows, columns, k});
  return primitive::iota(columns, dtype, device) -
         primitive::reshape(primitive::iota(rows, dtype, device), {rows, 1});
}

Array diagonals_of(std::string_view caller, const Array& x, const Dim& k) {
  if (x.ndim() < 2) fail<ShapeError>(caller, " needs at least two axes, but the shape is ", x.shape());
  return diagonals(x.shape(-2), x.shape(-1), k, primitive::placement(x));
}

}  // namespace

Array full(const Shape& shape, const Scalar& value, std::optional<DType> dtype,
           std::optional<Device> device) {
  ops::check_shape("full", shape);
  return primitive::fill(value, dtype ? *dtype : default_dtype(value), shape, device);
}

Array zeros(const Shape& shape, DType dtype, std::optional<Device> device) {
  ops::check_shape("zeros", shape);
  return primitive::fill(false, dtype, shape, device);
}

Array ones(const Shape& shape, DType dtype, std::optional<Device> device) {
  ops::check_shape("ones", shape);
  return primitive::fill(true, dtype, shape, device);
}

Array empty(const Shape& shape, DType dtype, std::optional<Device> device) {
  ops::check_shape("empty", shape);
  return primitive::fill(false, dtype, shape, device);
}

Array full_like(const Array& x, const Scalar& value, std::optional<DType> dtype,
                std::optional<Device> device) {
  return primitive::fill(value, dtype.value_or(x.dtype()), x.shape(),
                         device ? device : primitive::placement(x));
}

Array zeros_like(const Array& x, std::optional<DType> dtype, std::optional<Device> device) {
  return full_like(x, false, dtype, device);
}

Array ones_like(const Array& x, std::optional<DType> dtype, std::optional<Device> device) {
  return full_like(x, true, dtype, device);
}

Array empty_like(const Array& x, std::optional<DType> dtype, std::optional<Device> device) {
  return zeros_like(x, dtype, device);
}

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype,
             std::optional<Device> device) {
  if (dtype == DType::Bool) fail<TypeError>("arange cannot make bool");
  if (step == 0) fail<ValueError>("arange: the step is 0");
  constexpr auto kReal = Scalar::Kind::Real;
  if (start.kind() == kReal || stop.kind() == kReal || step.kind() == kReal) {
    return real_range(start, stop, step, dtype.value_or(DType::Float32), device);
  }
  return integer_range(start.to_dim(), stop.to_dim(), step.to_dim(), dtype.value_or(DType::Int64), device);
}

Array arange(const Scalar& stop, std::optional<DType> dtype, std::optional<Device> device) {
  return arange(0, stop, 1, dtype, device);
}

Array linspace(const Scalar& start, const Scalar& stop, const Dim& count, DType dtype,
               std::optional<Device> device, bool endpoint) {
  if (!is_float(dtype)) fail<TypeError>("linspace makes floats, not ", dtype);
  if (count < 0) fail<ValueError>("linspace: the count ", count, " is negative");
  const Dim intervals = endpoint ? count - 1 : count;
  if (intervals <= 0) return full({count}, start, dtype, device);
  const Array positions = primitive::iota(count, ops::index_dtype({count}), device);
  const Scalar step = span_over(start, stop, intervals);
  // Between finite bounds, only the step of a single interval can be too great for a double.
  const bool is_one_leap = !is_finite(step) && is_finite(start) && is_finite(stop);
  const Array values = astype(real_sequence(positions, start, is_one_leap ? Scalar(0) : step, dtype), dtype);
  return endpoint ? where(positions == intervals, stop, values) : values;
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, bool cartesian) {
  ops::check_rank("meshgrid", vectors.size());
  const int rank = static_cast<int>(vectors.size());
  std::vector<Array> lines;
  for (int i = 0; i < rank; ++i) {
    const Array& vector = vectors[i];
    if (vector.ndim() != 1) fail<ShapeError>("meshgrid takes vectors, but got the shape ", vector.shape());
    const int axis = cartesian && rank > 1 && i < 2 ? 1 - i : i;
    lines.push_back(reshape(vector, ops::along(axis, vector.size(), rank)));
  }
  return broadcast_arrays(lines);
}

Array eye(const Dim& rows, const std::optional<Dim>& columns, const Dim& k, DType dtype,
          std::optional<Device> device) {
  const Dim width = columns.value_or(rows);
  ops::check_shape("eye", {rows, width});
  return astype(diagonals(rows, width, k, device) == k, dtype);
}

Array tril(const Array& x, const Dim& k) { return where(diagonals_of("tril", x, k) <= k, x, false); }
Array triu(const Array& x, const Dim& k) { return where(diagonals_of("triu", x, k) >= k, x, false); }

}  // namespace samebits
