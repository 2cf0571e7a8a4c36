#include "schedule/schedule.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <utility>

#include "core/fail.h"
#include "core/interrupt.h"
#include "schedule/accesses.h"
#include "schedule/division.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

enum class RunsOn : std::uint8_t { Cpu, Gpu, Any };

struct Schedule {
  std::string_view name;
  RunsOn devices;
  Emitter (*plan)(const fusion::Step&, Planner&);
};

template <class Work, Emitter (*Plan)(Work, Planner&)>
Emitter plan_if_holds(const fusion::Step& step, Planner& p) {
  const Fusion* fusion = std::get_if<Fusion>(&step.work);
  const bool is_quantized = fusion != nullptr && !fusion->products.empty();
  const bool scatters = fusion != nullptr && fusion->scatter;
  if constexpr (std::same_as<Work, QuantizedFusion>) {
    return is_quantized ? Plan({*fusion}, p) : Emitter();
  } else if constexpr (std::same_as<Work, ScatterFusion>) {
    return scatters ? Plan({*fusion}, p) : Emitter();
  } else {
    const Work* work = std::get_if<Work>(&step.work);
    return work != nullptr && !is_quantized && !scatters ? Plan(*work, p) : Emitter();
  }
}

constexpr std::array kSchedules{
#define SCHEDULE(name, Work, devices) Schedule{#name, RunsOn::devices, plan_if_holds<Work, name>},
#include "schedule/schedules.def"
#undef SCHEDULE
};

/// A step with every choice made.
struct Planned {
  Config config;
  Emitter emitter;
  int reciprocal_lanes = 0;
};

std::optional<Planned> plan(const Task& task, const Schedule& schedule, Planner::Decide decide) {
  if (schedule.devices == (task.target.is_gpu() ? RunsOn::Cpu : RunsOn::Gpu)) return std::nullopt;
  Planner p(task, schedule.name, std::move(decide));
  try {
    Emitter emitter = schedule.plan(task.step, p);
    if (!emitter) return std::nullopt;
    const Fusion* fusion = std::get_if<Fusion>(&task.step.work);
    const int reciprocal_lanes = fusion != nullptr ? choose_reciprocal_lanes(*fusion, p) : 0;
    return Planned{p.config(), std::move(emitter), reciprocal_lanes};
  } catch (const Planner::DeadEnd&) {
    return std::nullopt;
  }
}

Planned plan_by_heuristic(const Task& task) {
  for (const Schedule& schedule : kSchedules) {
    if (auto planned = plan(task, schedule, {})) return std::move(*planned);
  }
  fail<Error>("internal error: no schedule takes a step of ", join(task.step.operations));
}

/// Follows `wish` wherever it is valid, and the heuristic elsewhere.
Planner::Decide following(const Config& wish) {
  return [&wish](std::string_view name, std::span<const int> values, const Planner::IsValid& is_valid) {
    const std::optional<int> wished = wish.find(name);
    if (wished && std::ranges::count(values, *wished) != 0 && is_valid(*wished)) return wished;
    const auto first = std::ranges::find_if(values, is_valid);
    return first == values.end() ? std::nullopt : std::optional(*first);
  };
}

std::optional<Planned> plan(const Task& task, std::string_view name, Planner::Decide decide) {
  const auto schedule = std::ranges::find(kSchedules, name, &Schedule::name);
  return schedule == kSchedules.end() ? std::nullopt : plan(task, *schedule, std::move(decide));
}

/// No index arithmetic of the step exceeds the largest of these.
Exprs magnitudes_of(const fusion::Step& step) {
  return std::visit(
      [&](const auto& work) -> Exprs {
        if constexpr (requires { work.magnitudes; }) {
          return work.magnitudes;
        } else if constexpr (requires { work.accesses; }) {
          return work.accesses.magnitudes;
        } else {
          return {step.elements()};
        }
      },
      step.work);
}

/// Roughly the instructions for each point, with a dot for every four weights of a product.
int work_of(const Fusion& fusion) {
  std::int64_t work = cost_of(fusion);
  for (const fusion::QuantizedProduct& product : fusion.products) work += product.k / 4;
  return static_cast<int>(std::min<std::int64_t>(work, INT32_MAX));
}

Scheduled carry_out(const Task& task, Planned planned) {
  check_interrupt();
  Writer writer(task, magnitudes_of(task.step), planned.reciprocal_lanes);
  Scheduled scheduled = planned.emitter(writer);
  if (const Fusion* fusion = std::get_if<Fusion>(&task.step.work))
    scheduled.launch.work_per_element = work_of(*fusion);
  scheduled.launch.elements = task.step.elements();
  scheduled.config = std::move(planned.config);
  return scheduled;
}

/// A task with a copy of its assumptions, so that asking about sizes leaves no guard on the real one.
class Rehearsal {
 public:
  explicit Rehearsal(const Task& real)
      : assumptions_(real.assumptions), task_{real.step, real.buffers, real.target, assumptions_} {}

  [[nodiscard]] const Task& task() const { return task_; }

 private:
  symbolic::Assumptions assumptions_;
  Task task_;
};

std::vector<int> valid_among(std::span<const int> values, const Planner::IsValid& is_valid) {
  std::vector<int> valid;
  std::ranges::copy_if(values, std::back_inserter(valid), is_valid);
  return valid;
}

/// Searches a schedule's tree of choices depth first, by planning once for each leaf.
void list_configs(const Task& task, const Schedule& schedule, std::vector<Config>& configs) {
  std::vector<std::vector<int>> untried;  // at each depth, with the current value first
  do {
    std::size_t depth = 0;
    auto planned =
        plan(task, schedule, [&](auto /*name*/, std::span<const int> values, const auto& is_valid) {
          if (depth == untried.size()) untried.push_back(valid_among(values, is_valid));
          const std::vector<int>& left = untried[depth++];
          return left.empty() ? std::nullopt : std::optional(left.front());
        });
    if (planned) configs.push_back(std::move(planned->config));
    while (!untried.empty() && untried.back().size() <= 1) untried.pop_back();
    if (!untried.empty()) untried.back().erase(untried.back().begin());
  } while (!untried.empty());
}

thread_local const ScopedPicker::Picker* current_picker = nullptr;

}  // namespace

Config pick(const Task& task) { return plan_by_heuristic(Rehearsal(task).task()).config; }

std::vector<Config> candidates(const Task& task) {
  const Rehearsal rehearsal(task);
  std::vector<Config> configs;
  for (const Schedule& schedule : kSchedules) list_configs(rehearsal.task(), schedule, configs);
  const Config picked = pick(task);
  const auto found = std::ranges::find(configs, picked);
  if (found == configs.end()) fail<Error>("internal error: the heuristic's pick is not valid: ", picked);
  std::rotate(configs.begin(), found, found + 1);
  return configs;
}

std::optional<Config> nearest_candidate(const Task& task, const Config& wish) {
  auto planned = plan(Rehearsal(task).task(), wish.schedule, following(wish));
  return planned ? std::optional(std::move(planned->config)) : std::nullopt;
}

std::vector<Config> one_candidate_per_schedule(const Task& task) {
  const Rehearsal rehearsal(task);
  const Config no_wish;
  std::vector<Config> configs;
  for (const Schedule& schedule : kSchedules) {
    if (auto planned = plan(rehearsal.task(), schedule, following(no_wish)))
      configs.push_back(std::move(planned->config));
  }
  return configs;
}

std::vector<int> valid_values(const Task& task, const Config& wish, std::string_view setting) {
  std::vector<int> valid;
  plan(Rehearsal(task).task(), wish.schedule,
       [&](auto name, std::span<const int> values, const auto& is_valid) {
         if (name == setting) valid = valid_among(values, is_valid);
         return following(wish)(name, values, is_valid);
       });
  return valid;
}

Config random_candidate(const Task& task, std::uint64_t seed) {
  constexpr int kAttempts = 256;  // most draws meet a schedule for another kind of step or device
  const Rehearsal rehearsal(task);
  std::mt19937_64 random(seed);
  const auto draw = [&](auto /*name*/, std::span<const int> values, const auto& is_valid) {
    const std::vector<int> valid = valid_among(values, is_valid);
    return valid.empty() ? std::nullopt : std::optional(valid[random() % valid.size()]);
  };
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (auto planned = plan(rehearsal.task(), kSchedules[random() % kSchedules.size()], draw))
      return std::move(planned->config);
  }
  return pick(task);
}

Scheduled emit(const Task& task, const Config& config) {
  auto planned = plan(task, config.schedule, following(config));
  if (!planned || planned->config != config)
    fail<ValueError>("the configuration \"", config, "\" is not valid for ", join(task.step.operations));
  return carry_out(task, std::move(*planned));
}

Scheduled schedule(const fusion::Step& step, std::span<const fusion::Buffer> buffers, const Target& target,
                   symbolic::Assumptions& assumptions) {
  const Task task{step, buffers, target, assumptions};
  if (current_picker != nullptr) return emit(task, (*current_picker)(task));
  if (const char* text = std::getenv("SAMEBITS_SCHEDULE")) {
    const std::optional<Config> wish = parse_config(text);
    if (!wish) fail<ValueError>("SAMEBITS_SCHEDULE must be like \"gpu_map lanes=4\", not \"", text, '"');
    if (const std::optional<Config> config = nearest_candidate(task, *wish)) return emit(task, *config);
  }
  return carry_out(task, plan_by_heuristic(task));
}

ScopedPicker::ScopedPicker(Picker picker)
    : picker_(std::move(picker)), outer_(std::exchange(current_picker, &picker_)) {}

ScopedPicker::~ScopedPicker() { current_picker = outer_; }

}  // namespace samebits::schedule
