#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernel/ir.h"

namespace samebits::reference {

/// Runs verified kernel IR, before any legalisation, one instruction at a time and in warps of 32. It has no
/// clusters and no scratch arrays. Callers set StandardFloatMode.
///
/// Throws IndexError for any access out of bounds and for a filled fault record, and KernelError if the
/// threads of a group do not reach a barrier or a warp operation together.
void run_kernel(const kernel::Kernel& kernel, std::span<const std::span<std::byte>> buffers,
                std::span<const std::uint64_t> parameters, std::int64_t groups);

}  // namespace samebits::reference
