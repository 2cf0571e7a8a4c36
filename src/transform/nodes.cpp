#include "transform/nodes.h"

#include <algorithm>
#include <numeric>

#include "ops/checks.h"
#include "primitive/primitives.h"

namespace samebits::transform {

AttentionOptions options_of(const graph::Attention& node, const Arrays& inputs) {
  using enum graph::Attention::Operand;
  AttentionOptions options{
      .scale = trace::scalar_of(node.scale), .causal = node.is_causal, .start = trace::dim_of(node.start)};
  if (node.window != 0) options.window = trace::dim_of(node.window);
  if (node.has_softcap) options.softcap = trace::scalar_of(node.softcap);
  if (const auto mask = node.position_of(Mask)) options.mask = inputs[*mask];
  if (const auto starts = node.position_of(Starts)) options.start = inputs[*starts];
  return options;
}

Array distinct_indices(const Site& site, int axis, int batch_axes) {
  Array indices = site.inputs[1];
  const auto* broadcast = site.input_node(1).as<graph::Broadcast>();
  for (int i = 0; broadcast != nullptr && i < std::ssize(broadcast->repeats); ++i) {
    if (broadcast->repeats[i] && i != axis && indices.shape(i + batch_axes) != 0)
      indices = ops::narrow_axis(indices, i + batch_axes, 0, 1);
  }
  return indices;
}

ScatterRows::ScatterRows(const graph::Scatter& node, const Array& base, const Array& values, int batch_axes)
    : starts_(joined(Shape(batch_axes, 0), trace::dims_of(node.window.starts))),
      steps_(joined(std::vector<std::int64_t>(batch_axes, 1), node.window.steps)),
      lengths_(base.shape()),
      order_(base.ndim()),
      table_(values.shape()) {
  std::iota(order_.begin(), order_.end(), 0);
  const auto is_keyed = [&](int axis) { return std::ranges::count(node.axes, axis - batch_axes) != 0; };
  const auto rest = std::stable_partition(order_.begin() + batch_axes, order_.end(), is_keyed);
  Dim& rows = table_[batch_axes] = 1;
  for (const int axis : node.axes) rows = rows * base.shape(axis + batch_axes);
  for (auto axis = rest; axis != order_.end(); ++axis)
    lengths_[*axis] = values.shape(batch_axes + 1 + static_cast<int>(axis - rest));
}

Array ScatterRows::of(const Array& whole) const {
  return primitive::reshape(primitive::permute(primitive::slice(whole, starts_, steps_, lengths_), order_),
                            table_);
}

Array ScatterRows::put_back(const Array& whole, const Array& rows) const {
  Shape permuted;
  std::vector<int> inverse(order_.size());
  for (const int axis : order_) {
    inverse[axis] = static_cast<int>(permuted.size());
    permuted.push_back(lengths_[axis]);
  }
  return primitive::update(whole, primitive::permute(primitive::reshape(rows, permuted), inverse), starts_,
                           steps_);
}

Array scatter_by(std::optional<Op> op, const Array& x, const std::vector<Index>& items,
                 const Operand& values) {
  if (!op) return scatter(x, items, values);
  return (op == Op::Add ? scatter_add : op == Op::Minimum ? scatter_min : scatter_max)(x, items, values);
}

}  // namespace samebits::transform
