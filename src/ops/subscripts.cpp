#include "ops/subscripts.h"

#include <algorithm>

#include "core/fail.h"

namespace samebits::ops {
namespace {

constexpr std::string_view kDots = "...";

bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

bool has_dots(std::string_view term) { return term.find(kDots) != std::string_view::npos; }

/// With `count` axes for its dots, if it has any.
std::string labels_of(std::string_view term, int count) {
  std::string labels(term);
  const std::size_t dots = labels.find(kDots);
  if (dots != std::string::npos) labels.erase(dots, kDots.size());
  if (!std::ranges::all_of(labels, is_letter))
    fail<ValueError>("einsum: '", term, "' may have only letters and one '...'");
  for (int axis = 1; dots != std::string::npos && axis <= count; ++axis)
    labels.insert(dots, 1, static_cast<char>(axis));
  return labels;
}

std::vector<std::string> cut_at_commas(std::string_view text) {
  std::vector<std::string> terms(1);
  for (const char character : text) {
    if (character == ',') {
      terms.emplace_back();
    } else {
      terms.back() += character;
    }
  }
  return terms;
}

}  // namespace

Subscripts::Subscripts(std::string_view text, const std::vector<Array>& operands) {
  std::string compact(text);
  std::erase(compact, ' ');
  const std::size_t arrow = compact.find("->");
  const std::vector<std::string> terms = cut_at_commas(compact.substr(0, arrow));
  if (terms.size() != operands.size())
    fail<ValueError>("einsum: '", text, "' names ", terms.size(), " operands, but there are ",
                     operands.size());

  std::string all;
  int most_unnamed = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const int unnamed = operands[i].ndim() - static_cast<int>(labels_of(terms[i], 0).size());
    if (unnamed < 0 || (unnamed > 0 && !has_dots(terms[i])))
      fail<ShapeError>("einsum: '", terms[i], "' does not fit the shape ", operands[i].shape());
    most_unnamed = std::max(most_unnamed, unnamed);
    all += inputs.emplace_back(labels_of(terms[i], unnamed));
  }

  if (arrow == std::string::npos) {
    output = labels_of(kDots, most_unnamed);
    std::ranges::sort(all);
    for (const char label : all) {
      if (is_letter(label) && std::ranges::count(all, label) == 1) output += label;
    }
    return;
  }
  const std::string result = compact.substr(arrow + 2);
  output = labels_of(result, most_unnamed);
  if (most_unnamed > 0 && !has_dots(result))
    fail<ValueError>("einsum: the result of '", text, "' needs '...' too");
  for (const char label : output) {
    if (!has_label(all, label))
      fail<ValueError>("einsum: no operand of '", text, "' has ", name_of_label(label));
    if (std::ranges::count(output, label) > 1)
      fail<ValueError>("einsum: the result of '", text, "' repeats ", name_of_label(label));
  }
}

std::string name_of_label(char label) {
  return is_letter(label) ? "'" + std::string(1, label) + "'" : "an axis of '...'";
}

}  // namespace samebits::ops
