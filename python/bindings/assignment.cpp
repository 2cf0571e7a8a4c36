#include "assignment.h"

#include <algorithm>
#include <string>
#include <utility>

#include "convert.h"
#include "tree.h"

namespace samebits::python {
namespace {

thread_local AssignmentLog* innermost_log = nullptr;

Array& array_in(nb::handle object) { return *nb::inst_ptr<Array>(object); }

std::string describe(const Array& x) {
  return std::string(name(x.dtype())) + ", shape " + to_string(x.shape());
}

[[noreturn]] void refuse_assignment(const Array& x) {
  throw TraceError("it assigns to an array (" + describe(x) +
                   ") that outlives the call and is not an argument; pass that array as an argument, alone "
                   "or in a list, a dict or a dataclass");
}

}  // namespace

void assign(nb::handle object, Array array) {
  if (innermost_log != nullptr) {
    innermost_log->entries_.try_emplace(object.ptr(),
                                        AssignmentLog::Entry{nb::borrow(object), array_in(object)});
  } else if (array.is_traced() && !array_in(object).is_traced()) {
    refuse_assignment(array);
  }
  // The old array is dropped only once the object is whole again, since that may run Python code.
  std::swap(array_in(object), array);
}

bool was_assigned(nb::handle object) {
  return innermost_log != nullptr && innermost_log->entries_.contains(object.ptr());
}

AssignmentLog::AssignmentLog() : outer_(std::exchange(innermost_log, this)) {}

AssignmentLog::~AssignmentLog() {
  innermost_log = outer_;
  for (auto& [pointer, entry] : entries_) {
    if (!entry.before.is_traced()) std::swap(array_in(pointer), entry.before);
  }
}

const AssignmentLog::Entry* AssignmentLog::find_in_use(bool even_if_traced) const {
  const auto is_in_use = [&](const auto& each) {
    return (even_if_traced || !each.second.before.is_traced()) && Py_REFCNT(each.first) > 1;
  };
  if (std::ranges::none_of(entries_, is_in_use)) return nullptr;
  nb::module_::import_("gc").attr("collect")();  // a cycle may be all that holds one of the function's own
  const auto found = std::ranges::find_if(entries_, is_in_use);
  return found != entries_.end() ? &found->second : nullptr;
}

void AssignmentLog::refuse_captured() const {
  if (const Entry* entry = find_in_use(false)) refuse_assignment(entry->before);
}

void AssignmentLog::refuse_any_in_use() const {
  if (const Entry* entry = find_in_use(true)) {
    throw TraceError("a transformed function or a loop's body assigns to an array (" +
                     describe(entry->before) + ") from outside it; return the new array, or carry it");
  }
}

nb::object with_own_arrays(nb::handle object) {
  if (const Array* array = as_array(object)) return nb::cast(*array, nb::rv_policy::copy);
  if (!is_container(object) && !is_plain_object(object)) return {};
  const Nested nested;
  Items items = items_of(object);
  bool has_any = false;
  for (Item& item : items) {
    // What more than the object and the item hold is not the object's own.
    if (Py_REFCNT(item.value.ptr()) > 2 && as_array(item.value) == nullptr) continue;
    if (nb::object own = with_own_arrays(item.value); own.is_valid()) {
      item.value = std::move(own);
      has_any = true;
    }
  }
  return has_any ? make_container(object.type(), items) : nb::object();
}

}  // namespace samebits::python
