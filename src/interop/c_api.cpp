#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <memory>

#include "interop/boundary.h"
#include "samebits/compile.h"
#include "samebits/dlpack.h"
#include "samebits/samebits.h"

using namespace samebits;
using namespace samebits::interop;

struct samebits_function {
  Function function;
  samebits_body body;
  void* context;
};

struct samebits_stream_scope {
  StreamScope scope;
};

namespace {

template <class Make>
Value* value_or_null(Make make) {
  Value* value = nullptr;
  give_value(&value, make);
  return value;
}

std::span<const Value* const> values(const Value* const* items, std::size_t count) {
  const std::span all = given(items, count, "a list of values");
  for (const Value* item : all) given(item, "a value");
  return all;
}

Shape shape_from(const std::int64_t* sizes, std::size_t rank) {
  const std::span all = given(sizes, rank, "the shape");
  return {all.begin(), all.end()};
}

DType dtype_from(const char* name) { return dtype_named(&given(name, "the dtype")); }
Device device_from(const char* name) { return name != nullptr ? Device(name) : Device(); }
const Function& function_from(const samebits_function* handle) {
  return given(handle, "the function").function;
}

/// The bytes of a struct as the caller's header has it, which may be an earlier or a later one than ours.
/// `first_size` is its size in the first release.
template <class Struct>
auto callers_bytes(Struct& sized, std::size_t first_size, const char* type) {
  constexpr std::size_t kImplausible = 4096;
  if (sized.struct_size < first_size || sized.struct_size >= kImplausible)
    fail<ValueError>("struct_size is ", sized.struct_size, ", but must be set to sizeof(", type, ')');
  using Byte = std::conditional_t<std::is_const_v<Struct>, const std::byte, std::byte>;
  return std::span(reinterpret_cast<Byte*>(&sized), sized.struct_size);
}

CompileOptions options_from(const samebits_options* callers) {
  if (callers == nullptr) return {};
  const auto bytes = callers_bytes(*callers, offsetof(samebits_options, tune), "samebits_options");
  samebits_options options{};
  const std::size_t known = std::min(bytes.size(), sizeof options);
  std::memcpy(&options, bytes.data(), known);
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte b) { return b != std::byte{}; }))
    fail<ValueError>("an option is set that samebits " SAMEBITS_VERSION " does not have");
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

Value* samebits_none() {
  return value_or_null([] { return std::monostate(); });
}

Value* samebits_boolean(bool boolean) {
  return value_or_null([&] { return Scalar(boolean); });
}

Value* samebits_integer(int64_t integer) {
  return value_or_null([&] { return Scalar(integer); });
}

Value* samebits_unsigned(uint64_t integer) {
  return value_or_null([&] { return Scalar(integer); });
}

Value* samebits_real(double real) {
  return value_or_null([&] { return Scalar(real); });
}

Value* samebits_text(const char* text) {
  return value_or_null([&] { return std::string(&given(text, "the text")); });
}

Value* samebits_list(const Value* const* items, size_t count) {
  return value_or_null([&] {
    Value::List list;
    for (const Value* item : values(items, count)) list.push_back(*item);
    return list;
  });
}

Value* samebits_integers(const int64_t* integers, size_t count) {
  return value_or_null([&] { return to_list(given(integers, count, "a list of integers")); });
}

Value* samebits_retain(const Value* value) {
  return value_or_null([&] { return given(value, "a value"); });
}

void samebits_release(Value* value) { delete value; }

samebits_status samebits_get_integer(const Value* value, int64_t* integer) {
  return give(integer, [&] { return held<Scalar>(value).to_dim().value(); });
}

samebits_status samebits_get_real(const Value* value, double* real) {
  return give(real, [&] { return held<Scalar>(value).value(); });
}

samebits_status samebits_get_text(const Value* value, const char** text) {
  return give(text, [&] { return held<std::string>(value).c_str(); });
}

samebits_status samebits_get_length(const Value* list, size_t* length) {
  return give(length, [&] { return held<Value::List>(list).size(); });
}

samebits_status samebits_get_item(const Value* list, size_t index, Value** item) {
  return give_value(item, [&] {
    const auto& items = held<Value::List>(list);
    if (index >= items.size()) fail<IndexError>("a list of ", items.size(), " has no item ", index);
    return items[index];
  });
}

samebits_status samebits_from_host(const void* elements, size_t size, const char* dtype, const int64_t* shape,
                                   size_t rank, const char* device, Value** array) {
  return give_value(array, [&] {
    return Array::from_bytes(given(static_cast<const std::byte*>(elements), size, "the source"),
                             dtype_from(dtype), shape_from(shape, rank),
                             device != nullptr ? std::optional(Device(device)) : std::nullopt);
  });
}

samebits_status samebits_wrap(void* data, const char* dtype, const int64_t* shape, const int64_t* strides,
                              size_t rank, const char* device, Value** array) {
  return give_value(array, [&] {
    return Array::wrap(data, dtype_from(dtype), shape_from(shape, rank),
                       {strides, strides != nullptr ? rank : 0}, device_from(device));
  });
}

samebits_status samebits_to_host(const Value* array, void* elements, size_t size) {
  return guarded(
      [&] { held<Array>(array).copy_to(given(static_cast<std::byte*>(elements), size, "the destination")); });
}

samebits_status samebits_from_dlpack(DLManagedTensorVersioned* tensor, Value** array) {
  if (array == nullptr) delete_dlpack(tensor);
  return give_value(array, [&] { return from_dlpack(tensor); });
}

samebits_status samebits_to_dlpack(const Value* array, void* stream, DLManagedTensorVersioned** tensor) {
  return give(tensor, [&] {
    const Array& source = held<Array>(array);
    static_cast<void>(source.data());  // any work that makes the elements must be queued before the hand-over
    hand_over(source.device(), stream);
    return to_dlpack(source);
  });
}

samebits_status samebits_apply(const char* operation, const Value* const* arguments, size_t count,
                               Value** result) {
  return give_value(
      result, [&] { return interop::apply(&given(operation, "the operation"), values(arguments, count)); });
}

samebits_status samebits_compile(samebits_body body, void* context, const samebits_options* options,
                                 samebits_function** function) {
  return give(function, [&] {
    given(body, "the body");
    return new samebits_function{Function(nullptr, options_from(options)), body, context};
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
  return guarded([&] {
    const auto bytes = callers_bytes(given(stats, "the pointer for the result"),
                                     offsetof(samebits_stats, tuned), "samebits_stats");
    const auto [traces, compiles, disk_hits, tuned, trials] = function_from(function).stats();
    const samebits_stats ours{bytes.size(), traces, compiles, disk_hits, tuned, trials};
    std::ranges::fill(bytes, std::byte{});
    std::memcpy(bytes.data(), &ours, std::min(bytes.size(), sizeof ours));
  });
}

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
