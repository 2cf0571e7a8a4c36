#include "schedule/quantized_tile.h"

#include <algorithm>

#include "kernel/staged.h"
#include "schedule/stages.h"
#include "schedule/unpack.h"

namespace samebits::schedule {
namespace {

using quantization::Coding;
using quantization::Format;
using quantization::kChunk;
using quantization::kPanel;
using quantization::kQuadsPerChunk;

class SegmentMultiplier {
 public:
  SegmentMultiplier(Writer& w, const QuantizedProduct& product, const TileWeights& weights, int lanes,
                    std::span<const Expr> rows, const Expr& segment, bool is_brief = false)
      : w_(w),
        product_(product),
        format_(product.format),
        operand_(format_, w.target()),
        segments_(product),
        weights_(weights),
        lanes_(lanes),
        rows_(rows),
        segment_(segment),
        columns_(weights.columns()),
        is_brief_(is_brief) {}

  std::vector<Value> run() {
    const Tile partials = variables(filled(DType::Float32));
    w_.loop(segments_.length(w_, segment_), segments_.longest,
            [&](const Expr& block) { add_block(partials, block); });
    return read(partials);
  }

  /// The block's sums, times the weights' scales but not yet x's.
  std::vector<Value> block_values(const Expr& block) {
    const Tile sums = weighted_sums(block);
    const Tile minimum_sums = format_.has_sub_minima() ? sub_minimum_sums(block) : Tile();
    const auto scales = [&](int which) {
      return tabulate(columns_, [&](int column) { return weights_.scale(column, block, which); });
    };
    const Tile d = scales(0);
    const Tile m = format_.has_offset ? scales(1) : Tile();
    Tile values;
    for (int row = 0; row < std::ssize(rows_); ++row) {
      const bool has_plain_offset = format_.has_offset && !format_.has_sub_minima();
      const Value plain_sum =
          has_plain_offset ? w_.cast(w_.splat(x_sum(row, block, 0), lanes_), DType::Float32) : Value();
      for (int column = 0; column < columns_; ++column) {
        const int i = row * columns_ + column;
        const Float sum = convert<float>(Int(sums[i]));
        const Float value = format_.has_offset
                                ? fma(sum, Float(d[column]),
                                      Float(plain_sum ? plain_sum : minimum_sums[i]) * Float(m[column]))
                                : sum * Float(d[column]);
        values.push_back(value.value());
      }
    }
    return values;
  }

 private:
  using Tile = std::vector<Value>;
  using Int = kernel::Staged<std::int32_t>;
  using Float = kernel::Staged<float>;

  template <class Make>
  static Tile tabulate(std::size_t count, const Make& make) {
    Tile values;
    for (std::size_t i = 0; i < count; ++i) values.push_back(make(static_cast<int>(i)));
    return values;
  }
  /// Calls `visit(i, of_row, of_column)` for each value of the tile. Each row and column is asked once.
  template <class OfRow, class OfColumn, class Visit>
  void for_each_pair(const OfRow& of_row, const OfColumn& of_column, const Visit& visit) {
    const Tile columns = tabulate(columns_, of_column);
    for (int row = 0; row < std::ssize(rows_); ++row) {
      const Value value = of_row(row);
      for (int column = 0; column < columns_; ++column)
        visit(row * columns_ + column, value, columns[column]);
    }
  }

  Tile filled(DType dtype) {
    Tile zeros(rows_.size() * columns_, w_.constant({dtype, lanes_}, 0));
    return zeros;
  }
  Tile variables(const Tile& values) {
    return tabulate(values.size(), [&](int i) { return w_.variable(values[i]); });
  }
  Tile read(const Tile& variables) {
    return tabulate(variables.size(), [&](int i) { return w_.read(variables[i]); });
  }

  /// The place of a block among all of x's.
  [[nodiscard]] Expr x_block(int row, const Expr& block) const {
    return rows_[row] * segments_.blocks + segment_ * segments_.longest + block;
  }
  Value x_sum(int row, const Expr& block, const Expr& sub_block) {
    const Expr number = x_block(row, block) * format_.sub_blocks() + sub_block;
    if (!is_brief_) return w_.load(w_.memory_of(product_.x_sums), w_.index(number));
    const int quads = format_.sub_block / 4;
    const int width = std::min(w_.target().vector_bytes / 4, quads);
    const Value ones = w_.constant({DType::UInt32}, 0x0101'0101);
    Value sum = w_.constant({DType::Int32}, 0);
    for (int first = 0; first < quads; first += width) {
      const Value codes = w_.load(w_.words_of(product_.x_codes), w_.index(number * quads + first), width);
      for (int i = 0; i < width; ++i) sum = w_.dot(ones, w_.extract(codes, i), sum, 1);
    }
    return sum;
  }

  /// Starts the sums of a sub-block at what takes the zero point out of them.
  Tile start_sums(const Expr& block, const Expr& sub_block) {
    if (operand_.zero_point == 0) return filled(DType::Int32);
    Tile sums;
    for (int row = 0; row < std::ssize(rows_); ++row) {
      const Int start = Int(x_sum(row, block, sub_block)) * -operand_.zero_point;
      sums.insert(sums.end(), columns_, w_.splat(start.value(), lanes_));
    }
    return sums;
  }

  /// Adds the products of `count` quads of the chunk, from `first` on.
  void add_quads(Tile& sums, const WeightChunk& chunk, int first, int count) {
    // A GPU thread loads several quads of x at once. A CPU repeats each across the lanes as it loads it.
    const int width = w_.target().is_gpu() ? std::min(w_.target().vector_bytes / 4, count) : 1;
    const auto load_x = [&](int row, int j) {
      const Expr start = (x_block(row, chunk.block) * format_.chunks() + chunk.number) * kQuadsPerChunk;
      return w_.load(w_.words_of(product_.x_codes), w_.index(start + j), width);
    };
    Tile loaded(rows_.size());
    for (int step = 0; step < count; ++step) {
      // Two quads that share a word come together, unless x's loads set the order.
      const bool pairs_nibbles = format_.low_bits == 4 && count == kQuadsPerChunk && width == 1;
      const int j = pairs_nibbles ? step / 2 + step % 2 * 4 : first + step;
      const auto x_quad = [&](int row) {
        if (j % width == 0) loaded[row] = load_x(row, j);
        return w_.splat(w_.extract(loaded[row], j % width), lanes_);
      };
      for_each_pair(
          x_quad, [&](int column) { return weights_.quad(column, chunk, j); },
          [&](int i, Value x, Value codes) { sums[i] = w_.dot(codes, x, sums[i], operand_.largest); });
    }
  }

  void add_chunk(const Tile& totals, const WeightChunk& chunk) {
    weights_.prefetch(chunk);
    if (!format_.has_sub_scales()) {
      Tile sums = read(totals);
      add_quads(sums, chunk, 0, kQuadsPerChunk);
      for (std::size_t i = 0; i < sums.size(); ++i) w_.write(totals[i], sums[i]);
      return;
    }
    const int sub_blocks = kChunk / format_.sub_block;
    const int quads = kQuadsPerChunk / sub_blocks;
    for (int sub_block = 0; sub_block < sub_blocks; ++sub_block) {
      Tile sums = start_sums(chunk.block, chunk.number * sub_blocks + sub_block);
      add_quads(sums, chunk, sub_block * quads, quads);
      const Tile scales =
          tabulate(columns_, [&](int column) { return weights_.sub_scale(column, chunk, sub_block); });
      for (std::size_t i = 0; i < sums.size(); ++i)
        w_.write(totals[i], (Int(w_.read(totals[i])) + Int(sums[i]) * Int(scales[i % columns_])).value());
    }
  }

  template <class Body>
  void for_each_chunk(const Body& body) {
    if (!is_brief_) return w_.loop(format_.chunks(), body);
    for (int number = 0; number < format_.chunks(); ++number) body(Expr(number));
  }

  /// The block's sums of x's codes times the weights' integers w.
  Tile weighted_sums(const Expr& block) {
    const Tile totals = variables(format_.has_sub_scales() ? filled(DType::Int32) : start_sums(block, 0));
    for_each_chunk([&](const Expr& number) { add_chunk(totals, {block, number}); });
    return read(totals);
  }

  /// Its sums of x's codes times their sub-minima. They stay below 2**24, so floats hold them exactly.
  Tile sub_minimum_sums(const Expr& block) {
    const Tile totals = variables(filled(DType::Float32));
    for_each_chunk([&](const Expr& number) {
      for_each_pair(
          [&](int row) { return w_.cast(w_.splat(x_sum(row, block, number), lanes_), DType::Float32); },
          [&](int column) { return weights_.sub_minimum(column, {block, number}); },
          [&](int i, Value sum, Value minimum) {
            const Float total(w_.read(totals[i]));
            w_.write(totals[i], (w_.target().has_exact_fma ? fma(Float(sum), Float(minimum), total)
                                                           : Float(sum) * Float(minimum) + total)
                                    .value());
          });
    });
    return read(totals);
  }

  void add_block(const Tile& partials, const Expr& block) {
    const Tile values = block_values(block);
    for (int row = 0; row < std::ssize(rows_); ++row) {
      const Float s(w_.load(w_.memory_of(product_.x_scales), w_.index(x_block(row, block))));
      for (int i = row * columns_; i < (row + 1) * columns_; ++i)
        w_.write(partials[i], fma(Float(values[i]), s, Float(w_.read(partials[i]))).value());
    }
  }

  Writer& w_;
  kernel::Staging staging_{w_};
  const QuantizedProduct& product_;
  const Format& format_;
  DotOperand operand_;
  Segments segments_;
  const TileWeights& weights_;
  int lanes_;
  std::span<const Expr> rows_;
  Expr segment_;
  int columns_;
  bool is_brief_;
};

}  // namespace

DotOperand::DotOperand(const Format& format, const Target& target) : zero_point(format.zero_point) {
  switch (format.coding) {
    case Coding::Signed: largest = kernel::kSignedBytes; break;
    case Coding::Unsigned: largest = (1 << (format.low_bits + format.high_bits)) - 1; break;
    case Coding::E2M1: largest = std::ranges::max(quantization::kE2M1Codes); break;
  }
  // Legalisation would flip them too, but it lacks the sums of x, and spends a second dot on them.
  if (largest == kernel::kSignedBytes && target.dot_instruction == DotInstruction::Unsigned) {
    is_flipped = true;
    largest = 255;
    zero_point += 128;
  } else if (largest > 127 && target.dot_instruction == DotInstruction::Signed) {
    is_flipped = true;
    largest = kernel::kSignedBytes;
    zero_point -= 128;
  }
}

Segments::Segments(const QuantizedProduct& product)
    : blocks(product.k / product.format.block),
      longest(std::min<std::int64_t>(blocks, quantization::kSegment / product.format.block)),
      count((blocks + longest - 1) / longest) {}

Expr Segments::length(Writer& w, const Expr& segment) const {
  return blocks % longest == 0 ? longest : w.clamp(blocks - segment * longest, longest + 1);
}

Expr expert_count(const QuantizedProduct& product, const fusion::Buffer& codes) {
  if (!product.experts) return 1;
  return codes.size / (symbolic::divide_up(product.n, kPanel) * kPanel * Segments(product).blocks *
                       product.format.words());
}

StoredWeights::StoredWeights(Writer& w, std::span<const WeightColumn> columns, int lanes, const Expr& segment,
                             int prefetch_lines)
    : w_(w),
      columns_(columns),
      format_(columns.front().product->format),
      segments_(*columns.front().product),
      lanes_(lanes),
      first_block_(segment * segments_.longest),
      prefetch_lines_(prefetch_lines) {}

Value StoredWeights::address(int column, const Expr& block, int items, const Expr& item) const {
  const auto& [product, expert, panel, row] = columns_[column];
  const Expr position =
      (expert * symbolic::divide_up(product->n, kPanel) + panel) * segments_.blocks + first_block_ + block;
  return w_.index((position * items + item) * kPanel + row);
}

Value StoredWeights::word(int column, const Expr& block, const Expr& number) const {
  return w_.load(w_.memory_of(columns_[column].product->codes),
                 address(column, block, format_.words(), number), lanes_);
}

Value StoredWeights::quad(int column, const WeightChunk& chunk, int j) const {
  const Value low = word(column, chunk.block, chunk.number * format_.low_bits + j % format_.low_bits);
  const Expr high_word = chunk.number * format_.high_bits + format_.high_word(0) + j * format_.high_bits / 8;
  const Value high = format_.high_bits > 0 ? word(column, chunk.block, high_word) : Value();
  const Value codes = unpack_quad(w_, format_, low, high, j / 4, w_.integer({DType::UInt32}, j % 4));
  if (!DotOperand(format_, w_.target()).is_flipped) return codes;
  return w_.map(Op::Xor, {codes, w_.constant({DType::UInt32}, 0x8080'8080U)});
}

Value StoredWeights::signed_byte(int column, const Expr& block, int first_word, const Expr& number) const {
  using Int = kernel::Staged<std::int32_t>;
  const kernel::Staging staging(w_);
  const Int bytes(w_.bitcast(word(column, block, number / 4 + first_word), DType::Int32));
  return (bytes << Int(w_.cast(w_.index(24 - number % 4 * 8), DType::Int32)) >> 24).value();
}

Value StoredWeights::sub_scale(int column, const WeightChunk& chunk, int i) const {
  return signed_byte(column, chunk.block, format_.sub_scale_word(),
                     chunk.number * (kChunk / format_.sub_block) + i);
}

Value StoredWeights::sub_minimum(int column, const WeightChunk& chunk) const {
  return w_.cast(signed_byte(column, chunk.block, format_.sub_minimum_word(), chunk.number), DType::Float32);
}

Value StoredWeights::scale(int column, const Expr& block, int which) const {
  const MemoryId scales = w_.memory_of(columns_[column].product->scales);
  return unpack_scale(w_, w_.load(scales, address(column, block, format_.scale_count(), which), lanes_));
}

void StoredWeights::prefetch(const WeightChunk& chunk) const {
  if (prefetch_lines_ == 0) return;
  // A panel's word is one cache line. Each chunk asks for its share of the block's.
  const int lines = (format_.words() + format_.chunks() - 1) / format_.chunks();
  const int blocks_ahead = (prefetch_lines_ + format_.words() - 1) / format_.words();
  for (int column = 0; column < columns(); ++column) {
    const QuantizedProduct& product = *columns_[column].product;
    for (int line = 0; line < lines; ++line) {
      const Expr ahead = chunk.number * lines + line + prefetch_lines_;
      w_.prefetch(w_.memory_of(product.codes), address(column, chunk.block, format_.words(), ahead));
    }
    w_.prefetch(w_.memory_of(product.scales),
                address(column, chunk.block + blocks_ahead, format_.scale_count(), 0));
  }
}

std::vector<Value> multiply_segment(Writer& w, const QuantizedProduct& product, const TileWeights& weights,
                                    int lanes, std::span<const Expr> rows, const Expr& segment) {
  const kernel::Builder::FlushProof flush_proof(w);  // since tiny scales count as 0
  return SegmentMultiplier(w, product, weights, lanes, rows, segment).run();
}

std::vector<Value> multiply_block(Writer& w, const QuantizedProduct& product, const TileWeights& weights,
                                  std::span<const Expr> rows, const Expr& block, bool is_brief) {
  const kernel::Builder::FlushProof flush_proof(w);
  return SegmentMultiplier(w, product, weights, 1, rows, 0, is_brief).block_values(block);
}

void run_epilogue(Writer& w, const Fusion& fusion, const Expr& x_row, const Expr& w_row,
                  std::span<const Value> products) {
  Evaluator point = Evaluator(w, fusion).at(fusion.x_loops, x_row).at(fusion.w_loops, w_row);
  point.restrict_to(w.below(w_row, fusion.products.front().n));
  for (std::size_t i = 0; i < products.size(); ++i) point.set(fusion.products[i].term, products[i]);
  Work{fusion.checks, fusion.stores}.run(point);
}

}  // namespace samebits::schedule
