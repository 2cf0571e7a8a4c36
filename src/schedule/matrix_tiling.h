#pragma once

#include <optional>

#include "schedule/planner.h"

/// How a quantised product on matrix units is divided, and how it uses shared memory.
///
/// A slice of a workgroup is a few warps, each with one panel of every product's weights, that share a tile
/// of x's rows. A stage is a short stretch of K. Each slice has a ring of stages: it multiplies one while the
/// others are being copied.
namespace samebits::schedule {

/// The words that a panel's codes take for each block.
inline int code_words(const quantization::Format& format) { return format.words() * quantization::kPanel; }
/// The same for its scales.
inline int scale_words(const quantization::Format& format) {
  return format.scale_count() * quantization::kPanel * static_cast<int>(item_size(format.scale_dtype)) / 4;
}

struct MatrixTiling {
  /// Of x, in a tile.
  int rows = 8;
  /// In a slice.
  int warps = 1;
  /// They take different segments of the same tile.
  int slices = 1;
  /// The blocks of a stage.
  int blocks = 1;
  /// The stages of a ring.
  int depth = 2;
  /// Whether four warps multiply together.
  bool uses_tile_dot = false;
  /// How much of its weights a warp asks for while the kernel before it is still running.
  int early_bytes = 0;
  /// The workgroup takes at least this much shared memory, used or not.
  int fewest_shared_bytes = 0;

  [[nodiscard]] int slice_threads() const { return warps * kernel::kVirtualWarpSize; }
};

/// Where the parts of every stage lie in the workgroup's shared words.
struct StageLayout {
  StageLayout(const quantization::Format& format, int products, const MatrixTiling& tiling);

  struct Part {
    int start = 0;
    /// The words of one stage.
    int size = 0;
  };
  /// Lines of 128 codes, by line and then by row, swizzled as kernel/matrix.h asks.
  Part x_codes;
  /// By block, and then by row.
  Part x_scales;
  /// By warp and product, and then as in their buffers.
  Part codes;
  Part scales;
  int end = 0;
};

/// Where the sums wait for the epilogue, in shared words: by segment, product, row of x and row of weights.
/// A lone slice has added up its segments already, and has finished with the stages, so it takes their place.
struct SumsLayout {
  SumsLayout(const fusion::Fusion& fusion, const MatrixTiling& tiling);

  [[nodiscard]] symbolic::Expr at(const symbolic::Expr& segment, int product, const symbolic::Expr& x_row,
                                  const symbolic::Expr& w_row) const {
    return start + ((segment * products + product) * rows + x_row) * stride + w_row;
  }

  int products;
  int rows;
  int stride;
  std::int64_t segments;
  int start = 0;
  /// Of all the workgroup's shared words.
  std::int64_t end = 0;
};

/// None if no tiling fits the target's shared memory.
std::optional<MatrixTiling> choose_matrix_tiling(const fusion::Fusion& fusion, Planner& p);

}  // namespace samebits::schedule
