#include "host/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/fail.h"
#include "host/lanes.h"

namespace samebits::host {
namespace {

/// Calls `function` with a zero of the unsigned type that is as wide as `dtype`.
template <class Function>
void with_word(DType dtype, Function function) {
  switch (item_size(dtype)) {
    case 1: return function(std::uint8_t{});
    case 2: return function(std::uint16_t{});
    case 4: return function(std::uint32_t{});
    default: return function(std::uint64_t{});
  }
}

/// Calls `visit(position, offset)` with each element's row-major position and its strided offset.
template <class Visit>
void for_each_element(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides,
                      Visit visit) {
  const std::int64_t count = element_count(shape);
  const std::int64_t length = shape.empty() ? 1 : shape.back();
  const std::int64_t step = shape.empty() ? 0 : strides.back();
  Sizes row(shape.size());
  std::int64_t offset = 0;
  for (std::int64_t position = 0; position < count; position += length) {
    for (std::int64_t i = 0; i < length; ++i) visit(position + i, offset + i * step);
    for (auto axis = std::ssize(shape) - 2; axis >= 0; --axis) {
      offset += strides[axis];
      if (++row[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      row[axis] = 0;
    }
  }
}

}  // namespace

std::int64_t element_count(std::span<const std::int64_t> shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count))
      fail<OutOfMemoryError>("an array of shape (", join(shape), ") is too large");
  }
  return count;
}

Sizes row_major_strides(std::span<const std::int64_t> shape) {
  Sizes strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Tensor allocate(DType dtype, std::span<const std::int64_t> shape) {
  Tensor tensor{dtype, {shape.begin(), shape.end()}};
  const auto count = static_cast<std::size_t>(element_count(shape));
  try {
    if (count > tensor.bytes.max_size() / item_size(dtype)) throw std::bad_alloc();
    tensor.bytes.resize(count * item_size(dtype));
  } catch (const std::bad_alloc&) {
    fail<OutOfMemoryError>("out of memory for a ", dtype, " array of shape (", join(shape), ")");
  }
  return tensor;
}

void load(const Tensor& tensor, std::int64_t first, std::span<std::uint64_t> elements) {
  with_word(tensor.dtype, [&](auto word) {
    const std::byte* source = tensor.bytes.data() + first * sizeof(word);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      std::memcpy(&word, source + i * sizeof(word), sizeof(word));
      elements[i] = word;
    }
  });
  if (tensor.dtype != DType::Bool) return;
  for (std::uint64_t& element : elements) element = element != 0 ? 1 : 0;
}

void store(std::span<const std::uint64_t> elements, Tensor& tensor, std::int64_t first) {
  with_word(tensor.dtype, [&](auto word) {
    std::byte* destination = tensor.bytes.data() + first * sizeof(word);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      word = static_cast<decltype(word)>(elements[i]);
      std::memcpy(destination + i * sizeof(word), &word, sizeof(word));
    }
  });
}

std::int64_t checked_index(const Tensor& indices, std::int64_t position, std::int64_t extent) {
  std::uint64_t bits = 0;
  load(indices, position, {&bits, 1});
  const std::int64_t index = sign_extend(bits, bit_width(indices.dtype));
  if (index < -extent || index >= extent)
    fail<IndexError>("index ", index, " is out of range for an axis of size ", extent);
  return index < 0 ? index + extent : index;
}

Tensor gather_strided(const std::byte* first, DType dtype, std::span<const std::int64_t> shape,
                      std::span<const std::int64_t> strides) {
  Tensor tensor = allocate(dtype, shape);
  with_word(dtype, [&](auto word) {
    constexpr std::int64_t kSize = sizeof(word);
    for_each_element(shape, strides,
                     [first, dense = tensor.bytes.data()](std::int64_t position, std::int64_t offset) {
                       std::memcpy(dense + position * kSize, first + offset * kSize, kSize);
                     });
  });
  return tensor;
}

void scatter_strided(const Tensor& tensor, std::byte* first, std::span<const std::int64_t> strides) {
  with_word(tensor.dtype, [&](auto word) {
    constexpr std::int64_t kSize = sizeof(word);
    for_each_element(tensor.shape, strides,
                     [first, dense = tensor.bytes.data()](std::int64_t position, std::int64_t offset) {
                       std::memcpy(first + offset * kSize, dense + position * kSize, kSize);
                     });
  });
}

}  // namespace samebits::host
