#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"
#include "samebits/quantized.h"

namespace samebits {

/// An argument or a result of an exported function: a leaf, or a tuple, list or dict of trees.
class SAMEBITS_API Tree {
 public:
  enum class Kind : std::uint8_t { None, Array, Weights, Number, Text, Tuple, List, Dict };

  Tree() = default;
  Tree(Array array) : kind_(Kind::Array), leaf_(std::move(array)) {}
  Tree(Quantized weights) : kind_(Kind::Weights), leaf_(std::move(weights)) {}
  template <std::convertible_to<Scalar> T>
  Tree(const T& number) : kind_(Kind::Number), leaf_(Scalar(number)) {}
  Tree(std::string text) : kind_(Kind::Text), leaf_(std::move(text)) {}
  Tree(const char* text) : Tree(std::string(text)) {}
  /// A list.
  Tree(const std::vector<Array>& arrays) : kind_(Kind::List), items_(arrays.begin(), arrays.end()) {}

  static Tree tuple(std::vector<Tree> items);
  static Tree list(std::vector<Tree> items);
  /// The items keep their order. Throws ValueError if a key comes twice.
  static Tree dict(std::vector<std::pair<std::string, Tree>> items);

  [[nodiscard]] Kind kind() const { return kind_; }

  // Each throws TypeError for another kind.
  [[nodiscard]] const Array& array() const;
  [[nodiscard]] const Quantized& weights() const;
  [[nodiscard]] const Scalar& number() const;
  [[nodiscard]] const std::string& text() const;

  /// Empty for a leaf.
  [[nodiscard]] std::span<const Tree> items() const { return items_; }
  /// Those of a dict's items, and otherwise empty.
  [[nodiscard]] std::span<const std::string> keys() const { return keys_; }

  // Each throws IndexError if there is no such item.
  template <std::integral Position>
  const Tree& operator[](Position position) const {
    return at(static_cast<std::size_t>(position));
  }
  const Tree& operator[](std::string_view key) const;

 private:
  [[nodiscard]] const Tree& at(std::size_t position) const;

  Kind kind_ = Kind::None;
  std::variant<std::monostate, Array, Quantized, Scalar, std::string> leaf_;
  std::vector<Tree> items_;
  std::vector<std::string> keys_;
};

/// For messages, such as "an array" or "a dict".
SAMEBITS_API std::string to_string(Tree::Kind kind);

}  // namespace samebits
