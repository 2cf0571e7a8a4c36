#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>

namespace samebits::python {

namespace nb = nanobind;

/// Lets other Python threads run. Every call into the library that may wait is made under one: the thread
/// that it waits for may be tracing, and so need the GIL.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_;
};

/// Takes the GIL back when the library calls into Python.
class AcquiredGil {
 public:
  AcquiredGil();
  ~AcquiredGil() { PyGILState_Release(state_); }
  AcquiredGil(const AcquiredGil&) = delete;
  AcquiredGil& operator=(const AcquiredGil&) = delete;

 private:
  PyGILState_STATE state_{};
};

template <class Work>
auto without_gil(Work&& work) {
  const ReleasedGil released;
  return std::forward<Work>(work)();
}

/// Calls a user's function, which may give up the GIL and never get it back.
nb::object call_python(nb::handle function, nb::handle args, nb::handle kwargs);

/// Runs Python's signal handlers now and then, and throws what they raise, such as KeyboardInterrupt.
void check_signals();

/// A reference that the library may drop on any thread and under any lock. It points at the PyObject.
std::shared_ptr<void> share(nb::handle object);

}  // namespace samebits::python
