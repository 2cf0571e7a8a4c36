#pragma once

#include <string>
#include <vector>

#include "emit/c_family/syntax.h"
#include "kernel/ir.h"

namespace samebits::emit::c_family {

/// How a kernel's values read as operands.
///
/// A loaded vector stays packed in 32-bit words. Concat and Permute print nothing: a lane is traced to where
/// it came from, so a word whose lanes stay together passes from a load to a pair to a store untouched.
class Values {
 public:
  Values(const kernel::Kernel& kernel, Syntax syntax);

  static std::string name(kernel::Value value) { return cat('v', value.id); }
  /// Whether any text given out so far mentions the value's name.
  [[nodiscard]] bool is_mentioned(kernel::Value value) const { return is_mentioned_[value.id]; }

  /// A scalar, or one of CUDA's pairs.
  std::string operator()(kernel::Value value);
  std::string lane(kernel::Value vector, int lane);
  /// The uint32 at this place in the vector's image in memory.
  std::string word(kernel::Value vector, int index);

 private:
  struct Lane {
    kernel::Value source;
    int index;

    friend bool operator==(Lane, Lane) = default;
  };

  [[nodiscard]] Lane trace(kernel::Value vector, int lane) const;
  [[nodiscard]] bool is_packed(kernel::Value source) const;
  std::string mention(kernel::Value value);
  std::string packed_word(kernel::Value packed, int index);
  std::string unpack(Lane lane);
  /// The lane's bits, zero-extended to a uint32.
  std::string lane_bits(kernel::Value vector, int index);

  const kernel::Kernel& kernel_;
  Syntax syntax_;
  std::vector<bool> is_mentioned_;
};

}  // namespace samebits::emit::c_family
