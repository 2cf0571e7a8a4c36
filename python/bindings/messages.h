#pragma once

#include <string>

#include "gil.h"

// Errors and warnings that say which function and which argument they are about.
namespace samebits::python {

/// A function of samebits._tracing.
nb::object tracing_support(const char* name);

/// As UTF-8, with escapes for what has no such form.
std::string printable(const nb::str& text);

/// Throws the current exception again. If it is one of samebits' and not about a device, its message gets
/// this in front.
[[noreturn]] void rethrow_with_prefix(const std::string& prefix);

/// A TraceWarning, which throws if warnings are errors.
void warn(const std::string& message);

/// The message of the latest TraceError that reached Python on this thread.
std::string& latest_trace_error();

/// Makes the library's exceptions those of samebits.errors.
void translate_errors();

}  // namespace samebits::python
