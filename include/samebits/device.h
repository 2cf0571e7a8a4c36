#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/dtype.h"
#include "samebits/export.h"

namespace samebits {

namespace detail {
struct Access;
class DeviceState;
}  // namespace detail

enum class Support : std::uint8_t { Absent, Emulated, Native };

/// What a device can do with one dtype.
struct TypeSupport {
  Support buffer = Support::Absent;
  Support conversion = Support::Absent;
  Support arithmetic = Support::Absent;
  Support dot_product = Support::Absent;
};

/// A place where arrays live and kernels run. A cheap handle that stays valid until the process ends.
class SAMEBITS_API Device {
 public:
  /// The default: "cpu", or "reference" in a build without LLVM.
  Device();
  /// "cpu", "reference", "cuda", "hip", "metal" or "webgpu", a GPU with an optional ordinal as in "cuda:1".
  /// Throws DeviceError, with the reason, if the device cannot be opened.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  /// Keeps `Device(0)`, meant as an ordinal, from passing for a null name.
  Device(std::nullptr_t) = delete;

  [[nodiscard]] const std::string& name() const;
  /// The hardware and its driver.
  [[nodiscard]] std::string description() const;
  [[nodiscard]] TypeSupport support(DType dtype) const;
  /// The names of the ways in which the probes saw this device depart from the numerics contract.
  [[nodiscard]] std::vector<std::string> deviations() const;

  /// Waits for queued work, and throws the IndexError of any out-of-range index that it met.
  void synchronize() const;
  /// Waits for queued work, and returns to the system the freed memory that was kept for reuse.
  void release_memory() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend struct detail::Access;
  explicit Device(detail::DeviceState* state) : state_(state) {}
  detail::DeviceState* state_;
};

/// Every device that opens on this machine.
SAMEBITS_API std::vector<Device> devices();

/// `Device::release_memory` for every device that this process has opened.
SAMEBITS_API void release_memory();

struct MissingDevice {
  std::string name;
  std::string reason;
};

/// The backends that do not open here, and why.
SAMEBITS_API std::vector<MissingDevice> missing_devices();

/// While it lives, this thread queues its work for `device` on the caller's stream (a CUstream or
/// hipStream_t).
class SAMEBITS_API StreamScope {
 public:
  StreamScope(Device device, void* stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  Device device_;
  void* previous_;
};

/// The most threads that a CPU kernel uses. It starts as SAMEBITS_NUM_THREADS, or else one for each core.
SAMEBITS_API int thread_count();
SAMEBITS_API void set_thread_count(int count);

}  // namespace samebits
