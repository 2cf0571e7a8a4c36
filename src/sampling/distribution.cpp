#include "sampling/distribution.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/fail.h"
#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/function.h"
#include "samebits/ops.h"
#include "samebits/sorting.h"
#include "sampling/settings.h"

namespace samebits::sampling {
namespace {

constexpr Range kTemperatures{0, true, std::numeric_limits<float>::max(), "finite and not negative"};
constexpr Range kTopPs{0, false, 1, "in (0, 1]"};
constexpr Range kMinPs{0, true, 1, "in [0, 1]"};
/// A temperature below this is greedy, since it may be 0 by the time that it divides.
constexpr double kColdest = std::numeric_limits<float>::min();

bool has_top_k_by_row(const RowSamplingOptions& options) {
  return options.top_k && options.top_k->is_array();
}

void check_top_k(std::string_view caller, const Operand& top_k, const Array& logits) {
  const Dim& vocabulary = logits.shape(-1);
  if (!top_k.is_array()) {
    const Dim k = top_k.scalar().to_dim();
    if (k < 1 || k > vocabulary)
      fail<ValueError>(caller, ": top_k is ", k, ", but must be from 1 to ", vocabulary,
                       ", the number of tokens");
    return;
  }
  const Array& array = top_k.array();
  if (!is_integer(array.dtype())) fail<TypeError>(caller, ": top_k holds integers, not ", array.dtype());
  if (is_tracing()) return check_fit(caller, "top_k", top_k, logits);
  const std::string description = cat("from 0 to ", vocabulary, ", the number of tokens");
  check_setting(caller, "top_k", top_k,
                {0, true, static_cast<double>(vocabulary.value()), description.c_str()}, logits);
}

/// Whether each row has a top-p, if any may have.
std::optional<Operand> has_top_p(const Operand& top_p, const Array& logits) {
  if (top_p.is_array()) return comparable_by_row(top_p.array(), logits) < 1;
  return top_p.scalar() < 1 ? std::optional<Operand>(true) : std::nullopt;
}

/// Each row's top-k, or 0. One that saturates stays out of range.
Array top_k_by_row(const RowSamplingOptions& options, const Array& logits) {
  if (has_top_k_by_row(options)) return astype(by_row(options.top_k->array(), logits), DType::Int32, true);
  return full({}, options.top_k ? options.top_k->scalar() : 0, DType::Int32, primitive::placement(logits));
}

/// How many of its likeliest tokens each row must rank: none if it is greedy, its top-k, or all for a top-p
/// alone.
Array ranks_needed(const RowSamplingOptions& options, const Array& logits) {
  const Array k = top_k_by_row(options, logits);
  const std::optional<Operand> is_cut = has_top_p(options.top_p, logits);
  Array needed = is_cut ? where(logical_and(k == 0, *is_cut), logits.shape(-1), k) : k;
  if (!options.temperature.is_array()) return needed;
  const Array is_cold = comparable_by_row(options.temperature.array(), logits) < kColdest;
  return where(is_cold & (k >= 0) & (k <= logits.shape(-1)), 0, needed);
}

/// Whether the rows may differ in how many tokens they rank.
bool ranks_by_row(const RowSamplingOptions& options) {
  return options.top_k ? options.top_k->is_array() : options.top_p.is_array();
}

/// The same for all rows, where they do not differ.
Dim ranks_needed_by_all(const RowSamplingOptions& options, const Array& logits) {
  if (options.top_k) return options.top_k->scalar().to_dim();
  return options.top_p.scalar() < 1 ? logits.shape(-1) : 0;
}

Dim most_ranks_needed(const RowSamplingOptions& options, const Array& logits) {
  if (!ranks_by_row(options)) return ranks_needed_by_all(options, logits);
  const std::vector<double> needs = elements_of(ranks_needed(options, logits));
  return needs.empty() ? 0 : static_cast<std::int64_t>(std::ranges::max(needs));
}

Array places_in_row(const Array& x) {
  return primitive::iota(x.shape(-1), ops::index_dtype({x.shape(-1)}), primitive::placement(x));
}

Array tempered(const Array& logits, const Operand& temperature) {
  const Array x = ops::to_working_float(logits);
  const auto only_the_best = [&] {
    const Array places = places_in_row(x);
    return where(places == astype(argmax(x, -1, true), places.dtype()), zeros_like(x), -inf);
  };
  if (is_greedy(temperature)) return only_the_best();
  const Array peak = max(x, -1, true);
  // A NaN peak would make every score NaN. Left as they are, the row's first NaN wins, as in `argmax`.
  Array scores = where(isnan(peak), x, (x - peak) / factor_by_row(temperature, x));
  if (!temperature.is_array()) return scores;
  return where(comparable_by_row(temperature.array(), x) < kColdest, only_the_best(), scores);
}

Array without(const Array& scores, const Array& is_ruled_out) { return where(is_ruled_out, -inf, scores); }

/// A row's running sums do not depend on what follows, so the fill beyond its count moves no cut.
Array with_top_p(const Array& scores, const Array& weights, const Operand& count, const Operand& top_p) {
  const std::optional<Operand> is_cut = has_top_p(top_p, scores);
  if (!is_cut) return scores;
  const Array running = cumulative_sum(weights, -1);
  const Array total = count.is_array()
                          ? take_along_axis(running, count.array() - 1)
                          : ops::narrow_axis(running, running.ndim() - 1, running.shape(-1) - 1, 1);
  const Array before = running - weights;
  // The likeliest token stays even if the share rounds to 0.
  return without(scores,
                 logical_and(*is_cut, (before >= total * factor_by_row(top_p, scores)) & (before > 0)));
}

Array with_min_p(const Array& scores, const Array& weights, const Operand& min_p) {
  if (!min_p.is_array() && min_p.scalar() == 0) return scores;
  return without(scores, weights < factor_by_row(min_p, scores));
}

Candidates all_tokens(const Array& logits, const RowSamplingOptions& options) {
  const Array scores = tempered(logits, options.temperature);
  return {with_min_p(scores, exp(scores), options.min_p), std::nullopt, logits.shape(-1)};
}

/// The `width` likeliest tokens, of which each row has the first `count`.
Candidates likeliest_tokens(const Array& logits, const RowSamplingOptions& options, const Dim& width,
                            const Operand& count) {
  const auto [values, tokens] = top_k(logits, width);
  Array scores = tempered(values, options.temperature);
  const Array weights = exp(scores);
  if (count.is_array()) scores = without(scores, places_in_row(scores) >= count);
  return {with_min_p(with_top_p(scores, weights, count, options.top_p), weights, options.min_p), tokens,
          count};
}

Array measure_candidates(const Array& logits, const RowSamplingOptions& options,
                         const std::function<Array(const Candidates&)>& measure, const Scalar& invalid) {
  if (!ranks_by_row(options)) {
    const Dim width = ranks_needed_by_all(options, logits);
    return measure(width == 0 ? all_tokens(logits, options)
                              : likeliest_tokens(logits, options, width, width));
  }
  const Dim width = std::min(options.max_top_k.value_or(logits.shape(-1)), logits.shape(-1));
  const Array needed = ranks_needed(options, logits);
  Array result = measure(all_tokens(logits, options));
  if (width > 0)
    result =
        where(needed == 0, result, measure(likeliest_tokens(logits, options, width, clip(needed, 1, width))));
  return where((needed >= 0) & (needed <= width), result, invalid);
}

}  // namespace

RowSamplingOptions checked_options(std::string_view caller, const Array& logits, RowSamplingOptions options) {
  check_logits(caller, logits);
  check_setting(caller, "temperature", options.temperature, kTemperatures, logits);
  if (options.top_k) check_top_k(caller, *options.top_k, logits);
  check_setting(caller, "top_p", options.top_p, kTopPs, logits);
  check_setting(caller, "min_p", options.min_p, kMinPs, logits);
  if (options.max_top_k && *options.max_top_k < 0)
    fail<ValueError>(caller, ": max_top_k is ", *options.max_top_k, ", but must not be negative");
  if (ranks_by_row(options) && is_tracing()) return options;

  const Dim needed = most_ranks_needed(options, logits);
  if (options.max_top_k && needed > *options.max_top_k) {
    fail<ValueError>(caller, ": max_top_k is ", *options.max_top_k, ", but a row's top_k or top_p ranks ",
                     needed, " tokens");
  }
  options.max_top_k = needed;
  return options;
}

bool is_greedy(const Operand& temperature) {
  return !temperature.is_array() && temperature.scalar() < kColdest;
}

Array measure_rows(const Array& logits, const RowSamplingOptions& options,
                   const std::function<Array(const Candidates&)>& measure, const Scalar& invalid) {
  Array result = measure_candidates(logits, options, measure, invalid);
  const auto require = [&](const Operand& setting, const Range& range) {
    if (setting.is_array())
      result = where(is_within(comparable_by_row(setting.array(), logits), range), result, invalid);
  };
  require(options.temperature, kTemperatures);
  require(options.top_p, kTopPs);
  require(options.min_p, kMinPs);
  return squeeze(result, -1);
}

}  // namespace samebits::sampling
