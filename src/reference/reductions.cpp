#include "reference/reductions.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "host/lanes.h"
#include "host/scalar.h"
#include "host/tensor.h"

namespace samebits::reference {
namespace {

using namespace host;  // NOLINT(google-build-using-namespace)

constexpr std::int64_t kTile = 1024;
static_assert(kTile / 2 <= kMaxLanes);

// The contract pads with the identity. That leaves its partner as it is, so here the partner is left alone.

std::uint64_t reduce_by_halves(Op op, DType dtype, std::span<std::uint64_t> tile) {
  for (std::size_t half = kTile / 2; half > 0; half /= 2) {
    if (tile.size() <= half) continue;
    evaluate_lanes(op, dtype, dtype, {tile.data(), &tile[half]}, tile.first(tile.size() - half));
    tile = tile.first(half);
  }
  return tile.front();
}

std::uint64_t reduce_neighbours(Op op, DType dtype, std::span<std::uint64_t> values) {
  for (std::size_t distance = 1; distance < values.size(); distance *= 2) {
    for (std::size_t i = 0; i + distance < values.size(); i += 2 * distance) {
      values[i] = evaluate(op, dtype, dtype, std::array{values[i], values[i + distance]});
    }
  }
  return values.front();
}

/// `fill(start, tile)` gives the row's elements from `start` on.
template <class Fill>
std::uint64_t reduce_row(Op op, DType dtype, std::int64_t length, const Fill& fill) {
  std::array<std::uint64_t, kTile> buffer;
  std::vector<std::uint64_t> tile_values;
  for (std::int64_t start = 0; start < length; start += kTile) {
    const auto tile = std::span(buffer).first(std::min(kTile, length - start));
    fill(start, tile);
    const std::uint64_t value = reduce_by_halves(op, dtype, tile);
    if (length <= kTile) return value;
    tile_values.push_back(value);
  }
  return reduce_neighbours(op, dtype, tile_values);
}

/// Which of an operand's rows the result at `position` reads, in matrix number `first` of a stack.
std::int64_t row_for(std::int64_t position, const Sizes& shape, const std::vector<bool>& repeats,
                     std::int64_t first) {
  std::int64_t row = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    if (repeats[axis]) continue;
    row += position % shape[axis] * stride;
    stride *= shape[axis];
  }
  return first * stride + row;
}

/// `nothing` is the identity, and stands for the terms that are left out.
template <class T>
void scan_in_place(Tensor& x, T nothing) {
  const std::int64_t length = x.shape.back();
  std::byte* element = x.bytes.data();
  for (std::int64_t left = element_count(x.shape); left > 0; left -= length) {
    T tiles = nothing;
    T runs = nothing;
    T elements = nothing;
    for (std::int64_t count = 1; count <= length; ++count, element += sizeof(T)) {
      T value;
      std::memcpy(&value, element, sizeof(T));
      elements += value;
      const T inner = runs + elements;
      const T result = tiles + inner;
      std::memcpy(element, &result, sizeof(T));
      if (count % graph::kScanRun != 0) continue;
      const bool ends_tile = count % (std::int64_t{graph::kScanRun} * graph::kScanRun) == 0;
      elements = nothing;
      runs = ends_tile ? nothing : inner;
      if (ends_tile) tiles = result;
    }
  }
}

}  // namespace

Tensor reduce(Op op, const Tensor& x) {
  const std::int64_t length = x.shape.back();
  Tensor result = allocate(x.dtype, std::span(x.shape).first(x.shape.size() - 1));
  const std::int64_t rows = element_count(result.shape);
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto fill = [&](std::int64_t start, std::span<std::uint64_t> tile) {
      load(x, row * length + start, tile);
    };
    store(std::array{reduce_row(op, x.dtype, length, fill)}, result, row);
  }
  return result;
}

std::uint64_t sum_of_products_at(const graph::Product& product, const Sizes& shape,
                                 std::span<const Tensor* const> inputs, std::int64_t position) {
  const Tensor& a = *inputs[0];
  const Tensor& b = *inputs[1];
  const std::int64_t expert = inputs.size() > 2 ? checked_index(*inputs[2], position, b.shape.front()) : 0;
  const std::int64_t length = a.shape.back();
  const std::int64_t a_start = row_for(position, shape, product.a.repeats, 0) * length;
  const std::int64_t b_start = row_for(position, shape, product.b.repeats, expert) * length;
  return reduce_row(Op::Add, a.dtype, length, [&](std::int64_t start, std::span<std::uint64_t> tile) {
    Lanes factors;
    for (std::size_t first = 0; first < tile.size(); first += kMaxLanes) {
      const auto part = tile.subspan(first, std::min(kMaxLanes, tile.size() - first));
      const std::int64_t column = start + static_cast<std::int64_t>(first);
      load(a, a_start + column, part);
      load(b, b_start + column, std::span(factors).first(part.size()));
      evaluate_lanes(Op::Multiply, a.dtype, a.dtype, {part.data(), factors.data()}, part);
    }
  });
}

Tensor sum_of_products(const graph::Product& product, const Sizes& shape,
                       std::span<const Tensor* const> inputs) {
  Tensor result = allocate(inputs[0]->dtype, shape);
  const std::int64_t count = element_count(shape);
  for (std::int64_t position = 0; position < count; ++position)
    store(std::array{sum_of_products_at(product, shape, inputs, position)}, result, position);
  return result;
}

Tensor scan(const Tensor& x) {
  Tensor result = x;
  switch (x.dtype) {
    case DType::Float32: scan_in_place(result, -0.0F); break;
    case DType::Float64: scan_in_place(result, -0.0); break;
    case DType::Int32:
    case DType::UInt32: scan_in_place(result, std::uint32_t{0}); break;
    default: scan_in_place(result, std::uint64_t{0});
  }
  return result;
}

}  // namespace samebits::reference
