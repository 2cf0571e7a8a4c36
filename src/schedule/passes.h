#pragma once

#include <span>
#include <vector>

#include "schedule/evaluator.h"
#include "schedule/folding.h"

namespace samebits::schedule {

struct Reduction {
  TermId term;
  TermId operand;
  Fold fold;
};

/// What can be done at one level of the loops once some reductions are known.
struct Work {
  /// Worked out ahead of the stores: the index checks, and for a row all that its elements share.
  std::vector<TermId> terms{};
  std::vector<Store> stores{};

  /// `mask` only restricts the stores.
  void run(Evaluator& point, Value mask = {}, bool may_stream = false) const;
};

/// A reduction needs a whole row before anything can use it, so a chain of them takes several passes over the
/// row.
struct Pass {
  Work once{};  ///< for the row, before the pass
  Work each{};  ///< for each element
  std::vector<Reduction> reductions{};

  [[nodiscard]] bool visits_elements() const {
    return !reductions.empty() || !each.stores.empty() || !each.terms.empty();
  }
  /// The terms that each element needs.
  [[nodiscard]] std::vector<TermId> targets() const;
};

/// Which terms change along these loops. A reduction does not.
std::vector<bool> varying_terms(const Fusion& group, std::span<const int> loops);

/// Each term and store goes in the first pass that can do it. The last pass has no reduction.
std::vector<Pass> plan_passes(Writer& writer, const Fusion& group, std::span<const int> columns);

/// How many of the passes visit the elements.
int sweeps_of(std::span<const Pass> passes);

/// A value of each element that passes after the one that works it out read again.
struct Carried {
  TermId term;
  std::size_t made_in;
  std::vector<std::size_t> read_in;

  /// Whether it sits unused through some pass.
  [[nodiscard]] bool lies_idle() const { return read_in.back() - made_in > read_in.size(); }
};

/// What crosses from pass to pass, if a value is worked out again only where that costs less than
/// `worth_keeping` operations.
std::vector<Carried> carried_values(const Fusion& group, std::span<const Pass> passes, int worth_keeping = 0);

}  // namespace samebits::schedule
