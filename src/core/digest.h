#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace samebits {

/// XXH3's 128 bits, as 32 hexadecimal digits. It shows accidents, but not forgery.
std::string digest_of(std::span<const std::byte> bytes);
inline std::string digest_of(std::string_view text) { return digest_of(std::as_bytes(std::span(text))); }

}  // namespace samebits
