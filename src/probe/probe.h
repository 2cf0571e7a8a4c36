#pragma once

#include "core/target.h"
#include "device/backend.h"

namespace samebits::probe {

/// The backend's claimed target, less whatever small kernels show that it cannot do. The findings are kept in
/// the disk cache under the backend's fingerprint.
Target probed_target(device::Backend& backend);

}  // namespace samebits::probe
