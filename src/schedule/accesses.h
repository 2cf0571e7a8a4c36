#pragma once

#include <optional>
#include <span>
#include <vector>

#include "schedule/evaluator.h"
#include "schedule/planner.h"

/// Questions about how a fusion walks through memory, on which the choice of a schedule rests.
namespace samebits::schedule {

struct Access {
  Expr index;
  int bytes = 0;
  /// None for a store.
  TermId load = fusion::kNoTerm;
};

std::vector<Access> accesses_of(const Fusion& fusion);

/// The access' stride along `loop`, if lanes along that loop can move as whole vectors: 1, or the stride of
/// an interleaved access.
std::optional<int> vector_stride(const Fusion& fusion, const Access& access, int loop);

/// Roughly the instructions for each point of the loops.
int cost_of(const Fusion& fusion);
inline Expr count_of(const Fusion& fusion, std::span<const int> loops) {
  return symbolic::product(fusion.extents(loops));
}

/// How many of the innermost loops can run as one with every access keeping a fixed stride.
std::size_t mergeable_loops(const Fusion& fusion, std::span<const int> loops);

/// The accesses that have no fixed stride within a vector of this many lanes along the loops, as where it may
/// straddle two rows of an array.
int scattered_accesses(const Fusion& fusion, std::span<const int> loops, int lanes);

/// A loop among `others` along which most of the data is consecutive, where along `inner` it is far apart.
std::optional<int> consecutive_across(const Fusion& fusion, int inner, std::span<const int> others);

/// Chooses which of the rows' loops a vector's lanes lie along, and makes it the innermost. False if there is
/// no such loop, or if the heuristic finds none that is consecutive in memory and has `fewest_rows`.
bool choose_loop_across_rows(Fusion& fusion, int fewest_rows, Planner& p);

/// Chooses the lanes with which a GPU thread walks these loops. It prefers as many as fill a vector access,
/// up to `widest`, and rewrites sizes and strides to show the alignment that this relies on.
int choose_gpu_lanes(Fusion& fusion, std::span<const int> loops, int widest, bool allows_tail, Planner& p);

/// Chooses the tile for reducing rows of `length`. Any power of two that holds the row gives the bits of
/// kTile, and a smaller one has less padding. A symbolic length prefers the first of `classes` that holds it.
int choose_tile(const Expr& length, int smallest, std::span<const int> classes, Planner& p);

/// Rewrites the symbols in the extent of `loop`, if they are multiples of `factor`, so that the algebra sees
/// it.
void expose_multiples(Fusion& fusion, int loop, int factor, symbolic::Assumptions& assumptions);

/// The same for the offsets and strides of the accesses along `loop`, so that vectors of `lanes` are aligned.
void expose_alignment(Fusion& fusion, int loop, int lanes, symbolic::Assumptions& assumptions);

/// In a large map, writes the number in place of a symbol that is the stride of an interleaved access
/// along the innermost loop.
void expose_small_strides(Fusion& map, symbolic::Assumptions& assumptions);

/// Whether `loop` has this extent. If so, writes the number in place of its symbol.
bool expose_extent(Fusion& fusion, int loop, int extent, symbolic::Assumptions& assumptions);

/// The greatest power of two up to `limit` that is at most `count`. A symbolic count chooses among `classes`,
/// in falling order, and otherwise gives 1.
int lanes_within(const Expr& count, int limit, std::initializer_list<int> classes,
                 symbolic::Assumptions& assumptions);

}  // namespace samebits::schedule
