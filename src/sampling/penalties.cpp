// docs/numerics.md states the formula; changing it changes results.

#include <limits>
#include <span>
#include <vector>

#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/working_float.h"
#include "samebits/ops.h"
#include "samebits/sampling.h"
#include "sampling/settings.h"

namespace samebits {

Array penalize(const Array& logits, const Array& counts, const PenaltyOptions& options) {
  constexpr std::string_view kName = "penalize";
  constexpr double kLargest = std::numeric_limits<float>::max();
  constexpr sampling::Range kFactors{0, false, kLargest, "finite and above 0"};
  constexpr sampling::Range kTerms{-kLargest, true, kLargest, "finite"};
  sampling::check_logits(kName, logits);
  if (is_float(counts.dtype()))
    fail<TypeError>(kName, ": counts are integers or bools, not ", counts.dtype());
  if (counts.shape() != logits.shape())
    fail<ShapeError>(kName, ": counts of shape ", counts.shape(), " do not fit logits of shape ",
                     logits.shape());
  sampling::check_setting(kName, "repetition", options.repetition, kFactors, logits);
  sampling::check_setting(kName, "frequency", options.frequency, kTerms, logits);
  sampling::check_setting(kName, "presence", options.presence, kTerms, logits);

  const auto body = [](std::span<const Operand> given) {
    const Array x = ops::to_working_float(given[0].array());
    const Array times = astype(given[1].array(), x.dtype());
    const Operand repetition = sampling::factor_by_row(given[2], x);
    const Operand frequency = sampling::factor_by_row(given[3], x);
    const Operand presence = sampling::factor_by_row(given[4], x);
    const Array damped = where(x > 0, x / repetition, x * repetition);
    return Function::Results{{where(times > 0, damped - times * frequency - presence, x)}};
  };
  const std::vector<Operand> operands{logits, counts, options.repetition, options.frequency,
                                      options.presence};
  return dispatch::fused(kName, operands, body)[0];
}

}  // namespace samebits
