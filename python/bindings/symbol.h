#pragma once

#include "gil.h"
#include "samebits/scalar.h"

namespace samebits::python {

/// What a traced function sees in place of a Python int or float that may change from call to call.
struct Symbol {
  Scalar scalar;
};

/// Null for any other object.
const Symbol* as_symbol(nb::handle object);

/// Whether it is a symbol or a traced array.
bool is_traced(nb::handle object);

/// The Python number that a scalar is in this call. The trace then serves that value only.
nb::object concrete(const Scalar& scalar);
/// The same for a symbol; any other object is returned as it is.
nb::object concrete(nb::handle object);

}  // namespace samebits::python
