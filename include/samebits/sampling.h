#pragma once

#include <optional>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Sampling
namespace samebits {

/// The steps apply in this order, each to what the one before has left. Any of the numbers may be symbolic.
struct SamplingOptions {
  /// Divides the logits. At 0, the first of the greatest logits wins.
  Scalar temperature = 1.0;
  /// Keeps this many of the likeliest tokens. Among equals, the lower index counts as likelier.
  std::optional<Dim> top_k{};
  /// In (0, 1]. Keeps the fewest of the likeliest tokens that hold this share of the probability.
  Scalar top_p = 1.0;
  /// In [0, 1]. Keeps the tokens that are at least this many times as likely as the likeliest.
  Scalar min_p = 0.0;
};

/// For each row of `logits`, an int64 index into its last axis, drawn after the temperature, top-k, top-p and
/// min-p, in that order. A row with a key of its own gets the same token alone, in any batch and on any
/// device.
/// @param key One key, or a batch whose axes are the leading axes of `logits`.
/// >>> logits = sb.asarray([[0.0, 9.0, 1.0], [9.0, 0.0, 1.0]])
/// >>> keys = sb.random.split(sb.random.key(0), 2)
/// >>> sb.sample(keys, logits, temperature=0.8, min_p=0.1).tolist()
/// [1, 0]
SAMEBITS_API Array sample(const Array& key, const Array& logits, const SamplingOptions& options = {});

}  // namespace samebits
