#pragma once

#include "dispatch/eager.h"

namespace samebits::sampling {

/// Adds a composite operation to the current trace, or else runs it now as one compiled function, which
/// spares an eager call dozens of kernels. `variant` is as for `run_eagerly`.
inline std::vector<Array> fused(std::string_view variant, std::span<const Operand> operands,
                                const Function::Body& body) {
  return trace::Trace::current() != nullptr ? body(operands).arrays
                                            : dispatch::run_eagerly(variant, operands, body);
}

}  // namespace samebits::sampling
