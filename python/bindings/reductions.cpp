#include "samebits/ops/reductions.h"

#include "convert.h"
#include "module.h"
#include "signature.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

/// Defines `name(x, /, *, axis, keepdims, ...)`, and the method, which as in NumPy takes `axis` by position
/// too.
template <class Function, class... Annotations>
void define_reduction(nb::module_& module, const char* name, const Function& function,
                      const Annotations&... others) {
  const auto axis = "axis"_a = nb::none();
  const auto keepdims = "keepdims"_a = false;
  define(module, name, function, positional("x"_a), nb::kw_only(), axis, keepdims, others...);
  array_class().def(name, function, axis, nb::kw_only(), keepdims, others...);
}

Array contract_count(const Array& a, const Array& b, int count) { return tensordot(a, b, count); }

Array contract_pairs(const Array& a, const Array& b, const std::vector<std::vector<int>>& axes) {
  if (axes.size() != 2)
    throw ValueError("tensordot: axes is a count, or one sequence of axes for each array");
  return tensordot(a, b, axes[0], axes[1]);
}

Array contract(Argument<Array> a, Argument<Array> b, nb::handle axes) {
  return is_sequence(axes) ? adapt(contract_pairs)(a, b, {axes}) : adapt(contract_count)(a, b, {axes});
}

}  // namespace

void bind_reductions(nb::module_& module) {
  const auto x = positional("x"_a);
  const auto pair = positional("x1"_a, "x2"_a);
  const auto axis = "axis"_a = nb::none();
  const auto last_axis = "axis"_a.none() = -1;
  const auto keepdims = "keepdims"_a = false;
  const auto dtype = "dtype"_a = nb::none();
  const auto correction = "correction"_a = 0.0;
  const nb::kw_only keywords;

  define_reduction(module, "sum", adapt(sum), dtype);
  define_reduction(module, "prod", adapt(prod), dtype);
  define_reduction(module, "min", adapt(min));
  define_reduction(module, "max", adapt(max));
  define_reduction(module, "argmin", adapt(argmin));
  define_reduction(module, "argmax", adapt(argmax));
  define_reduction(module, "any", adapt(any));
  define_reduction(module, "all", adapt(all));
  define_reduction(module, "mean", adapt(mean));
  define_reduction(module, "var", adapt(var), correction);
  define_reduction(module, "std", adapt(stddev), correction);
  define(module, "count_nonzero", adapt(count_nonzero), x, keywords, axis, keepdims);
  define(module, "logsumexp", adapt(logsumexp), x, keywords, axis, keepdims);
  define(module, "softmax", adapt(softmax), x, keywords, last_axis);
  define(module, "log_softmax", adapt(log_softmax), x, keywords, last_axis);
  define(module, "cumulative_sum", adapt(cumulative_sum), x, keywords, axis, dtype,
         "include_initial"_a = false);
  define(module, "diff", adapt(diff), x, keywords, "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(),
         "append"_a = nb::none());
  define(module, "matmul", adapt(matmul), pair);
  define(module, "vecdot", adapt(vecdot), pair, keywords, "axis"_a = -1);
  define(module, "tensordot", contract, pair, keywords, "axes"_a = 2);
}

}  // namespace samebits::python
