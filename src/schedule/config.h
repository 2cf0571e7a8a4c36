#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace samebits::schedule {

/// One way to run a step: a schedule, and a value for each choice that it leaves open. Every configuration of
/// a step gives the same bits.
struct Config {
  struct Setting {
    std::string name;
    int value = 0;

    friend bool operator==(const Setting&, const Setting&) = default;
  };

  std::string schedule{};
  /// In the order in which the schedule asks. Which choices are open may depend on the earlier ones.
  std::vector<Setting> settings{};

  [[nodiscard]] std::optional<int> find(std::string_view name) const;

  friend bool operator==(const Config&, const Config&) = default;
};

/// Such as "gpu_map threads=128 lanes=4 vectors=2".
std::string to_string(const Config& config);
/// The reverse; none if the text has another form.
std::optional<Config> parse_config(std::string_view text);

}  // namespace samebits::schedule
