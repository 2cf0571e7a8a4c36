#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "samebits/dtype.h"

namespace samebits {

enum class Op : std::uint8_t {
#define PRIMITIVE(Id, ...) Id,
#define FUNCTION(Id, ...) Id,
#define MACHINE(Id, ...) Id,
#include "core/ops.def"
};

/// The signature of an operation, with T for its operand type.
enum class TypeRule : std::uint8_t {
  Numeric,           ///< (T...) -> T, integer or float
  Ordered,           ///< (T...) -> T, any type
  Floating,          ///< (T...) -> T, float
  Bitwise,           ///< (T...) -> T, integer or bool
  Integer,           ///< (T...) -> T, integer
  Unsigned,          ///< (T...) -> T, uint32 or uint64
  Comparison,        ///< (T, T) -> bool, any type
  FloatTest,         ///< (T) -> bool, float
  Selection,         ///< (bool, T, T) -> T, any type
  Conversion,        ///< (T) -> U, any types
  Reinterpretation,  ///< (T) -> U of the same width, neither one bool
};

enum class OpClass : std::uint8_t { Primitive, Function, Machine };

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  TypeRule rule;
  int cost;
  OpClass op_class;
};

std::span<const OpInfo> all_ops();
inline const OpInfo& info(Op op) { return all_ops()[static_cast<std::size_t>(op)]; }
inline std::string to_string(Op op) { return std::string(info(op).name); }

/// Whether the result type is given with the operation, and does not follow from the operands.
inline bool names_its_result(Op op) { return info(op).rule >= TypeRule::Conversion; }

/// Whether `operand` can be the operation's T.
bool accepts(Op op, DType operand);

/// The result for the operand type T. Not for operations that name their result.
DType result_of(Op op, DType operand);

/// Whether these types fit the operation's signature exactly. Both the graph and the kernel IR insist on it.
bool fits_signature(Op op, std::span<const DType> operands, DType result);

}  // namespace samebits
