#include "device/webgpu/command_queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "device/backend.h"

namespace samebits::device::wgpu {
namespace {

constexpr int kFirstBatchSize = 16;
constexpr int kLargestBatchSize = 128;
constexpr std::size_t kMostBindings = 4096;
// Transfers go in pieces, which bounds the host memory that they take.
constexpr std::size_t kPieceSize = std::size_t{8} << 20;
// Copies start and end on these boundaries.
constexpr std::size_t kWord = 4;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

CommandQueue::CommandQueue(const Connection& connection)
    : connection_(connection),
      uniform_size_(std::min<std::uint64_t>(connection.limits().uniform_binding_size, 1 << 16)),
      uniforms_(connection.create_buffer(uniform_size_, kUniform | kCopyDestination)),
      status_(connection.create_buffer(sizeof(StatusBlock), kStorage | kCopySource | kCopyDestination)),
      staging_(connection.create_buffer(sizeof(StatusBlock) + kPieceSize + 2 * kWord,
                                        kMapRead | kCopyDestination)),
      batch_size_(kFirstBatchSize) {}

std::unique_lock<std::mutex> CommandQueue::lock() {
  connection_.require_usable();
  return std::unique_lock(mutex_);
}

void CommandQueue::dispatch(const Dispatch& dispatch) {
  const std::int64_t row_limit = connection_.limits().groups_per_dimension;
  const std::int64_t group_limit = std::min<std::int64_t>(row_limit * row_limit, INT32_MAX);
  if (dispatch.groups > group_limit) {
    fail<ValueError>("a launch of ", dispatch.groups, " groups is beyond WebGPU's limit of ", group_limit);
  }
  const wgsl::LaunchHeader header{.group_count = static_cast<std::uint32_t>(dispatch.groups)};
  const std::size_t block_size = round_up(sizeof header + dispatch.parameters.size_bytes(), 16);
  const std::size_t block_stride = round_up(block_size, connection_.limits().uniform_alignment);
  if (block_stride > uniform_size_) {
    fail<ValueError>("a kernel with ", dispatch.parameters.size(),
                     " scalar arguments is beyond WebGPU's limit of ", uniform_size_, " bytes of them");
  }

  const auto guard = lock();
  if (pending_uniforms_.size() + block_stride > uniform_size_) submit();
  const auto block = static_cast<std::uint32_t>(pending_uniforms_.size());
  BindGroup* const bindings = bindings_for(dispatch, block_size);
  pending_uniforms_.resize(block + block_stride);
  std::memcpy(&pending_uniforms_[block], &header, sizeof header);
  std::ranges::copy(std::as_bytes(dispatch.parameters), pending_uniforms_.data() + block + sizeof header);

  const std::int64_t rows = (dispatch.groups + row_limit - 1) / row_limit;
  api().ComputePassEncoderSetPipeline(pass(), dispatch.pipeline.handle.get());
  api().ComputePassEncoderSetBindGroup(pass(), 0, bindings, 1, &block);
  api().ComputePassEncoderDispatchWorkgroups(pass(), (dispatch.groups + rows - 1) / rows, rows, 1);
  may_have_reports_ = true;
  if (++pending_dispatches_ < batch_size_) return;
  batch_size_ = std::min(2 * batch_size_, kLargestBatchSize);
  submit();
}

BindGroup* CommandQueue::bindings_for(const Dispatch& dispatch, std::size_t block_size) {
  std::string key(reinterpret_cast<const char*>(dispatch.buffers.data()), dispatch.buffers.size_bytes());
  key += cat(dispatch.pipeline.id);
  if (const auto known = bindings_.find(key); known != bindings_.end()) return known->second.get();

  std::vector<BindGroupEntry> entries{
      {.binding = wgsl::kLaunchBinding, .buffer = uniforms_.get(), .size = block_size},
      {.binding = wgsl::kStatusBinding, .buffer = status_.get(), .size = sizeof(StatusBlock)}};
  for (const Range& range : dispatch.buffers) {
    const auto binding = static_cast<std::uint32_t>(entries.size());
    entries.push_back({.binding = binding, .buffer = range.buffer, .size = range.size});
  }
  const BindGroupDescriptor descriptor{
      .layout = dispatch.pipeline.layout.get(), .entry_count = entries.size(), .entries = entries.data()};
  Owned<BindGroup> group(api().DeviceCreateBindGroup(connection_.device(), &descriptor));
  // Checked now, since one bad command would spoil its whole batch.
  connection_.check<DeviceError>("binding a kernel's buffers");
  if (bindings_.size() == kMostBindings) bindings_.clear();
  return bindings_.emplace(std::move(key), std::move(group)).first->second.get();
}

void CommandQueue::forget_bindings() {
  const std::lock_guard guard(mutex_);
  bindings_.clear();
}

void CommandQueue::write(std::span<const std::byte> source, Buffer* destination) {
  const auto guard = lock();
  // A write goes ahead of whatever has not been submitted, which may still use the old contents.
  if (encoder_) submit();
  const auto send = [&](std::size_t offset, std::span<const std::byte> piece) {
    api().QueueWriteBuffer(connection_.queue(), destination, offset, piece.data(), piece.size());
    connection_.check<DeviceError>("copying to the device");
    staged_bytes_ += round_up(piece.size(), 4096);
    if (staged_bytes_ > 4 * kPieceSize) submit();
  };
  const std::size_t whole = source.size() / kWord * kWord;
  for (std::size_t offset = 0; offset < whole; offset += kPieceSize) {
    send(offset, source.subspan(offset, std::min(kPieceSize, whole - offset)));
  }
  if (whole < source.size()) {
    std::array<std::byte, kWord> last{};
    std::ranges::copy(source.subspan(whole), last.begin());
    send(whole, last);
  }
}

void CommandQueue::read(Buffer* source, std::size_t offset, std::span<std::byte> destination) {
  const auto guard = lock();
  if (destination.empty()) fetch(nullptr, 0, {});
  for (std::size_t done = 0; done < destination.size(); done += kPieceSize) {
    fetch(source, offset + done, destination.subspan(done, std::min(kPieceSize, destination.size() - done)));
  }
}

void CommandQueue::synchronize() {
  const auto guard = lock();
  fetch(nullptr, 0, {});
}

void CommandQueue::drain() {
  const auto guard = lock();
  wait();
}

void CommandQueue::wait_for_submitted() {
  const std::lock_guard guard(mutex_);
  if (!connection_.is_lost()) api().DevicePoll(connection_.device(), 1, nullptr);
}

CommandEncoder* CommandQueue::encoder() {
  if (!encoder_) encoder_.reset(api().DeviceCreateCommandEncoder(connection_.device(), nullptr));
  return encoder_.get();
}

ComputePassEncoder* CommandQueue::pass() {
  if (!pass_) pass_.reset(api().CommandEncoderBeginComputePass(encoder(), nullptr));
  return pass_.get();
}

void CommandQueue::end_pass() {
  if (pass_) api().ComputePassEncoderEnd(std::exchange(pass_, nullptr).get());
}

void CommandQueue::submit() {
  end_pass();
  if (!pending_uniforms_.empty()) {
    api().QueueWriteBuffer(connection_.queue(), uniforms_.get(), 0, pending_uniforms_.data(),
                           pending_uniforms_.size());
  }
  const Owned<CommandBuffer> commands(api().CommandEncoderFinish(encoder(), nullptr));
  encoder_.reset();
  pending_uniforms_.clear();
  pending_dispatches_ = 0;
  staged_bytes_ = 0;
  // Submitting commands that failed validation would abort the process.
  connection_.check<DeviceError>("recording commands");

  CommandBuffer* const batch = commands.get();
  const std::uint64_t previous =
      std::exchange(last_submission_, api().QueueSubmitForIndex(connection_.queue(), 1, &batch));
  // With at most two batches in flight, the memory that they hold on to is bounded.
  if (previous != 0) api().DevicePoll(connection_.device(), 1, &previous);
  connection_.check<DeviceError>("running commands");
}

void CommandQueue::wait() {
  if (encoder_) submit();
  batch_size_ = kFirstBatchSize;
  api().DevicePoll(connection_.device(), 1, nullptr);
  connection_.check<DeviceError>("running commands");
}

void CommandQueue::fetch(Buffer* source, std::size_t offset, std::span<std::byte> destination) {
  const bool reads_status = std::exchange(may_have_reports_, false);
  if (!reads_status && destination.empty()) return;
  const std::size_t lead = offset % kWord;
  const std::size_t size = round_up(lead + destination.size(), kWord);
  end_pass();
  const auto stage = [&](Buffer* from, std::size_t start, std::size_t at, std::size_t count) {
    api().CommandEncoderCopyBufferToBuffer(encoder(), from, start, staging_.get(), at, count);
  };
  StatusBlock status{};
  if (reads_status) stage(status_.get(), 0, 0, sizeof status);
  if (!destination.empty()) stage(source, offset - lead, sizeof status, size);
  submit();

  // Polling calls back on this thread, perhaps after an exception has left this function.
  static thread_local bool is_mapped;
  is_mapped = false;
  const auto receive = [](Status result, Text /*message*/, void* /*context*/, void* /*unused*/) {
    is_mapped = result == Status::Success;
  };
  api().BufferMapAsync(staging_.get(), kMapRead, 0, sizeof status + size, {.function = receive});
  wait();
  if (!is_mapped) fail<DeviceError>("WebGPU failed copying from the device");
  const auto* bytes =
      static_cast<const std::byte*>(api().BufferGetConstMappedRange(staging_.get(), 0, sizeof status + size));
  if (reads_status) std::memcpy(status.data(), bytes, sizeof status);
  std::copy_n(bytes + sizeof status + lead, destination.size(), destination.data());
  api().BufferUnmap(staging_.get());
  throw_reported(status);
}

void CommandQueue::throw_reported(const StatusBlock& status) {
  constexpr StatusBlock kClear{};
  if (status == kClear) return;

  api().QueueWriteBuffer(connection_.queue(), status_.get(), 0, kClear.data(), sizeof kClear);
  if (status[wgsl::kLoopCutSlot] != 0) {
    fail<DeviceError>(
        "a kernel ran more loop iterations in one thread than its driver allows, so its results are ",
        "invalid; use smaller arrays or another driver than ", connection_.description());
  }
  throw_fault(std::span(status).first<kFaultSlotCount>());
}

}  // namespace samebits::device::wgpu
