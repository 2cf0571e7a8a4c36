// The dot product of packed bytes in LLVM IR. Legalisation has cut each one to the size of a register.

#include <array>
#include <bit>

#include "emit/llvm_writer.h"

namespace samebits::emit::llvm {
namespace {

// x86's intrinsics, for registers of 16, 32 and 64 bytes.
using ByWidth = std::array<std::string_view, 3>;
constexpr ByWidth kMultiplyQuads{"x86.avx512.vpdpbusd.128", "x86.avx512.vpdpbusd.256",
                                 "x86.avx512.vpdpbusd.512"};
constexpr ByWidth kMultiplyBytePairs{"x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw",
                                     "x86.avx512.pmaddubs.w.512"};
constexpr ByWidth kMultiplyShortPairs{"x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd", "x86.avx512.pmaddw.d.512"};

class DotWriter {
 public:
  DotWriter(Writer& out, const kernel::Instruction& dot)
      : out_(out),
        a_(out[dot.operands[0]]),
        b_(out[dot.operands[1]]),
        accumulator_(out[dot.operands[2]]),
        largest_(static_cast<int>(dot.immediate)),
        bytes_{DType::Int8, 4 * dot.type.lanes},
        shorts_{DType::Int16, 2 * dot.type.lanes},
        ints_(dot.type) {}

  std::string write() {
    switch (out_.target.dot_instruction) {
      case DotInstruction::Signed:
        return call(ints_, "aarch64.neon.sdot.v4i32.v16i8", {accumulator_, as(bytes_, a_), as(bytes_, b_)})
            .name;
      case DotInstruction::Unsigned: return call(ints_, sized(kMultiplyQuads), {accumulator_, a_, b_}).name;
      case DotInstruction::BytePairs:
        if (largest_ != kernel::kSignedBytes && pair_bound() <= kShortBound) return by_byte_pairs();
        [[fallthrough]];
      default: return by_short_pairs();
    }
  }

 private:
  /// The magnitude of the lowest int16. A bound on a sum of products is reached only by a negative one, since
  /// a signed byte goes down to -128 but only up to 127.
  static constexpr int kShortBound = 1 << 15;

  [[nodiscard]] int pair_bound() const { return 2 * 128 * largest_; }
  [[nodiscard]] std::string_view sized(const ByWidth& names) const {
    return names[std::countr_zero(static_cast<unsigned>(ints_.lanes / 4))];
  }

  Operand call(kernel::Type result, std::string_view intrinsic, std::initializer_list<Operand> operands) {
    std::vector<std::string> arguments;
    for (const Operand& operand : operands) arguments.push_back(to_string(operand));
    return {result, out_.call(type_name(result), intrinsic, arguments)};
  }
  Operand as(kernel::Type type, const Operand& x) {
    return {type, out_.define("bitcast ", x, " to ", type_name(type))};
  }
  Operand apply(std::string_view instruction, const Operand& x, const Operand& y) {
    return {x.type, out_.define(instruction, ' ', x, ", ", y.name)};
  }
  Operand short_constant(std::uint64_t bits) { return {shorts_, write_constant(out_, shorts_, bits)}; }

  /// A Dot that accumulates onto another adds to its int16 sums while they cannot overflow. LLVM then drops
  /// the earlier one's widening, unless something else uses it.
  std::string by_byte_pairs() {
    ShortSums sums{accumulator_, call(shorts_, sized(kMultiplyBytePairs), {as(bytes_, a_), as(bytes_, b_)}),
                   pair_bound()};
    const auto found = out_.short_sums.find(accumulator_.name);
    if (found != out_.short_sums.end() && found->second.bound + sums.bound <= kShortBound) {
      const ShortSums& earlier = found->second;
      sums = {earlier.start, apply("add", earlier.pairs, sums.pairs), earlier.bound + sums.bound};
    }
    const Operand widened = call(ints_, sized(kMultiplyShortPairs), {sums.pairs, short_constant(1)});
    std::string name = apply("add", sums.start, widened).name;
    out_.short_sums.emplace(name, std::move(sums));
    return name;
  }

  /// The even bytes, then the odd ones, each extended to 16 bits.
  std::array<Operand, 2> extended(const Operand& words, bool is_signed) {
    const Operand shorts = as(shorts_, words);
    const Operand eight = short_constant(8);
    const std::string_view shift = is_signed ? "ashr" : "lshr";
    return {apply(shift, apply("shl", shorts, eight), eight), apply(shift, shorts, eight)};
  }

  std::string by_short_pairs() {
    const std::array a = extended(a_, largest_ == kernel::kSignedBytes);
    const std::array b = extended(b_, true);
    Operand sum = accumulator_;
    for (const int i : {0, 1}) sum = apply("add", sum, call(ints_, sized(kMultiplyShortPairs), {a[i], b[i]}));
    return sum.name;
  }

  Writer& out_;
  Operand a_;
  Operand b_;
  Operand accumulator_;
  int largest_;
  kernel::Type bytes_;
  kernel::Type shorts_;
  kernel::Type ints_;
};

}  // namespace

std::string write_dot(Writer& out, const kernel::Instruction& instruction) {
  return DotWriter(out, instruction).write();
}

}  // namespace samebits::emit::llvm
