#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "device/webgpu/connection.h"

namespace samebits::device::wgpu {

/// The first `size` bytes of a buffer.
struct Range {
  Buffer* buffer = nullptr;
  std::uint64_t size = 0;
};

struct Dispatch {
  ComputePipeline* pipeline = nullptr;
  BindGroupLayout* layout = nullptr;
  std::span<const Range> buffers{};
  std::span<const std::uint64_t> parameters{};
  std::int64_t groups = 1;
};

/// A device's work, in the order of the calls from all threads. Submitting costs far more than recording, so
/// dispatches are sent in batches.
class CommandQueue {
 public:
  explicit CommandQueue(const Connection& connection);

  void dispatch(const Dispatch& dispatch);
  void write(std::span<const std::byte> source, Buffer* destination);
  /// Waits for all work, and throws what a kernel reported.
  void read(Buffer* source, std::size_t offset, std::span<std::byte> destination);
  void synchronize();
  /// Waits for all work, and leaves what kernels reported for later.
  void drain();
  /// Starts nothing new, and never throws.
  void wait_for_submitted();

 private:
  std::unique_lock<std::mutex> lock();
  CommandEncoder* encoder();
  ComputePassEncoder* pass();
  void end_pass();
  void submit();
  void wait();
  void fetch(Buffer* source, std::size_t offset, std::span<std::byte> destination);
  void throw_reported();

  const Connection& connection_;
  const std::size_t uniform_size_;
  const Owned<Buffer> uniforms_;
  const Owned<Buffer> status_;
  const Owned<Buffer> staging_;

  std::mutex mutex_;
  Owned<CommandEncoder> encoder_;
  Owned<ComputePassEncoder> pass_;
  /// The launch blocks of the batch being recorded.
  std::vector<std::byte> pending_uniforms_;
  int pending_dispatches_ = 0;
  std::uint64_t last_submission_ = 0;
  std::size_t staged_bytes_ = 0;
  bool may_have_reports_ = false;
};

}  // namespace samebits::device::wgpu
