#pragma once

#include <algorithm>

#include "core/integers.h"
#include "schedule/attention_tile.h"

namespace samebits::schedule {

/// How a workgroup of gpu_attention.cpp divides its tile among its threads and its shared memory.
struct GpuAttentionLayout {
  static constexpr int kSegment = math::attention::kSegment;
  /// The elements that a thread moves at once. A row in shared memory is padded by as many, which puts
  /// neighbouring rows in different banks.
  static constexpr int kQuad = 4;
  static constexpr int kLeastKeyPiece = 16;
  static constexpr int kLeastValuePiece = 32;

  graph::Attention::Sizes sizes;
  AttentionGrid grid{};
  /// The rows of a thread.
  int held = 1;
  /// The threads that have the same rows.
  int width = 1;
  /// The columns of the keys that are in shared memory together.
  int key_piece = kLeastKeyPiece;
  /// The same for the keys of the values. With 0, each thread reads its own from their buffer.
  int value_piece = 0;
  /// The columns or keys that are one iteration of a product's loop.
  int unrolled = kQuad;
  /// Whether each piece is asked for while the one before it is in use.
  bool prefetches = false;

  [[nodiscard]] int threads() const { return grid.rows / held * width; }
  [[nodiscard]] int key_size() const { return static_cast<int>(divide_up(sizes.key, key_piece)) * key_piece; }
  /// A thread's neighbouring columns of the values.
  [[nodiscard]] int value_lanes() const {
    return std::min(power_of_two_above(static_cast<int>(divide_up(sizes.value, width))), kQuad);
  }
  [[nodiscard]] int value_vectors() const {
    return static_cast<int>(divide_up(sizes.value, std::int64_t{width} * value_lanes()));
  }
  [[nodiscard]] int value_size() const { return width * value_lanes() * value_vectors(); }
  [[nodiscard]] int piece_size() const {
    return std::max(kSegment * (key_piece + kQuad), value_piece * value_size());
  }
  [[nodiscard]] int shared_bytes() const {
    // The last terms are where the keys lie, and room for emulated shuffles.
    return 4 *
           (grid.rows * (key_size() + kSegment + 2 * kQuad) + piece_size() + 4 * kSegment + 2 * threads());
  }
};

GpuAttentionLayout choose_gpu_attention_layout(const AttentionStep& step, Planner& p);

}  // namespace samebits::schedule
