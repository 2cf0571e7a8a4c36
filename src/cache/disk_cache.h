#pragma once

#include <optional>
#include <string>
#include <string_view>

/// Values that outlive the process, shared by all of one user's processes. Whatever goes wrong is a miss.
///
/// Each call reads SAMEBITS_CACHE_DIR (by default "samebits" in the user's cache folder) and
/// SAMEBITS_CACHE_MB (by default 512; 0 turns the cache off).
namespace samebits::cache {

/// `key` is any text that holds everything that decides the value. The library's version is added to it.
std::optional<std::string> disk_cache_read(std::string_view key) noexcept;
void disk_cache_write(std::string_view key, std::string_view value) noexcept;

}  // namespace samebits::cache
