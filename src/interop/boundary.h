#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <exception>
#include <span>
#include <string>

#include "interop/value.h"
#include "samebits/function.h"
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

inline std::span<const Value* const> values(const Value* const* items, std::size_t count) {
  const std::span all = given(items, count, "a list of values");
  for (const Value* item : all) given(item, "a value");
  return all;
}

inline Device device_from(const char* name) { return name != nullptr ? Device(name) : Device(); }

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

/// Zeros stand for the options that the caller's header lacks.
template <class Options>
Options options_of_caller(const Options& callers, std::size_t first_size, const char* type) {
  const auto bytes = callers_bytes(callers, first_size, type);
  Options options{};
  const std::size_t known = std::min(bytes.size(), sizeof options);
  std::memcpy(&options, bytes.data(), known);
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte b) { return b != std::byte{}; }))
    fail<ValueError>("an option is set that samebits " SAMEBITS_VERSION " does not have");
  return options;
}

/// Fills as much of the caller's struct as both headers have, and zeroes the rest.
template <class Struct>
void give_struct(Struct ours, Struct* callers, std::size_t first_size, const char* type) {
  const auto bytes = callers_bytes(given(callers, "the pointer for the result"), first_size, type);
  ours.struct_size = bytes.size();
  std::ranges::fill(bytes, std::byte{});
  std::memcpy(bytes.data(), &ours, std::min(bytes.size(), sizeof ours));
}

inline void give_stats(const Stats& ours, samebits_stats* callers) {
  const auto [traces, compiles, disk_hits, tuned, trials] = ours;
  give_struct({0, traces, compiles, disk_hits, tuned, trials}, callers, offsetof(samebits_stats, tuned),
              "samebits_stats");
}

/// Runs a caller's function, and throws if that fails.
Value run_body(samebits_body body, void* context, std::span<const Value> arguments);

}  // namespace samebits::interop
