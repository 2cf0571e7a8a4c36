#include "schedule/matrix_stage.h"

#include "kernel/matrix.h"
#include "schedule/unpack.h"

namespace samebits::schedule {
namespace {

/// The words of the widest copy.
constexpr int kCopyWords = 4;
constexpr int kChunksPerLine = kernel::kTileWords / quantization::kQuadsPerChunk;

/// Deals `count` pieces out to `threads` threads, and calls `copy(piece, is_piece)` for this one's.
template <class Copy>
void for_own_pieces(Writer& w, int count, const Expr& thread, int threads, const Copy& copy) {
  for (int first = 0; first < count; first += threads) copy(thread + first, w.below(thread + first, count));
}

}  // namespace

MatrixStage::MatrixStage(Writer& w, std::span<const fusion::QuantizedProduct> products,
                         const MatrixTiling& tiling, const MatrixPlace& place, MemoryId shared,
                         const Expr& number_in_ring)
    : w_(w),
      products_(products),
      format_(products.front().format),
      tiling_(tiling),
      place_(place),
      layout_(format_, static_cast<int>(products.size()), tiling),
      shared_(shared),
      number_(place.slice * tiling.depth + number_in_ring),
      blocks_(products.front().k / format_.block) {}

Expr MatrixStage::panel_in(const StageLayout::Part& part, int product, int words) const {
  return start_of(part) + (place_.warp * std::ssize(products_) + product) * (tiling_.blocks * words);
}

Value MatrixStage::exists(const Expr& first_block, const Expr& block) const {
  return blocks_ % tiling_.blocks == 0 ? Value() : w_.below(first_block + block, blocks_);
}

void MatrixStage::fill(const Expr& first_block) const {
  for (int i = 0; i < std::ssize(products_); ++i) {
    copy_panel(layout_.codes, i, products_[i].codes, code_words(format_), first_block);
    copy_panel(layout_.scales, i, products_[i].scales, scale_words(format_), first_block);
  }
  copy_x_codes(first_block);
  copy_x_scales(first_block);
}

void MatrixStage::copy_panel(const StageLayout::Part& part, int product, fusion::BufferId buffer, int words,
                             const Expr& first_block) const {
  const Expr from = (place_.panel * blocks_ + first_block) * words;
  const Expr to = panel_in(part, product, words);
  for_own_pieces(w_, tiling_.blocks * words / kCopyWords, place_.lane, kernel::kVirtualWarpSize,
                 [&](const Expr& piece, Value is_piece) {
                   const Expr word = piece * kCopyWords;
                   w_.only_if(w_.both(is_piece, exists(first_block, word / words)), [&] {
                     w_.copy_async(shared_, w_.index(to + word), w_.words_of(buffer), w_.index(from + word),
                                   kCopyWords);
                   });
                 });
}

// Rows past the end of x are not copied. Whatever stands in their place only reaches their own results.
void MatrixStage::copy_x_codes(const Expr& first_block) const {
  constexpr int kPiecesPerLine = kernel::kTileWords / kCopyWords;
  const int block_words = format_.block / 4;
  const Expr thread = place_.warp * kernel::kVirtualWarpSize + place_.lane;
  for (int line = 0; line < tiling_.blocks * format_.chunks() / kChunksPerLine; ++line) {
    for_own_pieces(
        w_, tiling_.rows * kPiecesPerLine, thread, tiling_.slice_threads(),
        [&](const Expr& piece, Value is_piece) {
          const Expr row = piece / kPiecesPerLine;
          const Expr x_row = place_.first_x_row + row;
          const Expr word = line * kernel::kTileWords + piece % kPiecesPerLine * kCopyWords;
          const Expr swizzled =
              w_.bind(w_.apply(Op::Xor, {w_.index(piece % kPiecesPerLine), w_.index(row % kPiecesPerLine)}),
                      kPiecesPerLine);
          const Expr to = start_of(layout_.x_codes) + (line * tiling_.rows + row) * kernel::kTileWords +
                          swizzled * kCopyWords;
          const Value is_wanted =
              w_.both(w_.below(x_row, place_.x_rows), exists(first_block, word / block_words));
          w_.only_if(w_.both(is_piece, is_wanted), [&] {
            w_.copy_async(shared_, w_.index(to), w_.words_of(products_.front().x_codes),
                          w_.index((x_row * blocks_ + first_block) * block_words + word), kCopyWords);
          });
        });
  }
}

void MatrixStage::copy_x_scales(const Expr& first_block) const {
  const Expr thread = place_.warp * kernel::kVirtualWarpSize + place_.lane;
  for_own_pieces(w_, tiling_.rows * tiling_.blocks, thread, tiling_.slice_threads(),
                 [&](const Expr& piece, Value is_piece) {
                   const Expr row = piece / tiling_.blocks;
                   const Expr block = piece % tiling_.blocks;
                   const Expr x_row = place_.first_x_row + row;
                   const Value is_wanted =
                       w_.both(w_.below(x_row, place_.x_rows), exists(first_block, block));
                   w_.only_if(w_.both(is_piece, is_wanted), [&] {
                     w_.copy_async(shared_, w_.index(start_of(layout_.x_scales) + block * tiling_.rows + row),
                                   w_.words_of(products_.front().x_scales),
                                   w_.index(x_row * blocks_ + first_block + block), 1);
                   });
                 });
}

Value MatrixStage::word(int product, int block, const Expr& number) const {
  const Expr first = panel_in(layout_.codes, product, code_words(format_)) +
                     (number + block * format_.words()) * quantization::kPanel;
  return w_.load(shared_, w_.index(first + place_.lane / 4 * 2), 2);
}

Value MatrixStage::scale(int product, int block, int which) const {
  const DType dtype = format_.scale_dtype;
  const int bits = bit_width(dtype);
  const int words = scale_words(format_);
  const Expr first_bit = place_.lane / 4 * 2 * bits;
  const Value index = w_.index(panel_in(layout_.scales, product, words) + block * words +
                               which * words / format_.scale_count() + first_bit / 32);
  if (bits == 32) return unpack_scale(w_, w_.bitcast(w_.load(shared_, index, 2), dtype));
  const Value shifts = w_.cast(w_.index(first_bit % 32 + Writer::lane(2) * bits), DType::UInt32);
  const Value pair = w_.map(Op::RawShiftRight, {w_.load(shared_, index), shifts});
  return unpack_scale(w_, w_.bitcast(w_.cast(pair, integer_dtype(bits, false)), dtype));
}

Value MatrixStage::x_scales(int block) const {
  const Expr first = start_of(layout_.x_scales) + block * tiling_.rows + place_.lane % 4 * 2;
  std::vector<Value> parts;
  for (int row = 0; row < tiling_.rows; row += kernel::kMatrixColumns)
    parts.insert(parts.end(), 2, w_.bitcast(w_.load(shared_, w_.index(first + row), 2), DType::Float32));
  return w_.concat(std::move(parts));
}

Value MatrixStage::dot(int first_chunk, Value a, Value sums) const {
  std::vector<int> offsets;
  for (int chunk = first_chunk; chunk < first_chunk + w_.type(a).lanes / kernel::kMatrixWordsOfA; ++chunk) {
    offsets.push_back(chunk / kChunksPerLine * tiling_.rows * kernel::kTileWords +
                      chunk % kChunksPerLine * quantization::kQuadsPerChunk);
  }
  const Value tile = w_.index(start_of(layout_.x_codes));
  return tiling_.uses_tile_dot ? w_.tile_dot(shared_, tile, std::move(offsets), tiling_.rows, a, sums)
                               : kernel::tile_dot_by_warp(w_, shared_, tile, offsets, tiling_.rows, a, sums);
}

}  // namespace samebits::schedule
