#include "samebits/sorting.h"

#include "convert.h"
#include "module.h"
#include "samebits/sampling.h"

namespace samebits::python {
namespace {

std::vector<Array> greatest(const Array& x, const Dim& k, int axis) {
  const auto [values, indices] = top_k(x, k, axis);
  return {values, indices};
}

Array draw(const Array& key, const Array& logits, const Scalar& temperature, const std::optional<Dim>& k,
           const Scalar& top_p, const Scalar& min_p) {
  return sample(key, logits, {.temperature = temperature, .top_k = k, .top_p = top_p, .min_p = min_p});
}

}  // namespace

void bind_sorting(nb::module_& module) {
  using namespace nb::literals;
  const auto axis = "axis"_a = -1;
  const auto descending = "descending"_a = false;
  const auto stable = "stable"_a = true;
  const nb::kw_only keywords;

  module.def("sort", adapt(sort), "x"_a, axis, keywords, descending, stable);
  module.def("argsort", adapt(argsort), "x"_a, axis, keywords, descending, stable);
  module.def("top_k", adapt(greatest), "x"_a, "k"_a, axis, "The `k` greatest values, and their positions.");
  module.def("sample", adapt(draw), "key"_a, "logits"_a, keywords, "temperature"_a = 1.0,
             "top_k"_a = nb::none(), "top_p"_a = 1.0, "min_p"_a = 0.0,
             "For each row of `logits`, a token drawn after these filters.");
}

}  // namespace samebits::python
