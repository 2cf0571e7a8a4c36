#pragma once

#include "schedule/writer.h"

namespace samebits::schedule {

/// IEEE division. Where many lanes share one divisor and division is slow, it goes through a reciprocal.
Value divide(Writer& w, Value dividend, Value divisor);

}  // namespace samebits::schedule
