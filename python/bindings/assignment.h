#pragma once

#include <unordered_map>

#include "gil.h"
#include "samebits/array.h"

// `x[index] = value` puts another Array in the Python object.
namespace samebits::python {

/// The one way in which an Array object changes.
void assign(nb::handle object, Array array);

/// While it lives, notes the objects to which this thread's traced code assigns. One that had elements gets
/// them back at the end, so that no traced value is left behind.
class AssignmentLog {
 public:
  AssignmentLog();
  ~AssignmentLog();
  AssignmentLog(const AssignmentLog&) = delete;
  AssignmentLog& operator=(const AssignmentLog&) = delete;

  /// Throws TraceError if an object that had elements is still in use, since later calls would not change it.
  /// The function's stand-ins and its result must be gone by then.
  void refuse_captured() const;
  /// The same for any object, as after the function that a transform runs: its values end with its trace.
  void refuse_any_in_use() const;

 private:
  friend void assign(nb::handle object, Array array);
  friend bool was_assigned(nb::handle object);

  struct Entry {
    nb::object object;
    Array before;
  };

  /// The first that is still in use, if any.
  [[nodiscard]] const Entry* find_in_use(bool even_if_traced) const;

  AssignmentLog* outer_;
  std::unordered_map<PyObject*, Entry> entries_;
};

/// Whether this thread's innermost log has the object.
bool was_assigned(nb::handle object);

/// A copy of a container or a plain object, with new objects for its arrays, and for those of the parts that
/// nothing else holds. Null if there are none.
nb::object with_own_arrays(nb::handle object);

}  // namespace samebits::python
