#include "bundle/native_code.h"

#include <algorithm>

#include "core/targets.h"
#include "registry/kernels.h"
#include "registry/toolchains.h"

namespace samebits::bundle {

stored::Binaries precompile(std::span<const stored::Overload> functions, const NamedArrays& arrays,
                            const std::string& target, std::vector<stored::Entry>& entries) {
  const registry::Toolchain toolchain = registry::toolchain_for(target);
  std::map<std::string, Source> distinct;
  const auto add = [&](const std::vector<Source>& sources) {
    for (const Source& source : sources) distinct.try_emplace(device::Precompiled::key_of(source), source);
  };
  add(toolchain.probes);
  for (const stored::Overload& overload : functions)
    add(Replay(overload, arrays, Device(), toolchain.target).sources());

  const std::vector<std::pair<std::string, Source>> sources(distinct.begin(), distinct.end());
  std::vector<std::string> compiled(sources.size());
  registry::run_side_by_side(sources.size(),
                             [&](std::size_t i) { compiled[i] = toolchain.compile(sources[i].second); });
  stored::Binaries binaries{toolchain.name, toolchain.machine};
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::string& name = binaries.kernels[sources[i].first] = cat("kernel.", entries.size());
    entries.push_back(stored::entry_of_text(name, std::move(compiled[i])));
  }
  return binaries;
}

Offer offer_binaries(const stored::Program& program, const stored::Container& container, Device device) {
  detail::DeviceState& state = *detail::Access::state(device);
  const auto found =
      std::ranges::find(program.binaries, registry::machine_of(state.backend()), &stored::Binaries::machine);
  if (found == program.binaries.end()) return {};
  auto binaries = std::make_shared<device::Precompiled>();
  binaries->owner = container.file();
  for (const auto& [key, name] : found->kernels) binaries->by_key.emplace(key, container.text(name));
  state.backend().offer(binaries);

  Target target = state.target();
  if (target.is_gpu()) {
    // GPUs of one architecture differ in these, which only choose among schedules that give the same bits.
    const Target usual = target_named(found->machine);
    target.processor_count = usual.processor_count;
    target.max_shared_bytes = std::min(target.max_shared_bytes, usual.max_shared_bytes);
    target.max_cluster_size = std::min(target.max_cluster_size, usual.max_cluster_size);
  }
  return {std::move(binaries), std::move(target)};
}

}  // namespace samebits::bundle
