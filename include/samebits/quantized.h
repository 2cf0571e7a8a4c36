#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Quantised weights
///
/// A `Quantized` holds a matrix of weights, or a stack of them, as small integers with a scale for each block
/// of a row. docs/products.md lists the formats, and docs/numerics.md defines the product.
namespace samebits {

namespace detail {
struct QuantizedData;
}  // namespace detail

/// Immutable weights of shape (N, K), or (E, N, K) for a stack of experts; copying one copies a handle. A
/// compiled function may capture it or take it as an argument, and is traced for each format and shape.
class SAMEBITS_API Quantized {
 public:
  /// Repacks a tensor of a GGUF file. `blocks` is uint8, of shape (N, bytes of a row) or (E, N, bytes of a
  /// row), and is not kept. `format` is "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K" or
  /// "MXFP4". The result is on `device`, or else on that of `blocks`.
  static Quantized from_gguf(const Array& blocks, std::string_view format, std::optional<Device> device = {});

  /// Repacks MLX's affine weights, `scale * code + bias`. `words` is uint32, with the codes of a row along
  /// its last axis. `scales` and `biases` have one value for each group of 32, 64 or 128 codes, of 4 or 8
  /// bits. The result is on `device`, or else on that of `words`.
  static Quantized from_affine(const Array& words, const Array& scales, const Array& biases,
                               int group_size = 64, int bits = 4, std::optional<Device> device = {});

  /// That of the weights it stands for. It is never symbolic.
  [[nodiscard]] const Shape& shape() const;
  /// Such as "Q4_K", "int8_128", or "affine4_64" for MLX's 4 bits in groups of 64.
  [[nodiscard]] std::string_view format() const;
  /// What `dequantize` gives: the dtype of the scales for affine weights, and otherwise float32.
  [[nodiscard]] DType dtype() const;
  /// The memory that it takes.
  [[nodiscard]] std::int64_t nbytes() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] bool is_traced() const;

  /// These weights on `device`; a copy unless they are there already.
  [[nodiscard]] Quantized to(Device device) const;

 private:
  friend struct detail::QuantizedData;
  explicit Quantized(std::shared_ptr<const detail::QuantizedData> data) : data_(std::move(data)) {}
  std::shared_ptr<const detail::QuantizedData> data_;
};

/// Rounds float32, float16 or bfloat16 weights of shape (N, K) or (E, N, K) to a block format.
/// @param format "Q8_0" or "Q4_0", which round as the `gguf` package does; or "int8_128" or "int8_256", whose
///   longer blocks give the fastest products. K must be a whole number of blocks.
/// @python quantize(w, /, format)
/// >>> w = sb.quantize(sb.ones((16, 64)), "Q8_0")
/// >>> w.shape, w.format, w.nbytes
/// ((16, 64), 'Q8_0', 1088)
SAMEBITS_API Quantized quantize(const Array& w, const std::string& format);

/// The weights as floats, with the bits that the `gguf` and `mlx` packages give.
/// @param indices Integers that pick along the first axis, as `take` does. Only what they pick is unpacked,
///   which suits a table of embeddings.
/// @python dequantize(w, /, *, indices=None)
/// >>> table = sb.quantize(sb.full((1000, 32), 4.0), "Q4_0")
/// >>> sb.dequantize(table, indices=sb.asarray([7, 2]))[:, :2].tolist()
/// [[4.0, 4.0], [4.0, 4.0]]
SAMEBITS_API Array dequantize(const Quantized& w, const std::optional<Array>& indices = {});

/// `x @ dequantize(w).mT`, with each row of `x` first rounded to int8 in blocks, so that the sums are exact
/// integers. A row's result does not depend on the other rows.
/// @param x Of shape (..., K), and float32, float16 or bfloat16. The result is (..., N), of the same dtype.
/// @param experts For stacked weights, the integer that picks the matrix for each row. It broadcasts against
///   the rows of `x`. A negative one counts from the end, and one out of range is an IndexError.
/// @python quantized_matmul(x, w, /, *, experts=None)
/// >>> w = sb.quantize(sb.full((3, 32), 4.0), "Q4_0")
/// >>> sb.quantized_matmul(sb.full(32, 127.0), w).tolist()
/// [16256.0, 16256.0, 16256.0]
SAMEBITS_API Array quantized_matmul(const Array& x, const Quantized& w,
                                    const std::optional<Array>& experts = {});

namespace detail {

// How weights pass through a Function, which knows only arrays and numbers.

/// Appends the arrays that hold the weights, and a text that tells their format and shape from any other.
SAMEBITS_API void append_parts(const Quantized& w, std::vector<Operand>& operands, std::string& variant);
/// Weights like `original` whose arrays are taken from the front of `rest`.
SAMEBITS_API Quantized take_parts(const Quantized& original, std::span<const Operand>& rest);

}  // namespace detail

}  // namespace samebits
