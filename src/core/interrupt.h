#pragma once

namespace samebits {

/// Throws whatever a binding throws for Ctrl-C, if that was pressed. The binding may run a signal handler,
/// so the caller holds no lock of a device or a cache.
void check_interrupt();

}  // namespace samebits
