// Each rule gives an operation one more axis in front. No operation's order depends on its other rows, so the
// bits are those of a loop over the batch.

#include <algorithm>
#include <utility>

#include "core/overloaded.h"
#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/ops/creation.h"
#include "transform/loops.h"
#include "transform/nodes.h"

namespace samebits::transform {
namespace {

/// The batch and the axis after it, as one.
Array merge_first(const Array& x) {
  return reshape(x, joined({x.shape(0) * x.shape(1)}, part(x.shape(), 2)));
}

class Batcher {
 public:
  Batcher(const Site& site, const Flags& is_batched, const Dim& size)
      : site_(site), is_batched_(is_batched), size_(size) {}

  Arrays operator()(const graph::Elementwise& /*elementwise*/) const { return with_inputs(all()); }
  Arrays operator()(const graph::Reduce& /*reduce*/) const { return with_inputs(all()); }
  Arrays operator()(const graph::Scan& /*scan*/) const { return with_inputs(all()); }
  Arrays operator()(const graph::Sort& sort) const {
    if (size_ != 0) return with_inputs(all());
    return {zeros(shape(), sort.gives_positions ? DType::Int32 : x(0).dtype())};
  }
  Arrays operator()(const graph::Reshape& /*reshape*/) const { return {primitive::reshape(x(0), shape())}; }
  Arrays operator()(const graph::Broadcast& /*broadcast*/) const {
    return {primitive::broadcast(x(0), shape())};
  }
  Arrays operator()(const graph::Concat& concat) const { return {primitive::concat(all(), concat.axis + 1)}; }

  Arrays operator()(const graph::Permute& permute) const {
    std::vector<int> axes{0};
    for (const int axis : permute.axes) axes.push_back(axis + 1);
    return {primitive::permute(x(0), axes)};
  }

  Arrays operator()(const graph::Slice& slice) const {
    return {primitive::slice(x(0), starts_of(slice.window), steps_of(slice.window), shape())};
  }

  Arrays operator()(const graph::Update& update) const {
    return {primitive::update(x(0), x(1), starts_of(update.window), steps_of(update.window))};
  }

  Arrays operator()(const graph::Gather& gather) const {
    const int axis = gather.axis;
    if (is_batched_[0]) {
      const Array indices = distinct_indices(site_, axis, is_batched_[1] ? 1 : 0);
      return {primitive::gather(x(0), primitive::broadcast(indices, shape()), axis + 1)};
    }
    // The batch joins the indexed axis. If the table were repeated, so would its gradient be.
    const Array indices = moveaxis(distinct_indices(site_, axis, 1), 0, axis);
    const Shape own = site_.output_shape();
    const Shape merged = ops::with_size(own, axis, size_ * own[axis]);
    const Shape few =
        joined(joined(part(indices.shape(), 0, axis), {merged[axis]}), part(indices.shape(), axis + 2));
    const Array taken =
        primitive::gather(site_.inputs[0], primitive::broadcast(reshape(indices, few), merged), axis);
    return {moveaxis(reshape(taken, joined(joined(part(own, 0, axis), {size_}), part(own, axis))), axis, 0)};
  }

  Arrays operator()(const graph::Scatter& node) const {
    using enum graph::Scatter::Position;
    const Array base = x(kBase);
    const ScatterRows rows(node, base, x(kValues), 1);
    const Array members = primitive::iota(size_, ops::index_dtype({size_}), primitive::placement(base));
    std::vector<Index> items{Slice{}, site_.inputs[kKeys]};
    if (is_batched_[kKeys]) items.front() = expand_dims(members, 1);
    return {rows.put_back(base, scatter_by(node.op, rows.of(base), items, x(kValues)))};
  }

  /// An operand that is the same for all gets an axis of size 1, along which a product broadcasts by itself.
  Arrays operator()(const graph::Product& /*product*/) const {
    Arrays inputs = site_.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!is_batched_[i]) inputs[i] = expand_dims(inputs[i], 0);
    }
    if (inputs.size() > 2) inputs[1] = moveaxis(inputs[1], 0, 1);  // the experts' axis stays first
    return with_inputs(inputs);
  }

  Arrays operator()(const graph::QuantizedProduct& /*product*/) const {
    using enum graph::QuantizedProduct::Position;
    if (is_batched_[kCodes] || is_batched_[kScales]) return one_by_one();
    Arrays inputs = site_.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (i != kCodes && i != kScales) inputs[i] = merge_first(x(i));
    }
    return {reshape(with_inputs(inputs).front(), shape())};
  }

  Arrays operator()(const graph::Attention& node) const {
    if (node.is_paged()) return one_by_one();
    Arrays inputs = all();
    std::ranges::transform(inputs, inputs.begin(), merge_first);
    return {reshape(with_inputs(inputs).front(), shape())};
  }

  /// A hand-written kernel, and what has no input and so is never batched.
  Arrays operator()(const auto& /*other*/) const { return one_by_one(); }

 private:
  [[nodiscard]] Array x(std::size_t i) const {
    return is_batched_[i] ? site_.inputs[i] : spread(site_.inputs[i], size_);
  }
  [[nodiscard]] Arrays all() const {
    Arrays inputs;
    inputs.reserve(site_.inputs.size());
    for (std::size_t i = 0; i < site_.inputs.size(); ++i) inputs.push_back(x(i));
    return inputs;
  }
  [[nodiscard]] Shape shape() const { return joined({size_}, site_.output_shape()); }
  [[nodiscard]] Arrays with_inputs(const Arrays& inputs) const {
    return evaluate({site_.subgraph, site_.equation, inputs});
  }

  static Shape starts_of(const graph::Window& window) { return joined({0}, trace::dims_of(window.starts)); }
  static std::vector<std::int64_t> steps_of(const graph::Window& window) { return joined({1}, window.steps); }

  [[nodiscard]] Arrays one_by_one() const {
    Arrays sequences;
    for (std::size_t i = 0; i < site_.inputs.size(); ++i) {
      if (is_batched_[i]) sequences.push_back(site_.inputs[i]);
    }
    const auto step = [&](const Arrays& slices) {
      Arrays inputs = site_.inputs;
      for (std::size_t i = 0, next = 0; i < inputs.size(); ++i) {
        if (is_batched_[i]) inputs[i] = slices[next++];
      }
      return with_inputs(inputs);
    };
    return loop_over(step, {}, sequences, size_);
  }

  const Site& site_;
  const Flags& is_batched_;
  const Dim& size_;
};

/// `rule` for each member of the batch. The results are batched, and the primals as `is_batched` says.
DerivativeRules::Rule batch_rule(const DerivativeRules::Rule& rule, const Flags& is_batched, const Dim& size,
                                 bool is_forward) {
  if (!rule) return {};
  return [=](const Arrays& primals, const Arrays& results, const Arrays& changes) {
    const auto flat = [&](const Arrays& all) {
      return rule(part(all, 0, primals.size()), part(all, primals.size(), results.size()),
                  part(all, primals.size() + results.size()));
    };
    const Flags always(results.size(), true);
    Arrays found = batch_fully(flat, joined(joined(primals, results), changes),
                               joined(joined(is_batched, always), is_forward ? is_batched : always), size);
    for (std::size_t i = 0; !is_forward && i < std::min(found.size(), is_batched.size()); ++i) {
      if (!is_batched[i] && is_float(found[i].dtype())) found[i] = sum(ops::to_working_float(found[i]), 0);
    }
    return found;
  };
}

Arrays batch_custom(const trace::Custom& custom, const Arrays& inputs, const Flags& is_batched,
                    const Dim& size) {
  const Flags of_primals = part(is_batched, 0, custom.arguments);
  const DerivativeRules rules{batch_rule(custom.rules->jvp, of_primals, size, true),
                              batch_rule(custom.rules->vjp, of_primals, size, false)};
  const auto body = [&](const Arrays& given) { return batch_fully(*custom.body, given, is_batched, size); };
  return primitive::with_rules(body, std::make_shared<const DerivativeRules>(rules), inputs,
                               custom.arguments);
}

struct Batched {
  Array value;
  bool is_batched;
};

std::pair<Arrays, Flags> separate(const std::vector<Batched>& all) {
  std::pair<Arrays, Flags> both;
  for (const auto& [value, is_batched] : all) {
    both.first.push_back(value);
    both.second.push_back(is_batched);
  }
  return both;
}

}  // namespace

std::pair<Arrays, Flags> batch(const Subgraph& subgraph, const Arrays& inputs, const Flags& is_batched,
                               const Dim& size) {
  const auto step = [&](const Equation& equation, const std::vector<Batched>& operands) {
    const std::pair<Arrays, Flags> given = separate(operands);
    const Site site{subgraph, equation, given.first};
    const Flags& flags = given.second;
    const Overloaded rule{
        [&](const graph::Operation& operation) { return std::visit(Batcher(site, flags, size), operation); },
        [&](const trace::StopGradient& /*stop*/) { return evaluate(site); },
        [&](const trace::Custom& custom) { return batch_custom(custom, site.inputs, flags, size); },
        [&](const trace::Loop& loop) { return batch_loop(loop, site.inputs, flags, size); },
    };
    const bool varies = std::ranges::any_of(operands, &Batched::is_batched);
    std::vector<Batched> outputs;
    for (Array& output : varies ? std::visit(rule, equation.operation) : evaluate(site))
      outputs.push_back({std::move(output), varies});
    return outputs;
  };
  std::vector<Batched> arguments;
  arguments.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    arguments.push_back({inputs[i], i < is_batched.size() && is_batched[i]});
  return separate(interpret(subgraph, arguments, step));
}

Arrays batch_fully(const Subgraph& subgraph, const Arrays& inputs, const Flags& is_batched, const Dim& size) {
  auto [outputs, varies] = batch(subgraph, inputs, is_batched, size);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!varies[i]) outputs[i] = spread(outputs[i], size);
  }
  return outputs;
}

trace::Closure record_member(const ArrayFunction& f, const Arrays& inputs, const Flags& is_batched) {
  std::vector<trace::ArrayType> types = trace::types_of(inputs);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (is_batched[i]) types[i].shape.erase(types[i].shape.begin());
  }
  return trace::record(f, types);
}

Arrays batch_fully(const ArrayFunction& f, const Arrays& inputs, const Flags& is_batched, const Dim& size) {
  const auto [body, captures] = record_member(f, inputs, is_batched);
  return batch_fully(*body, joined(inputs, captures), is_batched, size);
}

}  // namespace samebits::transform
