#include "samebits/sampling.h"

#include "convert.h"
#include "module.h"
#include "samebits/sorting.h"
#include "signature.h"

namespace samebits::python {
namespace {

std::vector<Array> top_k_as_list(const Array& x, const Dim& k, int axis) {
  const auto [values, positions] = top_k(x, k, axis);
  return {values, positions};
}

Array search_in_order(const Array& x, const Operand& values, bool right, const std::optional<Array>& sorter) {
  return searchsorted(sorter ? take_along_axis(x, *sorter) : x, values, right);
}

Array search(Argument<Array> x, Argument<Operand> values, const std::string& side,
             Argument<std::optional<Array>> sorter) {
  if (side != "left" && side != "right")
    throw ValueError("searchsorted: side is 'left' or 'right', not '" + side + "'");
  return adapt(search_in_order)(x, values, {nb::bool_(side == "right")}, sorter);
}

Array sample_with(const Array& key, const Array& logits, const Scalar& temperature,
                  const std::optional<Dim>& k, const Scalar& top_p, const Scalar& min_p) {
  return sample(key, logits, {temperature, k, top_p, min_p});
}

}  // namespace

void bind_sampling(nb::module_& module) {
  using namespace nb::literals;
  const auto x = positional("x"_a);
  const auto pair = positional("x1"_a, "x2"_a);
  const auto axis = "axis"_a = -1;
  const auto descending = "descending"_a = false;
  const auto stable = "stable"_a = true;
  const nb::kw_only keywords;

  define(module, "sort", adapt(sort), x, keywords, axis, descending, stable,
         "Always stable. NaN is the greatest value, and -0 equals +0.");
  define(module, "argsort", adapt(argsort), x, keywords, axis, descending, stable,
         "The positions from which `sort` takes its elements.");
  define(module, "top_k", adapt(top_k_as_list), x, "k"_a, keywords, axis,
         "The `k` greatest values, greatest first, and their positions. A tie goes to the lower one.");
  define(module, "searchsorted", search, pair, keywords, "side"_a = "left", "sorter"_a = nb::none());
  define(module, "isin", adapt(isin), pair, keywords, "invert"_a = false);
  define(module, "sample", adapt(sample_with), positional("key"_a, "logits"_a), keywords,
         "temperature"_a = 1.0, "top_k"_a = nb::none(), "top_p"_a = 1.0, "min_p"_a = 0.0,
         "A token for each row, after the temperature, top-k, top-p and min-p, in that order.");
}

}  // namespace samebits::python
