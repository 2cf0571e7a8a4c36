#include "samebits/sampling.h"

#include "convert.h"
#include "module.h"
#include "samebits/sorting.h"

namespace samebits::python {
namespace {

std::vector<Array> top_k_as_list(const Array& x, const Dim& k, int axis) {
  const auto [values, positions] = top_k(x, k, axis);
  return {values, positions};
}

Array sample_with(const Array& key, const Array& logits, const Scalar& temperature,
                  const std::optional<Dim>& k, const Scalar& top_p, const Scalar& min_p) {
  return sample(key, logits, {temperature, k, top_p, min_p});
}

}  // namespace

void bind_sampling(nb::module_& module) {
  using namespace nb::literals;
  const auto axis = "axis"_a = -1;
  const auto descending = "descending"_a = false;
  const auto stable = "stable"_a = true;
  const nb::kw_only keywords;

  module.def("sort", adapt(sort), "x"_a, axis, keywords, descending, stable,
             "Always stable. NaN is the greatest value, and -0 equals +0.");
  module.def("argsort", adapt(argsort), "x"_a, axis, keywords, descending, stable,
             "The positions from which `sort` takes its elements.");
  module.def("top_k", adapt(top_k_as_list), "x"_a, "k"_a, axis,
             "The `k` greatest values, greatest first, and their positions. A tie goes to the lower one.");
  module.def("sample", adapt(sample_with), "key"_a, "logits"_a, keywords, "temperature"_a = 1.0,
             "top_k"_a = nb::none(), "top_p"_a = 1.0, "min_p"_a = 0.0,
             "A token for each row, after the temperature, top-k, top-p and min-p, in that order.");
}

}  // namespace samebits::python
