#pragma once

#include <memory>
#include <vector>

#include "executor/call_frame.h"
#include "module/module.h"
#include "registry/kernels.h"

namespace samebits::executor {

/// A module, loaded on a device. Any number of threads may run it at once.
class Program {
 public:
  /// The module was compiled for the device's target.
  Program(Module module, detail::DeviceState& device, registry::CompileCounters& counters);

  /// Runs any call. Throws ValueError if it does not fit the module's convention, or fails a guard.
  [[nodiscard]] std::vector<Array> call(const Function::Call& call, const CompileOptions& options = {}) const;

  // The same in steps, for a cache that has matched the arguments and the trace's guards already.
  /// Binds the frame's layouts, if this program serves them.
  bool bind(CallFrame& frame) const;
  std::vector<Array> run(CallFrame& frame) const;

 private:
  /// The slots that are allocated before a launch, and released after it.
  struct Turnover {
    std::vector<int> allocated;
    std::vector<int> released;
  };

  /// Without its kernels' text and its tables, which have been loaded.
  Module module_;
  detail::DeviceState& device_;
  std::vector<std::shared_ptr<const device::Executable>> kernels_;
  std::vector<Array> tables_;
  /// One for each launch, and one for the end.
  std::vector<Turnover> turnovers_;
  /// For each result; null if its shape is symbolic.
  std::vector<std::shared_ptr<const array::Geometry>> geometries_;
};

}  // namespace samebits::executor
