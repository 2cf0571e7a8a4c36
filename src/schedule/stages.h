#pragma once

#include <span>
#include <vector>

#include "schedule/evaluator.h"
#include "schedule/reducer.h"

namespace samebits::schedule {

struct Reduction {
  TermId term;
  TermId operand;
  Op op;
  DType dtype;

  [[nodiscard]] Reducer reducer(Writer& w) const { return {w, op, dtype}; }
};

/// What can be done at one level of the loops once some reductions are known.
struct Work {
  /// Terms to work out even if no store here needs them: index checks, and values that a row's elements
  /// share.
  std::vector<TermId> terms{};
  std::vector<Store> stores{};

  /// `mask` only restricts the stores.
  void run(Evaluator& point, Value mask = {}, bool may_stream = false) const;
};

/// A reduction needs a whole row before anything can use it, so a chain of them takes several stages. A
/// stage that visits the row's elements is a sweep.
struct Stage {
  Work once{};  ///< for the row, before the sweep
  Work each{};  ///< for each element
  std::vector<Reduction> reductions{};

  [[nodiscard]] bool visits_elements() const {
    return !reductions.empty() || !each.stores.empty() || !each.terms.empty();
  }
  /// The terms that each element needs.
  [[nodiscard]] std::vector<TermId> targets() const;
};

/// Which terms change along these loops. A reduction does not.
std::vector<bool> varying_terms(const Fusion& fusion, std::span<const int> loops);
/// The terms that are worked out for each element of a row, but for those that vary with one of these loops.
std::vector<TermId> element_terms(const Fusion& fusion, std::span<const int> loops);
/// The operations that they take.
int element_cost(const Fusion& fusion, std::span<const int> loops = {});

/// Each term and store goes in the first stage that can do it. The last stage has no reduction.
std::vector<Stage> plan_stages(const Fusion& fusion, std::span<const int> columns);

int sweep_count(std::span<const Stage> stages);

/// A value of each element that one stage works out and later stages read.
struct Carried {
  TermId term;
  std::size_t made_in;
  std::vector<std::size_t> read_in;

  /// Whether some stage before its last reader does not read it.
  [[nodiscard]] bool is_idle_for_a_stage() const { return read_in.back() - made_in > read_in.size(); }
};

/// What crosses from stage to stage, if a value is worked out again only where that costs less than
/// `worth_keeping` operations.
std::vector<Carried> carried_values(const Fusion& fusion, std::span<const Stage> stages,
                                    int worth_keeping = 0);

}  // namespace samebits::schedule
