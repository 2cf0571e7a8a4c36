#include "registry/devices.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/access.h"
#include "core/fail.h"
#include "probe/probe.h"
#include "samebits/streams.h"

namespace samebits {
namespace {

using detail::Access;
using detail::DeviceState;

struct BackendKind {
  std::string_view name;
  std::unique_ptr<device::Backend> (*open)(int ordinal);
  bool has_ordinals = true;
};

constexpr std::array kBackends{
    BackendKind{"cpu", [](int) { return device::open_cpu(); }, false},
    BackendKind{"reference", [](int) { return device::open_host(); }, false},
    BackendKind{"cuda", device::open_cuda},
    BackendKind{"hip", device::open_hip},
    BackendKind{"metal", device::open_metal},
    BackendKind{"webgpu", device::open_webgpu},
};

std::vector<DeviceState*>& opened() {
  static auto* const states = new std::vector<DeviceState*>;
  return *states;
}

std::vector<DeviceState*> opened_so_far() {
  const std::lock_guard lock(cache::opening_mutex());
  return opened();
}

DeviceState* find_opened(std::string_view name) {
  const auto found = std::ranges::find(opened(), name, &DeviceState::name);
  return found != opened().end() ? *found : nullptr;
}

/// The first device of a kind goes by the bare name.
std::string name_of(const BackendKind& kind, int ordinal) {
  return ordinal == 0 ? cat(kind.name) : cat(kind.name, ':', ordinal);
}

DeviceState* open(std::string_view name, bool needs_compiler = true) {
  const std::lock_guard lock(cache::opening_mutex());
  if (DeviceState* state = find_opened(name)) return state;
  const std::size_t colon = name.find(':');
  const auto* kind = std::ranges::find(kBackends, name.substr(0, colon), &BackendKind::name);
  if (kind == kBackends.end()) {
    fail<DeviceError>("unknown device '", name,
                      "'; the devices are cpu, reference, cuda, hip, metal and webgpu");
  }
  int ordinal = 0;
  if (colon != std::string_view::npos) {
    const char* const end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, ordinal);
    if (error != std::errc() || stop != end || ordinal < 0 || (ordinal > 0 && !kind->has_ordinals)) {
      fail<DeviceError>("device '", name, "' has an invalid ordinal");
    }
  }
  if (DeviceState* state = find_opened(name_of(*kind, ordinal))) return state;
  const auto opener = kind->name == "cuda" && !needs_compiler ? device::open_cuda_driver : kind->open;
  return opened().emplace_back(new DeviceState(name_of(*kind, ordinal), opener(ordinal)));
}

/// Opens every device of every kind, and tells why where a kind has none.
void open_all(std::vector<Device>& present, std::vector<MissingDevice>& missing) {
  for (const BackendKind& kind : kBackends) {
    for (int ordinal = 0; ordinal == 0 || kind.has_ordinals; ++ordinal) {
      try {
        present.emplace_back(name_of(kind, ordinal));
      } catch (const DeviceError& error) {
        if (ordinal == 0) missing.push_back({std::string(kind.name), error.what()});
        break;
      }
    }
  }
}

}  // namespace

DeviceState::DeviceState(std::string name, std::unique_ptr<device::Backend> backend)
    : name_(std::move(name)), backend_(std::move(backend)), is_reference_(name_ == "reference") {}

const Target& DeviceState::target() {
  const Target* known = target_.load();
  if (known != nullptr) return *known;
  // Threads may probe side by side, which needs no lock that a fork could strand.
  auto probed = std::make_unique<const Target>(is_reference_ ? backend_->claimed_target()
                                                             : probe::probed_target(*backend_));
  return target_.compare_exchange_strong(known, probed.get()) ? *probed.release() : *known;
}

Device registry::register_device(std::string name, std::unique_ptr<device::Backend> backend) {
  const std::lock_guard lock(cache::opening_mutex());
  if (find_opened(name) != nullptr) fail<DeviceError>("there is already a device named '", name, "'");
  return Access::device(opened().emplace_back(new DeviceState(std::move(name), std::move(backend))));
}

Device registry::open_for_precompiled(std::string_view name) { return Access::device(open(name, false)); }

void registry::require_device(DeviceState*& device, DeviceState* candidate) {
  if (device != nullptr && device != candidate) {
    fail<DeviceError>(
        "arrays are on different devices, '", device->name(), "' and '", candidate->name(),
        "'; move one with asarray(x, device=...), or x.to(device) in C++, outside any compiled function");
  }
  device = candidate;
}

Device::Device() {
  static std::atomic<DeviceState*> fallback = nullptr;
  state_ = fallback.load();
  if (state_ != nullptr) return;
  try {
    state_ = open("cpu");
  } catch (const DeviceError&) {
    state_ = open("reference");
  }
  fallback.store(state_);
}

Device::Device(std::string_view name) : state_(open(name)) {}

const std::string& Device::name() const { return state_->name(); }
std::string Device::description() const { return state_->backend().description(); }
TypeSupport Device::support(DType dtype) const { return state_->target().support(dtype); }
std::vector<std::string> Device::deviations() const { return state_->target().deviations; }
void Device::synchronize() const { state_->backend().synchronize(); }
void Device::release_memory() const { state_->backend().release_memory(); }

std::vector<Device> devices() {
  std::vector<Device> present;
  std::vector<MissingDevice> missing;
  open_all(present, missing);
  return present;
}

void synchronize() {
  for (DeviceState* state : opened_so_far()) state->backend().synchronize();
}

void release_memory() {
  for (DeviceState* state : opened_so_far()) state->backend().release_memory();
}

std::vector<MissingDevice> missing_devices() {
  std::vector<Device> present;
  std::vector<MissingDevice> missing;
  open_all(present, missing);
  return missing;
}

void* current_stream(Device device) { return Access::state(device)->backend().stream(); }

void hand_over(Device device, void* consumer) { Access::state(device)->backend().hand_over(consumer); }

StreamScope::StreamScope(Device device, void* stream)
    : device_(device), previous_(Access::state(device)->backend().exchange_stream(stream)) {}

StreamScope::~StreamScope() { Access::state(device_)->backend().exchange_stream(previous_); }

}  // namespace samebits
