// Finds an operation by its name and its number of arguments.
#include <algorithm>
#include <functional>
#include <unordered_map>

#include "interop/arguments.h"

namespace samebits::interop {
namespace {

// C has no members and no operators, so it reaches those of Array and Scalar by name too.

constexpr Operation kArrayMembers[] = {
    {"shape", 1, 1, [](Arguments in) { return to_value(in.get<Array>(0).shape()); }},
    {"dtype", 1, 1, [](Arguments in) { return Value{std::string(name(in.get<Array>(0).dtype()))}; }},
    {"device", 1, 1, [](Arguments in) { return Value{in.get<Array>(0).device().name()}; }},
    {"to", 2, 2, [](Arguments in) { return Value{in.get<Array>(0).to(in.get<Device>(1))}; }},
    {"copy", 1, 1, [](Arguments in) { return Value{in.get<Array>(0).copy()}; }},
    {"item", 1, 1, [](Arguments in) { return Value{in.get<Array>(0).item()}; }},
    {"to_string", 1, 1, [](Arguments in) { return Value{to_string(in.get<Array>(0))}; }},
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
    for (const Rows rows : {Rows(kArrayMembers), Rows(kNumberOperators), declared_operations()}) {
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
