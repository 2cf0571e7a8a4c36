#include "dispatch/call_family.h"

#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "core/fail.h"

namespace samebits::dispatch {

using detail::Access;

CallFamily::CallFamily(const Function::Call& example, std::span<const Bounds> bounds,
                       const detail::FunctionState& function)
    : example_(example),
      options_(function.options()),
      convention_(function.settled().convention),
      bounds_(bounds.begin(), bounds.end()) {
  if (!example.outputs.empty()) fail<ValueError>("a call that writes into outputs cannot be prepared");
  std::map<std::pair<int, std::optional<int>>, int> variable_at;
  for (Bounds& each : bounds_) {
    if (each.low > each.high)
      fail<ValueError>("the bounds from ", each.low, " to ", each.high, " hold no value");
    if (each.places.empty())
      fail<ValueError>("the bounds from ", each.low, " to ", each.high, " are for no argument");
    for (Bounds::Place& place : each.places) {
      check(each, place);
      if (!variable_at.try_emplace({place.argument, place.axis}, static_cast<int>(variables_.size())).second)
        fail<ValueError>(place.axis ? cat("axis ", *place.axis, " of ") : "", "argument ", place.argument,
                         " has bounds twice");
    }
    variables_.push_back({each.low, each.high});
  }

  // Every call of the family numbers its symbols alike.
  const ArgumentConvention convention =
      executor::CallFrame(example, options_, convention_).describe_arguments();
  for (int id = 0; id < std::ssize(convention.symbols); ++id) {
    const auto found = variable_at.find({convention.symbols[id].argument, convention.symbols[id].axis});
    if (found != variable_at.end()) variables_[found->second].symbols.push_back(id);
  }
}

void CallFamily::check(const Bounds& bounds, Bounds::Place& place) const {
  if (place.argument < 0 || place.argument >= std::ssize(example_.arguments))
    fail<ValueError>("argument ", place.argument, " has bounds, but the call has ", example_.arguments.size(),
                     " arguments");
  const Operand& argument = example_.arguments[place.argument];
  if (!argument.is_array()) {
    if (argument.scalar().kind() != Scalar::Kind::Integer || Access::is_above_int64(argument.scalar()))
      fail<TypeError>("argument ", place.argument, " has bounds, but is neither an array nor an int64");
    if (place.axis)
      fail<TypeError>("argument ", place.argument, " is an integer, and has no axis ", *place.axis);
    return;
  }
  const Shape& shape = argument.array().shape();
  const auto rank = static_cast<int>(shape.size());
  if (!place.axis) fail<TypeError>("argument ", place.argument, " is an array, so its bounds need an axis");
  if (*place.axis < -rank || *place.axis >= rank)
    fail<ShapeError>("bounds are given for axis ", *place.axis, " of an array of shape ", shape);
  if (*place.axis < 0) *place.axis += rank;
  if (bounds.low < 0) fail<ValueError>("the bounds of a size cannot start at ", bounds.low);
  if (!options_.shapeless)
    fail<ValueError>("the sizes of ", options_.name, " can vary only if it is shapeless");
}

std::vector<Operand> CallFamily::arguments_at(std::span<const std::int64_t> point,
                                              detail::DeviceState* device) const {
  std::vector<Operand> arguments(example_.arguments.begin(), example_.arguments.end());
  std::map<int, array::Extents> shapes;
  for (std::size_t i = 0; i < bounds_.size(); ++i) {
    for (const auto& [argument, axis] : bounds_[i].places) {
      if (axis) {
        const array::Extents& extents = Access::data(arguments[argument].array()).geometry->extents;
        shapes.try_emplace(argument, extents).first->second[*axis] = point[i];
      } else {
        arguments[argument] = Scalar(point[i]);
      }
    }
  }
  for (auto& [argument, extents] : shapes) {
    const detail::ArrayData& example = Access::data(example_.arguments[argument].array());
    // An array that is elsewhere would be copied to the device, and its copy could be written.
    const bool moves = device != nullptr && device != example.device;
    arguments[argument] =
        Access::array({.geometry = array::Geometry::make(example.geometry->dtype, std::move(extents)),
                       .device = moves ? device : example.device,
                       .is_placed = example.is_placed,
                       .storage = std::make_shared<device::Storage>(),
                       .is_read_only = example.is_read_only && !moves});
  }
  return arguments;
}

CallFamily::Member::Member(const CallFamily& family, std::span<const std::int64_t> point,
                           detail::DeviceState* device)
    : arguments(family.arguments_at(point, device)),
      call{.arguments = arguments,
           .variant = family.example_.variant,
           .body = family.example_.body,
           .donate = family.example_.donate},
      frame(call, family.options_, family.convention_) {}

}  // namespace samebits::dispatch
