#include "probe/deviation.h"

#include <algorithm>
#include <array>
#include <cfenv>

#include "core/dtypes.h"
#include "core/float_mode.h"
#include "core/text.h"
#include "host/scalar.h"

namespace samebits::probe {
namespace {

// While it lives, this thread flushes. That raises a flag for exact subnormal results too.
class SubnormalWatch {
 public:
  SubnormalWatch(const SubnormalWatch&) = delete;
  SubnormalWatch& operator=(const SubnormalWatch&) = delete;
  ~SubnormalWatch() { std::fesetenv(&saved_); }

#if defined(__x86_64__)
  SubnormalWatch() { _mm_setcsr(0x9F80); }                           // flush to zero, with no flag raised
  static bool has_seen_one() { return (_mm_getcsr() & 0x12) != 0; }  // underflow, denormal operand
#elif defined(__aarch64__)
  SubnormalWatch() {
    asm volatile("msr fpcr, %0\n msr fpsr, xzr" : : "r"(std::uint64_t{1} << 24) : "memory");
  }
  static bool has_seen_one() {
    std::uint64_t flags = 0;
    asm volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
    return (flags & 0x88) != 0;  // underflow, input denormal
  }
#else
  SubnormalWatch() { std::fesetenv(FE_DFL_ENV); }
  static bool has_seen_one() { return std::fetestexcept(FE_UNDERFLOW) != 0; }
#endif

 private:
  std::fenv_t saved_ = [] {
    std::fenv_t current;
    std::fegetenv(&current);
    return current;
  }();
};

// Built from fma, division and square root.
bool is_composite(Op op) {
  return info(op).op_class == OpClass::Function || op == Op::Pow || op == Op::FloorDivide ||
         op == Op::Remainder;
}

bool is_arithmetic(Op op) {
  constexpr std::array kBasic{Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Sqrt, Op::Fma};
  return is_composite(op) || std::ranges::count(kBasic, op) > 0;
}

// The host's library calls, such as floor, may read a subnormal without raising a flag.
bool is_subnormal(DType dtype, std::uint64_t bits) {
  if (dtype != DType::BFloat16 && is_narrow_float(dtype)) return false;  // normal as a float32
  const std::uint64_t magnitude = bits & (bit_mask(dtype) >> 1);
  return magnitude != 0 && (magnitude & highest_bits(dtype)) == 0;
}

// Hardware that looks for underflow before it rounds flushes some results that would round up to this.
bool is_least_normal(DType dtype, std::uint64_t bits) {
  const std::uint64_t magnitude = bits & (bit_mask(dtype) >> 1);
  return is_float(dtype) && is_subnormal(dtype, magnitude - 1) && !is_subnormal(dtype, magnitude);
}

bool involves_subnormal(Op op, DType operand, DType result, std::span<const std::uint64_t> arguments) {
  const auto evaluate = [&] { return host::evaluate(op, operand, result, arguments); };
  return std::ranges::any_of(arguments, [&](std::uint64_t bits) { return is_subnormal(operand, bits); }) ||
         meets_subnormal(evaluate) || is_least_normal(result, evaluate());
}

}  // namespace

std::string deviation_name(Deviation deviation, DType dtype) {
  constexpr std::array<std::string_view, 6> kNames{"flushed_subnormals", "flushed_comparisons",
                                                   "unfused_fma",        "inexact_divide",
                                                   "inexact_sqrt",       "contraction"};
  return cat(dtype == DType::Float64 ? dtype : DType::Float32, '_', kNames[static_cast<int>(deviation)]);
}

bool meets_subnormal(const std::function<void()>& work) {
  const SubnormalWatch watch;
  work();
  return SubnormalWatch::has_seen_one();
}

std::string deviation_behind(std::span<const std::string> declared, Op op, DType operand, DType result,
                             std::span<const std::uint64_t> arguments) {
  if (!is_float(operand) || op == Op::Where || op == Op::Bitcast) return {};
  const auto applies = [&](Deviation deviation) {
    switch (deviation) {
      case Deviation::FlushedSubnormals:
      case Deviation::FlushedComparisons:
        if (is_arithmetic(op) != (deviation == Deviation::FlushedSubnormals)) return false;
        return involves_subnormal(op, operand, result, arguments);
      case Deviation::UnfusedFma: return op == Op::Fma || is_composite(op);
      case Deviation::InexactDivide: return op == Op::Divide || is_composite(op);
      case Deviation::InexactSqrt: return op == Op::Sqrt || is_composite(op);
      default: return false;
    }
  };
  for (const Deviation deviation :
       {Deviation::FlushedSubnormals, Deviation::FlushedComparisons, Deviation::UnfusedFma,
        Deviation::InexactDivide, Deviation::InexactSqrt}) {
    std::string name = deviation_name(deviation, operand);
    if (std::ranges::count(declared, name) > 0 && applies(deviation)) return name;
  }
  return {};
}

}  // namespace samebits::probe
