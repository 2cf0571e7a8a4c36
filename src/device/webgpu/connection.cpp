#include "device/webgpu/connection.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/float_mode.h"

namespace samebits::device::wgpu {
namespace {

// wgpu reports an error on the thread that caused it, before the call returns. Without a handler it aborts.
thread_local ErrorType pending_type = ErrorType::None;
thread_local std::array<char, 2048> pending_message;

void record_error(Device* const* /*device*/, ErrorType type, Text message, void* /*context*/,
                  void* /*unused*/) {
  if (pending_type != ErrorType::None) return;
  pending_type = type;
  pending_message[message.string().copy(pending_message.data(), pending_message.size() - 1)] = '\0';
}

void record_loss(Device* const* /*device*/, std::uint32_t /*reason*/, Text /*message*/, void* is_lost,
                 void* /*unused*/) {
  *static_cast<std::atomic<bool>*>(is_lost) = true;
}

struct Candidate {
  Owned<Adapter> adapter;
  int rank;
  std::string description;
  Hardware hardware;
};

constexpr std::uint32_t kNvidia = 0x10DE;
constexpr std::uint32_t kAmd = 0x1002;

// wgpu-native leaves the sizes at 0. No probe can tell, since some drivers choose one for each kernel.
int least_subgroup_size(const AdapterInfo& info) {
  constexpr int kPromised = 4;
  const bool is_apple = info.backend == BackendType::Metal && info.device.string().starts_with("Apple");
  if (info.vendor_id == kNvidia || info.vendor_id == kAmd || is_apple) return 32;
  return std::max(static_cast<int>(info.min_subgroup_size), kPromised);
}

int rank_of(AdapterType type) {
  if (type == AdapterType::Discrete) return 0;
  if (type == AdapterType::Integrated) return 1;
  return type == AdapterType::Cpu ? 3 : 2;
}

std::string_view name_of(BackendType backend) {
  if (backend == BackendType::Vulkan) return "Vulkan";
  return backend == BackendType::Metal ? "Metal" : "Direct3D 12";
}

Candidate describe(Adapter* adapter) {
  AdapterInfo info{};
  api().AdapterGetInfo(adapter, &info);
  const std::string driver = info.description.string();
  Candidate candidate{Owned<Adapter>(adapter),
                      rank_of(info.type),
                      cat(info.device.string(), ", ", name_of(info.backend), driver.empty() ? "" : " driver ",
                          driver, ", wgpu-native ", api().version),
                      {info.type, info.vendor_id == kNvidia && info.backend == BackendType::Vulkan}};
  if (api().AdapterHasFeature(adapter, Feature::Subgroup) != 0)
    candidate.hardware.subgroup_size = least_subgroup_size(info);
  api().AdapterInfoFreeMembers(info);
  return candidate;
}

Candidate choose_adapter(int ordinal) {
  static Instance* const instance = [] {
    const InstanceExtras extras;
    const InstanceDescriptor descriptor{.extension = &extras};
    return api().CreateInstance(&descriptor);
  }();
  if (instance == nullptr) fail<DeviceError>("wgpu-native could not start");

  std::vector<Adapter*> adapters(api().InstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (adapters.empty()) {
    fail<DeviceError>("WebGPU found no adapter; on Linux, install the Vulkan loader and a driver (Debian: ",
                      "libvulkan1, and mesa-vulkan-drivers or the GPU vendor's)");
  }
  if (ordinal < 0 || ordinal >= std::ssize(adapters)) {
    fail<DeviceError>("there is no webgpu:", ordinal, "; the number of adapters is ", adapters.size());
  }
  api().InstanceEnumerateAdapters(instance, nullptr, adapters.data());
  std::vector<Candidate> candidates(adapters.size());
  std::ranges::transform(adapters, candidates.begin(), describe);
  std::ranges::stable_sort(candidates, {}, &Candidate::rank);
  return std::move(candidates[ordinal]);
}

Device* request_device(Adapter* adapter, const DeviceDescriptor& descriptor) {
  struct Answer {
    Device* device = nullptr;
    std::string message;
  } answer;
  const auto receive = [](Status status, Device* device, Text message, void* context, void* /*unused*/) {
    *static_cast<Answer*>(context) = {status == Status::Success ? device : nullptr, message.string()};
  };
  api().AdapterRequestDevice(adapter, &descriptor, {.function = receive, .context = &answer});
  if (answer.device == nullptr) fail<DeviceError>("cannot open the WebGPU device: ", answer.message);
  return answer.device;
}

}  // namespace

Connection::Connection(int ordinal) {
  refuse_if_forked();
  const StandardFloatMode mode;  // which a software driver's threads inherit
  const Candidate chosen = choose_adapter(ordinal);
  Adapter* adapter = chosen.adapter.get();
  description_ = chosen.description;
  hardware_ = chosen.hardware;
  api().AdapterGetLimits(adapter, &limits_);

  has_int64_ = api().AdapterHasFeature(adapter, Feature::Int64) != 0;
  // A float is held as its bits.
  has_float64_ = has_int64_ && api().AdapterHasFeature(adapter, Feature::Float64) != 0;
  std::vector<Feature> features;
  if (has_int64_) features.push_back(Feature::Int64);
  if (has_float64_) features.push_back(Feature::Float64);
  if (hardware_.subgroup_size > 1) features.push_back(Feature::Subgroup);

  device_ = request_device(adapter, {.feature_count = features.size(),
                                     .features = features.data(),
                                     .limits = &limits_,
                                     .on_lost = {.function = record_loss, .context = &is_lost_},
                                     .on_error = {.function = record_error}});
  queue_ = api().DeviceGetQueue(device_);
}

void Connection::require_usable() const {
  refuse_if_forked();
  if (is_lost_) fail<DeviceError>("the WebGPU device was lost (", description_, ')');
}

std::string Connection::take_error(std::string_view doing) const {
  const ErrorType type = std::exchange(pending_type, ErrorType::None);
  require_usable();
  if (type == ErrorType::None) return {};
  if (type == ErrorType::OutOfMemory) fail<OutOfMemoryError>("WebGPU ran out of memory ", doing);
  return cat("WebGPU failed ", doing, ": ", pending_message.data());
}

Owned<Buffer> Connection::create_buffer(std::uint64_t size, std::uint64_t usage) const {
  const BufferDescriptor descriptor{.usage = usage, .size = size};
  Owned<Buffer> buffer(api().DeviceCreateBuffer(device_, &descriptor));
  check<OutOfMemoryError>(cat("allocating ", size, " bytes"));
  return buffer;
}

}  // namespace samebits::device::wgpu
