#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "registry/kernels.h"
#include "tuner/scratch_buffers.h"
#include "tuner/stopwatch.h"

namespace samebits::tuner {

/// A candidate that is ready to launch.
struct Trial {
  schedule::Config config;
  Module::Launch launch;
  Signature signature;
  std::shared_ptr<const device::Executable> executable{};
};

/// Compiles and runs one step's candidates, on buffers of its own. Their kernels go to no cache.
class Bench {
 public:
  Bench(const schedule::Task& task, symbolic::Bindings bindings, device::Backend& backend,
        registry::CompileCounters& counters);

  /// Compiles side by side. Leaves out a candidate that the device refuses, and one whose kernel it has
  /// seen before.
  std::vector<Trial> compile(std::span<const schedule::Config> configs);
  /// None if the device refuses the launch.
  std::optional<Seconds> time(const Trial& trial);
  /// A hash of what one launch on fresh buffers writes.
  std::size_t hash_of_results(const Trial& trial);

 private:
  std::function<void()> launcher(const Trial& trial);

  /// A copy, so that the candidates that lose leave no guards.
  symbolic::Assumptions assumptions_;
  schedule::Task task_;
  symbolic::Bindings bindings_;
  device::Backend& backend_;
  registry::CompileCounters& counters_;
  ScratchBuffers buffers_;
  std::unordered_set<std::string> seen_;
};

}  // namespace samebits::tuner
