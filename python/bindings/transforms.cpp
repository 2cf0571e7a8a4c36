// The transforms on flat lists of arrays. The Python package gives them their trees.
#include "samebits/transforms.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "assignment.h"
#include "convert.h"
#include "module.h"
#include "samebits/detail/binding.h"
#include "samebits/ops.h"
#include "state.h"

namespace samebits::python {
namespace {

using AxesList = std::vector<std::optional<int>>;

/// A Python function of lists of arrays, which the library may hold, call and drop without the GIL.
template <class Result>
class Callback {
 public:
  explicit Callback(nb::handle function) : function_(share(function)) {}

  template <class... Lists>
  Result operator()(const Lists&... lists) const {
    const AcquiredGil gil;
    std::optional<AssignmentLog> assignments;
    std::optional<FrozenState> state;
    if (is_tracing()) {
      assignments.emplace();
      state.emplace();
    }
    const auto result = nb::cast<Result>(call_python(static_cast<PyObject*>(function_.get()),
                                                     nb::make_tuple(to_python(lists)...), nb::dict()));
    if (state) state->refuse_changes();
    if (assignments) assignments->refuse_any_in_use();
    return result;
  }

 private:
  std::shared_ptr<void> function_;
};

using Flat = Callback<Arrays>;

std::pair<Arrays, Arrays> call_value_and_grad(nb::handle f, const Arrays& primals) {
  std::vector<int> all(primals.size());
  std::iota(all.begin(), all.end(), 0);
  return without_gil([both = value_and_grad(Flat(f), all), &primals] { return both(primals); });
}

std::pair<Arrays, nb::object> call_vjp(nb::handle f, const Arrays& primals) {
  auto [results, pullback] = without_gil([flat = Flat(f), &primals] { return vjp(flat, primals); });
  return {std::move(results), nb::cpp_function(std::move(pullback), nb::call_guard<ReleasedGil>())};
}

std::pair<Arrays, Arrays> call_jvp(nb::handle f, const Arrays& primals, const Arrays& tangents) {
  return without_gil([&, flat = Flat(f)] { return jvp(flat, primals, tangents); });
}

Arrays call_with_rule(nb::handle f, nb::handle rule, bool is_forward, const Arrays& arguments) {
  DerivativeRules rules;
  (is_forward ? rules.jvp : rules.vjp) = Flat(rule);
  return without_gil([&, custom = custom_derivative(Flat(f), rules)] { return custom(arguments); });
}

/// `f` gives the results' axes along with them.
Arrays call_vmap(nb::handle f, const Arrays& arguments, const AxesList& in,
                 Argument<std::optional<Dim>> size) {
  BatchAxes axes{in, {}, *size};
  const auto flat = [&, with_axes = Callback<std::pair<Arrays, AxesList>>(f)](const Arrays& members) {
    Arrays results;
    std::tie(results, axes.out) = with_axes(members);
    return results;
  };
  return without_gil([&] { return detail::map_batch(flat, arguments, axes); });
}

std::pair<Arrays, Arrays> call_scan(nb::handle f, const Arrays& initial, const Arrays& sequences,
                                    Argument<std::optional<Dim>> length, bool reverse) {
  const ScanSteps steps{*length, reverse};
  const ScanFunction step = Callback<std::pair<Arrays, Arrays>>(f);
  return without_gil([&] { return scan(step, initial, sequences, steps); });
}

Arrays call_while_loop(nb::handle condition, nb::handle body, const Arrays& initial) {
  return without_gil([&, goes_on = Callback<Array>(condition), step = Flat(body)] {
    return while_loop(goes_on, step, initial);
  });
}

}  // namespace

void bind_transforms(nb::module_& module) {
  module.def("_value_and_grad", call_value_and_grad);
  module.def("_vjp", call_vjp,
             nb::sig("def _vjp(f: object, primals: list[Array], /) -> tuple[list[Array], typing.Any]"));
  module.def("_jvp", call_jvp);
  module.def("_stop_gradient", stop_gradient);
  module.def("_with_rule", call_with_rule);
  module.def("_vmap", call_vmap, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("_scan", call_scan, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("_while_loop", call_while_loop);
}

}  // namespace samebits::python
