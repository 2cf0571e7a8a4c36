#include "registry/kernels.h"

#include <algorithm>
#include <future>
#include <unordered_map>

#include "cache/disk_cache.h"
#include "core/text.h"
#include "samebits/error.h"

namespace samebits::registry {

struct CachedKernel {
  std::string key;
  std::shared_ptr<const device::Executable> executable;
};

namespace {

using Loaded = std::shared_ptr<const device::Executable>;

std::string key_of(const Source& source) {
  const Signature& signature = source.signature;
  std::string key =
      cat(signature.group_size, ' ', signature.cluster_size, ' ', signature.shared_bytes, ' ',
          signature.reports_faults, " (", join(signature.parameters), ") (", join(signature.scratch), ')');
  for (const Signature::Buffer& buffer : signature.buffers)
    key += cat(buffer.is_written ? " out " : " in ", buffer.dtype);
  return cat(key, '\n', source.text);
}

Loaded load_or_compile(const Source& source, const std::string& key, device::Backend& backend,
                       CompileCounters& counters) {
  const std::string disk_key = cat(backend.fingerprint(), '\n', key);
  if (const auto binary = cache::disk_cache_read(disk_key)) {
    try {
      Loaded executable = backend.load(*binary, source.signature);
      ++counters.disk_hits;
      return executable;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a bad entry costs a recompile and nothing else
    }
  }
  const std::string binary = backend.compile(source);
  ++counters.compiles;
  Loaded executable = backend.load(binary, source.signature);
  cache::disk_cache_write(disk_key, binary);
  return executable;
}

/// Calls `task` with each number below `count`, on up to `thread_count()` threads.
template <class Task>
void run_side_by_side(std::size_t count, const Task& task) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t i = next++; i < count; i = next++) task(i);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(count, thread_count())) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  }
  drain();
  for (auto& helper : helpers) helper.get();
}

}  // namespace

std::vector<Loaded> load_kernels(std::span<const Source> sources, detail::DeviceState& device,
                                 CompileCounters& counters) {
  struct Distinct {
    const Source* source;
    Loaded executable{};
  };
  const std::hash<std::string> hash;
  std::unordered_map<std::string, Distinct> distinct;
  std::vector<const Distinct*> of_source;
  std::vector<decltype(distinct)::value_type*> missing;
  for (const Source& source : sources) {
    const auto [entry, is_new] = distinct.try_emplace(key_of(source), Distinct{&source});
    of_source.push_back(&entry->second);
    if (!is_new) continue;
    const std::string& key = entry->first;
    if (const auto cached =
            device.kernels().find(hash(key), [&](const CachedKernel& k) { return k.key == key; })) {
      entry->second.executable = cached->executable;
    } else {
      missing.push_back(&*entry);
    }
  }
  run_side_by_side(missing.size(), [&](std::size_t i) {
    auto& [key, kernel] = *missing[i];
    kernel.executable = load_or_compile(*kernel.source, key, device.backend(), counters);
    device.kernels().insert(hash(key),
                            std::make_shared<const CachedKernel>(CachedKernel{key, kernel.executable}));
  });

  std::vector<Loaded> executables;
  executables.reserve(sources.size());
  for (const Distinct* kernel : of_source) executables.push_back(kernel->executable);
  return executables;
}

}  // namespace samebits::registry
