#include "arguments.h"

#include <limits>
#include <utility>

#include "convert.h"
#include "foreign.h"
#include "symbol.h"

namespace samebits::python {
namespace {

using Kind = Arguments::Node::Kind;

/// An int whose negation fits int64 too, as a guard on its value needs.
bool is_small_int(nb::handle object) {
  if (!PyLong_CheckExact(object.ptr())) return false;
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0 && value != std::numeric_limits<std::int64_t>::min();
}

// Not a bool, nor an enumeration: functions branch on those.
bool is_own_operand(nb::handle leaf) {
  return as_array(leaf) != nullptr || PyFloat_CheckExact(leaf.ptr()) || is_small_int(leaf) ||
         as_symbol(leaf) != nullptr;
}

void append_tagged(std::string& text, char tag, std::uint64_t number) {
  text += tag;
  text.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// Each node that has the Array object of an earlier one, with the first of those.
std::vector<std::pair<std::size_t, std::size_t>> repeated_arrays(const std::vector<Arguments::Node>& nodes) {
  std::vector<std::pair<std::size_t, std::size_t>> repeated;
  std::unordered_map<PyObject*, std::size_t> firsts;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (as_array(nodes[node].object) == nullptr) continue;
    const auto [first, is_new] = firsts.try_emplace(nodes[node].object.ptr(), node);
    if (!is_new) repeated.emplace_back(node, first->second);
  }
  return repeated;
}

}  // namespace

bool is_operand(nb::handle leaf) {
  return is_own_operand(leaf) || (!leaf.is_none() && !PyBool_Check(leaf.ptr()) && is_array_like(leaf));
}

std::string Arguments::spelling_of(std::uint64_t number) {
  std::string text;
  append_tagged(text, '=', number);
  return text;
}

void Arguments::add(nb::handle position_or_name, nb::handle argument) {
  argument_ = nodes.size();
  if (PyUnicode_Check(position_or_name.ptr())) {
    variant += '*';
    add_static(position_or_name);
  }
  add_tree(position_or_name, argument);
}

void Arguments::add_form(nb::handle tree) {
  if (!is_container(tree)) {
    variant += tree.is_none() ? 'N' : '_';
    return;
  }
  const Nested nested;
  variant += '<';
  for (const auto& [key, value] : items_of(tree)) {
    if (key.is_valid()) add_static(key);
    add_form(value);
  }
  variant += '>';
}

void Arguments::tell_repeated_arrays() {
  tells_repeated_arrays_ = true;
  for (const auto& [node, first] : repeated_arrays(nodes)) {
    nodes[node].number = first;
    nodes[node].is_repeated = true;
    append_tagged(variant, '&', node);
    append_tagged(variant, '@', first);
  }
}

bool Arguments::has_untold_arrays() const {
  return !tells_repeated_arrays_ && !repeated_arrays(nodes).empty();
}

void Arguments::add_tree(nb::handle key, nb::handle tree) {
  const bool is_own = is_own_operand(tree);
  if (!is_own && is_container(tree)) return add_container(key, tree);
  const bool is_scalar = !is_own && is_numpy_scalar(tree);
  has_numpy_scalars |= is_scalar;

  Kind kind = Kind::Operand;
  if (is_own || (is_operand(tree) && !(is_scalar && by_value_))) {
    variant += is_scalar ? ',' : '.';
    operands.push_back(from_python<Operand>(tree));
  } else if (const Quantized* weights = as_quantized(tree)) {
    kind = Kind::Weights;
    variant += 'Q';
    detail::append_parts(*weights, operands, variant);
  } else {
    kind = Kind::Static;
    // With its bytes, since a NaN equals nothing.
    add_static(is_scalar ? nb::make_tuple(tree.type(), tree.attr("tobytes")()) : tree);
  }
  nodes.push_back({kind, nb::borrow(tree), nb::borrow(key)});
}

void Arguments::add_container(nb::handle key, nb::handle container) {
  PyObject* pointer = container.ptr();
  if (const auto known = containers_.find(pointer); known != containers_.end()) {
    append_tagged(variant, '@', known->second);
    nodes.push_back({Kind::Alias, nb::borrow(container), nb::borrow(key), known->second});
    return;
  }
  const Nested nested;
  if (PyList_CheckExact(pointer) || PyTuple_CheckExact(pointer) || PyDict_CheckExact(pointer)) {
    variant += PyList_CheckExact(pointer) ? '[' : PyTuple_CheckExact(pointer) ? '(' : '{';
  } else {
    variant += 'C';
    add_static(container.type());
  }
  const Items items = items_of(container);
  const std::size_t node = nodes.size();
  nodes.push_back({Kind::Container, nb::borrow(container), nb::borrow(key), items.size()});
  for (const Item& item : items) {
    if (item.key.is_valid()) add_static(concrete(item.key));
    add_tree(item.key, item.value);
  }
  variant += ')';
  if (!PyTuple_Check(pointer)) containers_.emplace(pointer, node);
}

void Arguments::add_static(nb::handle value) {
  if (numbers_ == nullptr) return;
  if (value.is_none() || PyBool_Check(value.ptr())) {
    variant += value.is_none() ? 'N' : value.is(Py_True) ? 'T' : 'F';
  } else if (PyUnicode_CheckExact(value.ptr()) && PyUnicode_IS_ASCII(value.ptr())) {
    // Names are spelled out, so that a dict of many weights does not flood the table.
    const auto size = static_cast<std::size_t>(PyUnicode_GET_LENGTH(value.ptr()));
    append_tagged(variant, '"', size);
    variant.append(static_cast<const char*>(PyUnicode_DATA(value.ptr())), size);
  } else if (is_small_int(value)) {
    append_tagged(variant, '#', static_cast<std::uint64_t>(PyLong_AsLongLong(value.ptr())));
  } else {
    std::shared_ptr<StaticValues::Entry> entry = numbers_->find(value);
    variant += spelling_of(entry->number);
    if (!PyType_Check(value.ptr())) statics.push_back({nb::borrow(value), std::move(entry), argument_});
  }
}

std::size_t Arguments::end_of(std::size_t node) const {
  for (std::size_t left = 1; left > 0; --left, ++node) {
    if (nodes[node].kind == Kind::Container) left += nodes[node].number;
  }
  return node;
}

Items Arguments::items_among(std::span<const nb::object> stand_ins, std::size_t container) const {
  Items items;
  for (std::size_t item = container + 1; items.size() < nodes[container].number; item = end_of(item))
    items.push_back({nodes[item].key, stand_ins[item]});
  return items;
}

std::vector<nb::object> Arguments::stand_ins(std::span<const Operand> traced) const {
  std::vector<nb::object> made(nodes.size());
  const auto make = [&](const auto& self, std::size_t i) -> void {
    const Node& node = nodes[i];
    switch (node.kind) {
      case Kind::Operand: {
        const Operand& operand = traced.front();
        traced = traced.subspan(1);
        made[i] =
            operand.is_array() ? nb::cast(operand.array(), nb::rv_policy::copy) : to_python(operand.scalar());
        if (node.is_repeated) made[i] = made[node.number];
        if (numbers_ == nullptr && as_array(node.object) != nullptr) made[i] = node.object;
        break;
      }
      case Kind::Weights: made[i] = nb::cast(detail::take_parts(*as_quantized(node.object), traced)); break;
      case Kind::Static: made[i] = node.object; break;
      case Kind::Alias: made[i] = made[node.number]; break;
      case Kind::Container:
        for (std::size_t item = i + 1, end = end_of(i); item < end; item = end_of(item)) self(self, item);
        made[i] = make_container(node.object.type(), items_among(made, i));
        break;
    }
  };
  for (std::size_t i = 0; i < nodes.size(); i = end_of(i)) make(make, i);
  return made;
}

}  // namespace samebits::python
