#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/target.h"
#include "core/text.h"
#include "kernel/ir.h"

namespace samebits::emit::llvm {

/// An LLVM value. `to_string` gives it as an operand: its type, then its name.
struct Operand {
  kernel::Type type;
  std::string name;
};

/// Float16 is an i16, since LLVM handles vectors of `half` poorly outside conversions.
std::string type_name(kernel::Type type);
/// The type as it is spelled in an intrinsic's name, such as "v8f32".
std::string mangled(kernel::Type type);
std::string to_string(const Operand& operand);

/// A Dot's result, as `start` plus the sum of each two neighbours in `pairs`.
struct ShortSums {
  Operand start;
  Operand pairs;
  int bound = 0;  ///< on the magnitudes in `pairs`
};

/// The text of one function as it grows, and the LLVM value of each kernel value so far.
class Writer {
 public:
  Writer(const kernel::Kernel& source, const Target& machine) : kernel(source), target(machine) {}

  const Operand& operator[](kernel::Value value) const { return values[value.id]; }

  template <class... Pieces>
  void line(const Pieces&... pieces) {
    body += "  ";
    (append(body, pieces), ...);
    body += '\n';
  }

  /// Writes an instruction that has a result, and gives the result's name.
  template <class... Pieces>
  std::string define(const Pieces&... pieces) {
    std::string name = fresh("%v");
    line(name, " = ", pieces...);
    return name;
  }

  /// Calls an intrinsic, which is declared on its first use. Each argument is a type and a name.
  std::string call(std::string_view result, std::string_view intrinsic,
                   const std::vector<std::string>& arguments);

  /// Stack memory, 64-byte aligned if `is_array`, that lasts for the whole function.
  std::string allocate(std::string_view type, bool is_array = false);

  std::string fresh(std::string_view prefix) { return cat(prefix, next_name_++); }
  void begin_block(std::string label);
  /// Ends the current block with a jump to a new one.
  void continue_in(std::string label);
  void branch(std::string_view condition, std::string_view taken, std::string_view other,
              std::string_view note = "");

  [[nodiscard]] bool is_x86() const { return target.architecture.starts_with("x86_64"); }

  const kernel::Kernel& kernel;
  const Target& target;
  std::vector<Operand> values;
  /// By name, the bool vectors that also exist as integers with all bits equal.
  std::map<std::string, Operand> masks;
  /// By name, the results of Dots that also exist as sums of 16 bits.
  std::map<std::string, ShortSums> short_sums;
  std::set<std::string> declarations;
  std::string allocations;
  std::string body;
  std::string block = "group";

 private:
  int next_name_ = 0;
};

// Metadata that `print_llvm` defines.
inline constexpr std::string_view kLikely = ", !prof !0";
inline constexpr std::string_view kUnlikely = ", !prof !1";
inline constexpr std::string_view kNontemporal = ", !nontemporal !2";

/// Each writes one kernel instruction, and gives the name of its result if it has one.
std::string write_pure(Writer& out, const kernel::Instruction& instruction);
std::string write_access(Writer& out, const kernel::Instruction& instruction);
std::string write_dot(Writer& out, const kernel::Instruction& instruction);

/// The name of a value that has these bits in every lane.
std::string write_constant(Writer& out, kernel::Type type, std::uint64_t bits);

}  // namespace samebits::emit::llvm
