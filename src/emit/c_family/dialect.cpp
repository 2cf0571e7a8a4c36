#include "emit/c_family/dialect.h"

#include <algorithm>

namespace samebits::emit::c_family {

std::string expand(std::string_view pattern, std::span<const std::string> pieces) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '$') {
      text += pieces[pattern[++i] - '0'];
    } else {
      text += pattern[i];
    }
  }
  return text;
}

bool uses_shared_memory(const kernel::Kernel& kernel) {
  return std::ranges::any_of(
      kernel.memories, [](const kernel::Memory& memory) { return memory.space == kernel::Space::Shared; });
}

std::string entry_declarator(const std::vector<std::string>& arguments) {
  return cat(kEntryPoint, arguments.empty() ? "(" : "(\n    ", join(arguments, ",\n    "), ')');
}

}  // namespace samebits::emit::c_family
