#include "emit/c_family/values.h"

#include <algorithm>

#include "kernel/structure.h"

namespace samebits::emit::c_family {

using kernel::Instruction;
using kernel::Kind;
using kernel::Value;

Values::Values(const kernel::Kernel& kernel, Syntax syntax)
    : kernel_(kernel), syntax_(syntax), is_mentioned_(kernel.instructions.size()) {}

std::string Values::operator()(Value value) {
  const auto [dtype, lanes] = kernel_[value].type;
  if (lanes == 1) return lane(value, 0);
  const Value source = trace(value, 0).source;
  if (kernel_[source].kind == Kind::Elementwise && trace(value, 0) == Lane{source, 0} &&
      trace(value, 1) == Lane{source, 1}) {
    return mention(source);
  }
  return syntax_.bitcast(syntax_.type(dtype, lanes), syntax_.type(DType::UInt32), word(value, 0));
}

std::string Values::lane(Value vector, int lane) {
  const Lane found = trace(vector, lane);
  const Instruction& source = kernel_[found.source];
  // A float constant is declared, to keep its bits and its decimal value out of the arithmetic.
  if (source.kind == Kind::Constant && !is_float(source.type.dtype)) {
    return syntax_.literal(source.type.dtype, source.immediate);
  }
  return is_packed(found.source) ? unpack(found) : mention(found.source);
}

std::string Values::word(Value vector, int index) {
  const DType dtype = kernel_[vector].type.dtype;
  const int width = bit_width(dtype);
  if (width == 64) {
    const std::string bits = syntax_.bitcast(DType::UInt64, dtype, lane(vector, index / 2));
    return syntax_.cast(DType::UInt32, DType::UInt64, index % 2 == 0 ? bits : bits + " >> 32");
  }

  const int per_word = 32 / width;
  const int first = index * per_word;
  const int count = std::min(per_word, kernel_[vector].type.lanes - first);
  const Lane start = trace(vector, first);
  bool is_whole = is_packed(start.source) && start.index % per_word == 0;
  for (int i = 1; i < count; ++i) is_whole &= trace(vector, first + i) == Lane{start.source, start.index + i};
  if (is_whole) return packed_word(start.source, start.index / per_word);

  std::string text = lane_bits(vector, first);
  for (int i = 1; i < count; ++i) text += cat(" | ", lane_bits(vector, first + i), " << ", i * width);
  return text;
}

Values::Lane Values::trace(Value vector, int lane) const {
  for (;;) {
    const Instruction& instruction = kernel_[vector];
    if (instruction.kind == Kind::Permute) {
      vector = instruction.operands[0];
      lane = instruction.selection[lane];
    } else if (instruction.kind == Kind::Concat) {
      for (const Value part : instruction.operands) {
        vector = part;
        if (lane < kernel_[part].type.lanes) break;
        lane -= kernel_[part].type.lanes;
      }
    } else {
      return {vector, lane};
    }
  }
}

bool Values::is_packed(Value source) const {
  return kernel_[source].type.lanes > 1 && kernel_[source].kind != Kind::Constant;
}

std::string Values::mention(Value value) {
  is_mentioned_[value.id] = true;
  return name(value);
}

std::string Values::packed_word(Value packed, int index) {
  const Instruction& instruction = kernel_[packed];
  const auto [dtype, lanes] = instruction.type;
  if (kernel::is_matrix_operation(instruction.kind))
    return syntax_.bitcast(DType::UInt32, dtype, cat(mention(packed), ".lanes[", index, ']'));
  if (instruction.kind != Kind::Load) {
    return syntax_.bitcast(syntax_.type(DType::UInt32), syntax_.type(dtype, lanes), mention(packed));
  }
  const bool is_one_word = bit_width(dtype) * lanes <= 32;
  return is_one_word ? mention(packed) : cat(mention(packed), '.', "xyzw"[index]);
}

std::string Values::unpack(Lane lane) {
  const DType dtype = kernel_[lane.source].type.dtype;
  const int width = bit_width(dtype);
  if (width == 64) {
    const auto half = [&](int i) {
      return syntax_.cast(DType::UInt64, DType::UInt32, packed_word(lane.source, 2 * lane.index + i));
    };
    const std::string bits = cat(half(0), " | ", half(1), " << 32");
    return dtype == DType::UInt64 ? cat('(', bits, ')') : syntax_.bitcast(dtype, DType::UInt64, bits);
  }
  std::string bits = packed_word(lane.source, lane.index * width / 32);
  if (const int shift = lane.index * width % 32; shift != 0) bits += cat(" >> ", shift);
  return syntax_.from_low_bits(dtype, DType::UInt32, bits);
}

std::string Values::lane_bits(Value vector, int index) {
  const Instruction& source = kernel_[trace(vector, index).source];
  if (source.kind == Kind::Constant) return syntax_.literal(DType::UInt32, source.immediate);
  const DType dtype = source.type.dtype;
  const DType twin = unsigned_twin(dtype);
  return syntax_.cast(DType::UInt32, twin, syntax_.bitcast(twin, dtype, lane(vector, index)));
}

}  // namespace samebits::emit::c_family
