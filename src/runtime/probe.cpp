#include "runtime/probe.h"

namespace samebits::runtime {

Target probed_target(device::Backend& backend) { return backend.claimed_target(); }

}  // namespace samebits::runtime
