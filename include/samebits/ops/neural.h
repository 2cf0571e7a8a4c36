#pragma once

#include <optional>
#include <string>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Neural networks
///
/// Each is a formula over the other operations, and fuses as they do. It works in float32, or in float64 for
/// that dtype, and rounds once to the dtype of `x`. Integers and bools give float32.
namespace samebits {

/// ## Normalisation
/// @param weight A vector as long as the last axis, which multiplies the result.
/// @param eps Added under the root. It must not be negative.

/// `x / sqrt(mean(x * x) + eps) * weight`, along the last axis.
/// @python rms_norm(x, /, weight=None, *, eps=1e-5)
/// >>> sb.rms_norm(sb.asarray([2.0, -2.0]), sb.asarray([1.0, 3.0]), eps=0).tolist()
/// [1.0, -3.0]
SAMEBITS_API Array rms_norm(const Array& x, const std::optional<Array>& weight = {},
                            const Scalar& eps = 1e-5);

/// `(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis.
/// @param bias A vector as long as the last axis, which is added last.
/// @python layer_norm(x, /, weight=None, bias=None, *, eps=1e-5)
/// >>> sb.layer_norm(sb.asarray([1.0, 5.0]), bias=sb.asarray([0.0, 2.0]), eps=0).tolist()
/// [-1.0, 3.0]
SAMEBITS_API Array layer_norm(const Array& x, const std::optional<Array>& weight = {},
                              const std::optional<Array>& bias = {}, const Scalar& eps = 1e-5);

/// ## Activations

/// `x * sigmoid(x)`, which is also called swish.
/// >>> sb.silu(sb.asarray([-sb.inf, 0.0, 20.0])).tolist()
/// [-0.0, 0.0, 20.0]
SAMEBITS_API Array silu(const Array& x);

/// `x` times the probability that a standard normal value is below it.
/// @param approximate "none", or "tanh" for the form that GPT-2 and Gemma use.
/// >>> [round(sb.gelu(sb.asarray(1.0), approximate=form).item(), 4) for form in ("none", "tanh")]
/// [0.8413, 0.8412]
SAMEBITS_API Array gelu(const Array& x, const std::string& approximate = "none");

/// ## Positions

struct RopeOptions {
  /// Pair i has the frequency `base ** (-2 * i / dims)`. It is 10000 if neither it nor `frequencies` is
  /// given.
  std::optional<Scalar> base{};
  /// In place of `base`, a vector of each pair's angle in radians for one position.
  std::optional<Array> frequencies{};
  /// How many leading elements of the last axis turn; the rest pass through. By default all do, or two for
  /// each of `frequencies`.
  std::optional<Dim> dims{};
  /// Whether a pair is two neighbours, as in GGUF's Llama, and not the elements i and `i + dims / 2`.
  bool interleaved = false;
  /// Multiplies the elements that turn, as YaRN's attention factor does.
  Scalar amplitude = 1.0;
};

/// Rotary position embedding: turns each pair of the last axis by its frequency times the token's position. A
/// token's result depends only on its own elements and position.
/// @param positions One number, which is the position of the first token along the last axis but one. Or an
///   array with one for each token: a vector along that axis, or any that broadcasts to `x.shape[:-1]` and
///   has that many axes.
/// @python rope(x, /, positions=0, *, base=None, frequencies=None, dims=None, interleaved=False,
///   amplitude=1.0)
/// >>> x = sb.asarray([[1.0, 0.0], [1.0, 0.0]])
/// >>> sb.round(100 * sb.rope(x, 1)).tolist()  # by 1 and by 2 radians
/// [[54.0, 84.0], [-42.0, 91.0]]
SAMEBITS_API Array rope(const Array& x, const Operand& positions = 0, const RopeOptions& options = {});

/// ## Derivatives

/// `x` itself, which counts as a constant when a derivative is taken.
/// Python's takes a tree of arrays.
/// @python none
SAMEBITS_API Array stop_gradient(const Array& x);

}  // namespace samebits
