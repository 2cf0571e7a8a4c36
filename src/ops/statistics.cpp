// The reductions that are formulas over floats. docs/numerics.md states each; changing one changes results.

#include "ops/reduction.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/ops/operators.h"
#include "samebits/ops/reductions.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

using ops::Reduction;
using ops::round_like;
using ops::to_working_float;

Array working_variance(std::string_view caller, const Array& x, const Axes& axes, bool keepdims,
                       const Scalar& correction) {
  const Reduction reduction(caller, x.shape(), axes);
  const Array values = to_working_float(x);
  const Array deviations = values - reduction.reduce(Op::Add, values, true) / reduction.count();
  const Scalar freedom = Scalar(reduction.count()) - correction;
  return reduction.reduce(Op::Add, deviations * deviations, keepdims) / (freedom > 0 ? freedom : Scalar(nan));
}

/// What is subtracted before `exp`. Any value would do, so it takes no part in a derivative.
Array peak_of(const Reduction& reduction, const Array& values) {
  return primitive::stop_gradient(reduction.reduce(Op::Maximum, values, true));
}

}  // namespace

Array mean(const Array& x, const Axes& axes, bool keepdims) {
  const Reduction reduction("mean", x.shape(), axes);
  return round_like(x, reduction.reduce(Op::Add, to_working_float(x), keepdims) / reduction.count());
}

Array var(const Array& x, const Axes& axes, bool keepdims, const Scalar& correction) {
  return round_like(x, working_variance("var", x, axes, keepdims, correction));
}

Array stddev(const Array& x, const Axes& axes, bool keepdims, const Scalar& correction) {
  return round_like(x, sqrt(working_variance("std", x, axes, keepdims, correction)));
}

Array logsumexp(const Array& x, const Axes& axes, bool keepdims) {
  const Reduction reduction("logsumexp", x.shape(), axes);
  const Array values = to_working_float(x);
  if (reduction.count() == 0) return round_like(x, log(reduction.reduce(Op::Add, values, keepdims)));
  const Array peak = peak_of(reduction, values);
  // Subtracting an infinite peak would give NaN where the answer is that infinity.
  const Array shift = where(isfinite(peak), peak, 0);
  const Array result = log(reduction.reduce(Op::Add, exp(values - shift), true)) + shift;
  return round_like(x, reshape(result, reduction.result_shape(keepdims)));
}

Array softmax(const Array& x, const Axes& axes) {
  const Reduction reduction("softmax", x.shape(), axes);
  const Array values = to_working_float(x);
  if (reduction.count() == 0) return round_like(x, values);
  const Array weights = exp(values - peak_of(reduction, values));
  return round_like(x, weights / reduction.reduce(Op::Add, weights, true));
}

Array log_softmax(const Array& x, const Axes& axes) {
  const Reduction reduction("log_softmax", x.shape(), axes);
  const Array values = to_working_float(x);
  if (reduction.count() == 0) return round_like(x, values);
  const Array shifted = values - peak_of(reduction, values);
  return round_like(x, shifted - log(reduction.reduce(Op::Add, exp(shifted), true)));
}

}  // namespace samebits
