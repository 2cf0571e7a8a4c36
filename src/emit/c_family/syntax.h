#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "emit/c_family/dialect.h"

namespace samebits::emit::c_family {

/// Expressions on scalars. Each operand's text is an atom: a name, a literal, a call or a conversion.
class Syntax {
 public:
  explicit Syntax(const Dialect& dialect) : dialect_(dialect) {}

  /// Throws KernelError for a type that the language lacks. Two lanes name one of CUDA's pairs.
  [[nodiscard]] std::string type(DType dtype, int lanes = 1) const;
  /// The unsigned integer or the vector of 32-bit words that a memory access of 2 to 16 bytes moves.
  [[nodiscard]] std::string chunk(int bytes) const;

  [[nodiscard]] std::string literal(DType dtype, std::uint64_t bits) const;
  /// Conversions. Each gives `value` back if there is nothing to convert.
  [[nodiscard]] std::string cast(DType to, DType from, const std::string& value) const;
  [[nodiscard]] std::string bitcast(DType to, DType from, const std::string& value) const;
  [[nodiscard]] std::string bitcast(const std::string& to, const std::string& from,
                                    const std::string& value) const;
  /// The `to` whose bits are the low ones of an integer.
  [[nodiscard]] std::string from_low_bits(DType to, DType from, const std::string& value) const;

  /// `operand` is the operation's T.
  [[nodiscard]] std::string operation(Op op, DType operand, DType result,
                                      std::span<const std::string> operands) const;

 private:
  [[nodiscard]] std::string on_floats(Op op, DType dtype, std::span<const std::string> operands) const;
  [[nodiscard]] std::string on_integers(Op op, DType dtype, std::span<const std::string> operands) const;

  const Dialect& dialect_;
};

/// A float's value in decimal, for a comment.
std::string decimal(DType dtype, std::uint64_t bits);

}  // namespace samebits::emit::c_family
