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
/// min-p, in that order. It is `sample_rows` with one number for each setting.
/// @python none
SAMEBITS_API Array sample(const Array& key, const Array& logits, const SamplingOptions& options = {});

/// The same settings. Each is one number, or an array whose axes are the leading axes of the logits.
struct RowSamplingOptions {
  /// Divides the logits. At 0, the first of the greatest logits wins.
  Operand temperature = 1.0;
  /// Keeps this many of the likeliest tokens. Among equals, the lower index counts as likelier. In an array,
  /// 0 stands for no top-k.
  std::optional<Operand> top_k{};
  /// In (0, 1]. Keeps the fewest of the likeliest tokens that hold this share of the probability.
  Operand top_p = 1.0;
  /// In [0, 1]. Keeps the tokens that are at least this many times as likely as the likeliest.
  Operand min_p = 0.0;
  /// A promise that no row's `top_k` is greater, and that each row with a `top_p` has a `top_k`. It changes
  /// no result, and spares a compiled function a sort of each whole row.
  std::optional<Dim> max_top_k{};
};

/// For each row of `logits`, an int64 index into its last axis, drawn after the temperature, top-k, top-p and
/// min-p, in that order. Each setting is one number, or an array whose axes are the leading axes of `logits`.
/// A row with a key of its own gets the same token alone, in any batch and on any device.
///
/// A logit of -inf rules its token out. A row whose greatest logit is not finite gets its `argmax`. A setting
/// out of range is a ValueError; inside `compile`, where an array cannot be read, its row gets the number of
/// tokens, which is no valid index.
/// @param key One key, or a batch whose axes are the leading axes of `logits`.
/// @python sample(key, logits, /, *, temperature=1.0, top_k=None, top_p=1.0, min_p=0.0, max_top_k=None)
///   adapted
/// >>> logits = sb.asarray([[0.0, 9.0, 1.0], [9.0, 0.0, 1.0]])
/// >>> keys = sb.random.split(sb.random.key(0), 2)
/// >>> sb.sample(keys, logits, temperature=sb.asarray([0.8, 0.0]), min_p=0.1).tolist()
/// [1, 0]
SAMEBITS_API Array sample_rows(const Array& key, const Array& logits, const RowSamplingOptions& options = {});

/// For each row of `logits`, the logarithm of the probability that `sample` draws the row's token with these
/// settings. Without settings, that is the model's own `log_softmax`. It is float32, or float64 for such
/// logits.
/// @param tokens An integer for each row.
/// >>> logits, tokens = sb.asarray([[5.0, 5.0], [0.0, 9.0]]), sb.asarray([1, 0])
/// >>> sb.exp(sb.log_probability(logits, tokens, min_p=0.1)).tolist()
/// [0.5, 0.0]
SAMEBITS_API Array log_probability(const Array& logits, const Array& tokens,
                                   const RowSamplingOptions& options = {});

/// The steps apply in this order. Each is one number, or an array whose axes are the leading axes of the
/// logits.
struct PenaltyOptions {
  /// Above 0. Divides a positive logit, and multiplies a negative one.
  Operand repetition = 1.0;
  /// Is subtracted once for each time that the token has occurred.
  Operand frequency = 0.0;
  /// Is subtracted once.
  Operand presence = 0.0;
};

/// The logits, with penalties on the tokens that have occurred. Each penalty is one number, or an array whose
/// axes are the leading axes of `logits`. The result is float32, or float64 for such logits.
/// @param counts Integers or bools in the shape of `logits`: how often each token has occurred.
/// >>> sb.penalize(sb.asarray([4.0, -4.0, 4.0]), sb.asarray([1, 2, 0]), repetition=2, frequency=0.5).tolist()
/// [1.5, -9.0, 4.0]
SAMEBITS_API Array penalize(const Array& logits, const Array& counts, const PenaltyOptions& options = {});

}  // namespace samebits
