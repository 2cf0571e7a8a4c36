#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernel/builder.h"
#include "kernel/staged.h"

namespace samebits::kernel {

/// Gives an empty builder the kernel's memories, parameters and launch attributes.
inline void copy_declarations(const Kernel& kernel, Builder& builder) {
  builder.kernel() = {.memories = kernel.memories,
                      .parameters = kernel.parameters,
                      .instructions = {},
                      .group_size = kernel.group_size,
                      .cluster_size = kernel.cluster_size,
                      .resident_groups = kernel.resident_groups,
                      .starts_early = kernel.starts_early};
  builder.kernel().instructions.reserve(2 * kernel.instructions.size());
}

/// The T of an Elementwise instruction's signature.
inline DType operand_dtype(const Kernel& kernel, const Instruction& instruction) {
  return kernel[instruction.operands.back()].type.dtype;
}

/// Rebuilds a kernel, with `replace(builder, instruction)` in place of each instruction that `matches`.
/// `matches` sees the old kernel's instruction; `replace` gets one whose operands are the builder's values,
/// returns the value that stands for it, and may use Staged values. A kernel with no match is not rebuilt.
template <class Matches, class Replace>
Kernel rewrite(Kernel& kernel, const Matches& matches, const Replace& replace) {
  if (std::none_of(kernel.instructions.begin(), kernel.instructions.end(), matches)) return std::move(kernel);
  Builder builder;
  const Staging staging(builder);
  copy_declarations(kernel, builder);
  std::vector<Value> renamed;
  renamed.reserve(kernel.instructions.size());
  for (Instruction& old : kernel.instructions) {
    const bool is_match = matches(old);
    Instruction instruction = std::move(old);  // leaves the type, which is all that a later match reads
    for (Value& operand : instruction.operands) operand = renamed[operand.id];
    renamed.push_back(is_match ? replace(builder, instruction) : builder.append(std::move(instruction)));
  }
  return builder.finish();
}

}  // namespace samebits::kernel
