#pragma once

#include <optional>
#include <span>
#include <vector>

#include "schedule/evaluator.h"

/// Questions about how a group walks through memory, on which the choice of a schedule rests.
namespace samebits::schedule {

struct Access {
  Expr index;
  int bytes = 0;
  /// None for a store.
  TermId load = fusion::kNoTerm;
};

std::vector<Access> accesses_of(const Fusion& group);

/// Roughly the instructions for each point of the loops.
int cost_of(const Fusion& group);
inline Expr count_of(const Fusion& group, std::span<const int> loops) {
  return symbolic::product(group.extents(loops));
}

/// How many of the innermost loops can run as one with every access keeping a fixed stride.
std::size_t mergeable_loops(const Fusion& group, std::span<const int> loops);

/// A loop among `others` along which most of the data is consecutive, where along `inner` it is far apart.
std::optional<int> consecutive_across(const Fusion& group, int inner, std::span<const int> others);

/// The lanes with which a GPU thread should walk these loops: up to `widest`, and as many as fill a vector
/// access. Guards the divisibility of the sizes and strides that this relies on, and rewrites them to show
/// it.
int align_for_vectors(Fusion& group, std::span<const int> loops, int widest, bool allows_tail,
                      Writer& writer);

/// Rewrites the symbols in the extent of `loop`, if they are multiples of `factor`, so that the algebra sees
/// it.
void expose_multiples(Fusion& group, int loop, int factor, symbolic::Assumptions& assumptions);

/// Whether `loop` has this extent. If so, writes the number in place of its symbol.
bool expose_extent(Fusion& group, int loop, int extent, symbolic::Assumptions& assumptions);

/// The greatest power of two up to `limit` that is at most `count`. A symbolic count chooses among `classes`,
/// in falling order, and otherwise gives 1.
int lanes_within(const Expr& count, int limit, std::initializer_list<int> classes,
                 symbolic::Assumptions& assumptions);

}  // namespace samebits::schedule
