// The public transforms: checking what users give, and tracing their functions.

#include "samebits/transforms.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "transform/loops.h"

namespace samebits {
namespace {

using transform::Changes;
using transform::Flags;
using transform::joined;
using transform::part;

/// As `trace::record`. Outside `compile`, `f` may also branch on its values.
trace::Closure record_at(const ArrayFunction& f, const Arrays& primals) {
  trace::Trace trace(trace::Trace::Purpose::Transform);
  const Arrays arguments = trace.add_arguments(trace::types_of(primals));
  const auto evaluator = [&](const Array& wanted) -> std::optional<Array> {
    const auto [body, captures] = trace.close({wanted});
    Arrays inputs;
    for (const Array& input : joined(primals, captures)) {
      const std::optional<Array> value = trace::Trace::value_now(input);
      if (!value) return std::nullopt;
      inputs.push_back(*value);
    }
    const trace::Trace::Pause pause;
    return transform::evaluate(*body, inputs).front();
  };
  if (!trace.is_compiling()) trace.set_evaluator(evaluator);
  return trace.close(f(arguments));
}

/// One for each of `count`.
std::vector<std::optional<int>> each_axis(std::string_view what, const std::vector<std::optional<int>>& axes,
                                          std::size_t count) {
  if (axes.size() == 1) return std::vector(count, axes.front());
  if (axes.size() != count) fail<ValueError>("vmap has ", axes.size(), " axes for ", count, ' ', what);
  return axes;
}

/// Sets the size to that of the array's first axis, or checks that it is.
void agree_on_size(std::string_view caller, std::optional<Dim>& size, const Array& array) {
  if (size && *size != array.shape(0))
    fail<ShapeError>(caller, ": the sizes ", *size, " and ", array.shape(0), " of the mapped axes differ");
  size = size.value_or(array.shape(0));
}

Dim checked_size(std::string_view caller, const std::optional<Dim>& size) {
  if (!size) fail<ValueError>(caller, " needs an array to map over, or else a size");
  if (*size < 0) fail<ValueError>(caller, " cannot have the size ", *size);
  return *size;
}

Arrays checked_carries(std::string_view caller, const Arrays& before, Arrays after) {
  if (after.size() != before.size())
    fail<TypeError>(caller, " carries ", before.size(), " arrays, but a step gives ", after.size());
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (after[i].dtype() == before[i].dtype() && after[i].shape() == before[i].shape()) continue;
    fail<TypeError>(caller, ": carried array ", i, " is ", before[i].dtype(), " of shape ", before[i].shape(),
                    ", but a step makes it ", after[i].dtype(), " of shape ", after[i].shape());
  }
  return after;
}

bool runs_loops_directly() { return !is_compile_enabled() && !is_tracing(); }

/// As `transform::loop_over`, for a length that is not 0.
Arrays scan_directly(const ArrayFunction& step, Arrays carries, const Arrays& sequences, std::int64_t length,
                     bool reverse) {
  std::vector<Arrays> stacks;
  for (std::int64_t count = 0; count < length; ++count) {
    Arrays arguments = carries;
    for (const Array& sequence : sequences)
      arguments.push_back(slice(sequence, {reverse ? -1 - count : count}));
    const Arrays results = step(arguments);
    stacks.resize(results.size() - carries.size());
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[carries.size() + i]);
    carries = part(results, 0, carries.size());
  }
  for (const Arrays& outputs : stacks) carries.push_back(reverse ? flip(stack(outputs), 0) : stack(outputs));
  return carries;
}

}  // namespace

std::pair<Arrays, ArrayFunction> vjp(const ArrayFunction& f, const Arrays& primals) {
  const auto [body, captures] = record_at(f, primals);
  const auto tape =
      std::make_shared<const transform::Tape>(body, joined(primals, captures), Flags(primals.size(), true));
  // The tape's sizes are symbols of the present trace, which this value belongs to.
  const std::optional<Array> witness = detail::is_compiling() ? std::optional(zeros({})) : std::nullopt;
  const auto pullback = [tape, primals, witness](const Arrays& cotangents) {
    if (witness) trace::Trace::owner_of(detail::Access::data(*witness).trace);
    const Arrays outputs = tape->outputs();
    const Arrays first = part(outputs, 0, std::min(cotangents.size(), outputs.size()));
    return transform::in_dtypes_of(
        primals, tape->pull_back(transform::as_changes("vjp: the cotangents", cotangents, first)));
  };
  return {tape->outputs(), pullback};
}

std::pair<Arrays, Arrays> jvp(const ArrayFunction& f, const Arrays& primals, const Arrays& tangents) {
  Changes changes = transform::as_changes("jvp: the tangents", tangents, primals);
  const auto [body, captures] = record_at(f, primals);
  changes.resize(primals.size() + captures.size());
  const auto [outputs, found] = transform::push_forward(*body, joined(primals, captures), changes);
  return {outputs, transform::in_dtypes_of(outputs, found)};
}

std::function<std::pair<Arrays, Arrays>(const Arrays&)> value_and_grad(ArrayFunction f,
                                                                       std::vector<int> positions) {
  return [f = std::move(f), positions = std::move(positions)](const Arrays& arguments) {
    Arrays primals;
    for (const int position : positions) {
      if (position < 0 || position >= std::ssize(arguments) || std::ranges::count(positions, position) > 1)
        fail<ValueError>("grad: the positions (", join(positions), ") must be distinct, and below ",
                         arguments.size());
      if (!is_float(arguments[position].dtype()))
        fail<TypeError>("grad: argument ", position, " is ", arguments[position].dtype(),
                        ", and only floats have gradients");
      primals.push_back(arguments[position]);
    }
    const auto of_primals = [&](const Arrays& traced) {
      Arrays all = arguments;
      for (std::size_t i = 0; i < traced.size(); ++i) all[positions[i]] = traced[i];
      Arrays results = f(all);
      if (results.empty()) fail<TypeError>("grad: the function gives no array");
      if (results[0].ndim() != 0 || !is_float(results[0].dtype())) {
        fail<TypeError>("grad: the function must give a float scalar, but gives ", results[0].dtype(),
                        " of shape ", results[0].shape(), "; sum it, or use vjp");
      }
      return results;
    };
    const auto [results, pullback] = vjp(of_primals, primals);
    return std::pair(results, pullback({ones_like(results[0])}));
  };
}

ArrayFunction grad(ArrayFunction f, std::vector<int> positions) {
  return [both = value_and_grad(std::move(f), std::move(positions))](const Arrays& arguments) {
    return both(arguments).second;
  };
}

ArrayFunction custom_derivative(ArrayFunction f, DerivativeRules rules) {
  if (!rules.jvp && !rules.vjp) fail<ValueError>("a custom derivative needs a jvp or a vjp");
  return [f = std::move(f),
          shared = std::make_shared<const DerivativeRules>(std::move(rules))](const Arrays& arguments) {
    return primitive::with_rules(f, shared, arguments, arguments.size());
  };
}

Arrays detail::map_batch(const ArrayFunction& f, const Arrays& arguments, const BatchAxes& axes) {
  Arrays inputs = arguments;
  Flags is_batched;
  std::optional<Dim> given = axes.size;
  for (const std::optional<int>& axis : each_axis("arguments", axes.in, inputs.size())) {
    Array& input = inputs[is_batched.size()];
    is_batched.push_back(axis.has_value());
    if (!axis) continue;
    input = moveaxis(input, ops::checked_axis("vmap", *axis, input.ndim()), 0);
    agree_on_size("vmap", given, input);
  }
  const Dim size = checked_size("vmap", given);
  const auto [body, captures] = transform::record_member(f, inputs, is_batched);
  auto [outputs, varies] = transform::batch(*body, joined(inputs, captures), is_batched, size);
  for (std::size_t i = 0; const std::optional<int>& axis : each_axis("results", axes.out, outputs.size())) {
    if (!axis && varies[i])
      fail<ValueError>("vmap: result ", i, " depends on the batch, and so needs an axis for it");
    if (axis) {
      const Array whole = varies[i] ? outputs[i] : transform::spread(outputs[i], size);
      outputs[i] = moveaxis(whole, 0, ops::checked_axis("vmap", *axis, whole.ndim()));
    }
    ++i;
  }
  return outputs;
}

ArrayFunction vmap(ArrayFunction f, BatchAxes axes) {
  return [f = std::move(f), axes = std::move(axes)](const Arrays& arguments) {
    return detail::map_batch(f, arguments, axes);
  };
}

std::pair<Arrays, Arrays> scan(const ScanFunction& f, const Arrays& initial, const Arrays& sequences,
                               const ScanSteps& steps) {
  std::optional<Dim> given = steps.length;
  for (const Array& sequence : sequences) {
    if (sequence.ndim() == 0) fail<ShapeError>("scan: a sequence needs an axis, but one has the shape ()");
    agree_on_size("scan", given, sequence);
  }
  const Dim length = checked_size("scan", given);
  const auto step = [&](const Arrays& arguments) {
    const Arrays carries = part(arguments, 0, initial.size());
    auto [next, outputs] = f(carries, part(arguments, initial.size()));
    return joined(checked_carries("scan", carries, std::move(next)), outputs);
  };
  const Arrays results = runs_loops_directly() && length > 0
                             ? scan_directly(step, initial, sequences, length.value(), steps.reverse)
                             : transform::loop_over(step, initial, sequences, length, steps.reverse);
  return {part(results, 0, initial.size()), part(results, initial.size())};
}

Arrays while_loop(const std::function<Array(const Arrays&)>& condition, const ArrayFunction& body,
                  const Arrays& initial) {
  const auto with_condition = [&](const Arrays& values) {
    const Array holds = condition(values);
    if (holds.dtype() != DType::Bool || holds.ndim() != 0)
      fail<TypeError>("while_loop: the condition must be a bool scalar, not ", holds.dtype(), " of shape ",
                      holds.shape());
    return joined({holds}, values);
  };
  const auto step = [&](const Arrays& state) {
    const Arrays values = part(state, 1);
    return with_condition(checked_carries("while_loop", values, body(values)));
  };
  Arrays state = with_condition(initial);
  if (!runs_loops_directly()) return part(transform::loop_over(step, state, {}, std::nullopt), 1);
  while (state[0]) state = step(state);
  return part(state, 1);
}

}  // namespace samebits
