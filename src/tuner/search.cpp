#include "tuner/search.h"

#include <algorithm>

namespace samebits::tuner {
namespace {

using schedule::Config;

/// A candidate must take less than this share of the best time, so that noise does not replace the pick.
constexpr double kClearWin = 0.97;

Config with_setting(Config wish, const std::string& name, int value) {
  std::erase_if(wish.settings, [&](const Config::Setting& setting) { return setting.name == name; });
  wish.settings.push_back({name, value});
  return wish;
}

class Search {
 public:
  Search(const schedule::Task& task, Bench& bench)
      : task_(task), bench_(bench), deadline_(Stopwatch::current().now() + kTimeForOneSearch) {}

  Outcome run() {
    const Config picked = schedule::pick(task_);
    std::vector<Trial> first = bench_.compile({&picked, 1});
    const std::optional<Seconds> seconds = first.empty() ? std::nullopt : bench_.time(first.front());
    if (!seconds) return {};
    best_ = std::move(first.front());
    best_time_ = *seconds;
    wish_ = {picked.schedule};
    expected_hash_ = bench_.hash_of_results(best_);

    std::vector<Config> schedules = schedule::one_candidate_per_schedule(task_);
    for (Config& config : schedules) config.settings.clear();
    try_wishes(schedules);
    for (bool has_improved = true; has_improved;) {
      has_improved = false;
      // NOLINTNEXTLINE(modernize-loop-convert): a better candidate replaces the settings
      for (std::size_t i = 0; i < best_.config.settings.size(); ++i)
        has_improved |= vary(best_.config.settings[i].name);
    }
    return {best_.config, trials_};
  }

 private:
  [[nodiscard]] bool has_time() const { return Stopwatch::current().now() < deadline_; }

  bool vary(const std::string& setting) {
    std::vector<Config> wishes;
    for (const int value : schedule::valid_values(task_, wish_, setting))
      wishes.push_back(with_setting(wish_, setting, value));
    return try_wishes(wishes);
  }

  /// Whether one of them became the best.
  bool try_wishes(std::span<const Config> wishes) {
    if (!has_time()) return false;
    std::vector<Config> configs;
    std::vector<const Config*> origins;
    for (const Config& wish : wishes) {
      if (auto config = schedule::nearest_candidate(task_, wish)) {
        configs.push_back(std::move(*config));
        origins.push_back(&wish);
      }
    }
    bool has_improved = false;
    for (Trial& trial : bench_.compile(configs)) {
      if (!has_time()) break;
      const std::optional<Seconds> seconds = winning_time(trial);
      if (!seconds) continue;
      wish_ = *origins[std::ranges::find(configs, trial.config) - configs.begin()];
      best_ = std::move(trial);
      best_time_ = *seconds;
      has_improved = true;
    }
    return has_improved;
  }

  /// The trial's time, if it is to replace the best.
  std::optional<Seconds> winning_time(const Trial& trial) {
    ++trials_;
    const std::optional<Seconds> seconds = bench_.time(trial);
    const auto wins = [&] { return seconds && *seconds < best_time_ * kClearWin; };
    if (!wins()) return std::nullopt;
    // The best may have been timed while the clocks were low, or the device busy.
    best_time_ = std::min(best_time_, bench_.time(best_).value_or(best_time_));
    // Every candidate gives the same bits, unless the device's compiler has a bug that only this one meets.
    return wins() && bench_.hash_of_results(trial) == expected_hash_ ? seconds : std::nullopt;
  }

  const schedule::Task& task_;
  Bench& bench_;
  Seconds deadline_;
  Trial best_;
  Seconds best_time_{};
  /// The settings that have won. The others follow the heuristic, which adapts them to these.
  Config wish_;
  std::size_t expected_hash_ = 0;
  std::int64_t trials_ = 1;
};

}  // namespace

Outcome search(const schedule::Task& task, Bench& bench) { return Search(task, bench).run(); }

}  // namespace samebits::tuner
