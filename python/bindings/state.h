#pragma once

#include <utility>
#include <vector>

#include "arguments.h"

namespace samebits::python {

/// The state that a function declares is an argument that it reaches by itself. So during a trace the traced
/// values are put into the caller's own containers and Array objects, which then serve as the stand-ins.
class InstalledState {
 public:
  /// The state is the nodes before `end`.
  InstalledState(const Arguments& arguments, std::size_t end, std::vector<nb::object>& stand_ins);
  /// Puts back what was there, however the function changed it.
  ~InstalledState();
  InstalledState(const InstalledState&) = delete;
  InstalledState& operator=(const InstalledState&) = delete;

 private:
  std::vector<std::pair<nb::object, Array>> arrays_;
  std::vector<std::pair<nb::object, Items>> containers_;
};

/// While it lives, this thread runs a function that declares the state.
class DeclaredState {
 public:
  explicit DeclaredState(nb::handle state);
  ~DeclaredState();
  DeclaredState(const DeclaredState&) = delete;
  DeclaredState& operator=(const DeclaredState&) = delete;
};

/// While it lives, declared state must stay as it is: what a transform runs is traced once, and its values
/// end with its trace. Any change is undone at the end.
class FrozenState {
 public:
  FrozenState();
  ~FrozenState();
  FrozenState(const FrozenState&) = delete;
  FrozenState& operator=(const FrozenState&) = delete;

  void refuse_changes() const;

 private:
  friend class DeclaredState;

  void add(nb::handle tree);

  FrozenState* outer_;
  std::vector<std::pair<nb::object, Items>> containers_;
};

/// Whether some array of the state has elements, and so is not among the values of the present trace.
bool has_untraced_arrays(nb::handle state);

}  // namespace samebits::python
