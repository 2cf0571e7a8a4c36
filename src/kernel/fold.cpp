#include "kernel/fold.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace samebits::kernel {
namespace {

using Bits = std::optional<std::uint64_t>;

std::uint64_t all_ones(DType dtype) { return dtype == DType::Bool ? 1 : bit_mask(dtype); }

std::uint64_t extended(std::uint64_t bits, DType dtype) {
  return is_signed_integer(dtype) ? static_cast<std::uint64_t>(signed_value(bits, dtype)) : bits;
}

/// An operation on integers or bools. The caller wraps the result.
Bits evaluate(Op op, DType dtype, std::uint64_t a, std::uint64_t b) {
  const std::uint64_t flip = is_signed_integer(dtype) ? lowest_bits(dtype) : 0;
  const bool is_less = (a ^ flip) < (b ^ flip);
  const bool are_natural = ((a | b) & flip) == 0;
  const bool is_valid_count = b < static_cast<std::uint64_t>(bit_width(dtype));
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Negative: return -a;
    case Op::Abs: return (a & flip) != 0 ? -a : a;
    case Op::Minimum: return is_less ? a : b;
    case Op::Maximum: return is_less ? b : a;
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return is_less;
    case Op::LessEqual: return is_less || a == b;
    case Op::Greater: return !is_less && a != b;
    case Op::GreaterEqual: return !is_less;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return ~a;
    case Op::Quotient:
    case Op::FloorDivide: return are_natural && b != 0 ? Bits(a / b) : std::nullopt;
    case Op::Residue:
    case Op::Remainder: return are_natural && b != 0 ? Bits(a % b) : std::nullopt;
    case Op::ShiftLeft:
    case Op::RawShiftLeft: return is_valid_count ? Bits(a << b) : std::nullopt;
    case Op::ShiftRight:
    case Op::RawShiftRight:
      if (!is_valid_count) return std::nullopt;
      return flip != 0 ? static_cast<std::uint64_t>(signed_value(a, dtype) >> b) : a >> b;
    default: return std::nullopt;
  }
}

bool commutes(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::And || op == Op::Or || op == Op::Xor;
}

/// `x op constant`, for integers and bools.
Value fold_identity(Builder& builder, Op op, Value x, std::uint64_t bits) {
  const Type type = builder.type(x);
  const std::uint64_t ones = all_ones(type.dtype);
  const auto neutral_or_absorbing = [&](std::uint64_t neutral, std::uint64_t absorbing) {
    if (bits == absorbing) return builder.constant(type, absorbing);
    return bits == neutral ? x : Value{};
  };
  switch (op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Xor:
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::RawShiftLeft:
    case Op::RawShiftRight: return bits == 0 ? x : Value{};
    case Op::Multiply: return neutral_or_absorbing(1, 0);
    case Op::And: return neutral_or_absorbing(ones, 0);
    case Op::Or: return neutral_or_absorbing(0, ones);
    case Op::Quotient:
    case Op::FloorDivide: return bits == 1 ? x : Value{};
    case Op::Residue:
    case Op::Remainder: return bits == 1 ? builder.constant(type, 0) : Value{};
    default: return {};
  }
}

bool is_well_typed(const Builder& builder, const Instruction& instruction) {
  std::array<DType, 3> dtypes{};
  if (instruction.operands.size() > dtypes.size()) return false;
  std::size_t count = 0;
  for (const Value operand : instruction.operands) {
    const Type type = builder.type(operand);
    if (type.lanes != instruction.type.lanes) return false;
    dtypes[count++] = type.dtype;
  }
  return fits_signature(instruction.op, std::span(dtypes).first(count), instruction.type.dtype);
}

Value fold_bitcast(Builder& builder, const Instruction& bitcast) {
  const Instruction& source = builder.definition(bitcast.operands[0]);
  if (source.kind != Kind::Elementwise || source.op != Op::Bitcast) return {};
  const Value origin = source.operands[0];
  if (builder.type(origin) == bitcast.type) return origin;
  const bool keeps_lanes = builder.type(origin).lanes == source.type.lanes &&
                           is_well_typed(builder, source) && is_well_typed(builder, bitcast);
  return keeps_lanes ? builder.bitcast(origin, bitcast.type.dtype) : Value{};
}

Value fold_elementwise(Builder& builder, const Instruction& instruction) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  if (instruction.operands.empty()) return {};
  if (op == Op::Bitcast) {
    if (const Value folded = fold_bitcast(builder, instruction)) return folded;
  }
  const Value x = instruction.operands.front();
  const Value y = instruction.operands.back();
  const Bits a = builder.constant_bits(x);
  const Bits b = builder.constant_bits(y);
  if ((!a && !b) || !is_well_typed(builder, instruction)) return {};

  const DType dtype = builder.type(x).dtype;
  if (op == Op::Where) return a ? instruction.operands[*a != 0 ? 1 : 2] : Value{};
  if (a && op == Op::Bitcast) return builder.constant(type, *a);
  if (is_float(dtype)) {
    const std::uint64_t sign = std::uint64_t{1} << (bit_width(dtype) - 1);
    return a && op == Op::Negative ? builder.constant(type, *a ^ sign) : Value{};
  }
  if (a && op == Op::Cast && !is_float(type.dtype)) {
    return builder.constant(type,
                            type.dtype == DType::Bool ? *a != 0 : extended(*a, dtype) & bit_mask(type.dtype));
  }
  if (a && b) {
    const Bits result = evaluate(op, dtype, *a, *b);
    return result ? builder.constant(type, *result & all_ones(type.dtype)) : Value{};
  }
  if (b) return fold_identity(builder, op, x, *b);
  return a && commutes(op) ? fold_identity(builder, op, y, *a) : Value{};
}

/// Whether the selection is first, first + 1 and so on.
bool is_run(const std::vector<int>& selection, int first) {
  return std::ranges::all_of(selection, [&](int lane) { return lane == first++; });
}

Value permute_concat(Builder& builder, const std::vector<Value>& parts, std::vector<int> selection) {
  const auto [lowest, highest] = std::ranges::minmax(selection);
  std::vector<Value> needed;
  int skipped = 0;
  int end = 0;
  for (const Value part : parts) {
    const int begin = std::exchange(end, end + builder.type(part).lanes);
    if (end <= lowest) skipped = end;
    if (end > lowest && begin <= highest) needed.push_back(part);
  }
  if (needed.size() == parts.size()) return {};
  for (int& lane : selection) lane -= skipped;
  return builder.permute(builder.concat(std::move(needed)), std::move(selection));
}

Value fold_permute(Builder& builder, const Instruction& permute) {
  const Value vector = permute.operands[0];
  const Instruction& source = builder.definition(vector);
  const auto exists = [&](int lane) { return lane >= 0 && lane < source.type.lanes; };
  if (permute.selection.empty() || !std::ranges::all_of(permute.selection, exists)) return {};
  if (permute.type == source.type && is_run(permute.selection, 0)) return vector;
  if (source.kind == Kind::Constant) return builder.constant(permute.type, source.immediate);
  if (source.kind == Kind::Concat) return permute_concat(builder, source.operands, permute.selection);
  if (source.kind != Kind::Permute) return {};
  std::vector<int> selection = permute.selection;
  for (int& lane : selection) lane = source.selection[lane];
  return builder.permute(source.operands[0], std::move(selection));
}

/// Puts a vector back together from its own slices.
Value fold_concat(Builder& builder, const Instruction& concat) {
  if (concat.operands.size() == 1) return concat.operands[0];
  Value whole;
  int next = 0;
  for (const Value operand : concat.operands) {
    const Instruction& part = builder.definition(operand);
    if (part.kind != Kind::Permute || !is_run(part.selection, next)) return {};
    if (whole && whole != part.operands[0]) return {};
    whole = part.operands[0];
    next += part.type.lanes;
  }
  return whole && builder.type(whole) == concat.type ? whole : Value{};
}

Value fold_any_lane(Builder& builder, Value mask) {
  const Type type = builder.type(mask);
  if (type.dtype != DType::Bool) return {};
  if (type.lanes == 1) return mask;
  const Bits bits = builder.constant_bits(mask);
  return bits ? builder.constant({DType::Bool}, *bits) : Value{};
}

}  // namespace

Value fold(Builder& builder, const Instruction& instruction) {
  const bool is_unary = instruction.operands.size() == 1;
  switch (instruction.kind) {
    case Kind::Elementwise: return fold_elementwise(builder, instruction);
    case Kind::Concat: return fold_concat(builder, instruction);
    case Kind::Permute: return is_unary ? fold_permute(builder, instruction) : Value{};
    case Kind::AnyLane: return is_unary ? fold_any_lane(builder, instruction.operands[0]) : Value{};
    default: return {};
  }
}

}  // namespace samebits::kernel
