#pragma once

#include <memory>
#include <string>

#include "cache/bounded_cache.h"
#include "executor/program.h"
#include "trace/recording.h"

namespace samebits::dispatch {

/// A trace in a function's cache, with the programs made from it.
struct Traced {
  static constexpr std::size_t kProgramCapacity = 64;

  trace::Recording recording;
  std::string variant;
  /// That of the arguments; null if none is placed.
  detail::DeviceState* given_device;
  /// Where it runs.
  detail::DeviceState* device;
  std::shared_ptr<const void> context;
  /// One for each layout of the arguments and class of sizes.
  cache::BoundedCache<const executor::Program> programs{kProgramCapacity};

  /// Binds the frame's layouts to the program that serves them; null if none does.
  std::shared_ptr<const executor::Program> program_for(executor::CallFrame& frame) {
    // A trace has few programs, so they share a hash.
    return programs.find(0, [&](const executor::Program& candidate) { return candidate.bind(frame); });
  }
};

/// Refuses traced arguments: their trace has ended, or it is running and they have no elements.
const Function::Call& concrete(const Function::Call& call);

inline Array copy_on_device(const Array& x) { return x.copy(); }

}  // namespace samebits::dispatch
