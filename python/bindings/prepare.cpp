// `prepare`: from arguments with Bounds and Varying among them, to an example call and its bounds.
#include <algorithm>
#include <exception>
#include <limits>
#include <unordered_map>

#include "convert.h"
#include "function.h"
#include "samebits/error.h"

namespace samebits::python {
namespace {

/// Puts examples in place of the markers in trees, which must be given in the order of the call.
class Markers {
 public:
  nb::object replace_in(nb::handle tree) {
    return map_leaves(tree, [&](nb::handle leaf) -> nb::object {
      if (nb::isinstance(leaf, module_.attr("Varying"))) return replace_arrays(leaf);
      nb::object example = nb::borrow(leaf);
      if (nb::isinstance(leaf, module_.attr("Bounds"))) {
        bounds_of(leaf).places.push_back({next_position()});
        example = leaf.attr("low");
      }
      flat_.add(nb::none(), example);
      return example;
    });
  }

  std::vector<Bounds> bounds;

 private:
  nb::object replace_arrays(nb::handle varying) {
    return map_leaves(nb::object(varying.attr("example")), [&](nb::handle leaf) {
      const int position = next_position();
      if (is_operand(leaf)) flat_.add(nb::none(), leaf);
      if (next_position() == position || !flat_.operands.back().is_array())
        refuse(leaf, "arrays as the example of a Varying");
      for (const auto [axis, of_axis] : nb::cast<nb::dict>(varying.attr("axes"))) {
        const auto clamped = std::clamp<std::int64_t>(
            nb::cast<std::int64_t>(axis), std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
        bounds_of(of_axis).places.push_back({position, static_cast<int>(clamped)});
      }
      return nb::borrow(leaf);
    });
  }

  Bounds& bounds_of(nb::handle marker) {
    const auto [entry, is_new] = numbers_.try_emplace(marker.ptr(), bounds.size());
    if (is_new)
      bounds.push_back(
          {nb::cast<std::int64_t>(marker.attr("low")), nb::cast<std::int64_t>(marker.attr("high"))});
    return bounds[entry->second];
  }

  [[nodiscard]] int next_position() const { return static_cast<int>(flat_.operands.size()); }

  nb::module_ module_ = nb::module_::import_("samebits._bounds");
  Arguments flat_{nullptr, false};
  std::unordered_map<PyObject*, std::size_t> numbers_;
};

}  // namespace

void rethrow_refusal(const nb::python_error& error) {
  if (error.matches(PyExc_ValueError) || error.matches(PyExc_IndexError) ||
      error.matches(PyExc_AssertionError))
    throw Refusal();
  throw;
}

void prepare(FunctionCache& cache, nb::handle callable, const nb::args& args, const nb::kwargs& kwargs) {
  Markers markers;
  const nb::object examples = markers.replace_in(nb::make_tuple(args, kwargs));
  const auto example_args = nb::borrow<nb::args>(nb::object(examples[0]));
  const auto example_kwargs = nb::borrow<nb::kwargs>(nb::object(examples[1]));
  const FlatCall flat({cache, callable, example_args, example_kwargs});
  Function::Call example = flat.get();
  const Function::Body body = [trace = example.body](std::span<const Operand> traced) {
    try {
      return (*trace)(traced);
    } catch (const nb::python_error& error) {
      const AcquiredGil gil;
      rethrow_refusal(error);
    }
  };
  example.body = &body;
  try {
    without_gil([&] { cache.function.prepare(example, markers.bounds); });
  } catch (const FlatCall::Outdated&) {
    prepare(cache, callable, args, kwargs);
  } catch (const Refusal& refusal) {
    refusal.rethrow_nested();
  }
}

}  // namespace samebits::python
