#pragma once

#include <span>
#include <vector>

#include "schedule/gpu_row_layout.h"
#include "schedule/passes.h"

namespace samebits::schedule {

/// One partial result for each reduction of a pass.
using Partials = std::vector<Value>;

/// Combines what the threads of a row have folded. A team finishes its tile with shuffles, and the teams meet
/// in shared memory: their group's, or that of every group in a cluster.
class Teams {
 public:
  /// A thread's digits within its row; see RowLayout.
  struct Seat {
    Expr team;
    Expr place;
    Expr side;
  };

  Teams(Writer& w, const RowLayout& layout, Seat seat) : w_(w), layout_(layout), seat_(std::move(seat)) {}

  /// Finishes a tile, for every thread of the team.
  void fold_within(std::span<const Reduction> reductions, Partials& partials);
  /// Gives every thread the results over all of the row's teams, and over the overhang if there is one.
  void fold_across(std::span<const Reduction> reductions, Partials& partials, const Partials& overhang);

 private:
  [[nodiscard]] int slot_count() const { return layout_.team_count() + (layout_.overhang > 0 ? 1 : 0); }
  Value exchange(const Fold& fold, Value partial, int places);
  Value fold_within(const Fold& fold, Value partial);
  Value slot_of(const Expr& team);
  void publish(std::span<const MemoryId> slots, const Partials& partials, const Partials& overhang);
  /// Folds run number `run` of `count` slots each.
  Value fold_slots(const Fold& fold, MemoryId slots, const Expr& run, int count);

  Writer& w_;
  const RowLayout& layout_;
  Seat seat_;
  bool has_met_cluster_ = false;
};

}  // namespace samebits::schedule
