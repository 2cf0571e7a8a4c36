#pragma once

#include <optional>

#include "schedule/evaluator.h"

/// The schedules. Each takes its own copy of the group, in which it may rewrite sizes.
namespace samebits::schedule {

// Groups with no reduction.
Scheduled cpu_map(Writer& w, Fusion group);
Scheduled gpu_map(Writer& w, Fusion group);
/// For a map that loads across the direction in which it stores; none if this one does not.
std::optional<Scheduled> transposing_map(Writer& w, Fusion group);

// Groups with reductions. On a CPU a vector's lanes lie either along a row or across neighbouring rows.
Scheduled cpu_along_rows(Writer& w, Fusion group);
std::optional<Scheduled> cpu_across_rows(Writer& w, Fusion group);
/// For one pass of cheap sums in which rows share an operand; none for any other group.
std::optional<Scheduled> cpu_shared_rows(Writer& w, const Fusion& group);
/// For rows of a known or common length that fit in registers; none for others.
std::optional<Scheduled> cpu_short_rows(Writer& w, Fusion group);
Scheduled gpu_rows(Writer& w, Fusion group);

Scheduled scan(Writer& w, const fusion::ScanStep& step);

}  // namespace samebits::schedule
