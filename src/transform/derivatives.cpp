// The nodes that are linear, or linear in each operand. Forward mode runs them on the tangents, and reverse
// mode needs their transposes.

#include "transform/derivatives.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "transform/nodes.h"

namespace samebits::transform {
namespace {

using trace::dims_of;

void check_has_derivative(const graph::Operation& operation) {
  if (const auto* call = std::get_if<graph::Call>(&operation))
    fail<TypeError>(call->kernel->name, " is a hand-written kernel with no derivative; give it a custom one");
  if (std::holds_alternative<graph::Attention>(operation))
    fail<TypeError>("paged_attention has no derivative; attention has one, and the same bits");
}

Array zeros_of(const Shape& shape, const Array& like) {
  return zeros(shape, like.dtype(), primitive::placement(like));
}

/// For each kind, the cotangent of input `i`.
class Transposer {
 public:
  Transposer(const Site& site, const Array& cotangent, std::size_t i)
      : site_(site), x_(site.inputs), g_(cotangent), i_(i) {}

  Array operator()(const graph::Permute& permute) const {
    std::vector<int> inverse(permute.axes.size());
    for (int i = 0; const int axis : permute.axes) inverse[axis] = i++;
    return primitive::permute(g_, inverse);
  }

  Array operator()(const graph::Slice& slice) const {
    const Shape starts = dims_of(slice.window.starts);
    if (g_.size() == 0) return zeros_of(x_[0].shape(), g_);  // such a window may start anywhere
    if (std::ranges::any_of(slice.window.steps, [](std::int64_t step) { return step != 1; }))
      return primitive::update(zeros_of(x_[0].shape(), g_), g_, starts, slice.window.steps);
    // Unlike an update, padding fuses with the sum that it is about to join.
    std::vector<Padding> widths;
    widths.reserve(starts.size());
    for (int axis = 0; axis < g_.ndim(); ++axis)
      widths.push_back({starts[axis], x_[0].shape(axis) - starts[axis] - g_.shape(axis)});
    return pad(g_, widths);
  }

  Array operator()(const graph::Update& update) const {
    const Shape starts = dims_of(update.window.starts);
    return i_ == 0 ? primitive::update(g_, zeros_of(x_[1].shape(), g_), starts, update.window.steps)
                   : primitive::slice(g_, starts, update.window.steps, x_[1].shape());
  }

  Array operator()(const graph::Concat& concat) const {
    Dim start = 0;
    for (std::size_t before = 0; before < i_; ++before) start = start + x_[before].shape(concat.axis);
    return ops::narrow_axis(g_, concat.axis, start, x_[i_].shape(concat.axis));
  }

  /// Where the indices only repeat along an axis, as for the rows of a table, an update is a whole row.
  Array operator()(const graph::Gather& gather) const {
    const Array indices = distinct_indices(site_, gather.axis);
    std::vector<int> keyed;
    std::vector<int> whole;
    for (int axis = 0; axis < g_.ndim(); ++axis)
      (axis != gather.axis && ops::is_always(indices.shape(axis), 1) ? whole : keyed).push_back(axis);
    std::vector<int> front(keyed.size());
    std::iota(front.begin(), front.end(), 0);

    std::vector<Index> items;
    for (const int axis : keyed) {
      const Dim& size = g_.shape(axis);
      const Shape line = ops::along(static_cast<int>(items.size()), size, static_cast<int>(keyed.size()));
      items.emplace_back(axis == gather.axis
                             ? squeeze(indices, whole)
                             : reshape(primitive::iota(size, ops::index_dtype({size}), {}), line));
    }
    const Array sums =
        scatter_add(moveaxis(zeros_of(x_[0].shape(), g_), keyed, front), items, moveaxis(g_, keyed, front));
    return moveaxis(sums, front, keyed);
  }

  Array operator()(const graph::Scatter& node) const {
    using enum graph::Scatter::Position;
    if (i_ == kBase) {
      if (node.op) return g_;
      Arrays inputs = x_;
      inputs[kBase] = g_;
      inputs[kValues] = zeros_of(x_[kValues].shape(), g_);
      return evaluate({site_.subgraph, site_.equation, inputs}).front();
    }
    const Array& keys = x_[kKeys];
    const Array rows = ScatterRows(node, g_, x_[kValues]).of(g_);
    Array taken = take(rows, keys, 0);
    if (node.op) return taken;
    // Of the updates with one key, only the last was kept.
    const Array numbers = primitive::iota(keys.shape(0), DType::Int32, primitive::placement(keys));
    const Array last = scatter(zeros({rows.shape(0)}, DType::Int32), {keys}, numbers);
    return where(reshape(take(last, keys) == numbers, ops::along(0, keys.shape(0), taken.ndim())), taken, 0);
  }

  Array operator()(const graph::Reduce& /*sum*/) const {
    return primitive::broadcast(expand_dims(g_, -1), x_[0].shape());
  }

  Array operator()(const graph::Scan& /*scan*/) const { return flip(primitive::scan(flip(g_, -1)), -1); }

  /// One product, over the axes along which this operand was repeated.
  Array operator()(const graph::Product& product) const {
    const std::vector<bool>& repeats = (i_ == 0 ? product.a : product.b).repeats;
    const int rank = g_.ndim();
    std::vector<int> order(rank + 1);
    std::iota(order.begin(), order.end(), 0);
    const auto is_kept = [&](int axis) { return axis == rank || !repeats[axis]; };
    const auto kept =
        static_cast<std::size_t>(std::ranges::stable_partition(order, is_kept).begin() - order.begin());
    const auto rows_of = [&](const Array& operand) {
      const Array moved = primitive::permute(operand, order);
      const Shape outer = part(moved.shape(), 0, kept);
      Shape summed;
      for (const int axis : part(order, kept)) summed.push_back(g_.shape(axis));
      return reshape(primitive::broadcast(moved, joined(outer, summed)),
                     joined(outer, {ops::product(summed)}));
    };
    return reshape(vecdot(rows_of(expand_dims(g_, -1)), rows_of(x_[1 - i_])), x_[i_].shape());
  }

  Array operator()(const auto& /*other*/) const {
    fail<TypeError>(name_of(site_.output_node()), " has no derivative");
  }

 private:
  const Site& site_;
  const Arrays& x_;
  const Array& g_;
  std::size_t i_;
};

const graph::Operation& operation_of(const Site& site) {
  return std::get<graph::Operation>(site.equation.operation);
}

}  // namespace

Array through_view(const graph::Graph& graph, const graph::Node& view, const Array& cotangent) {
  const auto* broadcast = view.as<graph::Broadcast>();
  if (broadcast == nullptr) return primitive::reshape(cotangent, dims_of(graph[view.inputs[0]].shape));
  std::vector<int> axes;
  for (int axis = 0; axis < cotangent.ndim(); ++axis) {
    if (broadcast->repeats[axis] && !ops::is_always(cotangent.shape(axis), 1)) axes.push_back(axis);
  }
  return axes.empty() ? cotangent : sum(cotangent, axes, true);
}

Changes node_tangents(const Site& site, const Arrays& outputs, const Changes& tangents) {
  if (const ArrayFunction surrogate = surrogate_of(site, outputs[0]))
    return push_forward(surrogate, site.inputs, tangents);
  const graph::Operation& operation = operation_of(site);
  check_has_derivative(operation);
  const auto with_inputs = [&](const Arrays& inputs) {
    return evaluate({site.subgraph, site.equation, inputs}).front();
  };

  const auto* elementwise = std::get_if<graph::Elementwise>(&operation);
  if (elementwise == nullptr && !std::holds_alternative<graph::Product>(operation)) {
    if (std::holds_alternative<graph::QuantizedProduct>(operation))
      fail<TypeError>("quantized_matmul has no derivative");
    Arrays inputs = site.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_float(inputs[i].dtype())) inputs[i] = or_zeros(tangents[i], inputs[i]);
    }
    return {with_inputs(inputs)};
  }
  std::optional<Array> total;
  for (std::size_t i = 0; const std::optional<Array>& tangent : tangents) {
    if (tangent) {
      Arrays inputs = site.inputs;
      inputs[i] = *tangent;
      const Array term = elementwise == nullptr
                             ? with_inputs(inputs)
                             : times_partial(elementwise->op, i, *tangent, site.inputs, outputs[0]);
      total = total ? *total + term : term;
    }
    ++i;
  }
  return {astype(total.value(), ops::working_float(outputs[0].dtype()))};
}

Changes node_cotangents(const Site& site, const Arrays& outputs, const Flags& active,
                        const Changes& cotangents) {
  if (const ArrayFunction surrogate = surrogate_of(site, outputs[0]))
    return pull_back(surrogate, site.inputs, active, cotangents);
  const graph::Operation& operation = operation_of(site);
  check_has_derivative(operation);
  const Array& g = cotangents[0].value();
  Changes changes(active.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    if (!active[i]) continue;
    const auto* elementwise = std::get_if<graph::Elementwise>(&operation);
    changes[i] = elementwise == nullptr
                     ? std::visit(Transposer(site, g, i), operation)
                     : astype(times_partial(elementwise->op, i, g, site.inputs, outputs[0]),
                              ops::working_float(site.inputs[i].dtype()));
  }
  return changes;
}

}  // namespace samebits::transform
