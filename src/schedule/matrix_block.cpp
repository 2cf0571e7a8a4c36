// The arithmetic of one block of a quantised product, on matrix units.
//
// The units take signed bytes, so the zero point is taken out of the codes as they are unpacked. The sums of
// x's codes times the integers o are a second product, whose weights are o. That leaves the ordinary
// arithmetic units, which are the bottleneck, only the scaling.

#include <algorithm>

#include "kernel/matrix.h"
#include "kernel/staged.h"
#include "schedule/matrix_stage.h"
#include "schedule/unpack.h"

namespace samebits::schedule {
namespace {

class BlockMultiplier {
 public:
  BlockMultiplier(Writer& w, const quantization::Format& format, const MatrixStage& stage, const Expr& lane,
                  int product, int block, int sums)
      : w_(w),
        format_(format),
        stage_(stage),
        quad_(lane % 4),
        product_(product),
        block_(block),
        sums_(sums) {}

  Value add_to(Value partials) {
    Int weighted =
        format_.has_sub_scales() ? scaled_sums() : sums_of([&](int chunk) { return codes(chunk); });
    const Float d(spread(stage_.scale(product_, block_, 0)));
    Float value;
    if (format_.has_offset) {
      const Int offset = sums_of([&](int chunk) { return offsets(chunk); });
      // Such a format has no sub-minima, so these are the plain sums of x's codes.
      if (is_too_wide()) weighted = weighted + offset * 128;
      const Float m(spread(stage_.scale(product_, block_, 1)));
      value = fma(convert<float>(weighted), d, convert<float>(offset) * m);
    } else {
      value = convert<float>(weighted) * d;
    }
    return fma(value, Float(stage_.x_scales(block_)), Float(partials)).value();
  }

 private:
  using Int = kernel::Staged<std::int32_t>;
  using Bytes = kernel::Staged<std::uint32_t>;
  using Float = kernel::Staged<float>;

  static constexpr std::uint32_t kEachByte = 0x0101'0101;
  /// More would hold more registers, and save little waiting.
  static constexpr int kChunksAtOnce = 4;

  /// Whether the codes fit signed bytes only when 128 is taken from each.
  [[nodiscard]] bool is_too_wide() const {
    return format_.low_bits == 8 && format_.coding == quantization::Coding::Unsigned;
  }

  /// From a value for each of the thread's two rows of weights to one for each of its sums.
  Value spread(Value rows) {
    std::vector<int> selection(sums_);
    for (int i = 0; i < sums_; ++i) selection[i] = i / 2 % 2;
    return w_.permute(rows, std::move(selection));
  }

  Value word(const Expr& number) { return stage_.word(product_, block_, number); }

  /// A chunk's integers w, without their sub-scales, as a matrix operand.
  Value codes(int chunk) {
    std::vector<Value> halves;
    for (const int half : {0, 1}) {
      const Value low = word(quad_ + format_.low_word(chunk) + 4 * half % format_.low_bits);
      const Value high =
          format_.high_bits > 0 ? word(format_.high_word(chunk) + half * format_.high_bits / 2) : Value();
      Bytes bytes(unpack_quad(w_, format_, low, high, half, w_.cast(w_.index(quad_), DType::UInt32)));
      // Subtracting from a byte with its top bit set borrows nothing from its neighbour.
      if (format_.zero_point != 0) bytes = bytes + (128 - format_.zero_point) * kEachByte;
      if (format_.zero_point != 0 || is_too_wide()) bytes = bytes ^ 128 * kEachByte;
      halves.push_back(bytes.value());
    }
    return w_.concat(std::move(halves));
  }

  /// Its integers o.
  Value offsets(int chunk) {
    if (!format_.has_sub_minima()) return w_.constant({DType::UInt32, kernel::kMatrixWordsOfA}, kEachByte);
    const Bytes four(word(format_.sub_minimum_word() + chunk / 4));
    const Value repeated = ((four >> 8 * (chunk % 4) & 0xFFU) * kEachByte).value();
    return w_.concat({repeated, repeated});
  }

  template <class Operand>
  Int sums_of(const Operand& operand) {
    Value sums;
    for (int first = 0; first < format_.chunks(); first += kChunksAtOnce) {
      std::vector<Value> operands;
      for (int chunk = first; chunk < std::min(first + kChunksAtOnce, format_.chunks()); ++chunk)
        operands.push_back(operand(chunk));
      sums = stage_.dot(block_ * format_.chunks() + first, w_.concat(std::move(operands)), sums);
    }
    return Int(sums);
  }

  /// A sub-block of half a chunk is multiplied with the other half's weights set to 0.
  Int scaled_sums() {
    const int per_chunk = quantization::kChunk / format_.sub_block;
    const Value zeros = w_.constant({DType::UInt32, 2}, 0);
    Int total = 0;
    for (int chunk = 0; chunk < format_.chunks(); ++chunk) {
      const Value whole = codes(chunk);
      for (int part = 0; part < per_chunk; ++part) {
        const Value own = per_chunk == 1 ? whole
                          : part == 0    ? w_.concat({w_.slice(whole, 0, 2), zeros})
                                         : w_.concat({zeros, w_.slice(whole, 2, 2)});
        const int number = chunk * per_chunk + part;
        const Int four(w_.bitcast(word(format_.sub_scale_word() + number / 4), DType::Int32));
        const Int sub_scale(spread((four << (24 - 8 * (number % 4)) >> 24).value()));
        total = total + Int(stage_.dot(block_ * format_.chunks() + chunk, own)) * sub_scale;
      }
    }
    return total;
  }

  Writer& w_;
  kernel::Staging staging_{w_};
  const quantization::Format& format_;
  const MatrixStage& stage_;
  /// Which quad of each half of a chunk this thread holds.
  Expr quad_;
  int product_;
  int block_;
  int sums_;
};

}  // namespace

Value add_block(Writer& w, const quantization::Format& format, const MatrixStage& stage, const Expr& lane,
                int product, int block, Value partials) {
  return BlockMultiplier(w, format, stage, lane, product, block, w.type(partials).lanes).add_to(partials);
}

}  // namespace samebits::schedule
