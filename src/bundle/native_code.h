#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bundle/replay.h"
#include "stored/container.h"

/// The compiled kernels that a file may carry. Each is found by the digest of its source, so one that another
/// release or another machine would not have asked for is simply never used.
namespace samebits::bundle {

/// Compiles all that these functions and the device's probes need, and adds the binaries to `entries`.
stored::Binaries precompile(std::span<const stored::Overload> functions, const NamedArrays& arrays,
                            const std::string& target, std::vector<stored::Entry>& entries);

struct Offer {
  /// The device uses them for as long as this lives.
  std::shared_ptr<const device::Precompiled> binaries;
  /// For which to generate source, so that it is the source of those.
  std::optional<Target> target;
};

/// Hands the device those of the file's binaries that are for its kind of machine, if any.
Offer offer_binaries(const stored::Program& program, const stored::Container& container, Device device);

}  // namespace samebits::bundle
