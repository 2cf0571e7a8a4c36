#pragma once

#include <optional>
#include <vector>

#include "kernel/ir.h"

namespace samebits::kernel {

/// A float has the grain g if it is infinite, NaN or a multiple of 2^g. Rounding never makes a grain finer,
/// a sum has the finer of its terms' grains, and a product has the sum of its factors'. So if the grains of
/// an operation's operands and result reach the exponent of the least normal number, it meets no subnormal.
class Grains {
 public:
  /// That an operand must have this grain.
  struct Need {
    Value value;
    int grain;
  };

  /// The exponent of the least normal number.
  static int normal(DType dtype) { return dtype == DType::Float64 ? -1022 : -126; }
  static int precision(DType dtype) { return dtype == DType::Float64 ? 53 : 24; }

  explicit Grains(const Kernel& kernel);

  /// The grain that the value has in every run.
  [[nodiscard]] int known(Value value) const { return known_[value.id]; }

  /// For a sum, product or fma: what it takes, beyond what is known, for flushing to change nothing and for
  /// the result to have this grain.
  [[nodiscard]] std::vector<Need> needs(Value result, int grain) const;

 private:
  [[nodiscard]] int infer(const Instruction& instruction) const;
  /// That of a constant, if it is far from both ends of the range.
  [[nodiscard]] std::optional<int> moderate_exponent(Value value) const;
  /// The result's grain if a moderate constant is added, beside which any subnormal is negligible.
  [[nodiscard]] std::optional<int> grain_beside_constant(const Instruction& instruction) const;
  /// Whether the value is close to a moderate constant whenever `x` is subnormal.
  [[nodiscard]] bool is_polynomial_in(Value value, Value x) const;

  const Kernel& kernel_;
  std::vector<int> known_;
};

}  // namespace samebits::kernel
