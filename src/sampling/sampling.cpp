#include "samebits/sampling.h"

#include <algorithm>
#include <limits>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "samebits/ops.h"
#include "samebits/random.h"
#include "samebits/sorting.h"

namespace samebits {
namespace {

using Float = std::numeric_limits<float>;

void check_arrays(const Array& key, const Array& logits) {
  if (key.dtype() != DType::UInt32)
    fail<TypeError>("sample: a key is uint32, not ", key.dtype(), "; make one with random.key");
  if (!is_float(logits.dtype())) fail<TypeError>("sample: logits are floats, not ", logits.dtype());
  if (key.ndim() == 0 || key.ndim() > logits.ndim() || key.shape(-1) != 2 ||
      !std::equal(key.shape().begin(), key.shape().end() - 1, logits.shape().begin())) {
    fail<ShapeError>("sample: keys of shape ", key.shape(), " do not fit logits of shape ", logits.shape());
  }
  if (logits.shape(-1) == 0)
    fail<ValueError>("sample: logits of shape ", logits.shape(), " leave nothing to choose from");
}

void check_options(const SamplingOptions& options, const Dim& vocabulary) {
  const auto& [temperature, k, top_p, min_p] = options;
  // Each test is one that NaN fails.
  if (!(temperature >= 0 && temperature <= Float::max()))
    fail<ValueError>("sample: the temperature is ", temperature, ", but must be finite and not negative");
  if (k && (*k < 1 || *k > vocabulary))
    fail<ValueError>("sample: top_k is ", *k, ", but must be from 1 to ", vocabulary,
                     ", the number of tokens");
  if (!(top_p > 0 && top_p <= 1)) fail<ValueError>("sample: top_p is ", top_p, ", but must be in (0, 1]");
  if (!(min_p >= 0 && min_p <= 1)) fail<ValueError>("sample: min_p is ", min_p, ", but must be in [0, 1]");
}

/// An index into `logits`, which must be in descending order if there is a top-p.
Array choose(const Array& key, const Array& logits, const SamplingOptions& options) {
  const Array wide = logits.dtype() == DType::Float64 ? logits : astype(logits, DType::Float32);
  Array scores = (wide - max(wide, -1, true)) / options.temperature;
  const Array weights = exp(scores);  // 1 for the likeliest token
  const auto drop = [&](const Array& condition) { scores = where(condition, -Float::infinity(), scores); };
  if (options.top_p < 1) {
    const Array running = cumulative_sum(weights, -1);
    const Array total = ops::narrow_axis(running, logits.ndim() - 1, logits.shape(-1) - 1, 1);
    drop(running - weights >= total * options.top_p);
  }
  if (options.min_p > 0) drop(weights < options.min_p);
  return random::categorical(key, scores);
}

Array sample_checked(const Array& key, const Array& logits, const SamplingOptions& options) {
  // Less than this may be 0 by the time that it divides.
  if (options.temperature < Float::min()) return argmax(logits, -1);
  if (!options.top_k && options.top_p == 1) return choose(key, logits, options);
  const auto [values, tokens] = top_k(logits, options.top_k.value_or(logits.shape(-1)));
  return squeeze(take_along_axis(tokens, expand_dims(choose(key, values, options), -1)), -1);
}

}  // namespace

Array sample(const Array& key, const Array& logits, const SamplingOptions& options) {
  check_arrays(key, logits);
  check_options(options, logits.shape(-1));
  std::vector<Operand> operands{key, logits, options.temperature, options.top_p, options.min_p};
  if (options.top_k) operands.emplace_back(*options.top_k);
  const auto body = [](std::span<const Operand> given) {
    SamplingOptions traced{
        .temperature = given[2].scalar(), .top_p = given[3].scalar(), .min_p = given[4].scalar()};
    if (given.size() > 5) traced.top_k = given[5].scalar().to_dim();
    return Function::Results{{sample_checked(given[0].array(), given[1].array(), traced)}};
  };
  return dispatch::fused(options.top_k ? "sample top_k" : "sample", operands, body)[0];
}

}  // namespace samebits
