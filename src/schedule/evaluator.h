#pragma once

#include <span>
#include <vector>

#include "schedule/writer.h"

namespace samebits::schedule {

using fusion::Fusion;
using fusion::Store;
using fusion::Term;
using fusion::TermId;

inline constexpr int kCacheLine = 64;

/// One vector access if the lanes of `address` allow it, and otherwise an access for each.
Value load_at(Writer& w, MemoryId memory, const Expr& address, Value mask);

/// Where `is_bad` holds, records that `index` is out of range, which the host then raises as an IndexError.
void report_fault(Writer& w, Value is_bad, Value index, Value extent);

/// A value for each of a fusion's variables.
class Coordinates {
 public:
  /// Each variable stands for itself.
  explicit Coordinates(const Fusion& fusion);

  /// Puts these loops, taken as one row-major axis, at `position`.
  Coordinates& move(std::span<const int> loops, const Expr& position);
  void set(int variable, const Expr& value) { values_[variable] = value; }
  /// An index of the fusion at these coordinates.
  [[nodiscard]] Expr locate(const Expr& index) const;

 private:
  const Fusion* fusion_;
  Exprs values_;
};

/// Emits a fusion's terms at one point of its loops, each term once. A position may hold the lane variable,
/// and a term that depends on it is then a vector; the rest stay scalars. Every schedule is a way of choosing
/// points.
///
/// A copy starts from the values known so far, which is how a row's values reach its elements.
class Evaluator {
 public:
  Evaluator(Writer& writer, const Fusion& fusion);

  /// A copy in which these loops, taken as one row-major axis, are at `position`.
  [[nodiscard]] Evaluator at(std::span<const int> loops, const Expr& position) const;
  /// Turns off the lanes for which the point is out of range.
  void restrict_to(Value mask) { mask_ = writer_->both(mask_, mask); }

  Value get(TermId id);
  /// Emits just the plain loads that these terms need.
  void load_for(std::span<const TermId> targets);
  /// For a value that the schedule supplies: a reduction, or one that it kept.
  void set(TermId id, Value value);
  /// Also takes the values that `row` has gained since this was copied from it.
  void catch_up(const Evaluator& row);

  /// Asks for the cache lines of the plain loads that change along `loop`.
  void prefetch(int loop) const;
  void store(const Store& store, Value mask = {}, bool may_stream = false);
  /// The same for several. Those that interleave are merged into consecutive vectors.
  void store_all(std::span<const Store> stores, Value mask, bool may_stream);
  /// An index of the fusion at this point.
  [[nodiscard]] Expr locate(const Expr& index) const { return coordinates_.locate(index); }

 private:
  /// The terms that these need and that have no value yet, in order.
  [[nodiscard]] std::vector<TermId> missing(std::span<const TermId> targets) const;
  Value emit(const Term& term);
  Value emit_load(const Term& term);
  /// Also sets the loads that lie between this one's lanes. No value if it is not such a load.
  Value emit_interleaved_load(const Term& term);
  /// False if they cannot be merged. See `interleaved_stores` for their order.
  bool store_interleaved(std::span<const Store> group, Value mask, bool may_stream);
  [[nodiscard]] bool can_stream(const Store& store, Value mask) const;
  Value emit_in_range(const Term& term);
  Value emit_bound(const Term& term);
  [[nodiscard]] Value mask_of(const Term& term) const;

  Writer* writer_;
  const Fusion* fusion_;
  Coordinates coordinates_;
  std::vector<Value> values_;
  Value mask_;
};

}  // namespace samebits::schedule
