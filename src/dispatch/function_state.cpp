#include "dispatch/function_state.h"

#include <algorithm>

#include "array/transfer.h"
#include "compiler/compile.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "executor/program.h"
#include "reference/interpreter.h"
#include "trace/trace.h"

namespace samebits::detail {
namespace {

using dispatch::Traced;
using executor::CallFrame;

void check_outputs(const graph::Graph& graph, const CallFrame& frame) {
  frame.check_output_count(graph.outputs.size());
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    frame.check_output(i, graph[graph.outputs[i]].dtype, graph[graph.outputs[i]].shape);
}

std::vector<Array> interpret(const Traced& traced, const CallFrame& frame) {
  const StandardFloatMode mode;
  std::vector<host::Tensor> inputs;
  for (const Array* input : frame.inputs()) inputs.push_back(array::to_tensor(*input));
  std::vector<Array> results;
  for (const host::Tensor& tensor :
       reference::interpret(traced.recording.graph, std::move(inputs), frame.bindings())) {
    if (frame.outputs().empty()) {
      results.push_back(
          array::from_tensor(tensor, traced.device, traced.recording.placed_outputs[results.size()]));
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

std::shared_ptr<Traced> FunctionState::trace(const Function::Call& call, CallFrame& frame,
                                             symbolic::Guards* asked) {
  trace::Recording recording{.arguments = frame.describe_arguments()};
  trace::Trace trace(frame.bindings(), frame.device());
  ++trace_count_;
  Function::Results results;
  try {
    results = body_for(call)(trace.add_arguments(recording.arguments, call.arguments));
  } catch (const Error&) {
    if (asked != nullptr) *asked = trace.assumptions().guards();
    throw;
  }
  for (const Array& output : results.arrays) {
    const graph::NodeId node = trace.node_of(output);
    trace.graph().outputs.push_back(node);
    recording.placed_outputs.push_back(Access::data(output).is_placed);
  }

  DeviceState* device = trace.device() != nullptr ? trace.device() : Access::state(Device());
  for (const Array& capture : trace.captures())
    recording.captures.push_back(
        Access::data(capture).device == device ? capture : array::copy_through_host(capture, device));
  recording.assumptions = std::move(trace.assumptions());
  recording.graph = std::move(trace.graph());
  return std::make_shared<Traced>(Traced{std::move(recording), std::string(call.variant), frame.device(),
                                         device, std::move(results.context)});
}

std::size_t FunctionState::hash_of(const Function::Call& call, const CallFrame& frame) {
  return frame.hash() ^ std::hash<std::string_view>()(call.variant);
}

std::shared_ptr<Traced> FunctionState::find_or_trace(const Function::Call& call, CallFrame& frame,
                                                     symbolic::Guards* asked) {
  const std::size_t hash = hash_of(call, frame);
  auto traced = traces_.find(hash, [&](const Traced& candidate) {
    return candidate.given_device == frame.device() && candidate.variant == call.variant &&
           frame.bind(candidate.recording.arguments) &&
           candidate.recording.assumptions.guards().hold(frame.bindings());
  });
  if (!traced) {
    traced = trace(call, frame, asked);
    traces_.insert(hash, traced);
  }
  return traced;
}

std::shared_ptr<Traced> FunctionState::trace_for(const Function::Call& call, CallFrame& frame) {
  auto traced = find_or_trace(call, frame);
  if (!call.outputs.empty()) check_outputs(traced->recording.graph, frame);
  frame.gather_inputs(traced->recording.captures, traced->device, dispatch::copy_on_device);
  return traced;
}

compiler::Scheduler FunctionState::scheduler_for(DeviceState& device, symbolic::Bindings bindings) {
  if (!options_.tune || device.is_reference()) return {};
  return [this, &device, bindings](const schedule::Task& task) {
    return tuner_.schedule(task, bindings, device);
  };
}

Module FunctionState::compile(const Traced& traced, CallFrame& frame) {
  const LayoutConvention layouts = frame.describe_layouts();
  return compiler::compile(traced.recording, layouts, frame.bindings(),
                           settled_.target ? *settled_.target : traced.device->target(),
                           scheduler_for(*traced.device, frame.bindings()));
}

Function::Results FunctionState::run(const Function::Call& call) {
  CallFrame frame(dispatch::concrete(call), options_, settled_.convention);
  const auto traced = trace_for(call, frame);
  if (traced->device->is_reference()) return {interpret(*traced, frame), traced->context};

  auto program = traced->program_for(frame);
  if (!program) {
    program = std::make_shared<const executor::Program>(compile(*traced, frame), *traced->device, counters_);
    traced->programs.insert(0, program);
  }
  return {program->run(frame), traced->context};
}

}  // namespace samebits::detail

const samebits::Function::Call& samebits::dispatch::concrete(const Function::Call& call) {
  for (const Operand& argument : call.arguments) {
    if (!argument.is_array()) {
      if (argument.scalar().is_symbolic()) trace::number_of(argument.scalar());
    } else if (const std::uint64_t serial = detail::Access::data(argument.array()).trace; serial != 0) {
      trace::Trace::owner_of(serial);
      array::concrete(argument.array(), "inspect a function on");
    }
  }
  return call;  // NOLINT(bugprone-return-const-ref-from-parameter): callers pass a call that outlives them
}
