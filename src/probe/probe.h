#pragma once

#include "core/target.h"
#include "device/backend.h"

namespace samebits::probe {

/// The backend's claimed target, less whatever small kernels show that it cannot do. The findings are kept in
/// the disk cache under the backend's fingerprint.
Target probed_target(device::Backend& backend);

/// The kernels that it runs on a device that keeps all its claims.
std::vector<Source> first_sources(const Target& claimed);

}  // namespace samebits::probe
