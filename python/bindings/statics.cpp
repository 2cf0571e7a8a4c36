#include "statics.h"

#include "convert.h"
#include "tree.h"

namespace samebits::python {

std::shared_ptr<StaticValues::Entry> StaticValues::find(nb::handle value) {
  constexpr std::size_t kCapacity = 256;
  if (!is_hashable(value))
    refuse(value, "arrays, numbers, hashable values, or tuples, lists, dicts and dataclasses of them");
  const nb::tuple key = nb::make_tuple(value.type(), value);
  if (PyObject* id = PyDict_GetItemWithError(ids_.ptr(), key.ptr())) {
    std::shared_ptr<Entry> entry = entries_.at(nb::cast<std::uint64_t>(nb::handle(id)));
    renumber_if_changed(*entry, value);
    return entry;
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (entries_.size() >= kCapacity) evict_oldest();
  auto entry = std::make_shared<Entry>(Entry{next_++});
  entries_.emplace(entry->number, entry);
  ids_[key] = entry->number;
  return entry;
}

void StaticValues::evict_oldest() {
  const auto oldest = nb::borrow<nb::tuple>(*nb::iter(ids_.attr("items")()));
  // A key whose hash has changed with its object is found again only in a dict that is made anew.
  if (ids_.attr("pop")(oldest[0], nb::none()).is_none())
    ids_ = nb::borrow<nb::dict>(ids_.type()(checked(PyList_GetSlice(ids_.items().ptr(), 1, PY_SSIZE_T_MAX))));
  if (const auto entry = entries_.extract(nb::cast<std::uint64_t>(oldest[1])))
    retired_.push_back(entry.mapped()->number);
}

void StaticValues::renumber_if_changed(Entry& entry, nb::handle value) {
  const std::shared_ptr<const Snapshot> snapshot = entry.snapshot;  // `==` may let another thread replace it
  std::optional<std::string> change = std::exchange(entry.changed_by_function, {});
  if (!change && snapshot) change = snapshot->difference(value);
  if (!change) return;
  retired_.push_back(std::exchange(entry.number, next_++));
  entry.snapshot.reset();
  entry.latest_change = std::move(*change);
  ++entry.changes;
}

int StaticValues::traverse(visitproc visit, void* arg) const {
  Py_VISIT(ids_.ptr());
  for (const auto& [id, entry] : entries_) {
    if (entry->snapshot) Py_VISIT(entry->snapshot->references().ptr());
  }
  return 0;
}

}  // namespace samebits::python
