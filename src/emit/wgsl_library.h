#pragma once

#include <string>
#include <string_view>

namespace samebits::emit {

/// The WGSL definitions of the library functions that `code` uses, directly or through each other.
std::string wgsl_library_for(std::string_view code);

}  // namespace samebits::emit
