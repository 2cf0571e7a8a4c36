// The derivative or the batch of a loop is another loop, over that of its body.

#include "core/fail.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "transform/loops.h"

namespace samebits::transform {
namespace {

/// The changes of the values that are `chosen`, with zeros for none.
Arrays compacted(const Changes& changes, const Arrays& values, const Flags& chosen) {
  Arrays arrays;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) arrays.push_back(or_zeros(changes[i], values[i]));
  }
  return arrays;
}

/// Hands out some arrays in turn.
class Supply {
 public:
  explicit Supply(const Arrays& arrays) : arrays_(arrays) {}

  Arrays next(std::size_t count) { return part(arrays_, std::exchange(used_, used_ + count), count); }
  /// The reverse of `compacted`.
  Changes next(const Flags& chosen) {
    Changes changes(chosen.size());
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (chosen[i]) changes[i] = arrays_[used_++];
    }
    return changes;
  }

 private:
  const Arrays& arrays_;
  std::size_t used_ = 0;
};

/// Something for each of a loop's inputs, by their three kinds.
template <class T>
struct ByKind {
  ByKind(const trace::Loop& loop, const std::vector<T>& all)
      : carries(part(all, 0, loop.carries)),
        sequences(part(all, loop.carries, loop.sequences)),
        invariants(part(all, loop.carries + loop.sequences)) {}

  std::vector<T> carries;
  std::vector<T> sequences;
  std::vector<T> invariants;
};

/// The members of the batch that are done repeat the work of one that is not, and keep their own values. On
/// those, the body might index out of range.
Arrays batch_while(const trace::Loop& loop, const Arrays& carries, const Arrays& invariants,
                   const Flags& is_batched, const Dim& size) {
  const auto step = [&](const Arrays& state) {
    const Arrays now = part(state, 1);
    const Array& goes_on = now[0];
    const Array members = primitive::iota(size, ops::index_dtype({size}), primitive::placement(goes_on));
    const Array sources = where(goes_on, members, min(where(goes_on, members, size - 1)));
    Arrays inputs = joined(now, invariants);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_batched[i]) inputs[i] = take(inputs[i], sources, 0);
    }
    Arrays next = batch_fully(*loop.body, inputs, is_batched, size);
    for (std::size_t i = 0; i < next.size(); ++i)
      next[i] = where(reshape(goes_on, ops::along(0, size, next[i].ndim())), next[i], now[i]);
    return joined({any(next[0])}, next);
  };
  if (size == 0) return carries;
  return part(loop_over(step, joined({any(carries[0])}, carries), {}, std::nullopt), 1);
}

}  // namespace

LoopActivity loop_activity(const trace::Loop& loop, const Flags& active) {
  LoopActivity found{active, {}};
  for (Flags before; before != found.inputs;) {
    before = found.inputs;
    found.outputs = active_outputs(*loop.body, found.inputs);
    for (std::size_t i = 0; i < loop.carries; ++i)
      found.inputs[i] = found.outputs[i] = before[i] || found.outputs[i];
  }
  return found;
}

std::pair<Arrays, Changes> loop_tangents(const trace::Loop& loop, const Arrays& inputs,
                                         const Changes& tangents) {
  const LoopActivity activity = loop_activity(loop, presence_of(tangents));
  const ByKind x(loop, inputs);
  const ByKind dx(loop, tangents);
  const ByKind active(loop, activity.inputs);
  const Flags active_stacks = part(activity.outputs, loop.carries);

  const auto step = [&](const Arrays& arguments) {
    Supply given(arguments);
    const Arrays carries = given.next(loop.carries);
    const Changes of_carries = given.next(active.carries);
    const Arrays slices = given.next(loop.sequences);
    const Changes of_slices = given.next(active.sequences);
    const auto [y, dy] = push_forward(*loop.body, joined(joined(carries, slices), x.invariants),
                                      joined(joined(of_carries, of_slices), dx.invariants));
    const Arrays stacked = part(y, loop.carries);
    return joined(joined(part(y, 0, loop.carries), compacted(dy, y, active.carries)),
                  joined(stacked, compacted(part(dy, loop.carries), stacked, active_stacks)));
  };
  const Arrays results = loop_over(
      step, joined(x.carries, compacted(dx.carries, x.carries, active.carries)),
      joined(x.sequences, compacted(dx.sequences, x.sequences, active.sequences)), loop.length, loop.reverse);
  Supply made(results);
  const Arrays carries = made.next(loop.carries);
  const Changes of_carries = made.next(active.carries);
  const Arrays stacks = made.next(active_stacks.size());
  return {joined(carries, stacks), joined(of_carries, made.next(active_stacks))};
}

Arrays run_keeping_history(const trace::Loop& loop, const Arrays& inputs) {
  const ByKind x(loop, inputs);
  const auto step = [&](const Arrays& arguments) {
    return joined(evaluate(*loop.body, joined(arguments, x.invariants)), part(arguments, 0, loop.carries));
  };
  return loop_over(step, x.carries, x.sequences, loop.length, loop.reverse);
}

// Each step works its own values out again from the history, which is all that is stored.
Changes loop_cotangents(const trace::Loop& loop, const Arrays& inputs, const Arrays& history,
                        const Flags& active_inputs, const Changes& cotangents) {
  if (!loop.length)
    fail<TypeError>("while_loop has no derivative in reverse mode, since its length is not known; use scan");
  const Flags is_active = loop_activity(loop, active_inputs).inputs;
  const ByKind x(loop, inputs);
  const ByKind active(loop, is_active);
  const Changes of_stacks = part(cotangents, loop.carries);
  const Flags has_cotangent = presence_of(of_stacks);

  const auto step = [&](const Arrays& arguments) {
    Supply given(arguments);
    const Changes of_carries = given.next(active.carries);
    Changes totals = given.next(active.invariants);
    const Arrays before = given.next(loop.carries + loop.sequences);
    const Arrays primals = joined(before, x.invariants);
    const ByKind found(
        loop, Tape(loop.body, primals, is_active).pull_back(joined(of_carries, given.next(has_cotangent))));
    for (std::size_t i = 0; i < totals.size(); ++i) {
      if (const std::optional<Array>& term = found.invariants[i]) totals[i] = totals[i].value() + *term;
    }
    return joined(joined(compacted(found.carries, before, active.carries),
                         compacted(totals, x.invariants, active.invariants)),
                  compacted(found.sequences, part(before, loop.carries), active.sequences));
  };
  const Arrays starts = joined(compacted(cotangents, x.carries, active.carries),
                               compacted(Changes(x.invariants.size()), x.invariants, active.invariants));
  Arrays sequences = joined(history, x.sequences);
  for (const std::optional<Array>& stack : of_stacks) {
    if (stack) sequences.push_back(*stack);
  }
  const Arrays results = loop_over(step, starts, sequences, loop.length, !loop.reverse);
  Supply made(results);
  const Changes of_carries = made.next(active.carries);
  const Changes of_invariants = made.next(active.invariants);
  return joined(joined(of_carries, made.next(active.sequences)), of_invariants);
}

Arrays batch_loop(const trace::Loop& loop, const Arrays& inputs, const Flags& is_batched, const Dim& size) {
  Arrays moved = inputs;
  Flags in_body = is_batched;
  for (std::size_t i = 0; i < loop.carries + loop.sequences; ++i) {
    if (i >= loop.carries && is_batched[i]) moved[i] = moveaxis(inputs[i], 0, 1);
    if (i < loop.carries && !is_batched[i]) moved[i] = spread(inputs[i], size);
    in_body[i] = is_batched[i] || i < loop.carries;
  }
  const ByKind x(loop, moved);
  if (!loop.length) return batch_while(loop, x.carries, x.invariants, in_body, size);

  const auto step = [&](const Arrays& arguments) {
    return batch_fully(*loop.body, joined(arguments, x.invariants), in_body, size);
  };
  Arrays results = loop_over(step, x.carries, x.sequences, loop.length, loop.reverse);
  for (std::size_t i = loop.carries; i < results.size(); ++i) results[i] = moveaxis(results[i], 1, 0);
  return results;
}

}  // namespace samebits::transform
