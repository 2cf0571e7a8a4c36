#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>

#include "host/tensor.h"
#include "quantized/quantized_data.h"

/// From a file's layout to ours, on the host. A file format supplies only the reading of one block.
namespace samebits::quantization {

/// One block in neither layout.
struct Block {
  static constexpr int kMaxQuads = 256 / 4;

  /// A byte for each code.
  std::array<std::uint32_t, kMaxQuads> quads{};
  /// A byte for each sub-scale, and then for each sub-minimum.
  std::array<std::uint32_t, 4> sub_words{};
  /// The bits of d and m.
  std::array<std::uint32_t, 2> scales{};
};

/// Reads the block with this row-major position among all of the weights' blocks. Many threads call it.
using BlockReader = std::function<void(std::int64_t position, Block& block)>;

/// `dtype` is that of the weights' values. Without a device, they go along to that of the arrays they meet.
Quantized repack(const Format& format, const Shape& shape, DType dtype, const BlockReader& read,
                 std::optional<Device> device);

/// An array's row-major bytes on the host. They are copied only if they are not there already, so the array
/// must outlive this.
class HostBytes {
 public:
  explicit HostBytes(const Array& array);
  [[nodiscard]] const std::byte* at(std::int64_t offset) const { return first_ + offset; }

 private:
  host::Tensor copy_;
  const std::byte* first_;
};

/// A file's fields need not be aligned.
template <class T>
T read_unaligned(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// `byte` in each byte of a word.
constexpr std::uint32_t each_byte(std::uint32_t byte) { return byte * 0x01010101U; }

}  // namespace samebits::quantization
