#include "schedule/config.h"

#include <algorithm>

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

}  // namespace samebits::schedule
