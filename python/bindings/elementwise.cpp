#include "convert.h"
#include "interop/elementwise_table.h"
#include "module.h"
#include "samebits/function.h"
#include "signature.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

Array cast(const Array& x, DType dtype, bool saturate, bool copy, std::optional<Device> device) {
  const Array result = astype(device ? x.to(*device) : x, dtype, saturate);
  const bool may_share_memory = dtype == x.dtype() && result.device() == x.device();
  const bool is_captured = is_tracing() && !x.is_traced();  // each trace would keep its own copy of a weight
  return copy && may_share_memory && !is_captured ? result.copy() : result;
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  const auto x = positional("x"_a);
  for (const auto& [name, function] : interop::kUnaryOperations) define(module, name, adapt(function), x);
  for (const auto& [name, function] : interop::kBinaryOperations)
    define(module, name, adapt(function), positional("x1"_a, "x2"_a));
  define(module, "where", adapt(where), positional("condition"_a, "x1"_a, "x2"_a));
  define(module, "fma", adapt(samebits::fma), positional("x1"_a, "x2"_a, "x3"_a),
         "x1 * x2 + x3, rounded once.");
  define(module, "clip", adapt(clip), x, "min"_a = nb::none(), "max"_a = nb::none());
  define(module, "bitcast", adapt(bitcast), positional("x"_a, "dtype"_a),
         "The same bits as another dtype of the same width.");

  const auto saturate = "saturate"_a = false;
  const auto copy = "copy"_a = true;
  const auto device = "device"_a = nb::none();
  const nb::kw_only keywords;
  const char* about =
      "Cast. With `saturate`, a value beyond the range of `dtype` becomes the nearest within it.";
  define(module, "astype", adapt(cast), positional("x"_a, "dtype"_a), keywords, saturate, copy, device,
         about);
  array_class().def("astype", adapt(cast), "dtype"_a, keywords, saturate, copy, device, about);
}

}  // namespace samebits::python
