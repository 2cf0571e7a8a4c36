// Finds an operation by its name and its number of arguments.
#include <algorithm>
#include <functional>
#include <unordered_map>

#include "interop/arguments.h"

namespace samebits::interop {
namespace {

// C has no members and no operators, so it reaches those of Array, Quantized and Scalar by name too.

Value shape_member(Arguments in) {
  return in.with_array_or_weights(0, [](const auto& x) { return to_value(x.shape()); });
}

Value dtype_member(Arguments in) {
  return in.with_array_or_weights(0, [](const auto& x) { return Value{std::string(name(x.dtype()))}; });
}

Value device_member(Arguments in) {
  return in.with_array_or_weights(0, [](const auto& x) { return Value{x.device().name()}; });
}

Value to_member(Arguments in) {
  return in.with_array_or_weights(0, [&](const auto& x) { return Value{x.to(in.get<Device>(1))}; });
}

constexpr Operation kArrayMembers[] = {
    {"shape", 1, 1, shape_member},
    {"dtype", 1, 1, dtype_member},
    {"device", 1, 1, device_member},
    {"to", 2, 2, to_member},
    {"copy", 1, 1, [](Arguments in) { return Value{in.get<Array>(0).copy()}; }},
    {"item", 1, 1, [](Arguments in) { return Value{in.get<Array>(0).item()}; }},
    {"to_string", 1, 1, [](Arguments in) { return Value{to_string(in.get<Array>(0))}; }},
};

Value from_gguf(Arguments in) {
  return {
      Quantized::from_gguf(in.get<Array>(0), in.get<std::string>(1), in.get<std::optional<Device>>(2, {}))};
}

Value from_affine(Arguments in) {
  return {Quantized::from_affine(in.get<Array>(0), in.get<Array>(1), in.get<Array>(2), in.get<int>(3, 64),
                                 in.get<int>(4, 4), in.get<std::optional<Device>>(5, {}))};
}

constexpr Operation kQuantizedMembers[] = {
    {"from_gguf", 2, 3, from_gguf},
    {"from_affine", 3, 6, from_affine},
    {"format", 1, 1, [](Arguments in) { return Value{std::string(in.get<Quantized>(0).format())}; }},
    {"nbytes", 1, 1, [](Arguments in) { return Value{Scalar(in.get<Quantized>(0).nbytes())}; }},
};

template <class Number, auto kFunction>
Value on_numbers(Arguments in) {
  return {Scalar(kFunction(in.get<Number>(0), in.get<Number>(1)))};
}

constexpr Operation kNumberOperators[] = {
    {"number_add", 2, 2, on_numbers<Scalar, std::plus<>{}>},
    {"number_subtract", 2, 2, on_numbers<Scalar, std::minus<>{}>},
    {"number_multiply", 2, 2, on_numbers<Scalar, std::multiplies<>{}>},
    {"number_divide", 2, 2, on_numbers<Scalar, std::divides<>{}>},
    {"number_floor_divide", 2, 2, on_numbers<Dim, std::divides<>{}>},
    {"number_remainder", 2, 2, on_numbers<Dim, std::modulus<>{}>},
    {"number_equal", 2, 2, on_numbers<Scalar, std::equal_to<>{}>},
    {"number_less", 2, 2, on_numbers<Scalar, std::less<>{}>},
    {"number_pow", 2, 2, on_numbers<Scalar, scalar_pow>},
};

using OverloadsByName = std::unordered_map<std::string_view, std::vector<Operation>>;

const OverloadsByName& operations() {
  static const OverloadsByName* const table = [] {
    auto* overloads = new OverloadsByName;
    using Rows = std::span<const Operation>;
    for (const Rows rows :
         {Rows(kArrayMembers), Rows(kQuantizedMembers), Rows(kNumberOperators), declared_operations()}) {
      for (const Operation& row : rows) (*overloads)[row.name].push_back(row);
    }
    return overloads;
  }();
  return *table;
}

}  // namespace

Value apply(std::string_view name, std::span<const Value* const> arguments) {
  const auto found = operations().find(name);
  if (found == operations().end()) fail<ValueError>("there is no operation named \"", name, '"');
  const std::vector<Operation>& overloads = found->second;
  const std::size_t count = arguments.size();
  for (const Operation& overload : overloads) {
    if (overload.fewest <= count && count <= overload.most) return overload.call(Arguments(arguments));
  }
  const std::size_t fewest = std::ranges::min(overloads, {}, &Operation::fewest).fewest;
  const std::size_t most = std::ranges::max(overloads, {}, &Operation::most).most;
  fail<TypeError>(name, " takes ", fewest == most ? cat(most) : cat(fewest, " to ", most),
                  " arguments, but got ", count);
}

}  // namespace samebits::interop
