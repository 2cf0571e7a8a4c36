#include "tuner/tuner.h"

#include <bit>

#include "cache/disk_cache.h"
#include "core/fail.h"
#include "tuner/search.h"

namespace samebits::tuner {
namespace {

using schedule::Config;
using schedule::Task;

/// A smaller step takes as long as its launch does, whatever its schedule.
constexpr std::int64_t kFewestElements = 4096;

/// The best configuration changes with the size, so a result serves the sizes from a power of four up to the
/// next. This is that power's exponent.
int size_class(std::int64_t size) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size)) - 1) / 2;
}

void guard_size_class(const Task& task, std::int64_t elements) {
  const std::int64_t least = std::int64_t{1} << (2 * size_class(elements));
  task.assumptions.less(task.step.elements(), least);
  task.assumptions.less(task.step.elements() / 4, least);
}

/// A hand-written kernel has no choice, and is never run on made-up contents. Nor is paged attention, whose
/// time depends on the lengths.
bool has_choices(const Task& task) {
  const auto* attention = std::get_if<fusion::AttentionStep>(&task.step.work);
  if (attention != nullptr && attention->rules.is_paged()) return false;
  const std::vector<Config> configs = schedule::one_candidate_per_schedule(task);
  return configs.size() > 1 || !configs.front().settings.empty();
}

/// The heuristic's kernel stands for the step, since it holds the operations, dtypes and layouts.
std::string key_of(const Task& task, symbolic::Bindings bindings, const device::Backend& backend) {
  symbolic::Assumptions unrecorded = task.assumptions;
  const Task rehearsal{task.step, task.buffers, task.target, unrecorded};
  const auto [kernel, launch, strategy, config] = schedule::emit(rehearsal, schedule::pick(task));
  return cat("fastest configuration\n", backend.fingerprint(), '\n', backend.description(), '\n',
             task.target.is_gpu() ? 0 : thread_count(), ' ', size_class(launch.elements.evaluate(bindings)),
             ' ', size_class(launch.groups.evaluate(bindings)), ' ', config, '\n', kernel);
}

/// Timing waits for the device, which a stream that is being captured cannot do. Going on untuned would leave
/// the slower kernel in the graph without a word.
void wait_until_idle(detail::DeviceState& device) {
  try {
    device.backend().synchronize();
  } catch (const DeviceError& error) {
    fail<DeviceError>("cannot tune a kernel: ", error.what(),
                      ". A tuned function must be called once before a graph captures it");
  }
}

}  // namespace

std::optional<Config> Tuner::fastest(const Task& task, symbolic::Bindings bindings,
                                     detail::DeviceState& device, const std::string& key) {
  const std::size_t hash = std::hash<std::string>()(key);
  if (const auto record = records_.find(hash, [&](const Record& each) { return each.key == key; }))
    return record->fastest;

  const std::optional<std::string> text = cache::disk_cache_read(key);
  std::optional<Config> config = text ? schedule::parse_config(*text) : std::nullopt;
  if (!config) {
    wait_until_idle(device);
    Bench bench(task, bindings, device.backend(), counters_);
    Outcome outcome = search(task, bench);
    trials_ += outcome.trials;
    if (!outcome.fastest) return std::nullopt;
    config = std::move(outcome.fastest);
    cache::disk_cache_write(key, to_string(*config));
  }
  records_.insert(hash, std::make_shared<const Record>(Record{key, *config}));
  ++tuned_kernels_;
  return config;
}

schedule::Scheduled Tuner::schedule(const Task& task, symbolic::Bindings bindings,
                                    detail::DeviceState& device) {
  const auto untuned = [&] {
    return schedule::schedule(task.step, task.buffers, task.target, task.assumptions);
  };
  if (!has_choices(task) || task.assumptions.less(task.step.elements(), kFewestElements)) return untuned();
  guard_size_class(task, task.step.elements().evaluate(bindings));

  const std::optional<Config> wish =
      fastest(task, bindings, device, key_of(task, bindings, device.backend()));
  // It may have been found at other sizes of the class, and not be valid at these.
  const std::optional<Config> config = wish ? schedule::nearest_candidate(task, *wish) : std::nullopt;
  if (!config) return untuned();
  schedule::Scheduled scheduled = *config == schedule::pick(task) ? untuned() : schedule::emit(task, *config);
  scheduled.strategy += cat(" (tuned: ", *config, ')');
  return scheduled;
}

}  // namespace samebits::tuner
