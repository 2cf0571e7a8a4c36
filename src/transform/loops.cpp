// Tracing a loop, and turning it into a graph::Loop once no transform will see it.

#include "transform/loops.h"

#include "dispatch/function_state.h"
#include "ops/checks.h"
#include "primitive/primitives.h"

namespace samebits::transform {
namespace {

using trace::ArrayType;
using trace::Trace;

std::vector<ArrayType> output_types(const trace::Loop& loop) {
  const graph::Graph& graph = loop.body->graph;
  std::vector<ArrayType> types;
  for (const graph::NodeId id : graph.outputs) {
    Shape shape = trace::dims_of(graph[id].shape);
    if (types.size() >= loop.carries) shape.insert(shape.begin(), loop.length.value());
    types.push_back({graph[id].dtype, std::move(shape), loop.body->device});
  }
  return types;
}

/// `step` maps the carries to the next.
Arrays add_loop_node(const ArrayFunction& step, const Arrays& carries, const std::optional<Dim>& count) {
  const auto [body, captures] = [&] {
    Trace inner(Trace::Purpose::LoopBody);
    return inner.close(step(inner.add_arguments(trace::types_of(carries))));
  }();
  Trace& trace = *Trace::current();
  graph::Loop node{{body, &body->graph}, {}};
  if (count) node.count = trace::expr_of(*count);
  Array loop = trace.add(node, DType::Bool, {}, joined(carries, captures));
  if (body->device != nullptr) loop = trace.place(loop, detail::Access::device(body->device));
  Arrays results;
  results.reserve(carries.size());
  for (int i = 0; const Array& carry : carries)
    results.push_back(trace.add(graph::Result{i++}, carry.dtype(), carry.shape(), {&loop, 1}));
  return results;
}

/// The position is a carry on the device, and so are the stacked outputs, which each step updates in place.
/// So every step makes the same launches.
Arrays lower(const trace::Loop& loop, const Arrays& inputs) {
  const Arrays carries = part(inputs, 0, loop.carries);
  const Arrays invariants = part(inputs, loop.carries + loop.sequences);
  if (!loop.length) {
    return add_loop_node([&](const Arrays& state) { return evaluate(*loop.body, joined(state, invariants)); },
                         carries, std::nullopt);
  }
  const Dim& length = *loop.length;
  Arrays state = carries;
  for (const ArrayType& type : part(output_types(loop), loop.carries))
    state.push_back(zeros(type.shape, type.dtype));
  if (length == 0 || state.empty()) return state;
  const std::size_t count = state.size();
  const bool needs_position = loop.sequences > 0 || count > loop.carries;
  if (needs_position) state.push_back(full({}, loop.reverse ? length - 1 : 0, ops::index_dtype({length})));

  const auto step = [&](const Arrays& now) {
    Arrays arguments = part(now, 0, loop.carries);
    for (const Array& sequence : part(inputs, loop.carries, loop.sequences))
      arguments.push_back(take(sequence, now.back(), 0));
    Arrays next = evaluate(*loop.body, joined(arguments, invariants));
    for (std::size_t i = loop.carries; i < count; ++i) next[i] = scatter(now[i], {now.back()}, next[i]);
    if (needs_position) next.push_back(now.back() + (loop.reverse ? -1 : 1));
    return next;
  };
  return part(add_loop_node(step, state, length), 0, count);
}

}  // namespace

Arrays run_loop(const trace::Loop& loop, const Arrays& inputs) {
  if (trace::is_transforming()) return Trace::current()->add_equation({loop}, inputs, output_types(loop));
  if (is_tracing()) return lower(loop, inputs);
  // Its kernels are found again by their source, in the device's cache.
  const auto body = [&](std::span<const Operand> operands) {
    Arrays traced;
    for (const Operand& operand : operands) traced.push_back(operand.array());
    return Function::Results{lower(loop, traced)};
  };
  return detail::FunctionState(body, {.name = "a loop"}, 1)
      .run({.arguments = std::vector<Operand>(inputs.begin(), inputs.end())})
      .arrays;
}

Arrays loop_over(const ArrayFunction& body, const Arrays& carries, const Arrays& sequences,
                 const std::optional<Dim>& length, bool reverse) {
  std::vector<ArrayType> slices = trace::types_of(sequences);
  for (ArrayType& slice : slices) slice.shape.erase(slice.shape.begin());
  const auto [recorded, captures] = trace::record(body, joined(trace::types_of(carries), slices));
  return run_loop({recorded, carries.size(), sequences.size(), length, reverse},
                  joined(joined(carries, sequences), captures));
}

}  // namespace samebits::transform
