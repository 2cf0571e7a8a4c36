#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "interop/value.h"
#include "samebits/ops/axes.h"
#include "samebits/ops/indexing.h"
#include "samebits/ops/views.h"
#include "samebits/sorting.h"

// Values of the C API as an operation's arguments and results. A new type of parameter needs a `from_value`,
// and a new type of result a `to_value`.
namespace samebits::interop {

template <class T>
using As = std::type_identity<T>;

Array from_value(const Value& value, As<Array>);
Quantized from_value(const Value& value, As<Quantized>);
Operand from_value(const Value& value, As<Operand>);
Scalar from_value(const Value& value, As<Scalar>);
Dim from_value(const Value& value, As<Dim>);
bool from_value(const Value& value, As<bool>);
int from_value(const Value& value, As<int>);
std::string from_value(const Value& value, As<std::string>);
DType from_value(const Value& value, As<DType>);
Device from_value(const Value& value, As<Device>);
Axes from_value(const Value& value, As<Axes>);
Padding from_value(const Value& value, As<Padding>);
Index from_value(const Value& value, As<Index>);
template <class T>
std::vector<T> from_value(const Value& value, As<std::vector<T>>);

template <class T>
std::optional<T> from_value(const Value& value, As<std::optional<T>>) {
  if (holds<std::monostate>(value)) return std::nullopt;
  return from_value(value, As<T>());
}

template <class T>
std::vector<T> from_value(const Value& value, As<std::vector<T>>) {
  std::vector<T> items;
  for (const Value& item : get<Value::List>(value)) items.push_back(from_value(item, As<T>()));
  return items;
}

Value to_value(const Array& result);
Value to_value(const Quantized& result);
Value to_value(const Shape& result);
Value to_value(const std::vector<Array>& results);
Value to_value(const std::pair<Array, Array>& results);
Value to_value(const UniqueCounts& results);
Value to_value(const UniqueInverse& results);
Value to_value(const UniqueAll& results);

class Arguments {
 public:
  explicit Arguments(std::span<const Value* const> values) : values_(values) {}

  template <class T>
  [[nodiscard]] T get(std::size_t position) const {
    return from_value(*values_[position], As<T>());
  }

  /// What `use` makes of an argument that is an array or quantised weights.
  template <class Use>
  [[nodiscard]] Value with_array_or_weights(std::size_t position, const Use& use) const {
    return holds<Quantized>(*values_[position]) ? use(get<Quantized>(position)) : use(get<Array>(position));
  }

  /// For an argument that the caller may leave off.
  template <class T>
  [[nodiscard]] T get(std::size_t position, const T& fallback) const {
    return position < values_.size() ? get<T>(position) : fallback;
  }

 private:
  std::span<const Value* const> values_;
};

struct Operation {
  std::string_view name;
  /// The numbers of arguments that it takes.
  std::size_t fewest;
  std::size_t most;
  Value (*call)(Arguments arguments);
};

/// One for each declaration in the public headers, in their order. tools/operations writes the definition.
std::span<const Operation> declared_operations();

}  // namespace samebits::interop
