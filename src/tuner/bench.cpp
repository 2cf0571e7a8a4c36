#include "tuner/bench.h"

#include <algorithm>
#include <set>

#include "core/hash.h"
#include "core/text.h"
#include "emit/emit.h"
#include "executor/launches.h"
#include "samebits/error.h"

namespace samebits::tuner {
namespace {

/// A kernel replaces an index that is out of range by 0, and reports it. Computed indices may well be so on
/// made-up contents, so a trial reports to a private array that nobody reads.
kernel::Kernel without_fault_reports(kernel::Kernel kernel) {
  for (kernel::Memory& memory : kernel.memories) {
    if (memory.space == kernel::Space::Fault)
      memory = {kernel::Space::Private, DType::Int32, kFaultSlotCount};
  }
  return kernel;
}

/// Runs `action`, and tells whether the device took it. An IndexError passes, since it can only come from a
/// kernel that the caller queued.
template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const IndexError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Bench::Bench(const schedule::Task& task, symbolic::Bindings bindings, device::Backend& backend,
             registry::CompileCounters& counters)
    : assumptions_(task.assumptions),
      task_{task.step, task.buffers, task.target, assumptions_},
      bindings_(bindings),
      backend_(backend),
      counters_(counters),
      buffers_(task, bindings, backend) {}

std::vector<Trial> Bench::compile(std::span<const schedule::Config> configs) {
  std::vector<Trial> trials;
  std::vector<Source> sources;
  for (const schedule::Config& config : configs) {
    succeeds([&] {
      schedule::Scheduled scheduled = schedule::emit(task_, config);
      Source source = emit::source(without_fault_reports(std::move(scheduled.kernel)), task_.target);
      if (!seen_.insert(cat(scheduled.launch.groups.evaluate(bindings_), ' ', identity_of(source))).second)
        return;
      trials.push_back({config, std::move(scheduled.launch), source.signature});
      sources.push_back(std::move(source));
    });
  }
  registry::run_side_by_side(trials.size(), [&](std::size_t i) {
    succeeds([&] {
      const std::string binary = backend_.compile(sources[i]);
      ++counters_.compiles;
      trials[i].executable = backend_.load(binary, sources[i].signature);
    });
  });
  std::erase_if(trials, [](const Trial& trial) { return trial.executable == nullptr; });
  return trials;
}

std::function<void()> Bench::launcher(const Trial& trial) {
  const Module::Launch& launch = trial.launch;
  std::vector<device::Storage*> storages;
  storages.reserve(launch.buffers.size());
  for (const fusion::BufferId id : launch.buffers) storages.push_back(&buffers_[id]);
  std::vector<std::uint64_t> parameters;
  parameters.reserve(launch.arguments.size());
  for (const Module::Parameter& parameter : launch.arguments)
    parameters.push_back(executor::value_of(parameter, bindings_));
  const device::Launch sized =
      executor::device_launch(launch, launch.elements.evaluate(bindings_), bindings_, {}, {});
  return [&trial, storages, parameters, sized] {
    trial.executable->launch({storages, parameters, sized.groups, sized.scratch_elements, sized.work});
  };
}

std::optional<Seconds> Bench::time(const Trial& trial) {
  std::optional<Seconds> seconds;
  succeeds([&] { seconds = Stopwatch::current().time(trial.config, launcher(trial), backend_); });
  return seconds;
}

std::size_t Bench::hash_of_results(const Trial& trial) {
  const std::function<void()> launch = launcher(trial);
  std::set<fusion::BufferId> written;  // in one order for all candidates
  for (std::size_t i = 0; i < trial.launch.buffers.size(); ++i) {
    if (trial.signature.buffers[i].is_written) written.insert(trial.launch.buffers[i]);
  }
  for (const fusion::BufferId id : written) buffers_.refill(id);
  launch();
  std::size_t hash = 0;
  for (const fusion::BufferId id : written) hash = hash_all(hash, buffers_.hash_of_contents(id));
  return hash;
}

}  // namespace samebits::tuner
