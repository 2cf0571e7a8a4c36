#pragma once

#include "samebits/function.h"

namespace samebits::auditing {

/// Whether SAMEBITS_AUDIT asks for every compiled call to be audited. It is read once.
bool is_always_on();

/// Makes the call, with its donations and outputs, and throws AuditError if it fails its audit.
Function::Results run_audited(detail::FunctionState& function, const Function::Call& call);

}  // namespace samebits::auditing
