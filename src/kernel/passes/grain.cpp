#include "kernel/passes/grain.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/dtypes.h"

namespace samebits::kernel {
namespace {

/// Of zeros, infinities and NaN, which are multiples of anything.
constexpr int kCoarsest = 1 << 12;

int finest(DType dtype) { return Grains::normal(dtype) - Grains::precision(dtype) + 1; }

double real_of(const Instruction& constant) {
  if (constant.type.dtype == DType::Float64) return std::bit_cast<double>(constant.immediate);
  return std::bit_cast<float>(static_cast<std::uint32_t>(constant.immediate));
}

int grain_of(double x) {
  if (x == 0 || !std::isfinite(x)) return kCoarsest;
  int exponent = 0;
  const auto digits = static_cast<std::uint64_t>(std::ldexp(std::frexp(std::abs(x), &exponent), 53));
  return exponent - 53 + std::countr_zero(digits);
}

bool is_wide_float(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64; }

}  // namespace

Grains::Grains(const Kernel& kernel) : kernel_(kernel) {
  known_.reserve(kernel.instructions.size());
  for (const Instruction& instruction : kernel.instructions) {
    const DType dtype = instruction.type.dtype;
    known_.push_back(is_wide_float(dtype) ? std::clamp(infer(instruction), finest(dtype), kCoarsest)
                                          : kCoarsest);
  }
}

int Grains::infer(const Instruction& instruction) const {
  const std::vector<Value>& x = instruction.operands;
  const int unknown = finest(instruction.type.dtype);
  const auto finest_operand = [&] {
    return known(*std::ranges::min_element(x, {}, [&](Value operand) { return known(operand); }));
  };
  if (instruction.kind == Kind::Constant) return grain_of(real_of(instruction));
  if (instruction.kind == Kind::Concat || instruction.kind == Kind::Permute) return finest_operand();
  if (instruction.kind != Kind::Elementwise) return unknown;

  const int beside_constant = grain_beside_constant(instruction).value_or(unknown);
  switch (instruction.op) {
    case Op::Negative:
    case Op::Abs:
    case Op::Minimum:
    case Op::Maximum:
    case Op::Where: return finest_operand();
    case Op::Add:
    case Op::Subtract: return std::max(finest_operand(), beside_constant);
    case Op::Multiply: return known(x[0]) + known(x[1]);
    case Op::Fma: return std::max(std::min(known(x[0]) + known(x[1]), known(x[2])), beside_constant);
    case Op::Sqrt: return known(x[0]) / 2 - precision(instruction.type.dtype);
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return 0;
    case Op::Cast: {
      constexpr int kOfFloat16 = -24;
      const DType from = kernel_[x[0]].type.dtype;
      if (is_wide_float(from)) return known(x[0]);
      return !is_float(from) ? 0 : from == DType::Float16 ? kOfFloat16 : unknown;
    }
    default: return unknown;
  }
}

std::optional<int> Grains::moderate_exponent(Value value) const {
  const Instruction& instruction = kernel_[value];
  if (instruction.kind != Kind::Constant || !std::isnormal(real_of(instruction))) return std::nullopt;
  const int exponent = std::ilogb(real_of(instruction));
  return std::abs(exponent) <= -normal(instruction.type.dtype) / 3 ? std::optional(exponent) : std::nullopt;
}

// The other term is either at least half the constant, or else leaves a sum that is.
std::optional<int> Grains::grain_beside_constant(const Instruction& instruction) const {
  const bool is_fma = instruction.op == Op::Fma;
  if (!is_fma && instruction.op != Op::Add && instruction.op != Op::Subtract) return std::nullopt;
  std::optional<int> exponent = moderate_exponent(instruction.operands.back());
  if (!exponent && !is_fma) exponent = moderate_exponent(instruction.operands.front());
  if (!exponent) return std::nullopt;
  return *exponent - (is_fma ? 2 : 1) * precision(instruction.type.dtype);
}

bool Grains::is_polynomial_in(Value value, Value x) const {
  while (kernel_[value].kind == Kind::Elementwise && kernel_[value].op == Op::Fma) {
    const std::vector<Value>& step = kernel_[value].operands;
    if (step[1] != x || !moderate_exponent(step[2])) return false;
    value = step[0];
  }
  return moderate_exponent(value).has_value();
}

std::vector<Grains::Need> Grains::needs(Value result, int grain) const {
  const Instruction& instruction = kernel_[result];
  const std::vector<Value>& x = instruction.operands;
  const int least = normal(instruction.type.dtype);
  std::vector<Need> all;
  const auto need = [&](Value operand, int wanted) {
    wanted = std::max(wanted, least);
    if (known(operand) < wanted) all.push_back({operand, wanted});
  };

  if (grain_beside_constant(instruction) >= grain) {
    // A subnormal factor counts only if the other is huge.
    if (instruction.op != Op::Fma || is_polynomial_in(x[0], x[1]) || moderate_exponent(x[1])) return {};
    need(x[0], least);
    need(x[1], least);
  } else if (instruction.op == Op::Add || instruction.op == Op::Subtract) {
    need(x[0], grain);
    need(x[1], grain);
  } else {
    // The factors share the grain evenly, unless one has more than its share or can have no other.
    const auto is_settled = [&](Value factor) {
      return 2 * known(factor) >= grain || kernel_[factor].kind == Kind::Constant;
    };
    const int first = is_settled(x[0]) ? known(x[0]) : is_settled(x[1]) ? grain - known(x[1]) : grain / 2;
    need(x[0], first);
    need(x[1], grain - first);
    if (instruction.op == Op::Fma) need(x[2], grain);
  }
  return all;
}

}  // namespace samebits::kernel
