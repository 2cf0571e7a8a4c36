#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "samebits/export.h"
#include "samebits/function.h"
#include "samebits/transforms.h"

// What the Python package needs beyond the public interface. It may change in any release.
namespace samebits::detail {

/// Works a number out from the arguments of a call.
using Formula = std::function<Scalar(std::span<const Operand> arguments)>;

/// For a symbolic number of the current trace. It holds for every call that the trace serves.
SAMEBITS_API Formula formula_of(const Scalar& number);

/// Drops the traces whose variant contains `part`, and with them what they captured.
SAMEBITS_API void forget_traces(const Function& function, std::string_view part);

/// Whether it was donated to a call that then wrote to its memory.
SAMEBITS_API bool is_overwritten(const Array& array);

/// Whether one handle is a copy of the other.
SAMEBITS_API bool is_same_array(const Array& a, const Array& b);

/// Whether this thread is tracing a compiled function, and not only a transform's.
SAMEBITS_API bool is_compiling();

/// `vmap(f, axes)(arguments)`. It reads `axes.out` only once `f` has run, and so `f` may set that.
SAMEBITS_API Arrays map_batch(const ArrayFunction& f, const Arrays& arguments, const BatchAxes& axes);

/// Long work calls `check` often, on any thread, and stops if it throws.
SAMEBITS_API void set_interrupt_check(void (*check)());

}  // namespace samebits::detail
