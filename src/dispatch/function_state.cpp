#include "dispatch/function_state.h"

#include <algorithm>

#include "array/transfer.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/hash.h"
#include "executor/program.h"
#include "reference/interpreter.h"

namespace samebits::detail {
namespace {

using dispatch::Traced;
using executor::CallFrame;

std::size_t hash_of(const executor::Key& key, std::size_t seed = 0) {
  for (const std::int64_t word : key) seed = hash_all(seed ^ static_cast<std::size_t>(word));
  return seed;
}

void check_outputs(const Traced& traced, const CallFrame& frame) {
  const auto outputs = frame.outputs();
  if (outputs.size() != traced.graph.outputs.size()) {
    fail<ValueError>("the function has ", traced.graph.outputs.size(), " results, but ", outputs.size(),
                     " outputs were given");
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const graph::Node& result = traced.graph[traced.graph.outputs[i]];
    if (outputs[i].dtype() != result.dtype) {
      fail<TypeError>("result ", i, " is ", result.dtype, ", but its output is ", outputs[i].dtype());
    }
    const auto value_of = [&](const symbolic::Expr& size) { return size.evaluate(frame.bindings()); };
    if (!std::ranges::equal(result.shape, Access::data(outputs[i]).geometry->extents, {}, value_of)) {
      const auto extents = symbolic::evaluate(result.shape, frame.bindings());
      fail<ShapeError>("result ", i, " has shape ", Shape(extents.begin(), extents.end()),
                       ", but its output has shape ", outputs[i].shape());
    }
  }
}

std::vector<Array> interpret(const Traced& traced, const CallFrame& frame) {
  const StandardFloatMode mode;
  std::vector<host::Tensor> inputs;
  for (const Array* input : frame.inputs()) inputs.push_back(array::to_tensor(*input));
  std::vector<Array> results;
  for (const host::Tensor& tensor : reference::interpret(traced.graph, std::move(inputs), frame.bindings())) {
    if (frame.outputs().empty()) {
      results.push_back(array::from_tensor(tensor, traced.device, traced.placed_outputs[results.size()]));
    } else {
      const Array& output = results.emplace_back(frame.outputs()[results.size()]);
      host::scatter_strided(tensor, Access::data(output).first(), output.strides());
    }
  }
  return results;
}

}  // namespace

const Function::Body& FunctionState::body_for(const Function::Call& call) const {
  const Function::Body& body = call.body != nullptr ? *call.body : body_;
  if (!body) fail<ValueError>(options_.name, " has no body to trace");
  return body;
}

std::shared_ptr<Traced> FunctionState::trace(const Function::Call& call, const CallFrame& frame) {
  trace::Trace trace(frame.bindings(), frame.device());
  ++trace_count_;
  Function::Results results = body_for(call)(frame.traced_arguments(trace));

  std::vector<bool> placed_outputs;
  for (const Array& output : results.arrays) {
    const graph::NodeId node = trace.node_of(output);
    trace.graph().outputs.push_back(node);
    placed_outputs.push_back(Access::data(output).is_placed);
  }
  DeviceState* device = trace.device() != nullptr ? trace.device() : Access::state(Device());
  std::vector<Array> captures = trace.captures();
  for (Array& capture : captures) {
    if (Access::data(capture).device != device) capture = array::copy_through_host(capture, device);
  }
  return std::make_shared<Traced>(Traced{
      .variant = std::string(call.variant),
      .key = {frame.trace_key().begin(), frame.trace_key().end()},
      .assumptions = std::move(trace.assumptions()),
      .graph = std::move(trace.graph()),
      .captures = std::move(captures),
      .device = device,
      .placed_outputs = std::move(placed_outputs),
      .context = std::move(results.context),
  });
}

std::shared_ptr<Traced> FunctionState::prepare(const Function::Call& call, CallFrame& frame) {
  const std::size_t hash = hash_of(frame.trace_key(), std::hash<std::string_view>()(call.variant));
  auto traced = traces_.find(hash, [&](const Traced& candidate) {
    return std::ranges::equal(candidate.key, frame.trace_key()) && candidate.variant == call.variant &&
           candidate.assumptions.guards().hold(frame.bindings());
  });
  if (!traced) {
    traced = trace(call, frame);
    traces_.insert(hash, traced);
  }
  if (!call.outputs.empty()) check_outputs(*traced, frame);
  frame.bind_layouts(traced->captures, traced->device);
  return traced;
}

Function::Results FunctionState::run(const Function::Call& call) {
  CallFrame frame(call, options_);
  const auto traced = prepare(call, frame);
  if (traced->device->is_reference()) return {interpret(*traced, frame), traced->context};

  const std::size_t hash = hash_of(frame.layout_key());
  auto program = traced->programs.find(hash, [&](const executor::Program& p) { return p.serves(frame); });
  if (!program) {
    program = std::make_shared<const executor::Program>(*traced, frame, counters_);
    traced->programs.insert(hash, program);
  }
  return {program->run(*traced, frame), traced->context};
}

}  // namespace samebits::detail
