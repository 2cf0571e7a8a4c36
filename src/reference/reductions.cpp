#include "reference/reductions.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "graph/graph.h"
#include "host/lanes.h"
#include "host/scalar.h"
#include "host/tensor.h"

namespace samebits::reference {
namespace {

using namespace host;  // NOLINT(google-build-using-namespace)

constexpr std::int64_t kTile = 1024;
static_assert(kTile / 2 <= kMaxLanes);

// The contract pads with the identity. That leaves its partner as it is, so here the partner is left alone.

std::uint64_t fold_in_half(Op op, DType dtype, std::span<std::uint64_t> tile) {
  for (std::size_t half = kTile / 2; half > 0; half /= 2) {
    if (tile.size() <= half) continue;
    evaluate_lanes(op, dtype, dtype, {tile.data(), &tile[half]}, tile.first(tile.size() - half));
    tile = tile.first(half);
  }
  return tile.front();
}

std::uint64_t fold_neighbours(Op op, DType dtype, std::span<std::uint64_t> values) {
  for (std::size_t distance = 1; distance < values.size(); distance *= 2) {
    for (std::size_t i = 0; i + distance < values.size(); i += 2 * distance) {
      values[i] = evaluate(op, dtype, dtype, std::array{values[i], values[i + distance]});
    }
  }
  return values.front();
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
  std::array<std::uint64_t, kTile> buffer{};
  std::vector<std::uint64_t> tile_values;
  for (std::int64_t row = 0; row < rows; ++row) {
    tile_values.clear();
    for (std::int64_t start = 0; start < length; start += kTile) {
      const auto tile = std::span(buffer).first(std::min(kTile, length - start));
      load(x, row * length + start, tile);
      tile_values.push_back(fold_in_half(op, x.dtype, tile));
    }
    store(std::array{fold_neighbours(op, x.dtype, tile_values)}, result, row);
  }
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
