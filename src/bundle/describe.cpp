#include "bundle/describe.h"

#include <algorithm>
#include <set>

namespace samebits::bundle {
namespace {

using Kind = Tree::Kind;
using Names = std::vector<std::string>;

std::string counted(std::size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

/// Keeps a file's text from moving the cursor or starting a line.
std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text)
    shown += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? cat("\\", int{c}) : cat(c);
  return shown;
}

/// `names` is null for arguments, whose symbols are just free.
std::string spell(const stored::Form& form, const Names* names);

std::vector<std::string> spell_items(const stored::Form& form, const Names* names) {
  std::vector<std::string> items;
  items.reserve(form.items.size());
  for (std::size_t i = 0; i < form.items.size(); ++i)
    items.push_back((form.keys.empty() ? "" : form.keys[i] + ": ") + spell(form.items[i], names));
  const bool are_alike = items.size() > 3 && std::ranges::count(items, items[0]) == std::ssize(items);
  return are_alike ? std::vector{cat(items.size(), " x ", items[0])} : items;
}

std::string spell(const stored::Form& form, const Names* names) {
  if (form.boolean) return *form.boolean ? "true" : "false";
  if (form.formula && names != nullptr) return stored::with_names(to_string(*form.formula), *names);
  if (form.formula) return form.formula->integer() != nullptr ? "int" : "float";
  if (form.kind == Kind::Text) return cat('\'', form.text, '\'');
  if (form.kind == Kind::Weights) return form.text;
  if (form.kind == Kind::None) return "none";
  if (form.kind == Kind::Array) {
    std::vector<std::string> sizes;
    for (const symbolic::Expr& size : form.shape)
      sizes.push_back(names != nullptr  ? stored::with_names(to_string(size), *names)
                      : size.constant() ? to_string(size)
                                        : "?");
    return cat(form.is_donated ? "donated " : "", form.dtype, '[', join(sizes), ']');
  }
  const std::string_view brackets = form.kind == Kind::Tuple ? "()" : form.kind == Kind::List ? "[]" : "{}";
  return cat(brackets[0], join(spell_items(form, names)), brackets[1]);
}

/// Such guards are many, and hold for any call that fits in memory.
bool is_against_overflow(const symbolic::Condition& guard) {
  constexpr std::int64_t kHuge = 1 << 29;
  const symbolic::Expr* bound = guard.right.integer();
  return bound != nullptr && guard.relation == symbolic::Condition::Relation::Less &&
         (guard.answer ? bound->constant_term() > kHuge : bound->constant_term() < -kHuge);
}

void describe(const stored::Overload& overload, std::vector<std::string>& lines) {
  const Names names = stored::FlatSignature(overload).names;
  std::vector<std::string> parameters = spell_items(overload.arguments, nullptr);
  if (overload.keyword_only > 0) parameters.insert(parameters.end() - overload.keyword_only, "*");
  lines.push_back(cat("function ", overload.name, '(', join(parameters), ')'));
  for (const auto& [low, high, symbols] : overload.bounds) {
    std::vector<std::string> tied;
    tied.reserve(symbols.size());
    for (const int symbol : symbols) tied.push_back(names[symbol]);
    lines.push_back(cat("  ", low, " <= ", join(tied, " == "), " <= ", high));
  }
  for (const stored::Branch& branch : overload.branches) {
    lines.push_back(cat("  gives ", spell(branch.results, &names), " in ",
                        counted(branch.graph.nodes.size(), "operation")));
    std::vector<std::string> guards;
    for (const symbolic::Condition& guard : branch.guards) {
      if (!is_against_overflow(guard)) guards.push_back(stored::with_names(guard, names));
    }
    if (!guards.empty()) lines.push_back("    if " + join(guards, " and "));
  }
}

}  // namespace

std::string describe(const stored::Program& program, const stored::Container& container) {
  std::vector<std::string> lines{
      cat("version ", stored::kVersion, ", ", counted(container.file()->bytes().size(), "byte"))};
  std::set<std::string> arrays;
  for (const stored::Overload& overload : program.functions) {
    describe(overload, lines);
    for (const stored::Branch& branch : overload.branches)
      arrays.insert(branch.arrays.begin(), branch.arrays.end());
  }
  std::size_t bytes = 0;
  for (const std::string& name : arrays) bytes += container[name].bytes.size();
  lines.push_back(cat(counted(arrays.size(), "array"), ", ", counted(bytes, "byte")));
  for (const stored::Binaries& binaries : program.binaries) {
    bytes = 0;
    for (const auto& [key, name] : binaries.kernels) bytes += container[name].bytes.size();
    lines.push_back(cat("target ", binaries.target, ": ", counted(binaries.kernels.size(), "kernel"), ", ",
                        counted(bytes, "byte")));
  }
  if (program.binaries.empty()) lines.emplace_back("no compiled kernels");
  for (const auto& [key, value] : program.metadata) lines.push_back(cat("metadata ", key, ": ", value));
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  return text;
}

}  // namespace samebits::bundle
