#pragma once

#include <string>
#include <string_view>

/// The real GPU compilers, with no GPU. Each throws DeviceError if its compiler is not installed, and
/// KernelError if it rejects the source.
namespace samebits::test {

std::string compile_with_nvrtc(const std::string& source, std::string_view architecture);

/// A code object, or with "-S" its assembly.
std::string compile_with_amd_clang(const std::string& source, std::string_view architecture,
                                   std::string_view flags = "");

}  // namespace samebits::test
