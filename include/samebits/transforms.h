#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

// Derivatives, batching and loops. Each traces the function that it is given, once for each call, and works
// eagerly or inside `compile`. They nest in any order, and a function may capture traced values from around
// it. docs/transforms.md is the guide, and docs/numerics.md fixes the bits.
namespace samebits {

using Arrays = std::vector<Array>;
using ArrayFunction = std::function<Arrays(const Arrays&)>;

/// `f`'s first result is a float scalar. The new function gives all of `f`'s results, and the gradient of the
/// first with respect to each of the arguments at `positions`, which are floats.
SAMEBITS_API std::function<std::pair<Arrays, Arrays>(const Arrays&)> value_and_grad(
    ArrayFunction f, std::vector<int> positions = {0});

/// The gradients alone.
SAMEBITS_API ArrayFunction grad(ArrayFunction f, std::vector<int> positions = {0});

/// The results of `f(primals)`, and a function from their cotangents to those of the primals. It may be given
/// those of the first few results only. What is not a float has a cotangent of zeros.
SAMEBITS_API std::pair<Arrays, ArrayFunction> vjp(const ArrayFunction& f, const Arrays& primals);

/// The results of `f(primals)`, and their tangents. A tangent has the dtype and shape of its primal.
SAMEBITS_API std::pair<Arrays, Arrays> jvp(const ArrayFunction& f, const Arrays& primals,
                                           const Arrays& tangents);

/// The derivative of a function, in place of that of its operations. Either rule may be left out, but forward
/// mode needs `jvp`. They run when a derivative is taken, so they must not capture values of that trace.
struct DerivativeRules {
  using Rule = std::function<Arrays(const Arrays& primals, const Arrays& results, const Arrays& changes)>;
  /// From a tangent for each primal to one for each result. It is linear in the tangents.
  Rule jvp{};
  /// From a cotangent for each result to one for each primal.
  Rule vjp{};
};

/// `f`, with a derivative of its own. This is how a hand-written kernel gets one.
SAMEBITS_API ArrayFunction custom_derivative(ArrayFunction f, DerivativeRules rules);

struct BatchAxes {
  /// For each argument, or one for all: the axis to map over, or none if it is the same for all. By default
  /// 0.
  std::vector<std::optional<int>> in{0};
  /// For each result, or one for all: where the batch goes, or none for one that does not depend on it.
  std::vector<std::optional<int>> out{0};
  /// Needed only if no argument is mapped.
  std::optional<Dim> size{};
};

/// `f` over a batch, with the bits of a loop over it.
SAMEBITS_API ArrayFunction vmap(ArrayFunction f, BatchAxes axes = {});

/// From the carried values and a slice of each sequence, to the next carried values and the step's outputs.
using ScanFunction = std::function<std::pair<Arrays, Arrays>(const Arrays& carry, const Arrays& slices)>;

struct ScanSteps {
  /// Needed only without a sequence.
  std::optional<Dim> length{};
  /// Whether the steps run from the last to the first. Outputs stay at their slices' positions.
  bool reverse = false;
};

/// A loop over the first axis of `sequences`, whose body is compiled once. Gives the last carried values,
/// which keep their dtypes and shapes throughout, and the steps' outputs, stacked.
SAMEBITS_API std::pair<Arrays, Arrays> scan(const ScanFunction& f, const Arrays& initial,
                                            const Arrays& sequences, const ScanSteps& steps = {});

/// Replaces the values with `body(values)` for as long as `condition`, a bool scalar, holds of them. The host
/// reads that after each step. It has a derivative in forward mode only.
SAMEBITS_API Arrays while_loop(const std::function<Array(const Arrays&)>& condition,
                               const ArrayFunction& body, const Arrays& initial);

}  // namespace samebits
