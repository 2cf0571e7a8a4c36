#include "registry/kernels.h"

#include <algorithm>
#include <future>

#include "cache/disk_cache.h"
#include "core/interrupt.h"
#include "core/text.h"
#include "samebits/error.h"

namespace samebits::registry {

struct CachedKernel {
  std::string key;
  std::shared_ptr<const device::Executable> executable;
};

namespace {

using Loaded = std::shared_ptr<const device::Executable>;

Loaded load_or_compile(const Source& source, const std::string& key, device::Backend& backend,
                       CompileCounters& counters) {
  // It stays out of the disk cache, where processes that never trusted its file would find it.
  if (Loaded executable = backend.load_precompiled(source)) {
    ++counters.disk_hits;
    return executable;
  }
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

}  // namespace

void run_side_by_side(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) {
        check_interrupt();
        task(i);
      }
    } catch (...) {
      next = count;  // so that the other threads stop too
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(count, thread_count())) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  }
  drain();
  for (auto& helper : helpers) helper.get();
}

std::vector<Loaded> load_kernels(std::span<const Source> sources, detail::DeviceState& device,
                                 CompileCounters& counters) {
  const std::hash<std::string> hash;
  std::vector<Loaded> executables(sources.size());
  std::vector<std::pair<std::size_t, std::string>> missing;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::string key = identity_of(sources[i]);
    const auto cached = device.kernels().find(hash(key), [&](const CachedKernel& k) { return k.key == key; });
    if (cached) {
      executables[i] = cached->executable;
    } else {
      missing.emplace_back(i, std::move(key));
    }
  }

  run_side_by_side(missing.size(), [&](std::size_t task) {
    const auto& [i, key] = missing[task];
    executables[i] = load_or_compile(sources[i], key, device.backend(), counters);
    device.kernels().insert(hash(key),
                            std::make_shared<const CachedKernel>(CachedKernel{key, executables[i]}));
  });
  return executables;
}

}  // namespace samebits::registry
