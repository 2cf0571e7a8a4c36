// Turns operations on 16-bit and 8-bit floats into float32 operations and roundings.
//
// Each narrow value is built in two forms, its exact float32 and its code in memory, and each use picks the
// one that it needs. Dead-code removal then drops the others, so a chain of arithmetic never packs its
// intermediate results, and a value that is only moved keeps its bits, NaN payload included.

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"
#include "math/narrow_dtypes.h"
#include "math/scalar.h"

namespace samebits::kernel {
namespace {

using math::format_of;
using Float = Staged<float>;
using Word = Staged<std::uint32_t>;

/// For a value that is not a narrow float, both are the value itself.
struct Forms {
  Value wide;
  Value code;  ///< of the narrow type where the target converts it natively, else an unsigned integer
};

class NarrowFloats {
 public:
  NarrowFloats(const Kernel& kernel, const Target& target) : kernel_(kernel), target_(target) {}

  Kernel run() {
    copy_declarations(kernel_, builder_);
    for (Memory& memory : builder_.kernel().memories) memory.dtype = code_dtype(memory.dtype);
    for (DType& dtype : builder_.kernel().parameters) dtype = code_dtype(dtype);
    forms_.reserve(kernel_.instructions.size());
    for (const Instruction& instruction : kernel_.instructions) forms_.push_back(lower(instruction));
    return builder_.finish();
  }

 private:
  [[nodiscard]] bool is_native(DType dtype) const {
    return target_.support(dtype).conversion == Support::Native;
  }
  [[nodiscard]] DType code_dtype(DType dtype) const {
    return is_narrow_float(dtype) && !is_native(dtype) ? unsigned_twin(dtype) : dtype;
  }
  [[nodiscard]] const Forms& operand(const Instruction& instruction, int i) const {
    return forms_[instruction.operands[i].id];
  }

  /// The same instruction on one form of its operands.
  Value repeat(Instruction instruction, Value Forms::* form) {
    for (Value& value : instruction.operands) value = forms_[value.id].*form;
    DType& dtype = instruction.type.dtype;
    if (is_narrow_float(dtype)) dtype = form == &Forms::wide ? DType::Float32 : code_dtype(dtype);
    return builder_.append(std::move(instruction));
  }
  Forms repeat_both(const Instruction& instruction) {
    return {repeat(instruction, &Forms::wide), repeat(instruction, &Forms::code)};
  }

  Value code_of(Word bits, DType dtype) {
    return builder_.bitcast(builder_.cast(bits.value(), unsigned_twin(dtype)), code_dtype(dtype));
  }
  Word bits_of(const Forms& forms, DType dtype) {
    return Word(builder_.cast(builder_.bitcast(forms.code, unsigned_twin(dtype)), DType::UInt32));
  }

  Forms from_code(Value code, DType dtype) {
    if (!is_narrow_float(dtype)) return {code, code};
    const math::NarrowFormat format = format_of(dtype);
    if (const auto bits = builder_.constant_bits(code)) {
      const float value = math::widen(math::Scalar(static_cast<std::uint32_t>(*bits)), format).value();
      return {builder_.real({DType::Float32, builder_.type(code).lanes}, value), code};
    }
    if (is_native(dtype)) return {builder_.cast(code, DType::Float32), code};
    const Builder::FlushProof flush_proof(builder_);
    return {math::widen(Word(builder_.cast(code, DType::UInt32)), format).value(), code};
  }

  /// `has_short_nan` promises that a NaN's payload is a bfloat16's, so that rounding cannot carry out of it.
  Forms rounded(Float x, DType dtype, bool has_short_nan = false) {
    if (is_native(dtype)) return from_code(builder_.cast(x.value(), dtype), dtype);
    if (dtype != DType::BFloat16) {
      const Builder::FlushProof flush_proof(builder_);
      const Word code = math::narrow(x, format_of(dtype));
      return {math::widen(code, format_of(dtype)).value(), code_of(code, dtype)};
    }
    const Word bits = bitcast<std::uint32_t>(x);
    Word sum = bits + 0x7FFFU + ((bits >> 16U) & 1U);
    if (!has_short_nan) sum = select(is_nan(x), 0x7FC0'0000U, sum);
    return {bitcast<float>(sum & 0xFFFF'0000U).value(), code_of(sum >> 16U, dtype)};
  }

  /// For a float32 that the narrow type holds exactly.
  Forms exact(Float x, DType dtype) {
    if (dtype != DType::BFloat16 || is_native(dtype)) return {x.value(), rounded(x, dtype).code};
    return {x.value(), code_of(bitcast<std::uint32_t>(x) >> 16U, dtype)};
  }

  /// A float32 that rounds to every narrow type as the value itself does.
  Float stand_in(Value value) {
    switch (builder_.type(value).dtype) {
      case DType::Float64: return math::round_to_odd(Staged<double>(value));
      case DType::Int32: return math::round_to_odd(Staged<std::int32_t>(value));
      case DType::UInt32: return math::round_to_odd(Staged<std::uint32_t>(value));
      case DType::Int64: return math::round_to_odd(Staged<std::int64_t>(value));
      case DType::UInt64: return math::round_to_odd(Staged<std::uint64_t>(value));
      default: return Float(builder_.cast(value, DType::Float32));
    }
  }

  Forms lower_cast(const Instruction& cast) {
    const DType to = cast.type.dtype;
    const Value source = operand(cast, 0).wide;
    if (!is_narrow_float(to)) return from_code(builder_.convert(cast.op, source, to), to);
    Float x = stand_in(source);
    if (cast.op == Op::SaturatingCast) x = minimum(maximum(x, -format_of(to).largest), format_of(to).largest);
    return rounded(x, to);
  }

  Forms next_after(const Forms& from, const Forms& toward, DType dtype) {
    const math::NarrowFormat format = format_of(dtype);
    const Float x(from.wide);
    const Float y(toward.wide);
    const Word bits = bits_of(from, dtype);
    const Word goal = bits_of(toward, dtype);
    const Word neighbour = select((x < y) ^ (bits >= format.sign_bit()), bits + 1U, bits - 1U);
    const Word next = select(x == y, goal, select(x == 0.0F, (goal & format.sign_bit()) | 1U, neighbour));
    return from_code(code_of(select(is_nan(x) | is_nan(y), format.nan(), next), dtype), dtype);
  }

  /// Applies a bitwise operation to a code at its own width, which lets a GPU keep it packed.
  Value mask_code(Op op, Value code, DType dtype, std::uint64_t mask) {
    const Value bits = builder_.bitcast(code, unsigned_twin(dtype));
    const Value masked = builder_.apply(op, {bits, builder_.constant(builder_.type(bits), mask)});
    return builder_.bitcast(masked, code_dtype(dtype));
  }

  Forms lower_elementwise(const Instruction& instruction) {
    const DType dtype = operand_dtype(kernel_, instruction);
    const DType result = instruction.type.dtype;
    const Forms& x = operand(instruction, 0);
    const std::uint32_t sign = is_narrow_float(dtype) ? format_of(dtype).sign_bit() : 0;
    const auto wide = [&] { return repeat(instruction, &Forms::wide); };
    switch (instruction.op) {
      case Op::Cast:
      case Op::SaturatingCast:
      case Op::RawCast: return lower_cast(instruction);
      case Op::Bitcast: return from_code(builder_.bitcast(x.code, code_dtype(result)), result);
      case Op::Where: return repeat_both(instruction);
      case Op::Negative: return {wide(), mask_code(Op::Xor, x.code, dtype, sign)};
      case Op::Abs: return {wide(), mask_code(Op::And, x.code, dtype, sign - 1)};
      case Op::SignBit: return from_code((bits_of(x, dtype) >= sign).value(), result);
      case Op::CopySign: {
        const Word bits = (bits_of(x, dtype) & (sign - 1)) | (bits_of(operand(instruction, 1), dtype) & sign);
        return {wide(), code_of(bits, dtype)};
      }
      case Op::NextAfter: return next_after(x, operand(instruction, 1), dtype);
      case Op::Minimum:
      case Op::Maximum:
      case Op::Floor:
      case Op::Ceil:
      case Op::Trunc:
      case Op::Round: return exact(Float(wide()), dtype);
      case Op::Add:
      case Op::Subtract:
      case Op::Multiply:
        if (is_native(dtype) && target_.support(dtype).arithmetic == Support::Native) {
          return from_code(repeat(instruction, &Forms::code), dtype);
        }
        [[fallthrough]];
      case Op::Divide:
      case Op::Sqrt:
      case Op::Fma:
        // A CPU's NaN is an operand's or the default one, whose low bits are zero. A GPU's may be all ones.
        return rounded(Float(wide()), dtype, !target_.is_gpu());
      default: return result == DType::Bool ? from_code(wide(), result) : rounded(Float(wide()), dtype);
    }
  }

  Forms lower(const Instruction& instruction) {
    const auto is_narrow = [&](Value value) { return is_narrow_float(kernel_[value].type.dtype); };
    if (is_narrow_float(instruction.type.dtype) || std::ranges::any_of(instruction.operands, is_narrow)) {
      switch (instruction.kind) {
        case Kind::Elementwise: return lower_elementwise(instruction);
        case Kind::Concat:
        case Kind::Permute:
        case Kind::Variable:
        case Kind::Read:
        case Kind::Write: return repeat_both(instruction);
        default: break;
      }
    }
    return from_code(repeat(instruction, &Forms::code), instruction.type.dtype);
  }

  const Kernel& kernel_;
  const Target& target_;
  Builder builder_;
  Staging staging_{builder_};
  std::vector<Forms> forms_;
};

}  // namespace

Kernel lower_narrow_floats(Kernel kernel, const Target& target) {
  const bool has_narrow_floats = std::ranges::any_of(kernel.parameters, is_narrow_float) ||
                                 std::ranges::any_of(kernel.memories, is_narrow_float, &Memory::dtype) ||
                                 std::ranges::any_of(kernel.instructions, [](const auto& each) {
                                   return is_narrow_float(each.type.dtype);
                                 });
  return has_narrow_floats ? remove_dead_code(NarrowFloats(kernel, target).run(), target) : std::move(kernel);
}

}  // namespace samebits::kernel
