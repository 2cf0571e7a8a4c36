#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "samebits/array.h"
#include "support/values.h"

/// Random programs over the public operations, which can be run in every way, printed and made smaller.
namespace samebits::fuzz {

inline constexpr int kSymbolCount = 3;

/// What changes from one call of a program to the next.
struct Setting {
  std::array<int, kSymbolCount> sizes{};
  double real = 0;  ///< the scalar argument `r`
  int integer = 0;  ///< the scalar argument `k`, never negative
  std::uint64_t data_seed = 0;
};

/// How one axis of an input lies in memory.
struct Axis {
  /// The size is that symbol's, or else `size`.
  std::optional<int> symbol{};
  int size = 1;
  int offset = 0;
  /// 0 broadcasts.
  int step = 1;
};

struct Input {
  enum class Role : std::uint8_t { Argument, Donated, Captured };

  DType dtype = DType::Float32;
  std::vector<Axis> axes{};
  bool is_column_major = false;
  test::Mix mix = test::Mix::Ordinary;
  std::uint64_t seed = 0;
  Role role = Role::Argument;
};

/// What a step may read.
struct Scope {
  std::vector<Array> operands;
  Scalar r;
  Scalar k;

  const Array& operator[](int index) const { return operands[index]; }
};

struct Step {
  /// C++, with $0, $1 and $2 for the operands.
  std::string text;
  std::vector<int> operands;
  std::function<Array(const Scope&)> apply;
};

/// Under a derivative, the outputs are followed by their tangents, or by the inputs' cotangents.
enum class Transform : std::uint8_t { None, Vjp, Jvp, Vmap, Scan };

struct Program {
  /// A step's operands come before it.
  std::vector<std::variant<Input, Step>> values{};
  std::vector<int> outputs{};
  std::vector<Setting> calls{};
  bool is_shapeless = false;
  /// Whether each call also goes through a file.
  bool is_exported = false;
  Transform transform = Transform::None;
};

Array make_input(const Input& input, const Setting& setting, Device device);
/// An input with the dtype and, for this setting, the shape of `array`.
Input input_like(const Array& array, const Setting& setting);

/// The program's inputs, in order.
std::vector<Array> make_inputs(const Program& program, const Setting& setting, Device device);
/// Every value of the program.
std::vector<Array> run(const Program& program, std::span<const Array> inputs, const Scalar& r,
                       const Scalar& k);

/// What it returns. For the oracle, a plain loop stands in for `vmap` and `scan`.
std::vector<Array> outputs_of(const Program& program, const std::vector<Array>& inputs, const Scalar& r,
                              const Scalar& k, bool is_oracle = false);

/// Without the values that no output needs.
Program pruned(const Program& program);
std::string to_string(const Program& program);

/// A program that uses only these dtypes.
Program generate(std::uint64_t seed, const std::vector<DType>& dtypes);

struct Verdict {
  /// The first difference from the reference; empty if there is none.
  std::string failure{};
  /// Calls whose results were compared. The others fail alike everywhere.
  int compared_calls = 0;
};

/// With a `schedule_seed`, each compiled kernel gets a random one of its candidate configurations.
Verdict check(const Program& program, Device device, bool also_eagerly,
              std::optional<std::uint64_t> schedule_seed = {});

/// A small program that still fails.
Program shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace samebits::fuzz
