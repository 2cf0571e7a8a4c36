#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/fail.h"
#include "samebits/array.h"
#include "samebits/quantized.h"

/// What a handle of the C API points at.
struct samebits_value {
  using List = std::vector<samebits_value>;
  struct Dict {
    std::vector<std::string> keys;
    List items;
  };
  std::variant<std::monostate, samebits::Array, samebits::Scalar, std::string, List, samebits::Quantized,
               Dict>
      held{};
};

namespace samebits::interop {

using Value = samebits_value;

template <class T>
bool holds(const Value& value) {
  return std::holds_alternative<T>(value.held);
}

/// Throws a TypeError that names both kinds if the value holds something else.
template <class T>
const T& get(const Value& value) {
  if (const T* held = std::get_if<T>(&value.held)) return *held;
  static constexpr const char* kKinds[] = {"none",   "an array",          "a number", "a text",
                                           "a list", "quantised weights", "a dict"};
  constexpr int kWanted = std::same_as<T, Array>         ? 1
                          : std::same_as<T, Scalar>      ? 2
                          : std::same_as<T, std::string> ? 3
                          : std::same_as<T, Value::List> ? 4
                          : std::same_as<T, Quantized>   ? 5
                                                         : 6;
  fail<TypeError>("expected ", kKinds[kWanted], ", but got ", kKinds[value.held.index()]);
}

Operand to_operand(const Value& value);
/// The arrays of a list, or one array alone.
std::vector<Array> to_arrays(const Value& value);

template <class Items>
Value to_list(const Items& items) {
  Value::List list;
  for (const auto& item : items) list.push_back({item});
  return {std::move(list)};
}

/// Calls the public operation of this name. No argument is null.
Value apply(std::string_view name, std::span<const Value* const> arguments);

}  // namespace samebits::interop
