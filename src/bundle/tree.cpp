#include "samebits/tree.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.h"

namespace samebits {
namespace {

void require_kind(Tree::Kind actual, Tree::Kind wanted) {
  if (actual != wanted) fail<TypeError>("expected ", wanted, ", but got ", actual);
}

}  // namespace

std::string to_string(Tree::Kind kind) {
  constexpr std::array kNames{"none",   "an array", "quantised weights", "a number", "a text", "a tuple",
                              "a list", "a dict"};
  return kNames[static_cast<std::size_t>(kind)];
}

Tree Tree::tuple(std::vector<Tree> items) {
  Tree tree = list(std::move(items));
  tree.kind_ = Kind::Tuple;
  return tree;
}

Tree Tree::list(std::vector<Tree> items) {
  Tree tree;
  tree.kind_ = Kind::List;
  tree.items_ = std::move(items);
  return tree;
}

Tree Tree::dict(std::vector<std::pair<std::string, Tree>> items) {
  Tree tree;
  tree.kind_ = Kind::Dict;
  std::set<std::string_view> seen;
  for (auto& [key, item] : items) {
    if (!seen.insert(key).second) fail<ValueError>("a dict has the key '", key, "' twice");
    tree.keys_.push_back(key);
    tree.items_.push_back(std::move(item));
  }
  return tree;
}

const Array& Tree::array() const {
  require_kind(kind_, Kind::Array);
  return std::get<Array>(leaf_);
}

const Quantized& Tree::weights() const {
  require_kind(kind_, Kind::Weights);
  return std::get<Quantized>(leaf_);
}

const Scalar& Tree::number() const {
  require_kind(kind_, Kind::Number);
  return std::get<Scalar>(leaf_);
}

const std::string& Tree::text() const {
  require_kind(kind_, Kind::Text);
  return std::get<std::string>(leaf_);
}

const Tree& Tree::at(std::size_t position) const {
  if (position >= items_.size())
    fail<IndexError>(kind_, " of ", items_.size(), " items has no item ", position);
  return items_[position];
}

const Tree& Tree::operator[](std::string_view key) const {
  const auto found = std::ranges::find(keys_, key);
  if (found == keys_.end())
    fail<IndexError>(kind_, " with the keys [", join(keys_), "] has no key '", key, "'");
  return items_[found - keys_.begin()];
}

}  // namespace samebits
