#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "device/backend.h"

namespace samebits::device::metal {

/// A kernel's buffers and inline bytes share this many bindings.
inline constexpr std::size_t kBindingCount = 31;
inline constexpr std::size_t kMaxInlineBytes = 4096;

struct Facts {
  std::string description{};
  std::string fingerprint{};
  std::size_t max_buffer_bytes = 0;
  /// How much memory the GPU can use before it slows down.
  std::size_t working_set_bytes = 0;
  int max_shared_bytes = 0;
};

/// Memory that the host and the GPU share.
struct Buffer {
  virtual ~Buffer() = default;
  std::byte* contents = nullptr;
};

struct Pipeline {
  virtual ~Pipeline() = default;
  int max_group_size = 0;
  int simd_width = 0;
};

struct Dispatch {
  std::shared_ptr<Pipeline> pipeline{};
  /// Bound from index 0 on.
  std::span<const std::shared_ptr<Buffer>> buffers{};
  /// Copied, and bound after the buffers unless empty.
  std::span<const std::byte> inline_bytes{};
  /// The length of threadgroup(0).
  int shared_bytes = 0;
  std::int64_t groups = 1;
  int group_size = 1;
};

/// The few calls into Metal, with no decisions in them. All the logic is in the backend, which tests can run
/// anywhere on another driver. `compile` and `load` may be called from several threads at once; the others
/// not.
class Driver {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual Facts facts() const = 0;
  /// Null if there is no room.
  virtual std::shared_ptr<Buffer> allocate(std::size_t size) = 0;

  /// Both throw KernelError with the compiler's log.
  virtual std::string compile(const std::string& source) = 0;
  virtual std::shared_ptr<Pipeline> load(const std::string& binary) = 0;

  /// Adds to the open batch, which keeps what it names alive. Dispatches run one after another.
  virtual void encode(const Dispatch& dispatch) = 0;
  /// Sends off the open batch, which is not empty.
  virtual void commit() = 0;
  [[nodiscard]] virtual bool is_running() = 0;
  /// Waits for every committed batch. Throws DeviceError if one failed.
  virtual void wait() = 0;
};

/// Throws DeviceError unless a GPU of this name and these families is Apple silicon.
void check_gpu(const std::string& name, bool is_apple5, bool is_apple7);

/// Throws DeviceError, with the reason, anywhere but on a Mac with that GPU.
std::unique_ptr<Driver> open_apple_driver(int ordinal);

std::unique_ptr<Backend> make_backend(std::unique_ptr<Driver> driver);

}  // namespace samebits::device::metal
