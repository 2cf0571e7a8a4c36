#include "tree.h"

#include <limits>

#include "convert.h"
#include "foreign.h"
#include "symbol.h"

namespace samebits::python {
namespace {

constexpr std::size_t kMaxStaticValues = 256;

/// Turns a list that holds itself into a RecursionError.
struct Nested {
  Nested() {
    if (Py_EnterRecursiveCall(" in the arguments or results of a compiled function") != 0)
      throw nb::python_error();
  }
  ~Nested() { Py_LeaveRecursiveCall(); }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
};

bool is_mapping(nb::handle tree) { return PyDict_CheckExact(tree.ptr()) || PyODict_CheckExact(tree.ptr()); }
bool is_plain_sequence(nb::handle tree) {
  return PyTuple_CheckExact(tree.ptr()) || PyList_CheckExact(tree.ptr());
}

bool is_container(nb::handle tree) {
  return is_plain_sequence(tree) || is_mapping(tree) ||
         (PyTuple_Check(tree.ptr()) && nb::hasattr(tree, "_fields"));
}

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

}  // namespace

bool is_operand(nb::handle leaf) {
  return is_own_operand(leaf) || (!leaf.is_none() && !PyBool_Check(leaf.ptr()) && is_array_like(leaf));
}

nb::object map_leaves(nb::handle tree, const std::function<nb::object(nb::handle)>& replace) {
  if (!is_container(tree)) return replace(tree);
  const Nested nested;
  if (is_mapping(tree)) {
    nb::object mapping = tree.type()();
    for (const nb::handle key : tree) mapping[concrete(key)] = map_leaves(nb::object(tree[key]), replace);
    return mapping;
  }
  nb::list items;
  for (const nb::handle item : tree) items.append(map_leaves(item, replace));
  if (PyList_CheckExact(tree.ptr())) return items;
  return PyTuple_CheckExact(tree.ptr()) ? checked(PyList_AsTuple(items.ptr())) : tree.attr("_make")(items);
}

std::uint64_t StaticValues::number(nb::handle value) {
  if (PyObject_Hash(value.ptr()) == -1) {
    PyErr_Clear();
    refuse(value, "arrays, numbers, hashable values, or tuples, lists and dicts of them as arguments");
  }
  const nb::tuple key = nb::make_tuple(value.type(), value);
  if (PyObject* known = PyDict_GetItemWithError(numbers_.ptr(), key.ptr()))
    return nb::cast<std::uint64_t>(nb::handle(known));
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (numbers_.size() >= kMaxStaticValues) numbers_.attr("pop")(nb::borrow(*nb::iter(numbers_)), nb::none());
  const std::uint64_t number = next_++;
  numbers_[key] = number;
  return number;
}

void Flattener::add(nb::handle tree) {
  if (!is_own_operand(tree) && is_container(tree)) {
    add_container(tree);
  } else if (const Quantized* weights = as_quantized(tree)) {
    variant += 'Q';
    detail::append_parts(*weights, operands, variant);
  } else if (is_operand(tree)) {
    variant += '.';
    operands.push_back(from_python<Operand>(tree));
  } else {
    add_static(tree);
  }
}

void Flattener::add_container(nb::handle tree) {
  const Nested nested;
  if (is_plain_sequence(tree)) {
    variant += PyList_CheckExact(tree.ptr()) ? '[' : '(';
  } else {
    add_tagged('{', statics_.number(tree.type()));
  }
  const bool has_keys = is_mapping(tree);
  for (const nb::handle item : tree) {
    if (has_keys) add_static(concrete(item));
    add(has_keys ? nb::object(tree[item]) : nb::borrow(item));
  }
  variant += ')';
}

void Flattener::add_static(nb::handle value) {
  if (value.is_none() || PyBool_Check(value.ptr())) {
    variant += value.is_none() ? 'N' : value.is(Py_True) ? 'T' : 'F';
    return;
  }
  // Names are spelled out, so that a dict of many weights does not flood the table.
  if (PyUnicode_CheckExact(value.ptr()) && PyUnicode_IS_ASCII(value.ptr())) {
    const auto size = static_cast<std::size_t>(PyUnicode_GET_LENGTH(value.ptr()));
    add_tagged('"', size);
    variant.append(static_cast<const char*>(PyUnicode_DATA(value.ptr())), size);
  } else if (is_small_int(value)) {
    add_tagged('#', static_cast<std::uint64_t>(PyLong_AsLongLong(value.ptr())));
  } else {
    add_tagged('=', statics_.number(value));
  }
}

void Flattener::add_tagged(char tag, std::uint64_t number) {
  variant += tag;
  variant.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace samebits::python
