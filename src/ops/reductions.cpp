#include "samebits/ops/reductions.h"

#include <algorithm>

#include "core/dtypes.h"
#include "core/fail.h"
#include "ops/checks.h"
#include "ops/reduction.h"
#include "primitive/primitives.h"
#include "samebits/ops/operators.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

using ops::Reduction;

Array widen(const Array& x) { return astype(x, ops::accumulator_for(x.dtype())); }

/// The result type of a sum or product.
DType total_dtype(std::string_view caller, const Array& x, std::optional<DType> requested) {
  if (requested == DType::Bool) fail<TypeError>(caller, " cannot give bool; use any or all");
  if (requested) return *requested;
  if (is_float(x.dtype())) return x.dtype();
  return is_unsigned_integer(x.dtype()) ? DType::UInt64 : DType::Int64;
}

Array total(std::string_view caller, Op op, const Array& x, const Axes& axes, bool keepdims,
            std::optional<DType> requested) {
  const Reduction reduction(caller, x.shape(), axes);
  const DType dtype = total_dtype(caller, x, requested);
  const bool is_count = x.dtype() == DType::Bool && dtype == DType::Int64;
  const Array terms = is_count ? astype(x, ops::index_dtype({reduction.count()})) : widen(astype(x, dtype));
  return astype(reduction.reduce(op, terms, keepdims), dtype);
}

/// Brent and Kung's scan, with two products for each element, of rows whose length is a power of two.
Array products_by_pairs(const Array& rows, std::int64_t length) {
  if (length == 1) return rows;
  const std::int64_t half = length / 2;
  const auto every_other = [&](int first) {
    return primitive::slice(rows, {0, first}, {1, 2}, {rows.shape(0), half});
  };
  const Array even = every_other(0);
  const Array at_odd = products_by_pairs(even * every_other(1), half);
  const Array at_even =
      half == 1 ? even
                : pad(ops::narrow_axis(at_odd, 1, 0, half - 1), {Padding{}, Padding{.before = 1}}, 1) * even;
  return primitive::reshape(stack({at_even, at_odd}, -1), rows.shape());
}

/// Along the last axis. Padding changes no result, and lets a trace serve all lengths up to a power of two.
Array running_products(const Array& x) {
  const Dim& length = x.shape(-1);
  std::int64_t padded = 1;
  while (padded < length) padded *= 2;
  const Dim count = ops::product({x.shape().begin(), x.shape().end() - 1});
  const Array rows =
      pad(primitive::reshape(x, {count, length}), {Padding{}, Padding{.after = padded - length}}, 1);
  const Array products = products_by_pairs(primitive::reshape(rows, {count, padded}), padded);
  return primitive::reshape(ops::narrow_axis(products, 1, 0, length), x.shape());
}

Array running(std::string_view caller, Op op, const Array& x, std::optional<int> axis,
              std::optional<DType> requested, bool include_initial) {
  if (!axis && x.ndim() > 1) fail<ShapeError>(caller, " needs an axis for the shape ", x.shape());
  const Array input = axis ? x : ops::flatten(x);
  const int scanned = ops::checked_axis(caller, axis.value_or(0), input.ndim());
  const DType dtype = total_dtype(caller, x, requested);

  Array totals = astype(input, dtype);
  if (input.shape(scanned) != 0) {
    const Array rows = moveaxis(widen(totals), scanned, -1);
    totals =
        astype(moveaxis(op == Op::Add ? primitive::scan(rows) : running_products(rows), -1, scanned), dtype);
  }
  if (!include_initial) return totals;
  std::vector<Padding> widths(input.ndim());
  widths[scanned].before = 1;
  return pad(totals, widths, op == Op::Add ? 0 : 1);
}

Array extreme(std::string_view caller, Op op, const Array& x, const Axes& axes, bool keepdims) {
  return astype(Reduction(caller, x.shape(), axes).reduce(op, widen(x), keepdims), x.dtype());
}

Array first_extreme(std::string_view caller, Op op, const Array& x, std::optional<int> axis, bool keepdims) {
  const Reduction reduction(caller, x.shape(), axis ? Axes(*axis) : Axes());
  const Array values = widen(x);
  Array is_extreme = values == reduction.reduce(op, values, true);
  if (is_float(x.dtype())) is_extreme = is_extreme | isnan(values);

  const DType dtype = ops::index_dtype({reduction.count()});
  const Array positions = primitive::reshape(
      primitive::iota(reduction.count(), dtype, primitive::placement(x)),
      axis ? ops::along(ops::checked_axis(caller, *axis, x.ndim()), reduction.count(), x.ndim()) : x.shape());
  return astype(reduction.reduce(Op::Minimum, where(is_extreme, positions, highest_bits(dtype)), keepdims),
                DType::Int64);
}

Array truth_extreme(std::string_view caller, Op op, const Array& x, const Axes& axes, bool keepdims) {
  const Reduction reduction(caller, x.shape(), axes);
  if (reduction.count() == 0) {
    return primitive::fill(op == Op::Minimum, DType::Bool, reduction.result_shape(keepdims),
                           primitive::placement(x));
  }
  return astype(reduction.reduce(op, widen(astype(x, DType::Bool)), keepdims), DType::Bool);
}

}  // namespace

Array sum(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype) {
  return total("sum", Op::Add, x, axes, keepdims, dtype);
}

Array prod(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype) {
  return total("prod", Op::Multiply, x, axes, keepdims, dtype);
}

Array count_nonzero(const Array& x, const Axes& axes, bool keepdims) {
  return total("count_nonzero", Op::Add, astype(x, DType::Bool), axes, keepdims, std::nullopt);
}

Array cumulative_sum(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
                     bool include_initial) {
  return running("cumulative_sum", Op::Add, x, axis, dtype, include_initial);
}

Array cumulative_prod(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
                      bool include_initial) {
  return running("cumulative_prod", Op::Multiply, x, axis, dtype, include_initial);
}

Array diff(const Array& x, int axis, int order, const std::optional<Array>& prepend,
           const std::optional<Array>& append) {
  const int along = ops::checked_axis("diff", axis, x.ndim());
  if (order < 0) fail<ValueError>("diff: the order ", order, " is negative");
  std::vector<Array> parts{x};
  if (prepend) parts.insert(parts.begin(), *prepend);
  if (append) parts.push_back(*append);
  Array result = concat(parts, along);
  if (result.dtype() == DType::Bool) fail<TypeError>("diff does not take bool; cast it with astype");
  for (int round = 0; round < order && result.shape(along) != 0; ++round) {
    const Dim length = result.shape(along) - 1;
    result = ops::narrow_axis(result, along, 1, length) - ops::narrow_axis(result, along, 0, length);
  }
  return result;
}

Array min(const Array& x, const Axes& axes, bool keepdims) {
  return extreme("min", Op::Minimum, x, axes, keepdims);
}

Array max(const Array& x, const Axes& axes, bool keepdims) {
  return extreme("max", Op::Maximum, x, axes, keepdims);
}

Array argmin(const Array& x, std::optional<int> axis, bool keepdims) {
  return first_extreme("argmin", Op::Minimum, x, axis, keepdims);
}

Array argmax(const Array& x, std::optional<int> axis, bool keepdims) {
  return first_extreme("argmax", Op::Maximum, x, axis, keepdims);
}

Array any(const Array& x, const Axes& axes, bool keepdims) {
  return truth_extreme("any", Op::Maximum, x, axes, keepdims);
}

Array all(const Array& x, const Axes& axes, bool keepdims) {
  return truth_extreme("all", Op::Minimum, x, axes, keepdims);
}

}  // namespace samebits
