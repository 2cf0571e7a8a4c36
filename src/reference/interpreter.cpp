#include "reference/interpreter.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/fail.h"
#include "core/float_mode.h"
#include "core/interrupt.h"
#include "host/lanes.h"
#include "host/scalar.h"
#include "host/tensor.h"
#include "reference/attention.h"
#include "reference/kernel_interpreter.h"
#include "reference/quantized_product.h"
#include "reference/reductions.h"
#include "reference/scatter.h"
#include "reference/sort.h"

namespace samebits::reference {
namespace {

using namespace host;  // NOLINT(google-build-using-namespace)

/// Computes one node from the values of its inputs.
class NodeEvaluator {
 public:
  NodeEvaluator(const graph::Node& node, std::span<const Tensor* const> inputs, symbolic::Bindings bindings)
      : dtype_(node.dtype),
        shape_(symbolic::evaluate(node.shape, bindings)),
        inputs_(inputs),
        bindings_(bindings) {}

  Tensor operator()(const graph::Constant& constant) const { return fill(constant.bits); }
  Tensor operator()(const graph::Parameter& parameter) const {
    return fill(bits_of(parameter.number, bindings_, dtype_));
  }

  Tensor operator()(const graph::Iota& /*iota*/) const {
    return generate([](std::int64_t first, std::span<std::uint64_t> lanes) {
      for (std::uint64_t& lane : lanes) lane = first++;
    });
  }

  Tensor operator()(const graph::Elementwise& elementwise) const {
    std::array<Lanes, 3> operands;
    return generate([&](std::int64_t first, std::span<std::uint64_t> lanes) {
      for (std::size_t i = 0; i < inputs_.size(); ++i)
        load(*inputs_[i], first, std::span(operands[i]).first(lanes.size()));
      evaluate_lanes(elementwise.op, inputs_.back()->dtype, dtype_,
                     {operands[0].data(), operands[1].data(), operands[2].data()}, lanes);
    });
  }

  Tensor operator()(const graph::Reshape& /*reshape*/) const { return {dtype_, shape_, input().bytes}; }

  Tensor operator()(const graph::Permute& permute) const {
    const Sizes original = row_major_strides(input().shape);
    Sizes strides;
    for (const int axis : permute.axes) strides.push_back(original[axis]);
    return gather_strided(input().bytes.data(), dtype_, shape_, strides);
  }

  Tensor operator()(const graph::Broadcast& broadcast) const {
    Sizes strides = row_major_strides(input().shape);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (broadcast.repeats[axis]) strides[axis] = 0;
    }
    return gather_strided(input().bytes.data(), dtype_, shape_, strides);
  }

  Tensor operator()(const graph::Slice& slice) const {
    if (element_count(shape_) == 0) return allocate(dtype_, shape_);
    const Placement window = locate(slice.window, input().shape, shape_);
    return gather_strided(&input().bytes[window.byte_offset], dtype_, shape_, window.strides);
  }

  Tensor operator()(const graph::Update& update) const {
    Tensor result = input();
    const Tensor& patch = *inputs_[1];
    if (patch.bytes.empty()) return result;
    const Placement window = locate(update.window, shape_, patch.shape);
    scatter_strided(patch, &result.bytes[window.byte_offset], window.strides);
    return result;
  }

  Tensor operator()(const graph::Scatter& updates) const { return scatter(updates, inputs_, bindings_); }

  Tensor operator()(const graph::Concat& concat) const {
    Tensor result = allocate(dtype_, shape_);
    const Sizes strides = row_major_strides(shape_);
    std::int64_t start = 0;
    for (const Tensor* part : inputs_) {
      if (part->bytes.empty()) continue;
      scatter_strided(*part, &result.bytes[start * strides[concat.axis] * item_size(dtype_)], strides);
      start += part->shape[concat.axis];
    }
    return result;
  }

  Tensor operator()(const graph::Gather& gather) const {
    const Tensor& indices = *inputs_[1];
    const std::int64_t extent = input().shape[gather.axis];
    const std::int64_t inner = row_major_strides(shape_)[gather.axis];
    return generate([&](std::int64_t position, std::span<std::uint64_t> lanes) {
      for (std::uint64_t& lane : lanes) {
        const std::int64_t outer = position / inner / shape_[gather.axis];
        const std::int64_t along = checked_index(indices, position, extent);
        load(input(), (outer * extent + along) * inner + position % inner, {&lane, 1});
        ++position;
      }
    });
  }

  Tensor operator()(const graph::Reduce& reduction) const { return reduce(reduction.op, input()); }
  Tensor operator()(const graph::Product& product) const { return sum_of_products(product, shape_, inputs_); }
  Tensor operator()(const graph::QuantizedProduct& product) const {
    return quantized_product(product, shape_.back(), inputs_);
  }
  Tensor operator()(const graph::Attention& node) const {
    return attention(node, shape_, inputs_, bindings_);
  }
  Tensor operator()(const graph::Scan& /*scan*/) const { return scan(input()); }
  Tensor operator()(const graph::Sort& order) const { return sort(order, input(), shape_); }

  /// These only pass values along, which `interpret` does itself.
  template <class Kind>
    requires std::same_as<Kind, graph::Input> || std::same_as<Kind, graph::Call> ||
             std::same_as<Kind, graph::Loop> || std::same_as<Kind, graph::Result>
  Tensor operator()(const Kind& /*kind*/) const {
    fail<Error>("internal error: the interpreter cannot evaluate this node");
  }

 private:
  struct Placement {
    std::size_t byte_offset;
    Sizes strides;
  };

  [[nodiscard]] const Tensor& input() const { return *inputs_.front(); }

  template <class Produce>
  Tensor generate(Produce produce) const {
    Tensor result = allocate(dtype_, shape_);
    const std::int64_t count = element_count(shape_);
    Lanes buffer;
    for (std::int64_t first = 0; first < count; first += kMaxLanes) {
      const auto lanes = std::span(buffer).first(std::min<std::size_t>(kMaxLanes, count - first));
      produce(first, lanes);
      store(lanes, result, first);
    }
    return result;
  }

  [[nodiscard]] Tensor fill(std::uint64_t bits) const {
    return generate([bits](std::int64_t, std::span<std::uint64_t> lanes) {
      std::fill(lanes.begin(), lanes.end(), bits);
    });
  }

  [[nodiscard]] Placement locate(const graph::Window& window, const Sizes& whole, const Sizes& part) const {
    Sizes strides = row_major_strides(whole);
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
      const std::int64_t first = window.starts[axis].evaluate(bindings_);
      const std::int64_t last = first + (part[axis] - 1) * window.steps[axis];
      if (std::min(first, last) < 0 || std::max(first, last) >= whole[axis]) {
        fail<IndexError>("a window from ", first, " to ", last, " is out of range for an axis of size ",
                         whole[axis]);
      }
      offset += first * strides[axis];
      strides[axis] *= window.steps[axis];
    }
    return {offset * item_size(dtype_), std::move(strides)};
  }

  DType dtype_;
  Sizes shape_;
  std::span<const Tensor* const> inputs_;
  symbolic::Bindings bindings_;
};

/// How often each node is read by the outputs and by the nodes that they need.
std::vector<int> count_uses(const graph::Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const graph::NodeId output : graph.outputs) ++uses[output];
  for (graph::NodeId id = graph.size() - 1; id >= 0; --id) {
    if (uses[id] == 0) continue;
    for (const graph::NodeId input : graph[id].inputs) ++uses[input];
  }
  return uses;
}

std::vector<Tensor> iterate(const graph::Loop& loop, std::span<const Tensor* const> inputs,
                            symbolic::Bindings bindings) {
  std::vector<Tensor> state;
  state.reserve(inputs.size());
  for (const Tensor* input : inputs) state.push_back(*input);
  for (std::int64_t step = 0; loop.count ? step < loop.count->evaluate(bindings) : bits_at(state[0], 0) != 0;
       ++step) {
    check_interrupt();
    std::ranges::move(interpret(*loop.body, state, bindings), state.begin());
  }
  state.resize(loop.body->outputs.size());
  return state;
}

}  // namespace

std::vector<Tensor> interpret(const graph::Call& call, std::span<const Tensor* const> inputs,
                              symbolic::Bindings bindings) {
  std::vector<Tensor> outputs;
  for (const auto& [dtype, shape] : call.outputs) {
    if (const auto start = call.kernel->start_of_output(static_cast<int>(outputs.size()))) {
      outputs.push_back(*inputs[*start]);
      continue;
    }
    const std::size_t bytes = symbolic::product(shape).evaluate(bindings) * item_size(dtype);
    outputs.push_back({dtype, symbolic::evaluate(shape, bindings), std::vector<std::byte>(bytes)});
  }
  std::vector<std::span<std::byte>> buffers;
  for (const kernel::CustomKernel::Buffer& buffer : call.kernel->buffers) {
    // The language has no way to write to an input.
    auto& tensor =
        buffer.is_output ? outputs[buffer.position] : const_cast<Tensor&>(*inputs[buffer.position]);
    buffers.emplace_back(tensor.bytes);
  }
  std::vector<std::uint64_t> parameters;
  parameters.reserve(call.parameters.size());
  for (const auto& [dtype, number] : call.parameters) parameters.push_back(bits_of(number, bindings, dtype));
  run_kernel(call.kernel->code, buffers, parameters, call.groups.evaluate(bindings));
  return outputs;
}

std::vector<Tensor> interpret(const graph::Graph& graph, std::vector<Tensor> inputs,
                              symbolic::Bindings bindings) try {
  const StandardFloatMode float_mode;
  std::vector<int> uses = count_uses(graph);
  // One tensor for each node, except that a Call or a Loop has one for each of its outputs.
  std::vector<std::vector<Tensor>> values(graph.nodes.size());
  std::vector<const Tensor*> operands;
  const auto value_of = [&](graph::NodeId id) -> Tensor& {
    const auto* input = graph[id].as<graph::Input>();
    return input != nullptr ? inputs.at(input->index) : values[id].front();
  };

  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    if (uses[id] == 0 || node.is<graph::Input>()) continue;
    check_interrupt();
    if (const auto* result = node.as<graph::Result>()) {
      values[id].push_back(values[node.inputs.front()].at(result->index));
    } else {
      operands.clear();
      for (const graph::NodeId input : node.inputs) operands.push_back(&value_of(input));
      if (const auto* call = node.as<graph::Call>()) {
        values[id] = interpret(*call, operands, bindings);
      } else if (const auto* loop = node.as<graph::Loop>()) {
        values[id] = iterate(*loop, operands, bindings);
      } else {
        values[id].push_back(std::visit(NodeEvaluator(node, operands, bindings), node.operation));
      }
    }
    for (const graph::NodeId input : node.inputs) {
      if (--uses[input] == 0) values[input].clear();
    }
  }

  std::vector<Tensor> outputs;
  for (const graph::NodeId id : graph.outputs) {
    if (--uses[id] == 0 && !graph[id].is<graph::Input>()) {
      outputs.push_back(std::move(value_of(id)));
    } else {
      outputs.push_back(value_of(id));
    }
  }
  return outputs;
} catch (const std::bad_alloc&) {
  fail<OutOfMemoryError>("the reference interpreter ran out of memory");
}

}  // namespace samebits::reference
