#pragma once

#include "schedule/evaluator.h"
#include "schedule/planner.h"

namespace samebits::schedule {

/// Chooses whether each point of a map should do a few iterations of its innermost loop, and rewrites it so.
///
/// That suits a loop over the fields of a record, and one whose iterations take turns, as they do after a
/// `stack` along the last axis and a reshape. Lanes along such a loop would each gather, and work out every
/// field's formula to keep one. Unrolled, each field has its own terms, and their accesses interleave.
void choose_unrolling(Fusion& map, Planner& p);

}  // namespace samebits::schedule
