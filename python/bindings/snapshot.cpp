#include "snapshot.h"

#include <frameobject.h>

#include <bit>
#include <unordered_map>
#include <utility>
#include <vector>

#include "convert.h"
#include "foreign.h"
#include "messages.h"
#include "samebits/detail/binding.h"
#include "symbol.h"
#include "tree.h"

namespace samebits::python {
namespace {

constexpr std::size_t kDeepest = 100;

bool is_enumerator(nb::handle object) {
  static const nb::handle base = nb::getattr(nb::module_::import_("enum"), "Enum").release();
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(base.ptr()));
}

/// Turns an object into a sequence of values, in which each part with parts of its own is spelled out: its
/// type, its keys and their values, and an end. `Visit` takes each value, and says whether to go on.
template <class Visit>
class Walk {
 public:
  Walk(nb::handle names, Visit visit) : names_(names), visit_(std::move(visit)) {}

  /// False if it stopped early.
  bool enter(nb::handle object) {
    if (++count_ > Snapshot::kMostValues || path_.size() > kDeepest) return false;
    if (!has_parts(object)) return visit_(object);
    // Python makes and merges tuples and methods as it likes, so their identity means nothing.
    if (!PyTuple_Check(object.ptr()) && !PyMethod_Check(object.ptr())) {
      const auto [known, is_new] = numbers_.try_emplace(object.ptr(), numbers_.size());
      if (!is_new) return visit_(Py_NotImplemented) && visit_(nb::int_(known->second));
    }
    return visit_(object.type()) && enter_parts(object) && visit_(Py_Ellipsis);
  }

  /// Where it stopped.
  [[nodiscard]] std::string path() const {
    std::string text;
    for (const auto& [key, is_attribute] : path_)
      text += is_attribute ? "." + printable(nb::str(key)) : "[" + printable(nb::repr(key)) + "]";
    return text;
  }

 private:
  bool enter_parts(nb::handle object) {
    PyObject* pointer = object.ptr();
    if (PyMethod_Check(pointer))
      return enter(PyMethod_GET_FUNCTION(pointer)) && enter(PyMethod_GET_SELF(pointer));
    if (PyAnySet_Check(pointer)) return enter_parts(checked(PySequence_Tuple(pointer)));
    const bool are_attributes = is_plain_object(object);
    for (int position = 0; const auto& [key, value] : items_of(object)) {
      if (are_attributes && !names_.is_none() && PySet_Contains(names_.ptr(), key.ptr()) != 1) continue;
      path_.emplace_back(key.is_valid() ? key : nb::int_(position++), are_attributes);
      if ((key.is_valid() && !enter(key)) || !enter(value)) return false;
      path_.pop_back();
    }
    return true;
  }

  nb::handle names_;
  Visit visit_;
  std::size_t count_ = 0;
  std::unordered_map<PyObject*, std::size_t> numbers_;
  std::vector<std::pair<nb::object, bool>> path_;
};

bool is_told_by_identity(nb::handle value) {
  return Py_TYPE(value.ptr())->tp_richcompare == PyBaseObject_Type.tp_richcompare ||
         as_symbol(value) != nullptr || (is_array_like(value) && !is_numpy_scalar(value));
}

nb::object remembered(nb::handle value) {
  // An assignment changes the object, so a new one keeps what it holds now.
  if (const Array* array = as_array(value)) return nb::cast(*array, nb::rv_policy::copy);
  const bool can_be_weak = PyType_SUPPORTS_WEAKREFS(Py_TYPE(value.ptr())) && !PyType_Check(value.ptr());
  return can_be_weak && is_told_by_identity(value) ? nb::weakref(value) : nb::borrow(value);
}

/// Stricter than `==`, for which 1 is 1.0 and 0.0 is -0.0.
bool is_same(nb::handle old, nb::handle value) {
  if (old.is(value)) return true;
  if (const Array* array = as_array(value))
    return as_array(old) != nullptr && detail::is_same_array(*as_array(old), *array);
  if (PyWeakref_CheckRefExact(old.ptr()) && !value.is_none() && old().is(value)) return true;
  if (!old.type().is(value.type()) || is_told_by_identity(value)) return false;
  if (is_numpy_scalar(value)) return old.attr("tobytes")().equal(value.attr("tobytes")());
  if (PyFloat_Check(value.ptr())) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(old.ptr())) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(value.ptr()));
  }
  const int is_equal = PyObject_RichCompareBool(old.ptr(), value.ptr(), Py_EQ);
  if (is_equal < 0) PyErr_Clear();
  return is_equal == 1;
}

int note_code(PyObject* codes, PyFrameObject* frame, int event, PyObject* /*argument*/) {
  if (event != PyTrace_CALL) return 0;
  return PySet_Add(codes, nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame))).ptr());
}

}  // namespace

bool has_parts(nb::handle object) {
  PyObject* pointer = object.ptr();
  return is_sequence(object) || PyDict_Check(pointer) || PyMethod_Check(pointer) || PyAnySet_Check(pointer) ||
         (is_plain_object(object) ? !is_enumerator(object) : is_container(object));
}

Snapshot::Snapshot(nb::handle object, nb::object names) : names_(std::move(names)) {
  is_complete_ = Walk(names_, [&](nb::handle value) {
                   values_.append(remembered(value));
                   return true;
                 }).enter(object);
}

std::optional<std::string> Snapshot::difference(nb::handle object) const {
  Py_ssize_t next = 0;
  bool differs = false;
  Walk walk(names_, [&](nb::handle value) {
    differs = next == PyList_GET_SIZE(values_.ptr()) || !is_same(PyList_GET_ITEM(values_.ptr(), next), value);
    ++next;
    return !differs;
  });
  walk.enter(object);
  return differs ? std::optional(walk.path()) : std::nullopt;
}

bool Snapshot::holds_traced_values() const {
  for (const nb::handle value : values_) {
    if (is_traced(value)) return true;
  }
  return false;
}

AttributeLog::AttributeLog()
    : outer_function_(PyThreadState_Get()->c_profilefunc),
      outer_argument_(nb::borrow(PyThreadState_Get()->c_profileobj)) {
  PyEval_SetProfile(note_code, codes_.ptr());
}

AttributeLog::~AttributeLog() { stop(); }

void AttributeLog::stop() {
  if (std::exchange(is_running_, false)) PyEval_SetProfile(outer_function_, outer_argument_.ptr());
}

nb::object AttributeLog::finish() {
  stop();
  return tracing_support("attributes_read_by")(codes_);
}

}  // namespace samebits::python
