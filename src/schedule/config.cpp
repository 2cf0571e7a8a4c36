#include "schedule/config.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include "core/text.h"

namespace samebits::schedule {

std::optional<int> Config::find(std::string_view name) const {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found == settings.end() ? std::nullopt : std::optional(found->value);
}

std::string to_string(const Config& config) {
  std::string text = config.schedule;
  for (const auto& [name, value] : config.settings) text += cat(' ', name, '=', value);
  return text;
}

std::optional<Config> parse_config(std::string_view text) {
  const auto take_until = [&](char end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
  };
  Config config{std::string(take_until(' '))};
  while (!text.empty()) {
    Config::Setting& setting = config.settings.emplace_back();
    setting.name = take_until('=');
    const std::string_view digits = take_until(' ');
    const char* end = std::to_address(digits.end());
    const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, setting.value);
    if (error != std::errc() || stop != end) return std::nullopt;
  }
  return config;
}

}  // namespace samebits::schedule
