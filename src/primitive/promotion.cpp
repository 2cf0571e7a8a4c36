// The contract's rules for the type and the shape in which operands meet.

#include <algorithm>

#include "core/dtypes.h"
#include "core/fail.h"
#include "primitive/primitives.h"

namespace samebits::primitive {

DType common_type(std::span<const Operand> operands) {
  std::optional<DType> of_arrays;
  auto of_numbers = Scalar::Kind::Bool;
  // Floats first: uint64 and int64 have no common type, yet both meet a float in that float.
  for (const bool wants_float : {true, false}) {
    for (const Operand& operand : operands) {
      if (!operand.is_array()) {
        of_numbers = std::max(of_numbers, operand.scalar().kind());
      } else if (const DType dtype = operand.array().dtype(); is_float(dtype) == wants_float) {
        of_arrays = result_type(of_arrays.value_or(dtype), dtype);
      }
    }
  }
  const DType dtype = of_arrays.value_or(DType::Bool);
  if (of_numbers == Scalar::Kind::Real && !is_float(dtype)) return DType::Float32;
  return of_numbers == Scalar::Kind::Integer && dtype == DType::Bool ? DType::Int64 : dtype;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    // In this order a symbolic size is asked whether it is 1 only if nothing else fits.
    const auto is_plain_one = [](const Dim& size) { return !size.is_symbolic() && size == 1; };
    if (is_plain_one(x) || is_plain_one(y)) {
      result[result.size() - back] = is_plain_one(x) ? y : x;
    } else if (x == y || y == 1) {
      result[result.size() - back] = x;
    } else if (x == 1) {
      result[result.size() - back] = y;
    } else {
      fail<ShapeError>("shapes ", a, " and ", b, " do not broadcast together");
    }
  }
  return result;
}

std::vector<bool> repeated_axes(const Shape& from, const Shape& shape) {
  const auto refuse = [&] { fail<ShapeError>("cannot broadcast shape ", from, " to ", shape); };
  if (from.size() > shape.size()) refuse();
  std::vector<bool> repeats(shape.size() - from.size(), true);
  for (const Dim& size : from) {
    const bool is_plain_one = !size.is_symbolic() && size == 1;
    repeats.push_back(is_plain_one || size != shape[repeats.size()]);
    if (repeats.back() && size != 1) refuse();
  }
  return repeats;
}

}  // namespace samebits::primitive
