#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "device/webgpu/api.h"

namespace samebits::device::wgpu {

/// What an adapter says of itself.
struct Hardware {
  AdapterType type = AdapterType::Unknown;
  bool is_nvidia_on_vulkan = false;
  /// The fewest threads in a subgroup; 1 if there are no subgroup operations.
  int subgroup_size = 1;
};

/// An open device, with every limit and 64-bit type that its adapter offers. It is never closed.
class Connection {
 public:
  /// Ordinals count discrete GPUs first, then integrated ones, then software drivers.
  explicit Connection(int ordinal);

  [[nodiscard]] Device* device() const { return device_; }
  [[nodiscard]] Queue* queue() const { return queue_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const std::string& description() const { return description_; }
  [[nodiscard]] const Hardware& hardware() const { return hardware_; }
  [[nodiscard]] bool has_int64() const { return has_int64_; }
  [[nodiscard]] bool has_float64() const { return has_float64_; }
  [[nodiscard]] bool is_lost() const { return is_lost_; }

  /// Throws DeviceError after a fork, or if the device was lost. Some calls would then abort the process.
  void require_usable() const;

  /// Throws if this thread's calls since its last check met an error: OutOfMemoryError, or else an Exception.
  template <class Exception>
  void check(std::string_view doing) const {
    if (std::string message = take_error(doing); !message.empty()) throw Exception(message);
  }

  [[nodiscard]] Owned<Buffer> create_buffer(std::uint64_t size, std::uint64_t usage) const;

 private:
  std::string take_error(std::string_view doing) const;

  Device* device_ = nullptr;
  Queue* queue_ = nullptr;
  Limits limits_{};
  std::string description_;
  Hardware hardware_{};
  bool has_int64_ = false;
  bool has_float64_ = false;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace samebits::device::wgpu
