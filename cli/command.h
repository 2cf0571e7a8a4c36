#pragma once

namespace samebits::cli {

/// The `samebits` command. Returns 0, or 1 if an audit found an undeclared difference, or 2 for any error.
int run(int argc, const char* const* argv);

}  // namespace samebits::cli
