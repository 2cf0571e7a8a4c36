#include "stored/records.h"

#include <algorithm>
#include <charconv>

namespace samebits::stored {

using symbolic::Expr;
using symbolic::Number;

std::string path_of_item(const Form& parent, std::size_t item, const std::string& path) {
  if (parent.keys.empty()) return cat(path, '[', item, ']');
  return path.empty() ? parent.keys[item] : cat(path, "['", parent.keys[item], "']");
}

std::string with_names(std::string_view text, const std::vector<std::string>& names) {
  std::string named;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data(); next != end;) {
    std::size_t id = names.size();
    const char* const after = *next == 's' ? std::from_chars(next + 1, end, id).ptr : next;
    if (id < names.size()) {
      named += names[id];
      next = after;
    } else {
      named += *next++;
    }
  }
  return named;
}

std::string with_names(const symbolic::Condition& guard, const std::vector<std::string>& names) {
  const Expr* left = guard.left.integer();
  const Expr* right = guard.right.integer();
  const auto is_negative = [](const symbolic::Monomial& term) {
    return term.coefficient < 0 && term.coefficient > INT64_MIN;
  };
  if (guard.is_real || left == nullptr || right == nullptr || left->constant_term() != 0 ||
      right->constant() <= INT64_MIN || !std::ranges::all_of(left->monomials(), is_negative))
    return with_names(to_string(guard), names);
  const bool is_order = guard.relation == symbolic::Condition::Relation::Less;
  const char* relation = is_order ? (guard.answer ? " > " : " <= ") : (guard.answer ? " == " : " != ");
  return with_names(cat(-*left, relation, -*right), names);
}

FlatSignature::FlatSignature(const Overload& overload) {
  const Form& parameters = overload.arguments;
  if (parameters.kind != Tree::Kind::Dict || overload.keyword_only < 0 ||
      overload.keyword_only > std::ssize(parameters.items))
    damaged("the parameters of ", overload.name, " are malformed");
  add(overload, parameters, "");
  if (names.size() != overload.symbols.size()) damaged(overload.name, " has symbols that no argument gives");

  for (const auto& [low, high, symbols] : overload.bounds) {
    Bounds& each = bounds.emplace_back(Bounds{low, high});
    for (const int id : symbols) {
      if (id < 0 || id >= std::ssize(names) || overload.symbols[id] == SymbolKind::Real)
        damaged(overload.name, " has bounds for no size or integer");
      each.places.push_back({convention.symbols[id].argument, convention.symbols[id].axis});
    }
    if (symbols.empty() || low > high) damaged(overload.name, " has empty bounds");
  }
}

int FlatSignature::add_symbol(const Overload& overload, SymbolKind kind, std::optional<int> axis,
                              std::string name) {
  const auto id = static_cast<int>(names.size());
  if (id >= std::ssize(overload.symbols) || overload.symbols[id] != kind)
    damaged("the symbols of ", overload.name, " are not those of its arguments");
  convention.symbols.push_back({static_cast<int>(convention.arguments.size()), axis});
  names.push_back(std::move(name));
  return id;
}

void FlatSignature::add(const Overload& overload, const Form& form, const std::string& path) {
  // Each symbol's name holds its path, so long paths would take memory out of proportion to the file.
  constexpr std::size_t kLongestPath = 200;
  const std::string shown =
      path.size() > kLongestPath ? "..." + path.substr(path.size() - kLongestPath) : path;
  for (std::size_t i = 0; i < form.items.size(); ++i)
    add(overload, form.items[i], path_of_item(form, i, shown));
  if (form.kind == Tree::Kind::Array) {
    for (int axis = 0; axis < std::ssize(form.shape); ++axis) {
      const Expr& size = form.shape[axis];
      if (size.constant() >= 0) continue;
      has_free_sizes = true;
      if (size !=
          Expr::size_symbol(add_symbol(overload, SymbolKind::Size, axis, cat(shown, ".shape[", axis, ']'))))
        damaged("a size of ", shown, " is neither a number nor a symbol of its own");
    }
    if (form.is_donated) donated.push_back(static_cast<int>(convention.arguments.size()));
    convention.arguments.emplace_back(ArgumentConvention::ArrayArgument{form.dtype, form.shape});
  } else if (form.formula) {
    const bool is_real = form.formula->integer() == nullptr;
    const int id = add_symbol(overload, is_real ? SymbolKind::Real : SymbolKind::Integer, {}, shown);
    if (*form.formula != (is_real ? Number::real_symbol(id) : Expr::integer_symbol(id)))
      damaged(shown, " is not a symbol of its own");
    convention.arguments.emplace_back(ArgumentConvention::NumberArgument{is_real, id});
  }
}

}  // namespace samebits::stored
