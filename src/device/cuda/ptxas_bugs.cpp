#include "device/cuda/ptxas_bugs.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

namespace samebits::device::cuda {
namespace {

using Words = std::vector<std::string_view>;

/// Opcodes and operands, in order.
Words words_of(std::string_view ptx) {
  constexpr std::string_view kSeparators = " \t\n,;{}";
  Words words;
  for (auto start = ptx.find_first_not_of(kSeparators); start < ptx.size();) {
    const auto end = std::min(ptx.find_first_of(kSeparators, start), ptx.size());
    words.push_back(ptx.substr(start, end - start));
    start = ptx.find_first_not_of(kSeparators, end);
  }
  return words;
}

/// The literals, and the registers into which one of them is moved.
std::unordered_set<std::string_view> names_of(const Words& words,
                                              std::unordered_set<std::string_view> names) {
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    const bool is_move = words[i] == "mov.f32" || words[i] == "mov.b32";
    if (is_move && words[i + 2].starts_with("0f") && names.contains(words[i + 2])) names.insert(words[i + 1]);
  }
  return names;
}

}  // namespace

bool selects_negative_zero_or_one(std::string_view ptx) {
  constexpr std::string_view kNegativeZero = "0f80000000";
  if (ptx.find(kNegativeZero) == std::string_view::npos) return false;
  const Words words = words_of(ptx);
  const auto zeros = names_of(words, {kNegativeZero});
  const auto ones = names_of(words, {"0f3F800000", "0fBF800000"});
  for (std::size_t i = 0; i + 3 < words.size(); ++i) {
    if (words[i] != "selp.f32") continue;
    const std::string_view a = words[i + 2];
    const std::string_view b = words[i + 3];
    if ((zeros.contains(a) && ones.contains(b)) || (ones.contains(a) && zeros.contains(b))) return true;
  }
  return false;
}

}  // namespace samebits::device::cuda
