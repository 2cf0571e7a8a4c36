// Running a Subgraph as it stands.

#include <bit>
#include <tuple>

#include "core/fail.h"
#include "core/float_mode.h"
#include "core/overloaded.h"
#include "dispatch/eager.h"
#include "host/scalar.h"
#include "primitive/primitives.h"
#include "transform/loops.h"
#include "transform/nodes.h"

namespace samebits::transform {
namespace {

using trace::dims_of;

Scalar number_with(std::uint64_t bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0;
  if (is_unsigned_integer(dtype)) return bits;
  if (is_integer(dtype)) return static_cast<std::int64_t>(host::cast(bits, dtype, DType::Int64));
  const StandardFloatMode mode;
  return std::bit_cast<double>(host::cast(bits, dtype, DType::Float64));
}

/// Takes the dtypes from the inputs, so that it also serves for their changes.
class NodeRunner {
 public:
  explicit NodeRunner(const Site& site) : site_(site), x_(site.inputs), node_(site.output_node()) {}

  Arrays operator()(const graph::Constant& constant) const {
    return {uniform(number_with(constant.bits, node_.dtype))};
  }
  Arrays operator()(const graph::Parameter& parameter) const {
    return {uniform(trace::scalar_of(parameter.number))};
  }
  Arrays operator()(const graph::Iota& /*iota*/) const {
    return {primitive::iota(shape()[0], node_.dtype, device())};
  }

  Arrays operator()(const graph::Elementwise& elementwise) const {
    if (names_its_result(elementwise.op)) return {primitive::convert(elementwise.op, x_[0], node_.dtype)};
    return {primitive::elementwise(elementwise.op, std::vector<Operand>(x_.begin(), x_.end()))};
  }

  Arrays operator()(const graph::Reshape& /*reshape*/) const { return {primitive::reshape(x_[0], shape())}; }
  Arrays operator()(const graph::Permute& permute) const { return {primitive::permute(x_[0], permute.axes)}; }
  Arrays operator()(const graph::Broadcast& /*broadcast*/) const {
    return {primitive::broadcast(x_[0], shape())};
  }
  Arrays operator()(const graph::Slice& slice) const {
    return {primitive::slice(x_[0], dims_of(slice.window.starts), slice.window.steps, shape())};
  }
  Arrays operator()(const graph::Update& update) const {
    return {primitive::update(x_[0], x_[1], dims_of(update.window.starts), update.window.steps)};
  }
  Arrays operator()(const graph::Scatter& scatter) const {
    return {primitive::scatter(scatter.op, x_, scatter.axes, dims_of(scatter.window.starts),
                               scatter.window.steps)};
  }
  Arrays operator()(const graph::Concat& concat) const { return {primitive::concat(x_, concat.axis)}; }
  Arrays operator()(const graph::Gather& gather) const {
    return {primitive::gather(x_[0], x_[1], gather.axis)};
  }
  Arrays operator()(const graph::Reduce& reduce) const { return {primitive::reduce(reduce.op, x_[0])}; }
  Arrays operator()(const graph::Scan& /*scan*/) const { return {primitive::scan(x_[0])}; }
  Arrays operator()(const graph::Sort& sort) const {
    return {primitive::sort(x_[0], shape().back(), sort.is_descending, sort.gives_positions)};
  }
  Arrays operator()(const graph::Product& /*product*/) const {
    return {primitive::product(x_[0], x_[1], x_.size() > 2 ? std::optional(x_[2]) : std::nullopt)};
  }
  Arrays operator()(const graph::QuantizedProduct& product) const {
    return {primitive::quantized_product(product.format, shape()[1].value(), x_)};
  }

  Arrays operator()(const graph::Attention& node) const {
    if (!node.is_paged()) return {attention(x_[0], x_[1], x_[2], options_of(node, x_))};
    const std::string name =
        cat("paged attention ", join(std::vector<int>(node.has_operand.begin(), node.has_operand.end())),
            node.is_causal ? " causal " : " ", node.window, ' ', node.start, ' ', node.scale, ' ',
            node.has_softcap ? cat(node.softcap) : "");
    return verbatim(name, [&](trace::Trace& trace, const Arrays& inputs) -> Arrays {
      return {trace.add(node, node_.dtype, shape(), inputs)};
    });
  }

  Arrays operator()(const graph::Call& call) const {
    // The eager cache holds the kernel, so no other can come to have its address.
    std::string name = cat("kernel at ", reinterpret_cast<std::uintptr_t>(call.kernel.get()), ' ',
                           call.groups, " on ", device() ? device()->name() : "");
    for (const auto& [dtype, number] : call.parameters) name += cat(' ', number);
    for (const auto& [dtype, sizes] : call.outputs) name += cat(" [", join(sizes), ']');
    return verbatim(name, [&](trace::Trace& trace, const Arrays& inputs) {
      Array launch = trace.add(call, DType::Bool, {}, inputs);
      if (const std::optional<Device> place = device()) launch = trace.place(launch, *place);
      Arrays results;
      for (int i = 0; const auto& [dtype, sizes] : call.outputs)
        results.push_back(trace.add(graph::Result{i++}, dtype, dims_of(sizes), {&launch, 1}));
      return results;
    });
  }

  template <class Kind>
    requires std::same_as<Kind, graph::Input> || std::same_as<Kind, graph::Loop> ||
             std::same_as<Kind, graph::Result>
  Arrays operator()(const Kind& kind) const {
    fail<Error>("internal error: ", kind.name(), " is no equation");
  }

 private:
  [[nodiscard]] Shape shape() const { return site_.output_shape(); }

  [[nodiscard]] std::optional<Device> device() const {
    detail::DeviceState* state = site_.subgraph.device;
    return state != nullptr ? std::optional(detail::Access::device(state)) : std::nullopt;
  }

  /// When eager, one element stands for them all.
  [[nodiscard]] Array uniform(const Scalar& value) const {
    if (is_tracing()) return primitive::fill(value, node_.dtype, shape(), device());
    return primitive::broadcast(primitive::fill(value, node_.dtype, {}, device()), shape());
  }

  /// For a node that no primitive makes. Its sizes are those of its own trace, so the inputs' are fixed too.
  template <class Add>
  Arrays verbatim(const std::string& name, const Add& add) const {
    if (trace::Trace* trace = trace::Trace::current()) return add(*trace, x_);
    const auto body = [&](std::span<const Operand> operands) {
      Arrays inputs;
      for (const Operand& operand : operands) {
        for (const Dim& size : inputs.emplace_back(operand.array()).shape()) std::ignore = size.value();
      }
      return Function::Results{add(*trace::Trace::current(), inputs)};
    };
    return dispatch::run_eagerly(name, std::vector<Operand>(x_.begin(), x_.end()), body);
  }

  const Site& site_;
  const Arrays& x_;
  const graph::Node& node_;
};

}  // namespace

Arrays evaluate(const Site& site) {
  const Overloaded run{
      [&](const graph::Operation& operation) { return std::visit(NodeRunner(site), operation); },
      [&](const trace::StopGradient& /*stop*/) { return Arrays{primitive::stop_gradient(site.inputs[0])}; },
      [&](const trace::Custom& custom) {
        const auto body = [&](const Arrays& inputs) { return evaluate(*custom.body, inputs); };
        return primitive::with_rules(body, custom.rules, site.inputs, custom.arguments);
      },
      [&](const trace::Loop& loop) { return run_loop(loop, site.inputs); },
  };
  return std::visit(run, site.equation.operation);
}

Arrays evaluate(const Subgraph& subgraph, const Arrays& inputs) {
  return interpret<Array>(subgraph, inputs, [&](const Equation& equation, const Arrays& operands) {
    return evaluate({subgraph, equation, operands});
  });
}

}  // namespace samebits::transform
