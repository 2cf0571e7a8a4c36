#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dispatch/call_family.h"
#include "dispatch/function_state.h"
#include "stored/records.h"

namespace samebits::bundle {

using NamedArrays = std::map<std::string, Array>;

/// An array with no memory, which can be traced and compiled for, but not run.
Array stand_in(DType dtype, array::Extents extents, Device device);

/// Throws FileError unless each branch is sound for its own example. `arrays` needs no elements.
void verify(const stored::Overload& overload, const NamedArrays& arrays);

/// One signature of a loaded function. Its body replays the stored graph whose guards hold, so from there on
/// it is a compiled function like any other.
class Replay {
 public:
  /// The overload is verified, and it and the arrays outlive this. Without a `target`, it is the device's.
  Replay(const stored::Overload& overload, const NamedArrays& arrays, Device device,
         std::optional<Target> target);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay() = default;

  /// Throws unless the arguments fit the signature, its bounds, and the guards of some branch.
  [[nodiscard]] std::vector<Operand> accept(std::span<const Tree> arguments,
                                            std::span<const std::string> names, bool checks_guards) const;
  [[nodiscard]] Tree run(std::span<const Operand> operands) const;

  void prepare() const;
  /// Every kernel that `prepare` would load.
  [[nodiscard]] std::vector<Source> sources() const;
  [[nodiscard]] Stats stats() const { return function_.stats(); }

 private:
  [[nodiscard]] std::vector<symbolic::Number> symbols_of(std::span<const Operand> operands) const;
  [[nodiscard]] const stored::Branch& choose_branch(std::span<const Operand> operands) const;
  [[nodiscard]] Function::Results replay(std::span<const Operand> operands) const;
  [[nodiscard]] std::vector<Operand> example() const;

  const stored::Overload& overload_;
  const NamedArrays& arrays_;
  Device device_;
  stored::FlatSignature signature_;
  mutable detail::FunctionState function_;
};

}  // namespace samebits::bundle
