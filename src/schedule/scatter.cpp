// Scatters, in the order that graph::Scatter defines. Each element of the result has one writer, so no atomic
// touches it. The schedules differ in how that writer finds the updates with its key.

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/dtypes.h"
#include "core/reduction_order.h"
#include "schedule/cpu_vectors.h"
#include "schedule/gpu_limits.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

using graph::kScatterRun;

/// How threads share the values of one update. On a GPU a share is a vector, and on a CPU a piece of each
/// row.
struct ScatterShares {
  int threads = 1;
  int lanes = 1;
  /// On a CPU, how many of the innermost loops make up a row, and the elements of a piece.
  std::size_t merged = 0;
  int piece = 0;
};

ScatterShares choose_shares(Fusion& fusion, Planner& p) {
  constexpr int kPiece = 4096;
  const Target& target = p.target();
  const std::span<const int> loops = fusion.scatter->value_loops;
  ScatterShares shares;
  if (target.is_gpu()) {
    shares.threads =
        p.choose("threads", std::min(kUsualWorkgroup, target.max_group_size),
                 powers_of_two(target.warp_size, std::min(kLargestWorkgroup, target.max_group_size)));
    const int widest = cost_of(fusion) > kCostlyOnGpu ? 2 : target.vector_bytes;
    shares.lanes = choose_gpu_lanes(fusion, loops, widest, /*allows_tail=*/false, p);
  } else {
    shares.merged = mergeable_loops(fusion, loops);
    const Expr length = count_of(fusion, loops.last(shares.merged));
    shares.lanes = choose_cpu_lanes(length, cpu_lanes(fusion, length, p), p);
    shares.piece = p.choose("piece", kPiece, {64});
  }
  return shares;
}

class Scatterer {
 public:
  Scatterer(Writer& w, const Fusion& fusion, const ScatterShares& shares)
      : w_(w),
        fusion_(fusion),
        scatter_(*fusion.scatter),
        shares_(shares),
        updates_(count_of(fusion, scatter_.update_loops)),
        keys_(count_of(fusion, scatter_.key_variables)),
        terms_(w, fusion) {
    w.kernel().group_size = shares.threads;
    const std::vector<bool> varies = varying_terms(fusion, scatter_.value_loops);
    for (const TermId check : fusion.checks)
      (varies[check] ? value_checks_ : update_checks_).push_back(check);
  }

  /// A thread applies every update to its own share of the values, one after another.
  Scheduled in_turn() {
    const Expr share = w_.workgroup(share_count());
    w_.loop(updates_, [&](const Expr& update) {
      const Value key = checked_key(update);
      write(is_in_range(key), key, share, [&](Total& total) { total.take(update); });
    });
    return w_.finish(share_count(), "a scatter, one update after another");
  }

  /// A workgroup takes an update, and its threads compare all the keys with that one's.
  Scheduled unsorted() {
    const Expr per_update = divide_up(share_count(), shares_.threads);
    const Expr workgroups = updates_ * per_update;
    const Expr workgroup = w_.workgroup(workgroups);
    const Expr update = w_.bind(w_.index(workgroup / per_update), updates_);
    const Value key = checked_key(update);
    const auto [first, last] = find_equal_keys(update, key);
    const Value is_writer = w_.apply(Op::Equal, {scatter_.op ? first : last, as_int32(update)});
    const Expr share = workgroup % per_update * shares_.threads + thread();
    write(w_.both(is_writer, is_in_range(key)), key, share, [&, last = last](Total& total) {
      total.take(update);
      if (!scatter_.op || updates_ == 1) return;
      for_range(update + 1, w_.bind(last, updates_) + 1, 1,
                [&](const Expr& later) { w_.when(has_key(later, key), [&] { total.take(later); }); });
    });
    return w_.finish(workgroups, "a scatter that compares all pairs of indices");
  }

  /// Equal keys are neighbours in the order. The last of them writes its values, or the first combines them.
  Scheduled sorted() {
    return for_each_share_of(
        updates_, "a scatter of sorted indices", [&](const Expr& position, const Expr& share) {
          const Value key = checked_key(update_at(position));
          const Value is_writer = scatter_.op ? is_first(position, key) : is_last(position, key);
          write(w_.both(is_writer, is_in_range(key)), key, share, [&](Total& total) {
            if (!scatter_.op) return total.take(update_at(position));
            take_run(total, position, key);
            if (scatter_.run_total == fusion::kNoTerm) return;
            while_key_is(key, position + kScatterRun, updates_, kScatterRun,
                         [&](const Expr& start) { total.take_run_total(start / kScatterRun); });
          });
        });
  }

  /// A later run that starts in a block has the key of the block's first position.
  Scheduled run_totals() {
    const Expr later_blocks = fusion_.variables[scatter_.block_variable].extent - 1;
    return for_each_share_of(
        later_blocks, "totals of a scatter's runs", [&](const Expr& later, const Expr& share) {
          const Expr block = later + 1;
          const Value key = key_of(update_at(block * kScatterRun));
          const Expr first = first_with_key(key, block * kScatterRun);
          const Expr start = block * kScatterRun + first % kScatterRun;
          w_.only_if(w_.both(w_.below(first, block * kScatterRun), w_.below(start, updates_)), [&] {
            const Evaluator place = terms_.at({&scatter_.block_variable, 1}, block);
            w_.when(has_key(update_at(start), key), [&] {
              for_each_point(place, share, [&](Evaluator point, int lanes) {
                Total total(*this, std::move(point), lanes);
                take_run(total, start, key);
                total.store();
              });
            });
          });
        });
  }

 private:
  /// What the updates make of one vector of elements.
  class Total {
   public:
    Total(Scatterer& owner, Evaluator point, int lanes)
        : owner_(owner), w_(owner.w_), point_(std::move(point)) {
      const fusion::Scatter& scatter = owner.scatter_;
      if (!scatter.op) return;
      const Type type{is_narrow_float(dtype()) ? DType::Float32 : dtype(), lanes};
      held_ = w_.variable(scatter.totals_runs
                              ? w_.constant(type, identity_bits(*scatter.op, type.dtype))
                              : w_.splat(w_.cast(Evaluator(point_).get(scatter.old), type.dtype), lanes));
    }

    void take(const Expr& update) {
      Evaluator values = point_.at(owner_.scatter_.update_loops, update);
      for (const TermId check : owner_.value_checks_) values.get(check);
      combine(values.get(destination().term));
    }

    void take_run_total(const Expr& block) {
      combine(point_.at({&owner_.scatter_.block_variable, 1}, block).get(owner_.scatter_.run_total));
    }

    void store() {
      const Value total = owner_.scatter_.op ? w_.read(held_) : held_;
      point_.set(destination().term, w_.cast(total, w_.buffer(destination().buffer).dtype));
      point_.store(destination());
    }

   private:
    [[nodiscard]] const Store& destination() const { return owner_.fusion_.stores.front(); }
    [[nodiscard]] DType dtype() const { return owner_.fusion_.terms[destination().term].dtype; }

    void combine(Value value) {
      if (const std::optional<Op>& op = owner_.scatter_.op) {
        const Value before = w_.read(held_);
        w_.write(held_, w_.map(*op, {before, w_.cast(value, w_.type(before).dtype)}));
      } else {
        held_ = value;
      }
    }

    Scatterer& owner_;
    Writer& w_;
    Evaluator point_;
    Value held_;  // a variable if the scatter combines, and otherwise the one value that it took
  };

  // Sharing out the values

  [[nodiscard]] Expr share_count() const {
    const std::span<const int> loops = scatter_.value_loops;
    return w_.target().is_gpu() ? count_of(fusion_, loops) / shares_.lanes
                                : divide_up(count_of(fusion_, loops.last(shares_.merged)), shares_.piece);
  }

  Expr thread() { return shares_.threads == 1 ? Expr(0) : w_.thread(); }

  /// The whole kernel, with a thread for each share of each of `count` things.
  Scheduled for_each_share_of(const Expr& count, std::string strategy,
                              const std::function<void(const Expr&, const Expr&)>& body) {
    const Expr shares = share_count();
    const Expr workgroups = divide_up(count * shares, shares_.threads);
    const Expr id = w_.workgroup(workgroups) * shares_.threads + thread();
    w_.only_if(w_.below(id, count * shares),
               [&] { body(w_.bind(w_.index(id / shares), count), w_.bind(w_.index(id % shares), shares)); });
    return w_.finish(workgroups, std::move(strategy));
  }

  /// Visits each element of the share exactly once, since a second visit would add its updates again.
  void for_each_point(const Evaluator& place, const Expr& share,
                      const std::function<void(Evaluator, int)>& body) {
    const std::span<const int> loops = scatter_.value_loops;
    const int lanes = shares_.lanes;
    if (w_.target().is_gpu()) {
      return w_.only_if(w_.below(share, share_count()),
                        [&] { body(place.at(loops, share * lanes + Writer::lane(lanes)), lanes); });
    }
    const auto outer = loops.first(loops.size() - shares_.merged);
    const auto inner = loops.last(shares_.merged);
    const Expr length = count_of(fusion_, inner);
    const Piece piece{length, shares_.piece, share};
    const Expr size = piece.length(w_);
    w_.loop(count_of(fusion_, outer), [&](const Expr& number) {
      const Evaluator row = place.at(outer, number);
      w_.loop(size / lanes, shares_.piece / lanes, [&](const Expr& vector) {
        body(row.at(inner, piece.start() + vector * lanes + Writer::lane(lanes)), lanes);
      });
      if (length.is_multiple_of(lanes)) return;
      w_.loop(size % lanes, lanes,
              [&](const Expr& rest) { body(row.at(inner, piece.start() + size / lanes * lanes + rest), 1); });
    });
  }

  /// Where `condition` holds, gives this share of the key's elements the updates that `take` lists.
  void write(Value condition, Value key, const Expr& share, const std::function<void(Total&)>& take) {
    w_.when(condition, [&] {
      const Evaluator place = terms_.at(scatter_.key_variables, w_.bind(key, keys_));
      for_each_point(place, share, [&](Evaluator point, int lanes) {
        Total total(*this, std::move(point), lanes);
        take(total);
        total.store();
      });
    });
  }

  // Keys

  Value key_of(const Expr& update) { return terms_.at(scatter_.update_loops, update).get(scatter_.key); }
  Value has_key(const Expr& update, Value key) { return w_.apply(Op::Equal, {key_of(update), key}); }

  /// Also checks the update's indices, whether or not it turns out to be written.
  Value checked_key(const Expr& update) {
    Evaluator point = terms_.at(scatter_.update_loops, update);
    for (const TermId check : update_checks_) point.get(check);
    return point.get(scatter_.key);
  }

  Value is_in_range(Value key) {
    const DType dtype = unsigned_twin(w_.type(key).dtype);
    return w_.apply(Op::Less, {w_.bitcast(key, dtype), w_.cast(w_.index(keys_), dtype)});
  }

  Value as_int32(const Expr& expr) { return w_.cast(w_.index(expr), DType::Int32); }

  void for_range(const Expr& begin, const Expr& end, int step, const std::function<void(const Expr&)>& body) {
    w_.repeat(w_.index(begin), w_.index(end), w_.index(step),
              [&](Value counter) { body(w_.bind(counter, updates_)); });
  }

  /// The first and the last update with this one's key. A scatter that replaces needs only the last.
  std::pair<Value, Value> find_equal_keys(const Expr& update, Value key) {
    const Value own = as_int32(update);
    if (updates_ == 1) return {own, own};
    const Value first = w_.variable(own);
    const Value last = w_.variable(own);
    for_range((scatter_.op ? 0 : update + 1) + thread(), updates_, shares_.threads, [&](const Expr& other) {
      const Value twin = w_.apply(Op::Where, {has_key(other, key), as_int32(other), own});
      w_.write(first, w_.apply(Op::Minimum, {w_.read(first), twin}));
      w_.write(last, w_.apply(Op::Maximum, {w_.read(last), twin}));
    });
    if (shares_.threads == 1) return {w_.read(first), w_.read(last)};

    const MemoryId found = w_.declare({kernel::Space::Shared, DType::Int32, 2});
    w_.only_if(w_.below(thread(), 2), [&] { w_.store(found, w_.index(thread()), own); });
    w_.barrier();
    w_.when(w_.apply(Op::NotEqual, {w_.read(first), w_.read(last)}), [&] {
      w_.atomic(Op::Minimum, found, w_.index(0), w_.read(first));
      w_.atomic(Op::Maximum, found, w_.index(1), w_.read(last));
    });
    w_.barrier();
    return {w_.load(found, w_.index(0)), w_.load(found, w_.index(1))};
  }

  // The order

  /// The limit keeps a made-up order, such as the tuner's, inside the arrays.
  Expr update_at(const Expr& position) {
    const Value update =
        w_.bitcast(w_.load(w_.memory_of(*scatter_.order), w_.index(position)), DType::UInt32);
    const Value limited = w_.apply(Op::Minimum, {update, w_.cast(w_.index(updates_ - 1), DType::UInt32)});
    return w_.bind(w_.bitcast(limited, DType::Int32), updates_);
  }

  /// Whether the position is at `end` of the order, or else `neighbour` has another key.
  Value is_edge(const Expr& position, const Expr& end, const Expr& neighbour, Value key) {
    const Value is_at_end = w_.apply(Op::Equal, {w_.index(position), w_.index(end)});
    const Value inside = w_.apply(Op::Where, {is_at_end, w_.index(end), w_.index(neighbour)});
    const Value differs = w_.apply(Op::Not, {has_key(update_at(w_.bind(inside, updates_)), key)});
    return w_.apply(Op::Or, {is_at_end, differs});
  }
  Value is_first(const Expr& position, Value key) { return is_edge(position, 0, position - 1, key); }
  Value is_last(const Expr& position, Value key) {
    return is_edge(position, updates_ - 1, position + 1, key);
  }

  /// The first position with the key that `known` has, by bisection.
  Expr first_with_key(Value key, const Expr& known) {
    const Value low = w_.variable(w_.index(0));
    const Value high = w_.variable(w_.index(known));
    w_.begin_loop();
    w_.break_if(w_.apply(Op::GreaterEqual, {w_.read(low), w_.read(high)}));
    const Expr middle = (w_.bind(w_.read(low), updates_) + w_.bind(w_.read(high), updates_)) / 2;
    const Value is_inside = has_key(update_at(middle), key);
    w_.write(low, w_.apply(Op::Where, {is_inside, w_.read(low), w_.index(middle + 1)}));
    w_.write(high, w_.apply(Op::Where, {is_inside, w_.index(middle), w_.read(high)}));
    w_.end();
    return w_.bind(w_.read(high), updates_);
  }

  void while_key_is(Value key, const Expr& begin, const Expr& end, int step,
                    const std::function<void(const Expr&)>& body) {
    for_range(begin, end, step, [&](const Expr& position) {
      w_.break_if(w_.apply(Op::Not, {has_key(update_at(position), key)}));
      body(position);
    });
  }

  void take_run(Total& total, const Expr& start, Value key) {
    while_key_is(key, start, w_.clamp(start + kScatterRun, updates_ + 1), 1,
                 [&](const Expr& position) { total.take(update_at(position)); });
  }

  Writer& w_;
  const Fusion& fusion_;
  const fusion::Scatter& scatter_;
  ScatterShares shares_;
  Expr updates_;
  Expr keys_;
  /// Never evaluated itself, so that its copies hold no value from another point or region.
  const Evaluator terms_;
  std::vector<TermId> update_checks_;
  std::vector<TermId> value_checks_;
};

Emitter scatter_emitter(Fusion fusion, Planner& p, Scheduled (Scatterer::*emit)()) {
  const ScatterShares shares = choose_shares(fusion, p);
  return [fusion = std::move(fusion), shares, emit](Writer& w) {
    Scatterer scatterer(w, fusion, shares);
    return (scatterer.*emit)();
  };
}

}  // namespace

Emitter cpu_scatter_in_turn(ScatterFusion fusion, Planner& p) {
  const fusion::Scatter& scatter = *fusion.scatter;
  if (scatter.totals_runs) return {};
  // Taking turns rounds to the result's dtype after every update, and knows no runs.
  const DType dtype = p.buffer(fusion.stores.front().buffer).dtype;
  if (scatter.op && is_ordered(*scatter.op, dtype) &&
      (is_narrow_float(dtype) || p.assumptions().less(kScatterRun, count_of(fusion, scatter.update_loops)))) {
    return {};
  }
  return scatter_emitter(std::move(fusion), p, &Scatterer::in_turn);
}

Emitter scatter_unsorted(ScatterFusion fusion, Planner& p) {
  if (fusion.scatter->order) return {};
  return scatter_emitter(std::move(fusion), p, &Scatterer::unsorted);
}

Emitter scatter_sorted(ScatterFusion fusion, Planner& p) {
  if (!fusion.scatter->order) return {};
  const auto emit = fusion.scatter->totals_runs ? &Scatterer::run_totals : &Scatterer::sorted;
  return scatter_emitter(std::move(fusion), p, emit);
}

}  // namespace samebits::schedule
