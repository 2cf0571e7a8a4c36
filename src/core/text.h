#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "samebits/dtype.h"

namespace samebits {

/// Appends a string, a character, an integer, a dtype, or anything that has a `to_string`.
template <class T>
void append(std::string& text, const T& piece) {
  if constexpr (std::convertible_to<const T&, std::string_view> || std::same_as<T, char>) {
    text += piece;
  } else if constexpr (std::same_as<T, DType>) {
    text += name(piece);
  } else if constexpr (std::integral<T>) {
    text += std::to_string(piece);
  } else {
    text += to_string(piece);
  }
}

template <class... Pieces>
std::string cat(const Pieces&... pieces) {
  std::string text;
  (append(text, pieces), ...);
  return text;
}

template <class Range>
std::string join(const Range& pieces, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& piece : pieces) {
    text += before;
    append(text, piece);
    before = separator;
  }
  return text;
}

}  // namespace samebits
