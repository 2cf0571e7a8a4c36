#include "emit/wgsl_library.h"

#include <array>
#include <cctype>
#include <cstddef>
#include <unordered_map>
#include <vector>

namespace samebits::emit {
namespace {

// Each is a series of definitions between blank lines.
constexpr std::array<std::string_view, 2> kTexts = {
#include "emit/wgsl_operations.inc"
    ,
#include "emit/wgsl_soft_float.inc"
};

// A definition whose name has a placeholder exists in both widths.
struct Placeholder {
  std::string_view name;
  std::array<std::string_view, 2> by_width;
};

constexpr std::array<Placeholder, 14> kPlaceholders = {{
    {"$FRACTION", {"23", "52"}},  // bits in the fraction field
    {"$GUARD", {"7", "10"}},      // bits that `pack` rounds away
    {"$WIDTH", {"32", "64"}},
    {"$HALF", {"16", "32"}},
    {"$BIAS", {"127", "1023"}},
    {"$SIGN", {"0x80000000u", "0x8000000000000000lu"}},
    {"$MAGNITUDE", {"0x7fffffffu", "0x7ffffffffffffffflu"}},
    {"$LOW_HALF", {"0xffffu", "0xfffffffflu"}},
    {"$LEAST_NORMAL", {"0x800000u", "0x10000000000000lu"}},
    {"$INFINITY", {"0x7f800000u", "0x7ff0000000000000lu"}},
    {"$ONE", {"0x3f800000u", "0x3ff0000000000000lu"}},
    {"$F", {"f32", "f64"}},
    {"$U", {"u32", "u64"}},
    {"$I", {"i32", "i64"}},
}};

std::string instantiate(std::string text, int width) {
  for (const Placeholder& placeholder : kPlaceholders) {
    for (std::size_t at = 0; (at = text.find(placeholder.name, at)) != std::string::npos;) {
      text.replace(at, placeholder.name.size(), placeholder.by_width[width]);
    }
  }
  return text;
}

bool is_name_character(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }

template <class Visit>
void for_each_callee(std::string_view code, const Visit& visit) {
  for (std::size_t end = code.find('('); end != std::string_view::npos; end = code.find('(', end + 1)) {
    std::size_t begin = end;
    while (begin > 0 && is_name_character(code[begin - 1])) --begin;
    visit(code.substr(begin, end - begin));
  }
}

std::string name_of(std::string_view definition) {
  while (definition.starts_with("//")) definition.remove_prefix(definition.find('\n') + 1);
  definition.remove_prefix(definition.find(' ') + 1);  // "fn" or "struct"
  return std::string(definition.substr(0, definition.find_first_of("( ")));
}

struct Library {
  std::vector<std::string> definitions;
  std::unordered_map<std::string, std::size_t> positions;

  Library() {
    for (std::string_view text : kTexts) {
      for (text.remove_prefix(1); !text.empty();) {
        const std::size_t gap = text.find("\n\n");
        add(std::string(text.substr(0, gap == std::string_view::npos ? gap : gap + 1)));
        text.remove_prefix(gap == std::string_view::npos ? text.size() : gap + 2);
      }
    }
  }

  void add(const std::string& generic) {
    for (const int width : {0, 1}) {
      std::string definition = instantiate(generic, width);
      const bool is_new = positions.emplace(name_of(definition), definitions.size()).second;
      if (is_new) definitions.push_back(std::move(definition));
    }
  }
};

}  // namespace

std::string wgsl_library_for(std::string_view code) {
  static const Library& library = *new Library;
  std::vector<bool> is_used(library.definitions.size());
  for (std::vector<std::string_view> unread{code}; !unread.empty();) {
    const std::string_view text = unread.back();
    unread.pop_back();
    for_each_callee(text, [&](std::string_view name) {
      const auto found = library.positions.find(std::string(name));
      if (found == library.positions.end() || is_used[found->second]) return;
      is_used[found->second] = true;
      unread.push_back(library.definitions[found->second]);
    });
  }

  std::string text;
  for (std::size_t i = 0; i < is_used.size(); ++i) {
    if (is_used[i]) text += '\n' + library.definitions[i];
  }
  return text;
}

}  // namespace samebits::emit
