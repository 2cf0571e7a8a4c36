// The `unique_` functions of samebits/sorting.h.

#include "core/fail.h"
#include "ops/checks.h"
#include "ops/masks.h"
#include "primitive/primitives.h"
#include "samebits/function.h"
#include "samebits/ops.h"
#include "samebits/sorting.h"

namespace samebits {
namespace {

Array elements_of(std::string_view caller, const Array& x) {
  ops::require_elements(caller, x);
  if (is_tracing())
    fail<TraceError>(caller,
                     ": the result's shape depends on the elements; call it outside the compiled function");
  return ops::flatten(x);
}

/// Whether each element differs from the one before it. A NaN does.
Array begins_run(const Array& sorted) {
  const Dim& size = sorted.shape(0);
  if (size <= 1) return ones({size}, DType::Bool, primitive::placement(sorted));
  const Array differs = ops::narrow_axis(sorted, 0, 1, size - 1) != ops::narrow_axis(sorted, 0, 0, size - 1);
  return pad(differs, {Padding{.before = 1}}, true);
}

/// The runs of equal elements in the sorted array. The sort is stable, so each begins with its first in `x`.
class Runs {
 public:
  Runs(std::string_view caller, const Array& x)
      : shape_(x.shape()),
        elements_(elements_of(caller, x)),
        order_(argsort(elements_)),
        is_start_(begins_run(take(elements_, order_))),
        starts_(nonzero(is_start_)[0]),
        indices_(take(order_, starts_)) {}

  [[nodiscard]] Array values() const { return take(elements_, indices_); }
  [[nodiscard]] const Array& indices() const { return indices_; }
  [[nodiscard]] Array counts() const { return diff(pad(starts_, {Padding{.after = 1}}, elements_.size())); }
  [[nodiscard]] Array inverse_indices() const {
    return reshape(scatter(zeros_like(order_), {order_}, cumulative_sum(is_start_) - 1), shape_);
  }

 private:
  Shape shape_;
  Array elements_;
  Array order_;
  Array is_start_;
  Array starts_;
  Array indices_;
};

}  // namespace

Array unique_values(const Array& x) { return Runs("unique_values", x).values(); }

UniqueCounts unique_counts(const Array& x) {
  const Runs runs("unique_counts", x);
  return {runs.values(), runs.counts()};
}

UniqueInverse unique_inverse(const Array& x) {
  const Runs runs("unique_inverse", x);
  return {runs.values(), runs.inverse_indices()};
}

UniqueAll unique_all(const Array& x) {
  const Runs runs("unique_all", x);
  return {runs.values(), runs.indices(), runs.inverse_indices(), runs.counts()};
}

}  // namespace samebits
