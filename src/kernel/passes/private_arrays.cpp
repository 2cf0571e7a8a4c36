// A CPU keeps private arrays on the stack of whichever thread calls, and that may be small. By now a group is
// one thread, so what does not fit can be the group's shared memory, which is on the heap.

#include "kernel/passes/passes.h"
#include "kernel/structure.h"

namespace samebits::kernel {

Kernel spill_private_arrays(Kernel kernel, const Target& target) {
  if (target.is_gpu()) return kernel;
  std::int64_t stack_left = 64 << 10;
  for (Memory& memory : kernel.memories) {
    if (memory.space != Space::Private) continue;
    if (padded_bytes(memory) <= stack_left) {
      stack_left -= padded_bytes(memory);
    } else {
      memory.space = Space::Shared;
    }
  }
  return kernel;
}

}  // namespace samebits::kernel
