#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "device/backend.h"
#include "runtime/bounded_cache.h"
#include "samebits/device.h"

namespace samebits::runtime {

struct CachedKernel;

/// Makes a backend available under a name. Tests add their drivers this way; `devices()` does not list them.
Device register_device(std::string name, std::unique_ptr<device::Backend> backend);

}  // namespace samebits::runtime

namespace samebits::detail {

/// What a Device stands for. Never destroyed.
class DeviceState {
 public:
  DeviceState(std::string name, std::unique_ptr<device::Backend> backend);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] device::Backend& backend() const { return *backend_; }
  /// Whether graphs are interpreted here, and not compiled.
  [[nodiscard]] bool is_reference() const { return is_reference_; }
  /// What the probes found. They run on the first call.
  const Target& target();
  runtime::BoundedCache<const runtime::CachedKernel>& kernels() { return kernels_; }

 private:
  static constexpr std::size_t kKernelCapacity = 4096;

  std::string name_;
  std::unique_ptr<device::Backend> backend_;
  bool is_reference_;
  std::atomic<const Target*> target_ = nullptr;
  runtime::BoundedCache<const runtime::CachedKernel> kernels_{kKernelCapacity};
};

}  // namespace samebits::detail
