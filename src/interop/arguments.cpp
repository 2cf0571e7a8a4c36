#include "interop/arguments.h"

namespace samebits::interop {

Array from_value(const Value& value, As<Array>) { return get<Array>(value); }
Quantized from_value(const Value& value, As<Quantized>) { return get<Quantized>(value); }
Operand from_value(const Value& value, As<Operand>) { return to_operand(value); }
Scalar from_value(const Value& value, As<Scalar>) { return get<Scalar>(value); }
Dim from_value(const Value& value, As<Dim>) { return get<Scalar>(value).to_dim(); }
bool from_value(const Value& value, As<bool>) { return !(get<Scalar>(value) == Scalar(0)); }
std::string from_value(const Value& value, As<std::string>) { return get<std::string>(value); }
DType from_value(const Value& value, As<DType>) { return dtype_named(get<std::string>(value)); }
Device from_value(const Value& value, As<Device>) { return get<std::string>(value); }

int from_value(const Value& value, As<int>) {
  const std::int64_t integer = from_value(value, As<Dim>()).value();
  if (!std::in_range<int>(integer)) fail<ValueError>(integer, " is out of range for an axis or a count");
  return static_cast<int>(integer);
}

Axes from_value(const Value& value, As<Axes>) {
  if (holds<std::monostate>(value)) return {};
  if (holds<Scalar>(value)) return from_value(value, As<int>());
  return from_value(value, As<std::vector<int>>());
}

Padding from_value(const Value& value, As<Padding>) {
  const Shape sides = from_value(value, As<Shape>());
  if (sides.size() != 2) fail<ValueError>("a padding is a list of two widths, before and after");
  return {sides[0], sides[1]};
}

Index from_value(const Value& value, As<Index>) {
  if (holds<std::monostate>(value)) return newaxis;
  if (holds<Array>(value)) return get<Array>(value);
  if (holds<Scalar>(value)) return from_value(value, As<Dim>());
  if (holds<std::string>(value) && get<std::string>(value) == "...") return ellipsis;
  const auto bounds = from_value(value, As<std::vector<std::optional<Dim>>>());
  if (bounds.size() != 3) fail<ValueError>("a slice is a list of three: start, stop and step");
  return Slice{bounds[0], bounds[1], bounds[2].value_or(1).value()};
}

Value to_value(const Array& result) { return {result}; }
Value to_value(const Quantized& result) { return {result}; }
Value to_value(const Shape& result) { return to_list(result); }
Value to_value(const std::vector<Array>& results) { return to_list(results); }
Value to_value(const std::pair<Array, Array>& results) {
  return to_list(std::vector{results.first, results.second});
}
Value to_value(const UniqueCounts& results) { return to_list(std::vector{results.values, results.counts}); }
Value to_value(const UniqueInverse& results) {
  return to_list(std::vector{results.values, results.inverse_indices});
}
Value to_value(const UniqueAll& results) {
  return to_list(std::vector{results.values, results.indices, results.inverse_indices, results.counts});
}

Operand to_operand(const Value& value) {
  return holds<Scalar>(value) ? Operand(get<Scalar>(value)) : Operand(get<Array>(value));
}

std::vector<Array> to_arrays(const Value& value) {
  if (holds<Value::List>(value)) return from_value(value, As<std::vector<Array>>());
  return {get<Array>(value)};
}

}  // namespace samebits::interop
