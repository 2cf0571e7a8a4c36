#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "samebits/sampling.h"

/// What the settings make of each row of logits. `sample` draws from it, and `log_probability` measures it.
namespace samebits::sampling {

/// Throws for bad logits or settings. Outside a trace, the result has the least `max_top_k` that holds.
RowSamplingOptions checked_options(std::string_view caller, const Array& logits, RowSamplingOptions options);

/// Whether one temperature for all rows leaves nothing to chance.
bool is_greedy(const Operand& temperature);

/// The tokens among which each row chooses, along the last axis.
struct Candidates {
  /// The logarithms of their weights: 0 for the likeliest, and -inf for one that is ruled out.
  Array scores;
  /// Their numbers, if they are ranked by likelihood. Otherwise they are all the tokens, in order.
  std::optional<Array> tokens;
  /// How many of them the row has. Any further ones only fill the array, and are ruled out.
  Operand count;
};

/// For each row, what `measure` makes of its candidates, or `invalid` if a setting in an array is out of
/// range. `measure` gives an array with a last axis of size 1, which the result lacks.
///
/// A row's candidates are ranked if it has a top-k or a top-p. That decides which noise each token gets, so a
/// batch that may hold rows of both kinds is measured in both ways.
Array measure_rows(const Array& logits, const RowSamplingOptions& options,
                   const std::function<Array(const Candidates&)>& measure, const Scalar& invalid);

}  // namespace samebits::sampling
