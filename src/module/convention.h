#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "samebits/dtype.h"
#include "symbolic/expr.h"

// The calling convention: which calls compiled code serves, and where each of its symbols gets its value. It
// has two parts, because one trace serves arrays of any layout, and is compiled once for each.
namespace samebits {

/// The part that a trace depends on. Its symbols are numbered from 0.
struct ArgumentConvention {
  struct ArrayArgument {
    DType dtype = DType::Float32;
    /// Each size is a constant or a symbol.
    symbolic::Exprs shape{};
    /// False if the array was made without a device.
    bool is_placed = true;
  };
  /// An integer or a real that may have any value.
  struct NumberArgument {
    bool is_real = false;
    int symbol = 0;
  };
  /// A bool, or an integer beyond int64, that must have this value.
  struct FixedArgument {
    bool is_bool = true;
    std::int64_t bits = 0;
  };

  /// The size of an array argument along `axis`, or else the value of a number.
  struct Symbol {
    int argument = 0;
    std::optional<int> axis{};
  };

  std::vector<std::variant<ArrayArgument, NumberArgument, FixedArgument>> arguments{};
  std::vector<Symbol> symbols{};
};

/// Where an array lies in its buffer, counted in elements.
struct ArrayLayout {
  symbolic::Expr offset{};
  /// Empty if the array is row-major. A stride that is a symbol is never 0 or 1, since code for those is
  /// faster.
  symbolic::Exprs strides{};
  /// None if the array fills its buffer.
  std::optional<symbolic::Expr> buffer_size{};
  bool is_donated = false;
};

/// The part that only kernels depend on. Its symbols are numbered on from those of the arguments.
struct LayoutConvention {
  struct Symbol {
    enum class Field : std::uint8_t { Offset, BufferSize, Stride };
    Field field = Field::Offset;
    /// Counts the inputs, and then the outputs.
    int array = 0;
    int axis = 0;
  };

  /// The array arguments, and then the constants.
  std::vector<ArrayLayout> inputs{};
  /// Empty unless the caller supplies the arrays for the results.
  std::vector<ArrayLayout> outputs{};
  std::vector<Symbol> symbols{};
};

}  // namespace samebits
