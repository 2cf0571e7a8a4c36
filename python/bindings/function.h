#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gil.h"
#include "samebits/function.h"
#include "tree.h"

namespace samebits::python {

/// The traces and kernels of one compiled function. The Python function itself comes with each call, so a
/// method's cache need not keep its instance alive.
struct FunctionCache {
  Function function;
  /// The positions and names of the donated parameters.
  nb::object donated;
  StaticValues statics{};

  /// How a trace's results nest. The trace owns it; this record shows it to the garbage collector.
  struct Layout {
    std::weak_ptr<void> owner;
    PyObject* object;
  };
  std::vector<Layout> layouts{};
};

/// One call from Python, as the flat call that the library takes.
class FlatCall {
 public:
  FlatCall(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs);
  FlatCall(const FlatCall&) = delete;
  FlatCall& operator=(const FlatCall&) = delete;
  ~FlatCall() = default;

  [[nodiscard]] Function::Call get(std::span<const Array> outputs = {}) const;

 private:
  void add_argument(nb::handle position_or_name, nb::handle value);
  Function::Results trace(std::span<const Operand> traced);

  FunctionCache& cache_;
  nb::handle callable_;
  nb::handle args_;
  nb::handle kwargs_;
  Flattener flat_;
  std::vector<int> donated_;
  Function::Body body_;
};

/// `Compiled.prepare`.
void prepare(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs);

}  // namespace samebits::python
