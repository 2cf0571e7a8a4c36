#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/wgsl_bindings.h"
#include "device/webgpu/pipeline.h"

namespace samebits::device::wgpu {

/// The first `size` bytes of a buffer.
struct Range {
  Buffer* buffer = nullptr;
  std::uint64_t size = 0;
};

struct Dispatch {
  const Pipeline& pipeline;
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
  /// Must come before any buffer that was dispatched is released.
  void forget_bindings();

 private:
  using StatusBlock = std::array<std::int32_t, wgsl::kStatusSlotCount>;

  std::unique_lock<std::mutex> lock();
  CommandEncoder* encoder();
  ComputePassEncoder* pass();
  void end_pass();
  void submit();
  void wait();
  BindGroup* bindings_for(const Dispatch& dispatch, std::size_t block_size);
  /// Reads the status too, if a kernel may have set it, and throws what it reports.
  void fetch(Buffer* source, std::size_t offset, std::span<std::byte> destination);
  void throw_reported(const StatusBlock& status);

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
  /// Grows while the host runs ahead, so that an idle device starts soon and a busy one gets few batches.
  int batch_size_;
  /// By pipeline and buffers. The pool hands out the same buffers call after call.
  std::unordered_map<std::string, Owned<BindGroup>> bindings_;
  std::uint64_t last_submission_ = 0;
  std::size_t staged_bytes_ = 0;
  bool may_have_reports_ = false;
};

}  // namespace samebits::device::wgpu
