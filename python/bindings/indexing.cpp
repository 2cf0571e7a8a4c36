// `x[index]`, `x[index] = value`, and `x.at[index]` with its updates.

#include <utility>
#include <vector>

#include "assignment.h"
#include "convert.h"
#include "module.h"
#include "samebits/detail/binding.h"
#include "samebits/ops/indexing.h"

namespace samebits::python {
namespace {

constexpr const char* kAboutAt = R"(Updates at an index: `x.at[index].set(value)`, `.add`, `.min` and `.max`.

Each gives `x` with the elements `x[index]` updated by `value`, which is
broadcast to them and cast to the dtype of `x`. Where an index repeats, the
last value wins in `set`, and the others take every value in a fixed order. An
index out of range is an IndexError. A compiled function to which `x` is
donated touches only the indexed elements.

Example:
    >>> x = sb.zeros(3, dtype=sb.int32)
    >>> values = sb.asarray([5, 6, 7, 8])
    >>> x.at[[2, 0, 2, 2]].set(values).tolist()
    [6, 0, 8]
    >>> x.at[[2, 0, 2, 2]].add(values).tolist()
    [6, 0, 20])";

constexpr const char* kAboutAssignment = R"(Makes this object `self.at[index].set(value)`.

No other array changes, not even one that shares its memory.)";

/// `x.at`.
struct Indexer {
  Array x;
};

/// `x.at[index]`.
struct Indexed {
  Array x;
  std::vector<Index> items;
};

std::int64_t first_size(const Array& x) {
  if (x.ndim() == 0) throw TypeError("a 0-d array has no length");
  return x.shape(0).value();
}

/// A list or a NumPy array follows the array to its device.
Array beside(const Array& x, const Array& other) {
  return !other.is_traced() && other.device() == Device() && x.device() != Device() ? other.to(x.device())
                                                                                    : other;
}

std::vector<Index> beside(const Array& x, std::vector<Index> items) {
  for (Index& item : items) {
    if (auto* indices = std::get_if<Array>(&item)) *indices = beside(x, *indices);
  }
  return items;
}

Array subscript(const Array& x, std::vector<Index> items) { return slice(x, beside(x, std::move(items))); }

void set_item(nb::pointer_and_handle<Array> self, Argument<std::vector<Index>> index, nb::handle value) {
  const std::vector<Index> items = *index;
  const Operand given = from_python<Operand>(
      is_sequence(value)
          ? nb::module_::import_("samebits").attr("asarray")(value, nb::arg("dtype") = self.p->dtype())
          : nb::borrow(value));
  // If another thread assigned meanwhile, this starts again from what that left, so neither is lost.
  for (;;) {
    const Array x = *self.p;
    Array updated = without_gil([&] {
      return scatter(x, beside(x, items), given.is_array() ? Operand(beside(x, given.array())) : given);
    });
    if (detail::is_same_array(x, *self.p)) return assign(self.h, std::move(updated));
  }
}

void bind_at(nb::module_& module, nb::class_<Array>& type) {
  nb::class_<Indexed> indexed(module, "_Indexed", "Some elements of an array; see `Array.at`.",
                              nb::is_final());
  const auto bind_update = [&](const char* name, decltype(&scatter) update, const char* about) {
    const auto method = [update](const Indexed& self, Argument<Operand> value) {
      return without_gil([&, given = *value] { return update(self.x, beside(self.x, self.items), given); });
    };
    indexed.def(name, method, nb::arg(), about);
  };
  bind_update("set", scatter, "The array with these elements replaced. Of repeated indices, the last wins.");
  bind_update("add", scatter_add, "The array with the values added to these elements, in a fixed order.");
  bind_update("min", scatter_min, "The array with the least of each of these elements and its values.");
  bind_update("max", scatter_max, "The array with the greatest of each of these elements and its values.");

  nb::class_<Indexer> indexer(module, "_Indexer", "Takes the index of an update; see `Array.at`.",
                              nb::is_final());
  indexer.def(
      "__getitem__",
      [](const Indexer& self, Argument<std::vector<Index>> index) { return Indexed{self.x, *index}; },
      nb::arg().none());
  // Any integer is accepted here, so Python's fallback to __getitem__ would iterate for ever.
  indexer.def("__iter__",
              [](const Indexer&) { throw TypeError("x.at takes an index, as in x.at[i].set(v)"); });

  type.def_prop_ro("at", [](const Array& self) { return Indexer{self}; }, kAboutAt);
}

}  // namespace

void bind_indexing(nb::module_& module, nb::class_<Array>& type) {
  bind_at(module, type);
  type.def("__getitem__", adapt(subscript, {"indexing", ""}), nb::arg().none(),
           "NumPy's indexing, with integers, slices, new axes, an ellipsis, integer arrays and masks.")
      .def("__len__", first_size, "The size of the first axis.")
      .def("__setitem__", set_item, nb::arg().none(), nb::arg().none(), kAboutAssignment)
      .def("__iter__", [](nb::pointer_and_handle<Array> self) {
        const nb::module_ builtins = nb::module_::import_("builtins");
        const nb::object rows =
            builtins.attr("map")(self.h.attr("__getitem__"), builtins.attr("range")(first_size(*self.p)));
        return nb::borrow<nb::typed<nb::iterator, Array>>(rows);
      });
}

}  // namespace samebits::python
