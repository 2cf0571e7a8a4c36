#include <utility>

#include "assignment.h"
#include "convert.h"
#include "function.h"
#include "messages.h"
#include "state.h"
#include "watch.h"

namespace samebits::python {
namespace {

nb::handle instance_of(nb::handle callable) {
  if (PyFunction_Check(callable.ptr())) return {};
  const nb::handle instance = PyMethod_Check(callable.ptr()) ? PyMethod_GET_SELF(callable.ptr()) : callable;
  return has_parts(instance) ? instance : nb::handle();
}

}  // namespace

FlatCall::FlatCall(const Given& given, bool by_value)
    : given_(given),
      is_nested_(is_tracing() || (given.runs && !is_compile_enabled())),
      // The state may be a part of the instance, which then changes by design.
      instance_(given.cache.state.is_valid() ? nb::handle() : instance_of(given.callable)),
      arguments_(is_nested_ ? nullptr : &given.cache.statics, by_value),
      body_([this](std::span<const Operand> traced) { return trace(traced); }) {
  const std::size_t count = given.args.size() + given.kwargs.size();
  arguments_.operands.reserve(count);
  arguments_.nodes.reserve(count + 1);
  if (cache().state.is_valid()) add_state();
  for (std::size_t position = 0; position < given.args.size(); ++position)
    add_argument(nb::int_(position), given.args[position]);
  if (count > given.args.size()) {
    for (const auto [name, value] : given.kwargs) add_argument(name, value);
  }
  if (given.outputs.is_valid()) arguments_.add_form(given.outputs);
  if (is_nested_ || cache().assigns_to_arguments || state_end_ > 0) arguments_.tell_repeated_arrays();
  // As a node, a `self` that is returned is not held by the trace, which would keep it alive.
  if (instance_.is_valid())
    arguments_.nodes.push_back({Arguments::Node::Kind::Static, nb::borrow(instance_), {}});
  if (is_nested_) return;

  for (const std::uint64_t number : cache().statics.take_retired())
    without_gil([&] { detail::forget_traces(cache().function, Arguments::spelling_of(number)); });
  check_instance(*this);
}

void FlatCall::add_state() {
  if (!is_nested_) {
    add_argument(nb::none(), cache().state);
    state_end_ = arguments_.nodes.size();
  } else if (detail::is_compiling() && has_untraced_arrays(cache().state)) {
    warn("its state is fixed in the compiled function that calls it; declare the state there too");
  }
}

void FlatCall::add_argument(nb::handle position_or_name, nb::handle value) {
  const std::size_t first = arguments_.operands.size();
  try {
    arguments_.add(position_or_name, value);
  } catch (const std::exception&) {
    rethrow_with_prefix(cache().function.options().name + ": " + name_of_argument(position_or_name) + ": ");
  }
  if (PySet_Contains(cache().donated.ptr(), position_or_name.ptr()) != 1) return;
  for (std::size_t i = first; i < arguments_.operands.size(); ++i) {
    if (arguments_.operands[i].is_array()) donated_.push_back(static_cast<int>(i));
  }
}

Function::Call FlatCall::get(std::span<const Array> outputs) const {
  return {.arguments = arguments_.operands,
          .variant = arguments_.variant,
          .body = &body_,
          .outputs = outputs,
          .donate = donated_};
}

bool FlatCall::needs_values() const {
  return arguments_.has_numpy_scalars && cache().by_value.contains(arguments_.variant);
}

bool FlatCall::may_retry(const nb::python_error& error) const {
  constexpr std::size_t kMostVariants = 256;
  if (!arguments_.has_numpy_scalars || is_nested_ ||
      !error.matches(nb::getattr(nb::module_::import_("samebits.errors"), "TraceError"))) {
    return false;
  }
  if (cache().by_value.size() >= kMostVariants) cache().by_value.clear();
  cache().by_value.insert(arguments_.variant);
  return true;
}

void FlatCall::check_assignments(const Outcome& outcome) const {
  if (outcome.assigned.empty()) return;
  cache().assigns_to_arguments = true;
  if (arguments_.has_untold_arrays()) throw Outdated();
  for (const std::size_t node : outcome.assigned) {
    const nb::handle object = arguments_.nodes[node].object;
    if (as_array(object) != nullptr) continue;
    throw TypeError(cache().function.options().name + ": it assigns to another library's array (" +
                    nb::inst_name(object).c_str() + ") in " + name_of(node) +
                    ", which a compiled call cannot change; pass samebits.asarray of it");
  }
}

std::string FlatCall::name_of_argument(nb::handle position_or_name) const {
  if (position_or_name.is_none()) return "the state";
  return printable(nb::str(tracing_support("name_of_argument")(given_.callable, position_or_name)));
}

std::string FlatCall::name_of(std::size_t node) const {
  std::size_t argument = 0;
  while (arguments_.end_of(argument) <= node) argument = arguments_.end_of(argument);
  return name_of_argument(arguments_.nodes[argument].key);
}

void FlatCall::warn(const std::string& message) const {
  python::warn(cache().function.options().name + ": " + message);
}

void FlatCall::warn_of_difference(const std::string& message) const {
  cache().known_difference = message;
  warn(message);
}

nb::object FlatCall::call_with(std::span<const nb::object> stand_ins) const {
  nb::list args;
  nb::dict kwargs;
  for (std::size_t i = state_end_; i < stand_ins.size(); i = arguments_.end_of(i)) {
    const nb::object& key = arguments_.nodes[i].key;
    if (!key.is_valid()) continue;  // the instance
    if (PyLong_Check(key.ptr())) {
      args.append(stand_ins[i]);
    } else {
      kwargs[key] = stand_ins[i];
    }
  }
  return call_python(given_.callable, checked(PyList_AsTuple(args.ptr())), kwargs);
}

Function::Results FlatCall::trace(std::span<const Operand> traced) {
  const AcquiredGil gil;
  std::vector<nb::object> stand_ins = arguments_.stand_ins(traced);
  std::optional<DeclaredState> declared;
  if (cache().state.is_valid()) declared.emplace(cache().state);
  if (is_nested_) {
    Recorded recorded = record_outcome(call_with(stand_ins), arguments_, stand_ins, given_.outputs, true);
    return {std::move(recorded.arrays), std::move(recorded.outcome)};
  }

  Watch watch(*this);
  latest_trace_error().clear();
  Recorded recorded;
  try {
    std::optional<InstalledState> state;
    if (state_end_ > 0) state.emplace(arguments_, state_end_, stand_ins);
    const AssignmentLog assignments;
    recorded = record_outcome(call_with(stand_ins), arguments_, stand_ins, given_.outputs, false);
    stand_ins.clear();
    assignments.refuse_captured();
  } catch (const std::exception&) {
    rethrow_with_prefix(cache().function.options().name + ": ");
  }
  check_assignments(*recorded.outcome);
  watch.finish();
  if (const std::string caught = latest_trace_error(); !caught.empty())
    warn_of_difference("it catches an error that an eager call would not raise: " + caught);
  if (recorded.lost_change) {
    warn_of_difference("into has no output for the array that it puts in " + name_of(*recorded.lost_change) +
                       ", so no argument is changed; return that array too");
  }

  std::erase_if(cache().outcomes, [](const auto& outcome) { return outcome.first.expired(); });
  cache().outcomes.emplace_back(recorded.outcome, static_cast<PyObject*>(recorded.outcome->objects.get()));
  return {std::move(recorded.arrays), std::move(recorded.outcome)};
}

}  // namespace samebits::python
