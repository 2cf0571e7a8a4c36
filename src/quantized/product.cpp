// Rounding x is a composition of ordinary operations. So it fuses with whatever makes x, and products of the
// same x share it. Only the sums of products are a node of their own.

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "quantized/quantized_data.h"
#include "quantized/rounding.h"
#include "samebits/ops.h"

namespace samebits::quantization {
namespace {

void check_product(const Array& x, const Quantized& w, const std::optional<Array>& experts) {
  check_floats("quantized_matmul", "x", x);
  if (x.ndim() == 0 || x.shape(-1) != w.shape().back()) {
    fail<ShapeError>("quantized_matmul: weights of shape ", w.shape(), " take rows of ", w.shape().back(),
                     " elements, but x has shape ", x.shape());
  }
  const bool is_stacked = w.shape().size() == 3;
  if (is_stacked && !experts) {
    fail<ValueError>("quantized_matmul: stacked weights, of shape ", w.shape(),
                     ", need an expert for each row");
  }
  if (!experts) return;
  if (!is_stacked) {
    fail<ValueError>("quantized_matmul: experts were given, but weights of shape ", w.shape(),
                     " are not stacked");
  }
  if (!is_integer(experts->dtype()))
    fail<TypeError>("quantized_matmul: experts must be integers, not ", experts->dtype());
  ops::check_experts("quantized_matmul", x, *experts);
}

/// The shape of the result, less its last axis.
Shape batch_shape(const Array& x, const std::optional<Array>& experts) {
  Shape rows(x.shape().begin(), x.shape().end() - 1);
  if (!experts) return rows;
  ops::check_rank("quantized_matmul", experts->shape().size() + 1);
  try {
    return primitive::broadcast_shapes(rows, experts->shape());
  } catch (const ShapeError&) {
    fail<ShapeError>("quantized_matmul: experts of shape ", experts->shape(),
                     " do not broadcast against the rows of x, of shape ", rows);
  }
}

Shape followed_by(Shape shape, const Dim& size) {
  shape.push_back(size);
  return shape;
}

Array multiply_rows(const Array& x, const detail::QuantizedData& w, const std::optional<Array>& experts) {
  const Format& format = w.format;
  const Dimensions size(format, w.shape);
  const Dim& length = w.shape.back();
  const Shape batch = batch_shape(x, experts);
  const Dim rows = ops::product(batch);
  if (size.rows == 0 || size.blocks == 0) {
    return zeros(followed_by(batch, size.rows), x.dtype(), primitive::placement(w.codes));
  }

  const Array blocks =
      reshape(broadcast_to(x, followed_by(batch, length)), {rows * size.blocks, format.block});
  const Array scales = int8_scales(blocks);
  const Array codes = int8_codes(blocks, scales);
  const Dim sub_blocks = size.blocks * format.sub_blocks();
  const Array sums =
      primitive::reduce(Op::Add, astype(reshape(codes, {rows * sub_blocks, format.sub_block}), DType::Int32));

  std::vector<Array> operands{reshape(codes, {rows, length}), reshape(scales, {rows, size.blocks}),
                              reshape(sums, {rows, sub_blocks}), w.codes, w.scales};
  if (experts) {
    // Looking each expert up checks it, and leaves one that is in range even after an error.
    operands.push_back(
        take(arange(size.experts, DType::Int32), reshape(broadcast_to(*experts, batch), {rows})));
  }
  const Array product = primitive::quantized_product(format, size.rows, operands);
  return reshape(astype(product, x.dtype()), followed_by(batch, size.rows));
}

/// Rounding has a derivative of 0, which is of no use. So this is that of `x @ dequantize(w).mT`, for x
/// alone.
std::shared_ptr<const DerivativeRules> straight_through(const Quantized& like) {
  const auto jvp = [like](const Arrays& primals, const Arrays& /*results*/,
                          const Arrays& tangents) -> Arrays {
    const std::vector<Operand> parts(primals.begin() + 1, primals.end());
    std::span<const Operand> rest = parts;
    const Array matrix = matrix_transpose(dequantize(detail::take_parts(like, rest)));
    if (rest.empty()) return {matmul(tangents[0], matrix, DType::Float32)};
    const Shape batch = batch_shape(tangents[0], rest.front().array());
    return {matmul(broadcast_to(tangents[0], followed_by(batch, tangents[0].shape(-1))), matrix,
                   DType::Float32, broadcast_to(rest.front().array(), batch))};
  };
  return std::make_shared<const DerivativeRules>(DerivativeRules{.jvp = jvp});
}

}  // namespace
}  // namespace samebits::quantization

namespace samebits {

Array quantized_matmul(const Array& x, const Quantized& w, const std::optional<Array>& experts) {
  std::vector<Operand> operands{x};
  std::string variant = "quantized_matmul ";
  detail::append_parts(w, operands, variant);
  if (experts) operands.emplace_back(*experts);
  const auto record = [&](trace::Trace&, std::span<const Operand> traced) {
    std::span<const Operand> rest = traced.subspan(1);
    const Quantized weights = detail::take_parts(w, rest);
    const std::optional<Array> chosen = experts ? std::optional(rest.front().array()) : std::nullopt;
    quantization::check_product(traced[0].array(), weights, chosen);
    return quantization::multiply_rows(traced[0].array(), detail::QuantizedData::of(weights), chosen);
  };
  try {
    if (!trace::is_transforming()) return dispatch::dispatch(variant, operands, record);
    Arrays arrays;
    for (const Operand& operand : operands) arrays.push_back(operand.array());
    const auto multiply = [&](const Arrays& given) -> Arrays {
      return {dispatch::dispatch(variant, std::vector<Operand>(given.begin(), given.end()), record)};
    };
    return primitive::with_rules(multiply, quantization::straight_through(w), arrays, arrays.size()).front();
  } catch (const IndexError& error) {
    if (!experts) throw;
    fail<IndexError>("quantized_matmul: an expert is not among the ", w.shape().front(), ": ", error.what());
  }
}

}  // namespace samebits
