#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "samebits/array.h"

namespace samebits::ops {

/// The notation of `einsum`, as one label for each axis. An axis that `...` stands for has a label that is no
/// letter: its position from the end of those, counted from 1.
struct Subscripts {
  Subscripts(std::string_view text, const std::vector<Array>& operands);

  std::vector<std::string> inputs;
  std::string output;
};

inline bool has_label(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

/// For messages.
std::string name_of_label(char label);

}  // namespace samebits::ops
