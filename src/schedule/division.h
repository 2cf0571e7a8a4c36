#pragma once

#include "schedule/planner.h"
#include "schedule/writer.h"

namespace samebits::schedule {

/// How many lanes must share a divisor for it to go through its reciprocal; 0 if it never does.
int choose_reciprocal_lanes(const fusion::Fusion& fusion, Planner& p);

/// IEEE division, either way.
Value divide(Writer& w, Value dividend, Value divisor);

}  // namespace samebits::schedule
