#include "audit/replay.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "array/transfer.h"
#include "compiler/compile.h"
#include "core/fail.h"
#include "core/overloaded.h"
#include "executor/program.h"
#include "primitive/primitives.h"
#include "probe/deviation.h"

namespace samebits::auditing {

using graph::NodeId;
using host::Tensor;

Replay::Replay(const dispatch::Traced& traced, std::span<const Operand> arguments, bool shapeless)
    : traced_(traced), call_{.arguments = arguments}, options_{.shapeless = shapeless} {
  frame_.bind(traced.recording.arguments);
  frame_.gather_inputs(traced.recording.captures, traced.device, dispatch::copy_on_device);
}

std::vector<NodeId> Replay::ancestry(std::span<const NodeId> nodes) const {
  std::vector<bool> is_needed(graph().size());
  for (const NodeId id : nodes) is_needed[id] = true;
  std::vector<NodeId> needed;
  for (NodeId id = graph().size() - 1; id >= 0; --id) {
    if (!is_needed[id]) continue;
    if (!graph()[id].is<graph::Call, graph::Loop>()) needed.push_back(id);  // its Results stand for it
    for (const NodeId input : graph()[id].inputs) is_needed[input] = true;
  }
  return {needed.rbegin(), needed.rend()};
}

const std::vector<NodeId>& Replay::operands_of(NodeId node) const {
  return graph()[graph()[node].is<graph::Result>() ? graph()[node].inputs[0] : node].inputs;
}

void Replay::eagerly(std::span<const NodeId> nodes, const Visit& visit) {
  const std::vector<NodeId> order = ancestry(nodes);
  std::vector<NodeId> last_use(graph().size(), -1);
  for (const NodeId id : order) {
    for (const NodeId input : operands_of(id)) last_use[input] = id;
  }

  std::vector<std::optional<Array>> values(graph().size());
  for (const NodeId id : order) {
    std::vector<Array> arrays;
    std::vector<Tensor> tensors;
    for (const NodeId input : operands_of(id)) {
      tensors.push_back(array::to_tensor(arrays.emplace_back(values[input].value())));
    }
    const Array result = eager(id, arrays);
    visit(id, tensors, array::to_tensor(result));
    if (last_use[id] >= 0) values[id] = result;
    for (const NodeId input : operands_of(id)) {
      if (last_use[input] == id) values[input].reset();
    }
  }
}

Array Replay::eager(NodeId id, std::span<const Array> x) {
  const graph::Node& node = graph()[id];
  const Device device = detail::Access::device(traced_.device);
  const auto evaluated = [&](const symbolic::Exprs& exprs) {
    const array::Extents values = symbolic::evaluate(exprs, frame_.bindings());
    return Shape(values.begin(), values.end());
  };
  const Shape shape = evaluated(node.shape);
  const auto compiled_alone = [&] {
    if (traced_.device->is_reference()) {
      std::vector<Tensor> tensors(x.size());
      std::ranges::transform(x, tensors.begin(), array::to_tensor);
      return array::from_tensor(on_reference(id, tensors), traced_.device);
    }
    // The operands join the call as captures, so the node's sizes and scalars keep their meaning.
    executor::CallFrame frame(call_, options_);
    const auto argument_count = static_cast<int>(frame.inputs().size());
    frame.bind(traced_.recording.arguments);
    frame.gather_inputs(x, traced_.device, dispatch::copy_on_device);
    return run(alone(id, argument_count), frame);
  };
  return std::visit<Array>(
      Overloaded{
          [&](const graph::Input& input) { return frame_.inputs()[input.index]->to(device); },
          [&](const graph::Iota&) { return primitive::iota(shape[0], node.dtype, device); },
          [&](const graph::Elementwise& elementwise) {
            if (names_its_result(elementwise.op)) return primitive::convert(elementwise.op, x[0], node.dtype);
            return primitive::elementwise(elementwise.op, std::vector<Operand>(x.begin(), x.end()));
          },
          [&](const graph::Reshape&) { return primitive::reshape(x[0], shape); },
          [&](const graph::Permute& permute) { return primitive::permute(x[0], permute.axes); },
          [&](const graph::Broadcast&) { return primitive::broadcast(x[0], shape); },
          [&](const graph::Slice& slice) {
            return primitive::slice(x[0], evaluated(slice.window.starts), slice.window.steps, shape);
          },
          [&](const graph::Update& update) {
            return primitive::update(x[0], x[1], evaluated(update.window.starts), update.window.steps);
          },
          [&](const graph::Scatter& scatter) {
            const graph::Window& window = scatter.window;
            return primitive::scatter(scatter.op, x, scatter.axes, evaluated(window.starts), window.steps);
          },
          [&](const graph::Concat& concat) { return primitive::concat(x, concat.axis); },
          [&](const graph::Gather& gather) { return primitive::gather(x[0], x[1], gather.axis); },
          [&](const graph::Reduce& reduce) { return primitive::reduce(reduce.op, x[0]); },
          [&](const graph::Product&) {
            return primitive::product(x[0], x[1], x.size() > 2 ? std::optional(x[2]) : std::nullopt);
          },
          [&](const graph::Call&) -> Array {
            fail<Error>("internal error: a kernel's results stand for it");
          },
          [&](const graph::QuantizedProduct& product) {
            return primitive::quantized_product(product.format, shape[1].value(), x);
          },
          [&](const graph::Scan&) { return primitive::scan(x[0]); },
          [&](const graph::Sort& sort) {
            return primitive::sort(x[0], shape.back(), sort.is_descending, sort.gives_positions);
          },
          [&](const graph::Loop&) -> Array { fail<Error>("internal error: a loop's results stand for it"); },
          [&](const graph::Attention&) { return compiled_alone(); },
          [&](const graph::Result&) { return compiled_alone(); },
          // Numbers become data, which nothing can fold.
          [&](const graph::HasRole<graph::Role::Generated> auto&) {
            return array::from_tensor(on_reference(id, {}), traced_.device);
          },
      },
      node.operation);
}

Array Replay::run(graph::Graph part, executor::CallFrame& frame) const {
  const trace::Recording recording{.arguments = traced_.recording.arguments,
                                   .assumptions = traced_.recording.assumptions,
                                   .graph = std::move(part),
                                   .placed_outputs = {true}};
  const LayoutConvention layouts = frame.describe_layouts();
  Module module = compiler::compile(recording, layouts, frame.bindings(), traced_.device->target());
  registry::CompileCounters uncounted;
  return executor::Program(std::move(module), *traced_.device, uncounted).run(frame).front();
}

Tensor Replay::compiled(NodeId node) { return array::to_tensor(run({graph().nodes, {node}}, frame_)); }

graph::Graph Replay::alone(NodeId node, int first_input) const {
  graph::Graph part;
  std::vector<NodeId> inputs;
  for (const NodeId operand : operands_of(node)) {
    inputs.push_back(part.add({graph::Input{first_input++}, graph()[operand].dtype, graph()[operand].shape}));
  }
  const auto add = [&](NodeId original) {
    graph::Node copy = graph()[original];
    copy.inputs = inputs;
    inputs = {part.add(std::move(copy))};
  };
  if (graph()[node].is<graph::Result>()) add(graph()[node].inputs[0]);
  add(node);
  part.outputs = inputs;
  return part;
}

Tensor Replay::on_reference(NodeId node, std::span<const Tensor> operands) const {
  const symbolic::Bindings bindings = frame_.bindings();
  return std::move(
      reference::interpret(alone(node, 0), {operands.begin(), operands.end()}, bindings).front());
}

bool Replay::kernel_meets_subnormal(NodeId result, std::span<const Tensor> operands) const {
  const graph::Call* call = graph()[graph()[result].inputs[0]].as<graph::Call>();
  if (call == nullptr) return probe::meets_subnormal([&] { std::ignore = on_reference(result, operands); });
  std::vector<const Tensor*> pointers;
  for (const Tensor& operand : operands) pointers.push_back(&operand);
  return probe::meets_subnormal([&] { reference::interpret(*call, pointers, frame_.bindings()); });
}

}  // namespace samebits::auditing
