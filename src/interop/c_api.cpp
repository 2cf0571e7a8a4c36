// The C API's operations, compiled functions and streams.

#include <algorithm>
#include <climits>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>

#include "interop/boundary.h"
#include "samebits/compile.h"
#include "samebits/samebits.h"

using namespace samebits;
using namespace samebits::interop;

struct samebits_function {
  Function function;
  samebits_body body;
  void* context;
  /// The fewest arguments that the donated ones are among.
  std::size_t least_count;
};

struct samebits_stream_scope {
  StreamScope scope;
};

namespace {

const Function& function_from(const samebits_function* handle) {
  return given(handle, "the function").function;
}

CompileOptions options_from(const samebits_options* callers) {
  if (callers == nullptr) return {};
  const samebits_options options =
      options_of_caller(*callers, offsetof(samebits_options, tune), "samebits_options");
  const std::span donate = given(options.donate, options.donate_count, "the list of donated arguments");
  CompileOptions chosen{
      .shapeless = options.shapeless, .donate = {donate.begin(), donate.end()}, .tune = options.tune};
  if (options.name != nullptr) chosen.name = options.name;
  return chosen;
}

Function::Results trace(const samebits_function& function, std::span<const Value* const> originals,
                        detail::RestOfCall rest) {
  std::vector<Value> arguments;
  arguments.reserve(originals.size());
  for (std::size_t i = 0; i < originals.size(); ++i) {
    const Operand& operand = rest.operands[i];
    if (const auto* weights = std::get_if<Quantized>(&originals[i]->held)) {
      arguments.push_back({detail::take_parts(*weights, rest.parts)});
    } else {
      arguments.push_back(operand.is_array() ? Value{operand.array()} : Value{operand.scalar()});
    }
  }
  const Value result = run_body(function.body, function.context, arguments);
  // A context marks a list, which may well have one item.
  return {to_arrays(result), holds<Value::List>(result) ? std::make_shared<bool>() : nullptr};
}

/// Gives `use` the function, and the flat call that stands for these arguments.
template <class Use>
auto with_call(const samebits_function* handle, const Value* const* arguments, std::size_t count, Use use) {
  const samebits_function& function = given(handle, "the function");
  const std::span originals = values(arguments, count);
  detail::FlatArguments flat;
  flat.operands.reserve(count);
  for (const Value* argument : originals) {
    const auto* weights = std::get_if<Quantized>(&argument->held);
    weights != nullptr ? flat.add(*weights) : flat.add(to_operand(*argument));
  }
  // The weights' own arrays come after the arguments, and must not be taken for donated ones.
  if (count < function.least_count && !flat.parts.empty())
    fail<ValueError>("argument ", function.least_count - 1, " is donated, but the call has only ", count);
  flat.operands.insert(flat.operands.end(), flat.parts.begin(), flat.parts.end());
  const auto trace_body = [&](std::span<const Operand> traced) {
    return trace(function, originals, {traced, traced.subspan(count)});
  };
  const Function::Body body = std::cref(trace_body);
  return use(function.function,
             Function::Call{.arguments = flat.operands, .variant = flat.variant, .body = &body});
}

std::vector<Bounds> bounds_from(std::span<const samebits_bounds> entries,
                                std::span<const Operand> arguments) {
  std::vector<Bounds> all;
  std::map<std::string_view, std::size_t> named;
  for (const auto& [argument, axis, low, high, name] : entries) {
    const std::size_t number =
        name != nullptr ? named.try_emplace(name, all.size()).first->second : all.size();
    if (number == all.size()) all.push_back({low, high});
    if (all[number].low != low || all[number].high != high)
      fail<ValueError>("the entries named '", name, "' have different bounds");
    const bool is_array = argument >= 0 && argument < std::ssize(arguments) && arguments[argument].is_array();
    all[number].places.push_back({argument, is_array ? std::optional(axis) : std::nullopt});
  }
  return all;
}

}  // namespace

const char* samebits_last_error() { return last_error().c_str(); }
const char* samebits_version() { return SAMEBITS_VERSION; }

samebits_status samebits_apply(const char* operation, const Value* const* arguments, size_t count,
                               Value** result) {
  return give_value(
      result, [&] { return interop::apply(&given(operation, "the operation"), values(arguments, count)); });
}

samebits_status samebits_compile(samebits_body body, void* context, const samebits_options* options,
                                 samebits_function** function) {
  return give(function, [&] {
    given(body, "the body");
    const CompileOptions chosen = options_from(options);
    const int least_count =
        chosen.donate.empty() ? 0 : std::min(std::ranges::max(chosen.donate), INT_MAX - 1) + 1;
    return new samebits_function{Function(nullptr, chosen), body, context,
                                 static_cast<std::size_t>(std::max(least_count, 0))};
  });
}

void samebits_release_function(samebits_function* function) { delete function; }

samebits_status samebits_call(const samebits_function* function, const Value* const* arguments, size_t count,
                              Value** result) {
  return give_value(result, [&] {
    const Function::Results results =
        with_call(function, arguments, count, std::mem_fn(&Function::operator()));
    return results.context ? to_list(results.arrays) : Value{results.arrays.front()};
  });
}

samebits_status samebits_call_into(const samebits_function* function, const Value* const* arguments,
                                   size_t count, const Value* outputs) {
  return guarded([&] {
    const std::vector<Array> arrays = to_arrays(given(outputs, "the outputs"));
    if (arrays.empty()) fail<ValueError>("no output array was given");
    with_call(function, arguments, count, [&](const Function& compiled, Function::Call call) {
      call.outputs = arrays;
      compiled(call);
    });
  });
}

samebits_status samebits_prepare(const samebits_function* function, const Value* const* arguments,
                                 size_t count, const samebits_bounds* bounds, size_t bounds_count) {
  return guarded([&] {
    with_call(function, arguments, count, [&](const Function& compiled, const Function::Call& call) {
      compiled.prepare(call, bounds_from(given(bounds, bounds_count, "the list of bounds"), call.arguments));
    });
  });
}

samebits_status samebits_explain(const samebits_function* function, const Value* const* arguments,
                                 size_t count, Value** text) {
  return give_value(text,
                    [&] { return with_call(function, arguments, count, std::mem_fn(&Function::explain)); });
}

samebits_status samebits_source(const samebits_function* function, const char* target,
                                const Value* const* arguments, size_t count, Value** text) {
  return give_value(text, [&] {
    return with_call(function, arguments, count, [&](const Function& compiled, const Function::Call& call) {
      return compiled.source(&given(target, "the target"), call);
    });
  });
}

samebits_status samebits_get_stats(const samebits_function* function, samebits_stats* stats) {
  return guarded([&] { give_stats(function_from(function).stats(), stats); });
}

bool samebits_is_tracing() { return is_tracing(); }

samebits_status samebits_enter_stream(const char* device, void* stream, samebits_stream_scope** scope) {
  return give(scope, [&] { return new samebits_stream_scope{StreamScope(device_from(device), stream)}; });
}

void samebits_leave_stream(samebits_stream_scope* scope) { delete scope; }

samebits_status samebits_synchronize(const char* device) {
  return guarded([&] { device_from(device).synchronize(); });
}

samebits_status samebits_release_memory(const char* device) {
  return guarded([&] { device_from(device).release_memory(); });
}
