#pragma once

#include <span>
#include <vector>

#include "schedule/matrix_tiling.h"
#include "schedule/writer.h"

/// The operands of a quantised product on matrix units, on their way through shared memory.
namespace samebits::schedule {

/// What a thread works on.
struct MatrixPlace {
  Expr slice;
  /// In its slice.
  Expr warp;
  /// In its warp.
  Expr lane;
  Expr first_x_row;
  Expr x_rows;
  Expr panel;
};

/// One stage of the thread's slice. A thread of a warp multiplies rows `2 * (lane / 4)` and the next of its
/// panel, so a value of weights has those two lanes.
class MatrixStage {
 public:
  MatrixStage(Writer& w, std::span<const fusion::QuantizedProduct> products, const MatrixTiling& tiling,
              const MatrixPlace& place, MemoryId shared, const Expr& number_in_ring);

  /// Starts this thread's share of the copies, for the stretch of K that begins at `first_block`.
  void fill(const Expr& first_block) const;

  /// A word of a block's codes; see core/quantization.h.
  [[nodiscard]] Value word(int product, int block, const Expr& number) const;
  /// As float32: d for 0, and m for 1.
  [[nodiscard]] Value scale(int product, int block, int which) const;
  /// The scale of x for each of the thread's sums.
  [[nodiscard]] Value x_scales(int block) const;
  /// Adds to `sums`, or to 0, the products of x's chunks from `first_chunk` on with `a`, which has a matrix
  /// operand for each.
  [[nodiscard]] Value dot(int first_chunk, Value a, Value sums = {}) const;

 private:
  [[nodiscard]] Expr start_of(const StageLayout::Part& part) const {
    return part.start + number_ * part.size;
  }
  /// Where a part that has `words` for each block keeps this warp's panel.
  [[nodiscard]] Expr panel_in(const StageLayout::Part& part, int product, int words) const;
  /// Whether the stage's block is before the end of K.
  [[nodiscard]] Value exists(const Expr& first_block, const Expr& block) const;
  void copy_panel(const StageLayout::Part& part, int product, fusion::BufferId buffer, int words,
                  const Expr& first_block) const;
  void copy_x_codes(const Expr& first_block) const;
  void copy_x_scales(const Expr& first_block) const;

  Writer& w_;
  std::span<const fusion::QuantizedProduct> products_;
  const quantization::Format& format_;
  const MatrixTiling& tiling_;
  const MatrixPlace& place_;
  StageLayout layout_;
  MemoryId shared_;
  /// Among the stages of all slices.
  Expr number_;
  /// Of a whole row.
  std::int64_t blocks_;
};

/// Adds a block of one product to the thread's partial sums, which are laid out as a TileDot's.
Value add_block(Writer& w, const quantization::Format& format, const MatrixStage& stage, const Expr& lane,
                int product, int block, Value partials);

}  // namespace samebits::schedule
