// Turns each Dot into the form that the target's instruction takes, or into ordinary arithmetic.

#include <bit>
#include <unordered_map>

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

using Int = Staged<std::int32_t>;
using Word = Staged<std::uint32_t>;

struct Dot {
  Value a;
  Value b;
  Value accumulator;
  int largest;

  [[nodiscard]] bool is_signed() const { return largest == kSignedBytes; }
};

Int byte_of(Value word, int i, bool is_signed) {
  const Int bits = bitcast<std::int32_t>(Word(word));
  return is_signed ? bits << (24 - 8 * i) >> 24 : bits >> (8 * i) & 255;
}

Value by_integers(const Dot& dot) {
  Int sum(dot.accumulator);
  for (int i = 0; i < 4; ++i) sum = sum + byte_of(dot.a, i, dot.is_signed()) * byte_of(dot.b, i, true);
  return sum.value();
}

/// Apple's GPUs multiply floats faster than integers, and float32 holds every integer up to 2**24. A Dot that
/// accumulates onto another continues its float sum, so that a chain is converted back once.
class FloatDots {
 public:
  Value lower(const Dot& dot) {
    const std::int64_t growth = std::int64_t{4} * 128 * (dot.is_signed() ? 128 : dot.largest);
    const auto earlier = chains_.find(dot.accumulator.id);
    const bool continues = earlier != chains_.end() && earlier->second.bound + growth <= 1 << 24;
    Chain chain = continues ? earlier->second : Chain{Int(dot.accumulator), 0.0F, 0};
    for (int i = 0; i < 4; ++i) {
      chain.sum = fma(convert<float>(byte_of(dot.a, i, dot.is_signed())),
                      convert<float>(byte_of(dot.b, i, true)), chain.sum);
    }
    chain.bound += growth;
    const Value result = (chain.start + convert<std::int32_t>(chain.sum)).value();
    chains_.emplace(result.id, chain);
    return result;
  }

 private:
  struct Chain {
    Int start;
    Staged<float> sum;
    std::int64_t bound;
  };

  std::unordered_map<std::int32_t, Chain> chains_;
};

/// A CPU's instruction works on whole registers of at least 16 bytes.
Value in_registers(Builder& builder, const Dot& dot, const Target& target) {
  if (target.is_gpu()) return builder.dot(dot.a, dot.b, dot.accumulator, dot.largest);
  const int lanes = builder.type(dot.a).lanes;
  const int step =
      std::clamp(static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes))), 4, target.vector_bytes / 4);
  std::vector<Value> parts;
  for (int first = 0; first < lanes; first += step) {
    std::vector<int> selection(step);
    for (int i = 0; i < step; ++i) selection[i] = std::min(first + i, lanes - 1);
    const Value a = builder.permute(dot.a, selection);
    const Value b = builder.permute(dot.b, selection);
    const Value part = builder.dot(a, b, builder.permute(dot.accumulator, selection), dot.largest);
    parts.push_back(builder.slice(part, 0, std::min(step, lanes - first)));
  }
  return builder.concat(std::move(parts));
}

Value natively(Builder& builder, Dot dot, const Target& target) {
  const bool needs_signed = target.dot_instruction == DotInstruction::Signed && !dot.is_signed();
  const bool needs_unsigned = target.dot_instruction == DotInstruction::Unsigned && dot.is_signed();
  if (!needs_signed && !needs_unsigned) return in_registers(builder, dot, target);
  if (needs_signed && dot.largest < 128) {
    dot.largest = kSignedBytes;
    return in_registers(builder, dot, target);
  }
  // Flipping a byte's top bit and reading it the other way adds what the top bit alone then stands for.
  const Type type = builder.type(dot.a);
  const Value top_bits = builder.constant(type, 0x8080'8080U);
  const Value zero = builder.constant({DType::Int32, type.lanes}, 0);
  const int largest = needs_signed ? kSignedBytes : 255;
  const Int excess(in_registers(builder, {top_bits, dot.b, zero, largest}, target));
  const Value flipped = (Word(dot.a) ^ Word(top_bits)).value();
  return (Int(in_registers(builder, {flipped, dot.b, dot.accumulator, largest}, target)) - excess).value();
}

}  // namespace

Kernel lower_dots(Kernel kernel, const Target& target) {
  FloatDots floats;
  const auto matches = [](const Instruction& instruction) { return instruction.kind == Kind::Dot; };
  return rewrite(kernel, matches, [&](Builder& builder, const Instruction& instruction) {
    const std::vector<Value>& operands = instruction.operands;
    const Dot dot{operands[0], operands[1], operands[2], static_cast<int>(instruction.immediate)};
    if (target.dot_instruction != DotInstruction::None) return natively(builder, dot, target);
    return target.language == Language::Metal ? floats.lower(dot) : by_integers(dot);
  });
}

}  // namespace samebits::kernel
