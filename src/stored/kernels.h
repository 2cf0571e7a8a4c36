#pragma once

#include "kernel/custom_kernel.h"

namespace samebits::stored {

/// Throws FileError unless the kernel language could have recorded it.
void verify_kernel(const kernel::CustomKernel& kernel);

/// Makes a verified kernel skip and report any access that is out of bounds.
void check_every_index(kernel::CustomKernel& kernel);

/// Makes its outputs and its own arrays start as zeros, so that it cannot show what memory held before.
void clear_every_array(kernel::CustomKernel& kernel);

}  // namespace samebits::stored
