#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "cache/bounded_cache.h"
#include "device/backend.h"
#include "samebits/device.h"

namespace samebits::registry {

struct CachedKernel;

/// Makes a backend available under a name. Tests add their drivers this way; `devices()` does not list them.
Device register_device(std::string name, std::unique_ptr<device::Backend> backend);

/// As `Device(name)`, but the device need not have a compiler.
Device open_for_precompiled(std::string_view name);

/// Fixes a call's device, or throws if it is already another.
void require_device(detail::DeviceState*& device, detail::DeviceState* candidate);

}  // namespace samebits::registry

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
  cache::BoundedCache<const registry::CachedKernel>& kernels() { return kernels_; }

 private:
  static constexpr std::size_t kKernelCapacity = 4096;

  std::string name_;
  std::unique_ptr<device::Backend> backend_;
  bool is_reference_;
  std::atomic<const Target*> target_ = nullptr;
  cache::BoundedCache<const registry::CachedKernel> kernels_{kKernelCapacity};
};

}  // namespace samebits::detail
