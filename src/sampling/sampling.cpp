#include "samebits/sampling.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/gumbel.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"
#include "sampling/distribution.h"

namespace samebits {
namespace {

using sampling::Candidates;
using RowFunction = Array (*)(const Array& logits, const Array& other, const RowSamplingOptions& options);

/// Checks the settings, and calls `function` so that it is one compiled function outside a trace too.
Array with_settings(std::string_view caller, RowFunction function, const Array& logits, const Array& other,
                    const RowSamplingOptions& given) {
  const RowSamplingOptions options = sampling::checked_options(caller, logits, given);
  std::vector<Operand> operands{logits,        other,         options.temperature,
                                options.top_p, options.min_p, options.max_top_k.value_or(logits.shape(-1))};
  if (options.top_k) operands.push_back(*options.top_k);
  const auto body = [&](std::span<const Operand> in) {
    RowSamplingOptions traced{
        .temperature = in[2], .top_p = in[3], .min_p = in[4], .max_top_k = in[5].scalar().to_dim()};
    if (options.top_k) traced.top_k = in[6];
    return Function::Results{{function(in[0].array(), in[1].array(), traced)}};
  };
  return dispatch::fused(cat(caller, options.top_k ? " top_k" : ""), operands, body)[0];
}

/// Where each candidate is among the draws of its key: rows that share a key follow one another.
Array draw_positions(const Array& key, const Candidates& candidates) {
  const Shape& shape = candidates.scores.shape();
  const int batch_rank = key.ndim() - 1;
  Shape sharing = shape;
  std::fill_n(sharing.begin(), batch_rank, 1);
  const DType dtype = ops::index_dtype({ops::product(sharing)});
  const auto count_over = [&](const Shape& part) {
    return reshape(primitive::iota(ops::product(part), dtype, primitive::placement(key)), part);
  };
  if (!candidates.count.is_array() || key.ndim() == std::ssize(shape)) return count_over(sharing);
  const int last = static_cast<int>(shape.size()) - 1;
  return count_over(ops::with_size(sharing, last, 1)) * astype(candidates.count.array(), dtype) +
         count_over({shape.back()});
}

Array draw_tokens(const Array& logits, const Array& key, const RowSamplingOptions& options) {
  if (sampling::is_greedy(options.temperature)) return argmax(logits, -1);
  const auto draw = [&](const Candidates& candidates) {
    const Array noise = ops::gumbel_noise(key, draw_positions(key, candidates));
    const Array winner = argmax(candidates.scores + noise, -1, true);
    return candidates.tokens ? take_along_axis(*candidates.tokens, winner) : winner;
  };
  return sampling::measure_rows(logits, options, draw, logits.shape(-1));
}

Array measure_tokens(const Array& logits, const Array& tokens, const RowSamplingOptions& options) {
  const Dim& vocabulary = logits.shape(-1);
  const Array all = primitive::iota(vocabulary, ops::index_dtype({vocabulary}), primitive::placement(logits));
  const Array wanted = expand_dims(take(all, tokens), -1);  // as an index, a token has its range checked
  const auto measure = [&](const Candidates& candidates) {
    const Array numbers = candidates.tokens ? astype(*candidates.tokens, all.dtype()) : all;
    const Array score = max(where(numbers == wanted, candidates.scores, -inf), -1, true);
    return score - log(sum(exp(candidates.scores), -1, true));
  };
  return sampling::measure_rows(logits, options, measure, nan);
}

}  // namespace

Array sample(const Array& key, const Array& logits, const SamplingOptions& options) {
  RowSamplingOptions for_all{
      .temperature = options.temperature, .top_p = options.top_p, .min_p = options.min_p};
  if (options.top_k) for_all.top_k = *options.top_k;
  return sample_rows(key, logits, for_all);
}

Array sample_rows(const Array& key, const Array& logits, const RowSamplingOptions& options) {
  if (key.dtype() != DType::UInt32)
    fail<TypeError>("sample: a key is uint32, not ", key.dtype(), "; make one with random.key");
  if (!is_float(logits.dtype())) fail<TypeError>("sample: logits are floats, not ", logits.dtype());
  if (key.ndim() == 0 || key.ndim() > logits.ndim() || key.shape(-1) != 2 ||
      !std::equal(key.shape().begin(), key.shape().end() - 1, logits.shape().begin())) {
    fail<ShapeError>("sample: keys of shape ", key.shape(), " do not fit logits of shape ", logits.shape());
  }
  return with_settings("sample", draw_tokens, logits, key, options);
}

Array log_probability(const Array& logits, const Array& tokens, const RowSamplingOptions& options) {
  if (!is_integer(tokens.dtype()))
    fail<TypeError>("log_probability: tokens are integers, not ", tokens.dtype());
  if (tokens.ndim() != logits.ndim() - 1 ||
      !std::equal(tokens.shape().begin(), tokens.shape().end(), logits.shape().begin())) {
    fail<ShapeError>("log_probability: tokens of shape ", tokens.shape(), " do not fit logits of shape ",
                     logits.shape(), "; give one for each row");
  }
  return with_settings("log_probability", measure_tokens, logits, tokens, options);
}

}  // namespace samebits
