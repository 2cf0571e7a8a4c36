// The scatters of samebits/ops/indexing.h.

#include <numeric>
#include <optional>

#include "core/fail.h"
#include "dispatch/eager.h"
#include "graph/nodes.h"
#include "ops/checks.h"
#include "ops/masks.h"
#include "ops/selection.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"

namespace samebits {
namespace {

/// The indices, which have one shape, as a list of a graph::Scatter's keys. A bad index is reported, and its
/// update gets a key that writes nowhere.
Array keys_of(std::span<const Array> indices, const Shape& extents) {
  if (indices.empty()) return primitive::fill(0, DType::Int32, {1}, std::nullopt);
  Array keys = ops::flat_positions(indices, extents);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Array index = keys.dtype() == DType::Int64 ? astype(indices[i], DType::Int64) : indices[i];
    keys = where((index >= -extents[i]) & (index < extents[i]), keys, -1);
  }
  return ops::flatten(keys);
}

/// A view of the values with the indices' axes first, and then the window's other axes.
Array values_by_update(const Array& x, const ops::Selection& selection, const Operand& value) {
  const Array values = ops::assigned_values(x, value, selection.result_shape().size());
  std::vector<int> from(selection.index_shape.size());
  std::vector<int> to(from.size());
  std::iota(from.begin(), from.end(), selection.index_axis);
  std::iota(to.begin(), to.end(), 0);
  Shape shape = ops::without_axes(selection.lengths, selection.axes);
  shape.insert(shape.begin(), selection.index_shape.begin(), selection.index_shape.end());
  return primitive::reshape(moveaxis(primitive::broadcast(values, selection.result_shape()), from, to),
                            shape);
}

Array scattered(std::optional<Op> op, const Array& x, const std::vector<Index>& items, const Operand& value) {
  const graph::Scatter kind{.op = op, .axes = {}, .window = {}};
  if (op && !accepts(*op, x.dtype()))
    fail<TypeError>(kind.name(), " does not take a ", x.dtype(), " array; cast it with astype");
  if (ops::has_mask(items)) {
    if (const std::optional<Array> result = ops::scatter_by_where(op, x, items, value)) return *result;
    const ops::Unmasked unmasked(x, items);
    return reshape(scattered(op, unmasked.array, unmasked.items, value), x.shape());
  }
  const ops::Selection selection(x.shape(), items);
  if (!op && selection.indices.empty()) return slice_update(x, items, value);

  std::vector<Operand> operands{x, values_by_update(x, selection, value)};
  operands.insert(operands.end(), selection.indices.begin(), selection.indices.end());
  operands.insert(operands.end(), selection.starts.begin(), selection.starts.end());

  const auto body = [&](std::span<const Operand> traced) {
    const Array& base = traced[0].array();
    const Array& values = traced[1].array();
    const auto row = values.shape().begin() + std::ssize(selection.index_shape);
    const Shape index_shape(values.shape().begin(), row);
    std::vector<Array> indices;
    Shape extents;
    for (const int axis : selection.axes) {
      indices.push_back(primitive::broadcast(traced[2 + indices.size()].array(), index_shape));
      extents.push_back(base.shape(axis));
    }
    Shape starts;
    for (const Operand& start : traced.last(base.ndim())) starts.push_back(start.scalar().to_dim());

    const Array keys = keys_of(indices, extents);
    const Dim& count = keys.shape(0);
    Shape listed(row, values.shape().end());
    listed.insert(listed.begin(), count);
    std::vector<Array> inputs{base, keys, primitive::reshape(values, listed)};
    if (count > kind.most_unsorted())
      inputs.push_back(primitive::sort(keys, count, /*descending=*/false, /*gives_positions=*/true));
    return Function::Results{{primitive::scatter(op, inputs, selection.axes, starts, selection.steps)}};
  };
  const std::string variant = cat(kind.name(), " of rank ", selection.index_shape.size(), " along ",
                                  join(selection.axes), " by ", join(selection.steps));
  return dispatch::fused(variant, operands, body)[0];
}

}  // namespace

Array scatter(const Array& x, const std::vector<Index>& items, const Operand& value) {
  return scattered(std::nullopt, x, items, value);
}

Array scatter_add(const Array& x, const std::vector<Index>& items, const Operand& value) {
  return scattered(Op::Add, x, items, value);
}

Array scatter_min(const Array& x, const std::vector<Index>& items, const Operand& value) {
  return scattered(Op::Minimum, x, items, value);
}

Array scatter_max(const Array& x, const std::vector<Index>& items, const Operand& value) {
  return scattered(Op::Maximum, x, items, value);
}

}  // namespace samebits
