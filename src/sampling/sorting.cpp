#include "samebits/sorting.h"

#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"
#include "sampling/ranking.h"

namespace samebits {
namespace {

using enum DType;
using sampling::order_keys;

/// The first `k` positions of the descending order along `axis`, as int32.
Array top_positions(const Array& x, int axis, const Dim& k) {
  if (x.size() == 0 || k == 0)
    return zeros(ops::with_size(x.shape(), axis, k), Int32, primitive::placement(x));
  const Array moved = moveaxis(x, axis, -1);
  const Shape& shape = moved.shape();
  const Dim rows = ops::product({shape.begin(), shape.end() - 1});
  const Array positions = sampling::leading_positions(reshape(moved, {rows, shape.back()}), k);
  return moveaxis(reshape(positions, ops::with_size(shape, x.ndim() - 1, k)), -1, axis);
}

Array sorted(std::string_view caller, const Array& x, int axis, bool descending, bool gives_positions) {
  const int along = ops::checked_axis(caller, axis, x.ndim());
  const auto body = [&](std::span<const Operand> operands) {
    const Array& input = operands[0].array();
    const DType dtype = gives_positions ? Int64 : input.dtype();
    if (input.size() == 0)
      return Function::Results{{zeros(input.shape(), dtype, primitive::placement(input))}};
    const Array rows =
        primitive::sort(moveaxis(input, along, -1), input.shape(along), descending, gives_positions);
    return Function::Results{{astype(moveaxis(rows, -1, along), dtype)}};
  };
  return dispatch::fused(cat(caller, ' ', along, descending ? " down" : " up"), std::vector<Operand>{x},
                         body)[0];
}

/// Both as arrays of their common type.
std::vector<Operand> promoted(const Operand& a, const Operand& b) {
  std::vector<Operand> operands{a, b};
  const DType dtype = primitive::common_type(operands);
  for (Operand& x : operands)
    x = x.is_array() ? astype(x.array(), dtype) : primitive::fill(x.scalar(), dtype, {}, std::nullopt);
  return operands;
}

/// How many elements of `ascending` come before each value: a binary search, with a round for each bit.
Array count_before(const Array& ascending, const Array& values, bool counts_equals) {
  const Dim& size = ascending.shape(0);
  const Array keys = order_keys(values);
  std::int64_t past_size = 1;
  while (past_size <= size) past_size *= 2;

  const auto device = primitive::placement(ascending) ? ascending.device() : primitive::placement(values);
  Array count = zeros(values.shape(), ops::index_dtype({past_size}), device);
  for (std::int64_t step = past_size / 2; step > 0; step /= 2) {
    const Array more = minimum(count + step, size);
    const Array last = order_keys(take(ascending, more - 1));
    count = where(counts_equals ? last <= keys : last < keys, more, count);
  }
  return count;
}

}  // namespace

Array sort(const Array& x, int axis, bool descending, bool /*stable*/) {
  return sorted("sort", x, axis, descending, /*gives_positions=*/false);
}

Array argsort(const Array& x, int axis, bool descending, bool /*stable*/) {
  return sorted("argsort", x, axis, descending, /*gives_positions=*/true);
}

std::pair<Array, Array> top_k(const Array& x, const Dim& k, int axis) {
  const int along = ops::checked_axis("top_k", axis, x.ndim());
  if (k < 0 || k > x.shape(along)) {
    fail<ValueError>("top_k: k is ", k, ", but must be from 0 to ", x.shape(along), ", the size of axis ",
                     along, " of ", x.shape());
  }
  const auto body = [&](std::span<const Operand> operands) {
    const Array& input = operands[0].array();
    const Array positions = top_positions(input, along, operands[1].scalar().to_dim());
    return Function::Results{{take_along_axis(input, positions, along), astype(positions, Int64)}};
  };
  const std::vector<Array> results = dispatch::fused(cat("top_k ", along), std::vector<Operand>{x, k}, body);
  return {results[0], results[1]};
}

Array searchsorted(const Array& sorted, const Operand& values, bool right) {
  if (sorted.ndim() != 1) fail<ShapeError>("searchsorted searches a vector, not the shape ", sorted.shape());
  const auto body = [&](std::span<const Operand> operands) {
    return Function::Results{{astype(count_before(operands[0].array(), operands[1].array(), right), Int64)}};
  };
  return dispatch::fused(right ? "searchsorted right" : "searchsorted", promoted(sorted, values), body)[0];
}

Array isin(const Operand& elements, const Operand& candidates, bool invert) {
  const auto body = [&](std::span<const Operand> operands) {
    const Array& x = operands[0].array();
    const Array ascending = sort(ops::flatten(operands[1].array()));
    const Dim& size = ascending.shape(0);
    // Position -1, for an element below all candidates, names the greatest of them.
    const Array found = size == 0 ? zeros(x.shape(), Bool, primitive::placement(x))
                                  : take(ascending, count_before(ascending, x, true) - 1) == x;
    return Function::Results{{invert ? ~found : found}};
  };
  return dispatch::fused(invert ? "isin not" : "isin", promoted(elements, candidates), body)[0];
}

}  // namespace samebits
