#pragma once

#include <memory>
#include <vector>

#include "executor/call_frame.h"
#include "executor/replayer.h"
#include "module/module.h"
#include "registry/kernels.h"

namespace samebits::executor {

/// A module, loaded on a device. Any number of threads may run it at once.
class Program {
 public:
  /// The module was compiled for the device's target.
  Program(Module module, detail::DeviceState& device, registry::CompileCounters& counters);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  /// Runs any call. Throws ValueError if it does not fit the module's convention, or fails a guard.
  [[nodiscard]] std::vector<Array> call(const Function::Call& call, const CompileOptions& options = {}) const;

  // The same in steps, for a cache that has matched the arguments and the trace's guards already.
  /// Binds the frame's layouts, if this program serves them.
  bool bind(CallFrame& frame) const;
  std::vector<Array> run(CallFrame& frame) const;

  /// Does now what `run` would otherwise do once it is warm, for a frame like this one.
  void warm_up(CallFrame& frame) const;
  [[nodiscard]] const symbolic::Guards& kernel_guards() const { return module_.kernel_guards; }

 private:
  using Arena = std::pmr::vector<std::shared_ptr<device::Storage>>;

  /// The slots that are allocated before a launch, and released after it.
  struct Turnover {
    std::vector<int> allocated;
    std::vector<int> released;
  };

  /// What the launches need of a call, or of a loop's step.
  struct Operands {
    symbolic::Bindings bindings;
    std::span<device::Storage* const> inputs;
    std::span<device::Storage* const> outputs;
    std::pmr::memory_resource* memory;
  };

  /// Queues the launches, and gives the arena with the results in it.
  [[nodiscard]] Arena launch(const Operands& operands) const;
  void launch_each(const Operands& operands, Arena& arena) const;
  /// False if it did nothing.
  bool replay(const Operands& operands, Arena& arena) const;
  void run_loop(const Module::Launch& launch, const Operands& operands, Arena& arena) const;

  void allocate(int slot, symbolic::Bindings bindings, Arena& arena) const;
  [[nodiscard]] device::Storage* storage_of(const Module::Buffer& buffer, const Operands& operands,
                                            const Arena& arena) const;

  /// Without its kernels' text, its tables and its bodies, which have been loaded.
  Module module_;
  detail::DeviceState& device_;
  std::vector<std::shared_ptr<const device::Executable>> kernels_;
  std::vector<Array> tables_;
  std::vector<std::unique_ptr<const Program>> bodies_;
  /// One for each launch, and one for the end.
  std::vector<Turnover> turnovers_;
  /// For each result; null if its shape is symbolic.
  std::vector<std::shared_ptr<const array::Geometry>> geometries_;
  /// Null for a few launches, or where the device cannot replay.
  std::unique_ptr<const Replayer> replayer_;
};

}  // namespace samebits::executor
