#pragma once

#include <exception>
#include <span>
#include <string>

#include "interop/value.h"
#include "samebits/samebits.h"

/// What every function of the C API does at its edge: checking pointers, and turning errors into statuses.
namespace samebits::interop {

/// Of this thread.
std::string& last_error();
samebits_status status_of(const std::exception& error);

/// No exception may reach C.
template <class Work>
samebits_status guarded(Work work) {
  try {
    work();
    return SAMEBITS_OK;
  } catch (const std::exception& error) {
    last_error() = error.what();
    return status_of(error);
  }
}

template <class T>
T& given(T* pointer, const char* what) {
  if (pointer == nullptr) fail<ValueError>(what, " is NULL");
  return *pointer;
}

template <class T>
std::span<T> given(T* items, std::size_t count, const char* what) {
  return {count == 0 ? items : &given(items, what), count};
}

/// Writes what `make` gives, having first checked that there is somewhere to write it.
template <class T, class Make>
samebits_status give(T* result, Make make) {
  return guarded([&] {
    T& destination = given(result, "the pointer for the result");
    destination = make();
  });
}

template <class Make>
samebits_status give_value(Value** result, Make make) {
  return give(result, [&] { return new Value{make()}; });
}

template <class T>
const T& held(const Value* value) {
  return get<T>(given(value, "a value"));
}

/// Runs a caller's function, and throws if that fails.
Value run_body(samebits_body body, void* context, std::span<const Value> arguments);

}  // namespace samebits::interop
