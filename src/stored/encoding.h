#pragma once

#include <string>
#include <string_view>

#include "stored/records.h"

namespace samebits::stored {

/// The name of the tensor that holds the program.
inline constexpr const char* kProgram = "program";

/// As JSON.
std::string encode(Program program);

/// Throws FileError for what cannot be read, and for a malformed kernel. Graphs are yet to be verified.
/// Unless the text `is_trusted`, its kernels check every index.
Program decode(std::string_view text, bool is_trusted);

}  // namespace samebits::stored
