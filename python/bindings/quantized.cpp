#include <nanobind/stl/string_view.h>

#include "convert.h"
#include "module.h"

namespace samebits::python {
namespace {

using namespace nb::literals;

constexpr const char* kAboutQuantized = R"(Immutable quantised weights, of shape (N, K) or (E, N, K).

`quantize`, `Quantized.from_gguf` and `Quantized.from_affine` make them, and
`quantized_matmul` and `dequantize` use them. A compiled function may capture
them or take them as arguments, and is traced for each format and shape.)";

constexpr const char* kAboutGguf = R"(Repack a tensor of a GGUF file.

Args:
    blocks: uint8, of shape (N, bytes of a row), or (E, N, bytes of a row)
        for a stack of experts. It is not kept, so it may be a mapped file.
    format: "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"
        or "MXFP4".
    device: Where the weights go. By default, where `blocks` is.

Example:
    >>> sb.Quantized.from_gguf(sb.zeros((8, 288), dtype=sb.uint8), "Q4_K").shape
    (8, 512))";

constexpr const char* kAboutAffine = R"(Repack MLX's affine weights, `scale * code + bias`.

Args:
    words: uint32, with the packed codes of a row along the last axis.
    scales: One float32, float16 or bfloat16 for each group.
    biases: Of the same shape and dtype.
    group_size: 32, 64 or 128.
    bits: 4 or 8.
    device: Where the weights go. By default, where `words` is.)";

Quantized gguf_weights(const Array& blocks, const std::string& format, std::optional<Device> device) {
  return Quantized::from_gguf(blocks, format, device);
}

Quantized moved_weights(const Quantized& self, Argument<Device> device) {
  return without_gil([&, destination = *device] { return self.to(destination); });
}

nb::str describe_weights(nb::handle self) {
  return nb::str("Quantized(shape={}, format={!r}, device={!r})")
      .format(self.attr("shape"), self.attr("format"), self.attr("device").attr("name"));
}

}  // namespace

void bind_quantized(nb::module_& module) {
  nb::class_<Quantized>(module, "Quantized", kAboutQuantized)
      .def_static("from_gguf", adapt(gguf_weights, {"from_gguf", ""}), "blocks"_a, "format"_a, nb::kw_only(),
                  "device"_a = nb::none(), kAboutGguf)
      .def_static("from_affine", adapt(Quantized::from_affine, {"from_affine", ""}), "words"_a, "scales"_a,
                  "biases"_a, "group_size"_a = 64, "bits"_a = 4, nb::kw_only(), "device"_a = nb::none(),
                  kAboutAffine)
      .def_prop_ro(
          "shape", [](const Quantized& self) { return to_python(self.shape()); },
          "The shape of the weights that it stands for.")
      .def_prop_ro("format", &Quantized::format,
                   R"(Such as "Q4_K", "int8_128", or "affine4_64" for MLX's 4 bits in groups of 64.)")
      .def_prop_ro(
          "dtype", &Quantized::dtype,
          "What `dequantize` gives: the dtype of the scales for affine weights, and otherwise float32.")
      .def_prop_ro("nbytes", &Quantized::nbytes, "The memory that the weights take.")
      .def_prop_ro("device", &Quantized::device, "Where the weights live.")
      .def_prop_ro("is_traced", &Quantized::is_traced,
                   "Whether it stands for weights inside a function that is being compiled.")
      .def("to_device", moved_weights, "device"_a,
           "The weights on `device`; a copy unless they are there already.")
      .def("__repr__", describe_weights)
      .def("__copy__", [](const Quantized& self) { return self; })
      .def("__deepcopy__", [](const Quantized& self, nb::handle /*memo*/) { return self; });
}

}  // namespace samebits::python
