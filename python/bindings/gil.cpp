#include "gil.h"

#include <unistd.h>

#include <atomic>
#include <chrono>

namespace samebits::python {
namespace {

// Before 3.14, Python ends a daemon thread that asks for the GIL at exit by unwinding its stack, which aborts
// the process at the first C++ destructor. Such a thread sleeps instead, as it does from 3.14 on.
template <class Work>
void sleep_if_python_has_ended(Work work) noexcept {
  try {
    work();
  } catch (...) {
    while (true) pause();
  }
}

// References dropped without the GIL. Waiting for it could deadlock, since the dropping thread may hold a
// lock of the library. The list has no lock either, so a fork cannot catch it held.
struct Dropped {
  PyObject* object;
  Dropped* next;
};
std::atomic<Dropped*> dropped{nullptr};

int release_dropped(void* /*unused*/) {
  for (Dropped* entry = dropped.exchange(nullptr); entry != nullptr;) {
    Py_DECREF(entry->object);
    delete std::exchange(entry, entry->next);
  }
  return 0;
}

void drop(PyObject* object) {
  if (Py_IsInitialized() == 0) return;
  if (PyGILState_Check() != 0) {
    sleep_if_python_has_ended([&] { Py_DECREF(object); });
    return;
  }
  Dropped* head = dropped.load();
  auto* entry = new Dropped{object, head};
  while (!dropped.compare_exchange_weak(head, entry)) entry->next = head;
  if (head == nullptr) Py_AddPendingCall(release_dropped, nullptr);
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  sleep_if_python_has_ended([&] {
    PyEval_RestoreThread(state_);
    if (dropped.load(std::memory_order_relaxed) != nullptr) release_dropped(nullptr);
  });
}

AcquiredGil::AcquiredGil() {
  sleep_if_python_has_ended([&] { state_ = PyGILState_Ensure(); });
}

nb::object call_python(nb::handle function, nb::handle args, nb::handle kwargs) {
  PyObject* result = nullptr;
  sleep_if_python_has_ended([&] { result = PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void check_signals() {
  // Taking the GIL can mean waiting 5 ms for another thread.
  constexpr auto kInterval = std::chrono::milliseconds(100);
  thread_local std::chrono::steady_clock::time_point due;
  const auto now = std::chrono::steady_clock::now();
  if (now < due || Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) return;
  due = now + kInterval;
  const AcquiredGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

std::shared_ptr<void> share(nb::handle object) { return {object.inc_ref().ptr(), drop}; }

}  // namespace samebits::python
