#pragma once

#include <functional>
#include <vector>

#include "gil.h"

// Arguments and results are trees. Their containers are tuples, named tuples, lists and dicts, the
// dataclasses and namespaces that cannot be hashed, and registered classes. Anything else is a leaf.
namespace samebits::python {

/// The key is null in a sequence, and an attribute's name in an object. A registered class is a sequence of
/// its children, and then an item whose key is its auxiliary data.
struct Item {
  nb::object key;
  nb::object value;
};
using Items = std::vector<Item>;

bool is_container(nb::handle object);
/// Whether all of the object's state is in its attributes, as for a class that is written in Python alone.
bool is_plain_object(nb::handle object);
/// Leaves no error set.
bool is_hashable(nb::handle object);

/// Of a registered class, of any tuple, list or dict, or else the attributes of a plain object.
Items items_of(nb::handle container);
Items attributes_of(nb::handle plain_object);
/// An object's `__init__` does not run.
nb::object make_container(nb::handle type, const Items& items);
/// Makes these the items of a container that is not a tuple.
void refill(nb::handle container, const Items& items);

/// The same containers around new leaves, which are visited in order. A container that is not a tuple and
/// occurs twice is visited once, and stays one object.
nb::object map_leaves(nb::handle tree, const std::function<nb::object(nb::handle)>& replace);

/// While it lives, the walk of a tree is one level deeper. A list that holds itself is a RecursionError.
struct Nested {
  Nested();
  ~Nested() { Py_LeaveRecursiveCall(); }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
};

/// Looks up the types that the functions above compare with.
void import_tree_types();

}  // namespace samebits::python
