// The C API's values and arrays.

#include <algorithm>
#include <memory>
#include <set>

#include "array/array_data.h"
#include "core/overloaded.h"
#include "interop/boundary.h"
#include "samebits/dlpack.h"
#include "samebits/streams.h"

using namespace samebits;
using namespace samebits::interop;
using detail::Access;

namespace {

template <class Make>
Value* value_or_null(Make make) {
  Value* value = nullptr;
  give_value(&value, make);
  return value;
}

Shape shape_from(const std::int64_t* sizes, std::size_t rank) {
  const std::span all = given(sizes, rank, "the shape");
  return {all.begin(), all.end()};
}

DType dtype_from(const char* name) { return dtype_named(&given(name, "the dtype")); }

const Value::List& items_of(const Value* container) {
  const auto* dict = std::get_if<Value::Dict>(&given(container, "a value").held);
  return dict != nullptr ? dict->items : held<Value::List>(container);
}

}  // namespace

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

Value* samebits_dict(const char* const* keys, const Value* const* items, size_t count) {
  return value_or_null([&] {
    Value::Dict dict;
    std::set<std::string_view> seen;
    for (const char* key : given(keys, count, "a list of keys")) {
      dict.keys.emplace_back(&given(key, "a key"));
      if (!seen.insert(key).second) fail<ValueError>("a dict has the key '", key, "' twice");
    }
    for (const Value* item : values(items, count)) dict.items.push_back(*item);
    return dict;
  });
}

Value* samebits_retain(const Value* value) {
  return value_or_null([&] { return given(value, "a value"); });
}

void samebits_release(Value* value) { delete value; }

samebits_status samebits_get_kind(const Value* value, samebits_kind* kind) {
  const Overloaded kind_of{
      [](std::monostate) { return SAMEBITS_KIND_NONE; },
      [](const Array&) { return SAMEBITS_KIND_ARRAY; },
      [](const std::string&) { return SAMEBITS_KIND_TEXT; },
      [](const Value::List&) { return SAMEBITS_KIND_LIST; },
      [](const Quantized&) { return SAMEBITS_KIND_WEIGHTS; },
      [](const Value::Dict&) { return SAMEBITS_KIND_DICT; },
      [](const Scalar& number) {
        if (number.kind() == Scalar::Kind::Bool) return SAMEBITS_KIND_BOOLEAN;
        return number.kind() == Scalar::Kind::Integer ? SAMEBITS_KIND_INTEGER : SAMEBITS_KIND_REAL;
      },
  };
  return give(kind, [&] { return std::visit(kind_of, given(value, "a value").held); });
}

samebits_status samebits_get_boolean(const Value* value, bool* boolean) {
  return give(boolean, [&] {
    const auto& number = held<Scalar>(value);
    if (number.kind() != Scalar::Kind::Bool) fail<TypeError>("expected a boolean, but got ", number);
    return number.value() != 0;
  });
}

samebits_status samebits_get_unsigned(const Value* value, uint64_t* integer) {
  return give(integer, [&] {
    const auto& number = held<Scalar>(value);
    if (Access::is_above_int64(number)) return static_cast<std::uint64_t>(Access::integer(number));
    if (number.to_dim() < 0) fail<ValueError>("expected an unsigned integer, but got ", number);
    return static_cast<std::uint64_t>(number.to_dim().value());
  });
}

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
  return give(length, [&] { return items_of(list).size(); });
}

samebits_status samebits_get_item(const Value* list, size_t index, Value** item) {
  return give_value(item, [&] {
    const auto& items = items_of(list);
    if (index >= items.size()) fail<IndexError>("a list of ", items.size(), " has no item ", index);
    return items[index];
  });
}

samebits_status samebits_get_key(const Value* dict, size_t index, const char** key) {
  return give(key, [&] {
    const std::vector<std::string>& keys = held<Value::Dict>(dict).keys;
    if (index >= keys.size()) fail<IndexError>("a dict of ", keys.size(), " has no item ", index);
    return keys[index].c_str();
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

samebits_status samebits_adopt(void* data, const char* dtype, const int64_t* shape, const int64_t* strides,
                               size_t rank, const char* device, bool read_only, samebits_deleter deleter,
                               void* context, Value** array) {
  return guarded([&] {
    const std::shared_ptr<void> owner(context, deleter != nullptr ? deleter : [](void*) {});
    Value*& result = given(array, "the pointer for the result");
    result = new Value{Array::wrap(data, dtype_from(dtype), shape_from(shape, rank),
                                   {strides, strides != nullptr ? rank : 0}, device_from(device), owner,
                                   read_only)};
  });
}

samebits_status samebits_get_array_info(const Value* array, samebits_array_info* info) {
  return guarded([&] {
    const auto& x = held<Array>(array);
    const detail::ArrayData& data = Access::data(x);
    const bool is_on_host = !x.is_traced() && data.device->backend().is_host() && x.is_contiguous();
    give_struct(
        {.struct_size = 0,
         .dtype = name(x.dtype()).data(),  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
         .device = x.device().name().c_str(),
         .rank = x.shape().size(),
         .is_traced = x.is_traced(),
         .is_shared = Access::is_shared(x) || data.storage.use_count() > 1,
         .host_data = is_on_host ? data.first() : nullptr},
        info, sizeof(samebits_array_info), "samebits_array_info");
  });
}

samebits_status samebits_get_shape(const Value* array, int64_t* shape, size_t rank) {
  return guarded([&] {
    const Shape& sizes = holds<Quantized>(given(array, "a value")) ? held<Quantized>(array).shape()
                                                                   : held<Array>(array).shape();
    if (rank != sizes.size()) fail<ValueError>("the array has ", sizes.size(), " axes, not ", rank);
    std::ranges::transform(sizes, given(shape, rank, "the shape").begin(), &Dim::value);
  });
}

samebits_status samebits_read_only(const Value* array, Value** view) {
  return give_value(view, [&] {
    const auto& x = held<Array>(array);
    if (x.is_traced() || x.is_read_only()) return x;
    detail::ArrayData data = Access::data(x);
    data.is_read_only = true;
    return Access::array(std::move(data));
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
