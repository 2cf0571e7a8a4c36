#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace samebits::stored {

using Json = nlohmann::json;

/// Throws FileError, before it builds anything, for more than `most_values` or for very deep nesting. `what`
/// names the text.
Json parse_within(std::string_view text, std::size_t most_values, std::string_view what);

/// Throws ValueError if some text in it is not UTF-8.
std::string print(const Json& json);

}  // namespace samebits::stored
