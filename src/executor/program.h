#pragma once

#include <memory>
#include <vector>

#include "compiler/lowering.h"
#include "registry/kernels.h"

namespace samebits::executor {

/// A trace compiled for its device: the kernels in order, and when each buffer is allocated and released.
class Program {
 public:
  /// `tuning` stands in for the device's own target.
  Program(const dispatch::Traced& traced, const CallFrame& frame, registry::CompileCounters& counters,
          const Target* tuning = nullptr);

  [[nodiscard]] bool serves(const CallFrame& frame) const;
  std::vector<Array> run(const dispatch::Traced& traced, CallFrame& frame) const;

 private:
  struct Step {
    std::shared_ptr<const device::Executable> executable;
    schedule::LaunchRecipe launch;
    std::vector<fusion::BufferId> allocates{};
    std::vector<fusion::BufferId> releases{};
  };
  struct Output {
    fusion::Plan::Output planned;
    /// Null if the shape is symbolic.
    std::shared_ptr<const array::Geometry> geometry;
  };

  void plan_lifetimes();

  std::vector<std::int64_t> key_;
  symbolic::Guards guards_;
  std::vector<fusion::Buffer> buffers_;
  std::vector<Array> tables_;
  std::vector<Step> steps_;
  std::vector<Output> outputs_;
  std::vector<fusion::BufferId> never_written_;  // empty outputs
};

}  // namespace samebits::executor
