#include "tree.h"

#include <structmember.h>

#include <unordered_map>

#include "convert.h"
#include "symbol.h"

namespace samebits::python {
namespace {

// Never released, like the module.
PyTypeObject* namespace_type = nullptr;
PyTypeObject* sample_class = nullptr;

PyTypeObject* as_type(nb::handle type) { return reinterpret_cast<PyTypeObject*>(type.ptr()); }

/// Every `class` statement gives a type the same two slots.
bool is_written_in_python(const PyTypeObject* type) {
  return type->tp_dealloc == sample_class->tp_dealloc && type->tp_traverse == sample_class->tp_traverse;
}

void set_attribute(nb::handle object, nb::handle name, nb::handle value) {
  // This gets past the `__setattr__` of a frozen dataclass.
  if (PyObject_GenericSetAttr(object.ptr(), name.ptr(), value.ptr()) != 0) throw nb::python_error();
}

nb::list values_of(const Items& items) {
  nb::list values;
  for (const Item& item : items) values.append(item.value);
  return values;
}

class LeafMapper {
 public:
  explicit LeafMapper(const std::function<nb::object(nb::handle)>& replace) : replace_(replace) {}

  nb::object map(nb::handle tree) {
    if (!is_container(tree)) return replace_(tree);
    if (const auto known = mapped_.find(tree.ptr()); known != mapped_.end()) return known->second;
    const Nested nested;
    Items items = items_of(tree);
    for (Item& item : items) item.value = map(item.value);
    nb::object result = make_container(tree.type(), items);
    if (!PyTuple_Check(tree.ptr())) mapped_.emplace(tree.ptr(), result);
    return result;
  }

 private:
  const std::function<nb::object(nb::handle)>& replace_;
  std::unordered_map<PyObject*, nb::object> mapped_;
};

}  // namespace

void import_tree_types() {
  namespace_type = as_type(nb::getattr(nb::module_::import_("types"), "SimpleNamespace").release());
  sample_class = as_type(nb::handle(&PyType_Type)("Sample", nb::tuple(), nb::dict()).release());
}

Nested::Nested() {
  if (Py_EnterRecursiveCall(" in the arguments or results of a compiled function") != 0)
    throw nb::python_error();
}

bool is_plain_object(nb::handle object) {
  const PyTypeObject* type = Py_TYPE(object.ptr());
  if (type == &PyBaseObject_Type) return false;  // a sentinel, which is nothing but its identity
  while (is_written_in_python(type)) type = type->tp_base;
  return type == &PyBaseObject_Type || type == namespace_type;
}

bool is_hashable(nb::handle object) {
  if (PyObject_Hash(object.ptr()) != -1) return true;
  PyErr_Clear();
  return false;
}

bool is_container(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (PyTuple_Check(pointer)) return PyTuple_CheckExact(pointer) || nb::hasattr(object, "_fields");
  if (PyList_CheckExact(pointer) || PyDict_CheckExact(pointer) || PyODict_CheckExact(pointer)) return true;
  return is_plain_object(object) && !is_hashable(object) &&
         (PyObject_TypeCheck(pointer, namespace_type) || nb::hasattr(object.type(), "__dataclass_fields__"));
}

Items attributes_of(nb::handle plain_object) {
  Items items;
  PyTypeObject* type = Py_TYPE(plain_object.ptr());
  if (type->tp_dictoffset != 0)
    items = items_of(checked(PyObject_GenericGetDict(plain_object.ptr(), nullptr)));
  for (; is_written_in_python(type); type = type->tp_base) {
    for (const PyMemberDef* slot = type->tp_members; slot != nullptr && slot->name != nullptr; ++slot) {
      PyObject* value =
          *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(plain_object.ptr()) + slot->offset);
      if (value != nullptr)
        items.push_back({checked(PyUnicode_InternFromString(slot->name)), nb::borrow(value)});
    }
  }
  return items;
}

Items items_of(nb::handle container) {
  PyObject* pointer = container.ptr();
  Items items;
  if (is_sequence(container)) {
    items.resize(static_cast<std::size_t>(PySequence_Fast_GET_SIZE(pointer)));
    for (Py_ssize_t i = 0; Item & item : items)
      item.value = nb::borrow(PySequence_Fast_GET_ITEM(pointer, i++));
  } else if (PyODict_Check(pointer)) {  // whose order may not be that of the dict under it
    for (const nb::handle key : container) items.push_back({nb::borrow(key), container[key]});
  } else if (PyDict_Check(pointer)) {
    items.reserve(static_cast<std::size_t>(PyDict_GET_SIZE(pointer)));
    for (const auto [key, value] : nb::borrow<nb::dict>(container))
      items.push_back({nb::borrow(key), nb::borrow(value)});
  } else {
    items = attributes_of(container);
  }
  return items;
}

nb::object make_container(nb::handle type, const Items& items) {
  if (as_type(type) == &PyList_Type) return values_of(items);
  if (as_type(type) == &PyTuple_Type) return checked(PyList_AsTuple(values_of(items).ptr()));
  if (PyType_IsSubtype(as_type(type), &PyTuple_Type) != 0) return type.attr("_make")(values_of(items));

  const auto is_a = [&](PyTypeObject* base) { return PyType_IsSubtype(as_type(type), base) != 0; };
  const nb::handle base(is_a(namespace_type) ? namespace_type : &PyBaseObject_Type);
  nb::object container = is_a(&PyDict_Type) ? type() : base.attr("__new__")(type);
  refill(container, items);
  return container;
}

void refill(nb::handle container, const Items& items) {
  if (PyList_Check(container.ptr())) {
    if (PyList_SetSlice(container.ptr(), 0, PY_SSIZE_T_MAX, values_of(items).ptr()) != 0)
      throw nb::python_error();
  } else if (PyDict_Check(container.ptr())) {
    if (PyDict_GET_SIZE(container.ptr()) != 0) container.attr("clear")();
    for (const auto& [key, value] : items) container[concrete(key)] = value;
  } else {
    for (const Item& old : attributes_of(container)) set_attribute(container, old.key, nb::handle());
    for (const auto& [name, value] : items) set_attribute(container, name, value);
  }
}

nb::object map_leaves(nb::handle tree, const std::function<nb::object(nb::handle)>& replace) {
  return LeafMapper(replace).map(tree);
}

}  // namespace samebits::python
