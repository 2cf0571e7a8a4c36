#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "device/backend.h"

namespace samebits::registry {

/// Compiles kernels ahead, for a device that need not be here.
struct Toolchain {
  /// For people.
  std::string name;
  std::string machine;
  /// That of a device which passes its probes.
  Target target;
  /// The kernels of those probes.
  std::vector<Source> probes;
  std::function<std::string(const Source&)> compile;
};

/// "cpu" for this processor, or "cuda" or "hip" with an optional ":architecture".
Toolchain toolchain_for(std::string_view name);

/// Equal for backends that run each other's binaries. For a GPU, it is the name of its target.
std::string machine_of(const device::Backend& backend);

}  // namespace samebits::registry
