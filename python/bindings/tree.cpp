#include "tree.h"

#include <structmember.h>

#include <unordered_map>

#include "convert.h"
#include "module.h"
#include "symbol.h"

namespace samebits::python {
namespace {

// Never released, like the module.
PyTypeObject* namespace_type = nullptr;
PyTypeObject* sample_class = nullptr;
PyObject* registered_classes = nullptr;  // to their pairs of functions

PyTypeObject* as_type(nb::handle type) { return reinterpret_cast<PyTypeObject*>(type.ptr()); }

/// Null unless the class is registered.
nb::handle functions_of(nb::handle type) {
  return PyDict_GET_SIZE(registered_classes) == 0 ? nullptr : PyDict_GetItem(registered_classes, type.ptr());
}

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

Items flatten_registered(nb::handle flatten, nb::handle object) {
  const nb::object both = flatten(object);
  if (!is_sequence(both) || nb::len(both) != 2)
    refuse(both, "a pair (children, auxiliary data) from the function that flattens a registered class");
  Items items;
  for (const nb::handle child : nb::object(both[0])) items.push_back({{}, nb::borrow(child)});
  items.push_back({both[1], nb::none()});
  return items;
}

nb::object unflatten_registered(nb::handle unflatten, const Items& items) {
  return unflatten(items.back().key, nb::tuple(values_of({items.begin(), items.end() - 1})));
}

void register_class(nb::handle type, nb::handle flatten, nb::handle unflatten) {
  nb::borrow<nb::dict>(registered_classes)[type] = nb::make_tuple(flatten, unflatten);
}

bool is_dataclass(nb::handle object) { return nb::hasattr(object.type(), "__dataclass_fields__"); }

/// With positions for the keys of a sequence. The transforms have no static arguments, so they also open a
/// dataclass that can be hashed.
nb::object listed_items(nb::handle tree) {
  if (!is_container(tree) && !(is_plain_object(tree) && is_dataclass(tree))) return nb::none();
  nb::list pairs;
  for (const auto& [key, value] : items_of(tree))
    pairs.append(nb::make_tuple(key.is_valid() ? key : nb::int_(pairs.size()), value));
  return pairs;
}

nb::object container_of_listed(nb::handle type, const nb::iterable& pairs) {
  Items items;
  for (const nb::handle pair : pairs) items.push_back({pair[0], pair[1]});
  return make_container(type, items);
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
  registered_classes = nb::dict().release().ptr();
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
  if (functions_of(object.type()).is_valid()) return false;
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
  if (functions_of(object.type()).is_valid()) return true;
  if (PyTuple_Check(pointer)) return PyTuple_CheckExact(pointer) || nb::hasattr(object, "_fields");
  if (PyList_CheckExact(pointer) || PyDict_CheckExact(pointer) || PyODict_CheckExact(pointer)) return true;
  return is_plain_object(object) && !is_hashable(object) &&
         (PyObject_TypeCheck(pointer, namespace_type) || is_dataclass(object));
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
  if (const nb::handle functions = functions_of(container.type()))
    return flatten_registered(nb::object(functions[0]), container);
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
  if (const nb::handle functions = functions_of(type))
    return unflatten_registered(nb::object(functions[1]), items);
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
  if (functions_of(container.type()).is_valid()) {
    // It takes over what a new one would hold.
    const nb::object made = make_container(container.type(), items);
    if (PyList_Check(made.ptr()) || PyDict_Check(made.ptr())) {
      container.attr("clear")();
      container.attr(PyList_Check(made.ptr()) ? "extend" : "update")(made);
    }
    for (const auto& [name, value] : attributes_of(made)) set_attribute(container, name, value);
  } else if (PyList_Check(container.ptr())) {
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

void bind_trees(nb::module_& module) {
  module.def("_register_class", register_class);
  module.def("_is_container", is_container);
  module.def("_items_of", listed_items, nb::arg().none(),
             nb::sig("def _items_of(tree: object, /) -> list[tuple[typing.Any, typing.Any]] | None"));
  module.def("_make_container", container_of_listed);
  module.def(
      "_map_leaves",
      [](nb::handle tree, nb::handle replace) {
        return map_leaves(tree, [&](nb::handle leaf) { return replace(leaf); });
      },
      nb::sig("def _map_leaves(tree: object, replace: object, /) -> typing.Any"));
}

}  // namespace samebits::python
