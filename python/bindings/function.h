#pragma once

#include <exception>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "arguments.h"
#include "gil.h"
#include "outcome.h"
#include "samebits/function.h"

namespace samebits::python {

/// The traces and kernels of one compiled function. The Python function itself comes with each call, so a
/// method's cache need not keep its instance alive.
struct FunctionCache {
  Function function;
  /// The positions and names of the donated parameters.
  nb::object donated;
  /// What it declares as `inputs` and `outputs`, or null.
  nb::object state{};
  StaticValues statics{};
  /// Of a method's instance, as its traces saw it.
  std::shared_ptr<const Snapshot> instance{};
  /// The variants whose traces need the values of NumPy's scalars.
  std::unordered_set<std::string> by_value{};
  /// The traces own their outcomes. This shows the garbage collector the objects that each holds.
  std::vector<std::pair<std::weak_ptr<const Outcome>, PyObject*>> outcomes{};
  /// Whether a trace has assigned to an array among its arguments.
  bool assigns_to_arguments = false;

  // For `audit`.
  std::string known_difference{};
  bool changes_objects = false;
};

/// One call from Python, as the flat call that the library takes.
class FlatCall {
 public:
  /// As Python gave it. `outputs` is null, or the tree that `into` got.
  struct Given {
    FunctionCache& cache;
    nb::handle callable;
    const nb::args& args;
    const nb::kwargs& kwargs;
    nb::handle outputs{};
    /// Whether it is to be made, and not only asked about.
    bool runs = false;
  };

  /// Thrown when the call must be made anew, since it matters after all that it has one array twice.
  struct Outdated {};

  explicit FlatCall(const Given& given, bool by_value = false);
  FlatCall(const FlatCall&) = delete;
  FlatCall& operator=(const FlatCall&) = delete;
  ~FlatCall() = default;

  [[nodiscard]] Function::Call get(std::span<const Array> outputs = {}) const;
  /// Whether the function may yet be traced, with NumPy's scalars by value, after it failed with this error.
  [[nodiscard]] bool may_retry(const nb::python_error& error) const;
  [[nodiscard]] bool needs_values() const;
  /// Throws unless the outcome's assignments can be made to this call's arguments.
  void check_assignments(const Outcome& outcome) const;

  [[nodiscard]] FunctionCache& cache() const { return given_.cache; }
  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  /// The `self` of a method or of a callable object; null for a function.
  [[nodiscard]] nb::handle instance() const { return instance_; }

  /// Such as "argument 'state'", for the one that holds this node.
  [[nodiscard]] std::string name_of(std::size_t node) const;
  void warn(const std::string& message) const;
  /// For a way in which the compiled function does not do what the eager one does.
  void warn_of_difference(const std::string& message) const;

 private:
  void add_state();
  void add_argument(nb::handle position_or_name, nb::handle value);
  [[nodiscard]] std::string name_of_argument(nb::handle position_or_name) const;
  nb::object call_with(std::span<const nb::object> stand_ins) const;
  Function::Results trace(std::span<const Operand> traced);

  Given given_;
  /// Whether the function just runs: within another trace, or since compiling is off.
  bool is_nested_;
  /// The nodes before this are the state.
  std::size_t state_end_ = 0;
  nb::handle instance_;
  Arguments arguments_;
  std::vector<int> donated_;
  Function::Body body_;
};

/// Returns `use(flat_call)`. A NumPy scalar is traced as an array, which serves every value; but if the
/// function needs the value, as `if temperature > 0` does, each gets a trace of its own.
template <class Use>
auto with_flat_call(const FlatCall::Given& given, const Use& use) {
  for (bool by_value = false;;) {
    const FlatCall flat(given, by_value);
    try {
      if (by_value || !flat.needs_values()) return use(flat);
      by_value = true;
    } catch (const nb::python_error& error) {
      if (by_value || !flat.may_retry(error)) throw;
      by_value = true;
    } catch (const FlatCall::Outdated&) {
      continue;
    }
  }
}

/// A Python exception that only says that the function does not take some values.
struct Refusal : ValueError, std::nested_exception {
  Refusal() : ValueError("the function refused its arguments") {}
};

/// Throws the current exception again, inside a Refusal if it is one.
[[noreturn]] void rethrow_refusal(const nb::python_error& error);

/// `Compiled.prepare`.
void prepare(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs);

}  // namespace samebits::python
