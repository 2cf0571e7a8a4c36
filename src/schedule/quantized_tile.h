#pragma once

#include <span>
#include <vector>

#include "schedule/evaluator.h"

/// The arithmetic of a quantised product on a register tile, which the CPU and the portable GPU schedule
/// share. A tile has rows of x and columns. A column is a whole panel of weights on a CPU, with a row in each
/// lane, and one row of weights on a GPU. Its values are listed row by row.
namespace samebits::schedule {

using fusion::QuantizedProduct;

/// How a format's codes enter the target's dot instruction.
struct DotOperand {
  DotOperand(const quantization::Format& format, const Target& target);

  /// Whether each code's top bit is flipped, which trades signed bytes for unsigned ones or the reverse.
  bool is_flipped = false;
  /// As `Builder::dot` takes it.
  int largest = 0;
  int zero_point = 0;
};

/// The blocks of a row are cut into segments, of which the last may be short.
struct Segments {
  explicit Segments(const QuantizedProduct& product);

  /// The blocks in this segment.
  [[nodiscard]] Expr length(Writer& w, const Expr& segment) const;

  std::int64_t blocks;
  /// The blocks of the longest.
  std::int64_t longest;
  std::int64_t count;
};

/// The matrices in the product's buffer of codes.
Expr expert_count(const QuantizedProduct& product, const fusion::Buffer& codes);

/// A chunk of a segment.
struct WeightChunk {
  Expr block;
  Expr number;  ///< in its block
};

/// One segment of the weights of a tile's columns, unpacked.
class TileWeights {
 public:
  virtual ~TileWeights() = default;

  [[nodiscard]] virtual int columns() const = 0;
  /// The codes of quad `j`, as DotOperand describes them.
  [[nodiscard]] virtual Value quad(int column, const WeightChunk& chunk, int j) const = 0;
  /// The int32 sub-scale of the chunk's sub-block `i`.
  [[nodiscard]] virtual Value sub_scale(int column, const WeightChunk& chunk, int i) const = 0;
  /// As float32. A format with sub-minima has one for each chunk.
  [[nodiscard]] virtual Value sub_minimum(int column, const WeightChunk& chunk) const = 0;
  /// As float32: d for 0, and m for 1.
  [[nodiscard]] virtual Value scale(int column, const Expr& block, int which) const = 0;
  /// Asks for memory that will be needed some time after this chunk.
  virtual void prefetch(const WeightChunk& chunk) const = 0;
};

struct WeightColumn {
  const QuantizedProduct* product;
  Expr expert;
  Expr panel;
  /// The row of the first lane, within the panel.
  Expr row;
};

/// Unpacks weights from their buffers each time that they are asked for.
class StoredWeights final : public TileWeights {
 public:
  /// `prefetch_lines` is how far `prefetch` looks ahead in each column's codes; with 0 it does nothing.
  StoredWeights(Writer& w, std::span<const WeightColumn> columns, int lanes, const Expr& segment,
                int prefetch_lines = 0);

  [[nodiscard]] int columns() const override { return static_cast<int>(columns_.size()); }
  [[nodiscard]] Value quad(int column, const WeightChunk& chunk, int j) const override;
  [[nodiscard]] Value sub_scale(int column, const WeightChunk& chunk, int i) const override;
  [[nodiscard]] Value sub_minimum(int column, const WeightChunk& chunk) const override;
  [[nodiscard]] Value scale(int column, const Expr& block, int which) const override;
  void prefetch(const WeightChunk& chunk) const override;

 private:
  /// The index of item `item` in a buffer that has `items` for each block of each row.
  [[nodiscard]] Value address(int column, const Expr& block, int items, const Expr& item) const;
  [[nodiscard]] Value word(int column, const Expr& block, const Expr& number) const;
  [[nodiscard]] Value signed_byte(int column, const Expr& block, int first_word, const Expr& number) const;

  Writer& w_;
  std::span<const WeightColumn> columns_;
  quantization::Format format_;
  Segments segments_;
  int lanes_;
  Expr first_block_;
  int prefetch_lines_;
};

/// The tile's partial sums over one segment, for these rows of x.
std::vector<Value> multiply_segment(Writer& w, const QuantizedProduct& product, const TileWeights& weights,
                                    int lanes, std::span<const Expr> rows, const Expr& segment);

/// The tile's terms for one block, before they are multiplied by x's scale. `weights` are those of the first
/// segment, and `block` counts from its start. A kernel that `is_brief` is bound by latency: it unrolls the
/// block, and adds up x's codes itself, which saves the kernel that would.
std::vector<Value> multiply_block(Writer& w, const QuantizedProduct& product, const TileWeights& weights,
                                  std::span<const Expr> rows, const Expr& block, bool is_brief);

/// Runs the rest of the fusion at a row of x and a row of the weights, where its products have these values.
/// `w_row` may have lanes, and reach into the padding of the last panel.
void run_epilogue(Writer& w, const Fusion& fusion, const Expr& x_row, const Expr& w_row,
                  std::span<const Value> products);

}  // namespace samebits::schedule
