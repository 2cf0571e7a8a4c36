#pragma once

#include <string>
#include <string_view>

#include "core/signature.h"
#include "core/target.h"
#include "kernel/ir.h"

/// Kernel IR to text. Pure functions, so every target's source can be made and tested on any machine.
namespace samebits::emit {

/// Legalises the kernel and prints it in the target's language.
Source source(kernel::Kernel kernel, const Target& target);

// The printers. Each takes a legalised kernel, and never chooses a type.
std::string print_llvm(const kernel::Kernel& kernel, const Target& target);
std::string print_c_family(const kernel::Kernel& kernel, const Target& target);
std::string print_wgsl(const kernel::Kernel& kernel, const Target& target);

}  // namespace samebits::emit
