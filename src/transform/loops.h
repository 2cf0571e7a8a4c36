#pragma once

#include "transform/transform.h"

namespace samebits::transform {

// loops.cpp

/// Gives the last carries, and then the stacked outputs.
Arrays run_loop(const trace::Loop& loop, const Arrays& inputs);
/// Traces `body`, which takes the carries and a slice of each sequence, and runs it. Without a length, the
/// loop goes on while its first carry is true.
Arrays loop_over(const ArrayFunction& body, const Arrays& carries, const Arrays& sequences,
                 const std::optional<Dim>& length, bool reverse = false);

// loop_rules.cpp

struct LoopActivity {
  /// A carry is active if it is at any step.
  Flags inputs;
  Flags outputs;
};
LoopActivity loop_activity(const trace::Loop& loop, const Flags& active);

std::pair<Arrays, Changes> loop_tangents(const trace::Loop& loop, const Arrays& inputs,
                                         const Changes& tangents);
/// The loop's outputs, and then its history: each carry as it was before each step.
Arrays run_keeping_history(const trace::Loop& loop, const Arrays& inputs);
Changes loop_cotangents(const trace::Loop& loop, const Arrays& inputs, const Arrays& history,
                        const Flags& active, const Changes& cotangents);
/// All its outputs are batched.
Arrays batch_loop(const trace::Loop& loop, const Arrays& inputs, const Flags& is_batched, const Dim& size);

}  // namespace samebits::transform
