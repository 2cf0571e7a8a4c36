#include "core/fail.h"
#include "core/integers.h"
#include "quantized/quantized_data.h"

namespace samebits {

using detail::QuantizedData;

const Shape& Quantized::shape() const { return data_->shape; }
std::string_view Quantized::format() const { return data_->format.name; }
DType Quantized::dtype() const { return data_->dtype; }
Device Quantized::device() const { return data_->codes.device(); }
bool Quantized::is_traced() const { return data_->codes.is_traced(); }

std::int64_t Quantized::nbytes() const {
  const quantization::Format& format = data_->format;
  const quantization::Dimensions size(format, shape());
  const auto block_bytes = static_cast<std::int64_t>(format.words() * sizeof(std::uint32_t) +
                                                     format.scale_count() * item_size(format.scale_dtype));
  return size.blocks * size.experts * size.panels * quantization::kPanel * block_bytes;
}

Quantized Quantized::to(Device device) const {
  return QuantizedData::make(
      {data_->format, data_->shape, data_->dtype, data_->codes.to(device), data_->scales.to(device)});
}

void detail::append_parts(const Quantized& w, std::vector<Operand>& operands, std::string& variant) {
  const QuantizedData& data = QuantizedData::of(w);
  operands.emplace_back(data.codes);
  operands.emplace_back(data.scales);
  variant += data.format.name;
  variant += to_string(data.shape);
}

Quantized detail::take_parts(const Quantized& original, std::span<const Operand>& rest) {
  const auto next = [&] {
    if (rest.empty()) fail<TraceError>("the arguments of a compiled function changed during the call");
    Array part = std::exchange(rest, rest.subspan(1)).front().array();
    // Weights keep their sizes in a shapeless function too.
    for (const Dim& size : part.shape()) static_cast<void>(size.value());
    return part;
  };
  const QuantizedData& data = QuantizedData::of(original);
  return QuantizedData::make({data.format, data.shape, data.dtype, next(), next()});
}

namespace quantization {

Dimensions::Dimensions(const Format& format, const Shape& shape)
    : experts(shape.size() == 3 ? shape.front().value() : 1),
      rows(shape[shape.size() - 2].value()),
      panels(divide_up(rows, kPanel)),
      blocks(shape.back().value() / format.block) {}

void check_matrices(std::string_view caller, std::string_view what, const Array& array) {
  if (array.ndim() == 2 || array.ndim() == 3) return;
  fail<ShapeError>(caller, ": ", what, " must be a matrix or a stack of matrices, not of shape ",
                   array.shape());
}

void check_floats(std::string_view caller, std::string_view what, const Array& array) {
  const DType dtype = array.dtype();
  if (dtype == DType::Float32 || dtype == DType::Float16 || dtype == DType::BFloat16) return;
  fail<TypeError>(caller, ": ", what, " must be float32, float16 or bfloat16, not ", dtype);
}

}  // namespace quantization
}  // namespace samebits
