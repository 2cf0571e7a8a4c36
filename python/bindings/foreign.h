#pragma once

#include <cstdint>
#include <optional>

#include "gil.h"
#include "samebits/array.h"

// Arrays of other libraries, in and out, without a copy.
namespace samebits::python {

/// Looks up NumPy's types. Called once, at import.
void import_numpy();
/// A function of samebits._numpy.
nb::object numpy_support(const char* name);

bool is_numpy_scalar(nb::handle object);
/// Whether `import_array` takes it: ours, NumPy's, or anything with DLPack or a buffer other than `bytes`.
bool is_array_like(nb::handle object);
Array import_array(nb::handle object);

/// `__dlpack__`, with `stream` as that protocol numbers it. `is_copy` tells that the array was just made for
/// this.
nb::object export_array(const Array& array, std::optional<std::intptr_t> stream, bool versioned,
                        std::optional<bool> copy, bool is_copy);

}  // namespace samebits::python
