#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/targets.h"
#include "device/fork_watch.h"
#include "device/memory_pool.h"
#include "device/metal/driver.h"

namespace samebits::device {
namespace metal {
namespace {

/// A batch costs more than a dispatch, so dispatches gather while the GPU has other work.
constexpr int kDispatchesPerBatch = 32;

struct Region {
  std::shared_ptr<Buffer> buffer{};
  std::size_t capacity = 0;
  /// The number of the last dispatch that used it.
  std::uint64_t last_use = 0;
};

/// In a forked child, even releasing an object would call into the driver.
void abandon(std::shared_ptr<void> object) {
  static auto& abandoned = *new std::vector<std::shared_ptr<void>>;
  static auto& mutex = *new std::mutex;
  const std::scoped_lock lock(mutex);
  abandoned.push_back(std::move(object));
}

class Metal final : public Backend, private Allocator<Region> {
 public:
  explicit Metal(std::unique_ptr<Driver> driver)
      : driver_(std::move(driver)), facts_(driver_->facts()), target_(metal_target()) {
    target_.max_shared_bytes = facts_.max_shared_bytes;
    fault_record_ = driver_->allocate(sizeof(FaultRecord));
    if (!fault_record_) fail<OutOfMemoryError>(facts_.description, " has no room for its fault record");
    std::memset(fault_record_->contents, 0, sizeof(FaultRecord));
  }

  [[nodiscard]] std::string description() const override { return facts_.description; }
  [[nodiscard]] std::string fingerprint() const override { return facts_.fingerprint; }
  [[nodiscard]] Target claimed_target() const override { return target_; }

  std::shared_ptr<Storage> allocate(std::size_t size) override {
    refuse_if_forked();
    if (size > facts_.max_buffer_bytes) {
      fail<OutOfMemoryError>(description(), " has no room for ", size, " bytes: a buffer holds at most ",
                             facts_.max_buffer_bytes);
    }
    const std::size_t capacity = std::min(size_class(size), facts_.max_buffer_bytes);
    auto block = std::make_shared<Block>(*this);
    block->size = size;
    std::optional<Region> region = pool_.take(capacity);
    if (!region) fail<OutOfMemoryError>(description(), " has no room for ", capacity, " bytes");
    block->region = std::move(*region);
    return block;
  }

  void release_memory() override {
    refuse_if_forked();
    pool_.release();
  }

  void upload(std::span<const std::byte> source, Storage& destination) override {
    refuse_if_forked();
    if (source.empty()) return;
    auto& block = static_cast<Block&>(destination);
    {
      const std::scoped_lock lock(mutex_);
      if (block.region.last_use > finished_) drain();
      block.last_write = 0;
    }
    std::memcpy(block.region.buffer->contents, source.data(), source.size());
  }

  void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) override {
    synchronize();
    const auto& block = static_cast<const Block&>(source);
    {
      const std::scoped_lock lock(mutex_);
      refuse_if_spoiled(block);
    }
    std::copy_n(block.region.buffer->contents + offset, destination.size(), destination.data());
  }

  std::string compile(const Source& source) override {
    refuse_if_forked();
    check_limits(source.signature);
    return driver_->compile(source.text);
  }

  std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) override {
    refuse_if_forked();
    check_limits(signature);
    std::shared_ptr<Pipeline> pipeline = driver_->load(binary);
    if (pipeline->max_group_size < signature.group_size) {
      fail<KernelError>("the kernel has groups of ", signature.group_size, " threads, but ", description(),
                        " has registers for ", pipeline->max_group_size);
    }
    if (pipeline->simd_width != target_.warp_size) {
      fail<DeviceError>(description(), " has SIMD groups of ", pipeline->simd_width, " threads, not ",
                        target_.warp_size);
    }
    return std::make_shared<Kernel>(*this, std::move(pipeline), signature);
  }

  void synchronize() override {
    refuse_if_forked();
    const std::scoped_lock lock(mutex_);
    drain();
    FaultRecord record{};
    std::memcpy(record.data(), fault_record_->contents, sizeof(record));
    if (record[kFaultFlag] == 0) return;
    std::memset(fault_record_->contents, 0, sizeof(record));
    throw_fault(record);
  }

 private:
  using FaultRecord = std::array<std::int32_t, kFaultSlotCount>;

  struct Block final : Storage {
    explicit Block(Metal& device) : metal(device) {}
    ~Block() override {
      if (metal.forks_.is_forked()) {
        abandon(std::move(region.buffer));
      } else if (region.buffer) {
        metal.pool_.give_back(std::move(region));
      }
    }

    Metal& metal;
    Region region;
    /// The number of the last dispatch that wrote it, or 0.
    std::uint64_t last_write = 0;
  };

  struct Kernel final : Executable {
    Kernel(Metal& metal, std::shared_ptr<Pipeline> pipeline, Signature signature)
        : metal(metal), pipeline(std::move(pipeline)), signature(std::move(signature)) {}
    ~Kernel() override {
      if (metal.forks_.is_forked()) abandon(std::move(pipeline));
    }
    void launch(const Launch& launch) const override { metal.launch(*this, launch); }

    Metal& metal;
    std::shared_ptr<Pipeline> pipeline;
    Signature signature;
  };

  /// The dispatches after `after` and up to `last`, of which some did not run.
  struct Failure {
    std::uint64_t after;
    std::uint64_t last;
    std::string reason;
  };

  void refuse_if_forked() const { forks_.refuse_if_forked("\"metal\""); }

  void refuse_if_spoiled(const Block& block) const {
    for (const Failure& failure : failures_) {
      if (failure.after < block.last_write && block.last_write <= failure.last)
        fail<DeviceError>("this array has no valid contents, since ", failure.reason);
    }
  }

  void check_limits(const Signature& signature) const {
    const std::size_t bindings = signature.buffers.size() + (signature.reports_faults ? 1 : 0) +
                                 (signature.parameters.empty() ? 0 : 1);
    const auto check = [&](std::size_t count, std::size_t limit, const char* what) {
      if (count > limit) fail<KernelError>("the kernel has ", count, ' ', what, ", but Metal allows ", limit);
    };
    check(bindings, kBindingCount, "bindings");
    check(signature.parameters.size(), kMaxInlineBytes / sizeof(std::uint64_t), "scalar arguments");
    check(signature.shared_bytes, target_.max_shared_bytes, "bytes of shared memory");
  }

  void launch(const Kernel& kernel, const Launch& launch) {
    const Signature& signature = kernel.signature;
    if (launch.buffers.size() != signature.buffers.size() ||
        launch.parameters.size() != signature.parameters.size()) {
      fail<KernelError>("the launch's arguments do not match the kernel's");
    }
    if (launch.groups > INT32_MAX || launch.groups * signature.group_size > UINT32_MAX) {
      fail<ValueError>(launch.groups, " groups of ", signature.group_size, " threads are more than ",
                       description(), " can launch at once");
    }

    refuse_if_forked();
    const std::scoped_lock lock(mutex_);
    for (const Storage* storage : launch.buffers) refuse_if_spoiled(static_cast<const Block&>(*storage));
    ++encoded_;
    std::array<std::shared_ptr<Buffer>, kBindingCount> buffers;
    std::size_t count = 0;
    for (Storage* storage : launch.buffers) {
      auto& block = static_cast<Block&>(*storage);
      block.region.last_use = encoded_;
      if (signature.buffers[count].is_written) block.last_write = encoded_;
      buffers[count++] = block.region.buffer;
    }
    if (signature.reports_faults) buffers[count++] = fault_record_;
    driver_->encode({.pipeline = kernel.pipeline,
                     .buffers = std::span(buffers).first(count),
                     .inline_bytes = std::as_bytes(launch.parameters),
                     .shared_bytes = signature.shared_bytes,
                     .groups = launch.groups,
                     .group_size = signature.group_size});
    if (++uncommitted_ == kDispatchesPerBatch || !driver_->is_running()) commit();
  }

  void commit() {
    uncommitted_ = 0;
    driver_->commit();
  }

  void drain() {
    if (finished_ == encoded_) return;
    if (uncommitted_ != 0) commit();
    const std::uint64_t before = std::exchange(finished_, encoded_);  // a failed batch is over too
    try {
      driver_->wait();
    } catch (const DeviceError& error) {
      failures_.push_back({before, encoded_, error.what()});
      throw;
    }
  }

  std::optional<Region> allocate_block(std::size_t capacity) override {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Buffer> buffer = driver_->allocate(capacity);
    if (!buffer) return {};
    return Region{.buffer = std::move(buffer), .capacity = capacity};
  }

  void finish_work() override {
    const std::scoped_lock lock(mutex_);
    drain();
  }

  const std::unique_ptr<Driver> driver_;
  const Facts facts_;
  Target target_;
  const ForkWatch forks_;

  /// Guards what follows, and the driver.
  std::mutex mutex_;
  MemoryPool<Region> pool_{*this, mutex_, PoolLimit::of_shared_memory(facts_.working_set_bytes)};
  std::uint64_t encoded_ = 0;
  std::uint64_t finished_ = 0;
  int uncommitted_ = 0;
  std::vector<Failure> failures_;
  std::shared_ptr<Buffer> fault_record_;
};

}  // namespace

void check_gpu(const std::string& name, bool is_apple5, bool is_apple7) {
  // A virtual machine's GPU runs Metal 3 on the host's, but reports an older family.
  const bool is_virtual = is_apple5 && name.find("Paravirtual") != std::string::npos;
  if (!is_apple7 && !is_virtual) fail<DeviceError>("\"metal\" needs Apple silicon, and this GPU is ", name);
}

std::unique_ptr<Backend> make_backend(std::unique_ptr<Driver> driver) {
  return std::make_unique<Metal>(std::move(driver));
}

#ifndef __APPLE__
std::unique_ptr<Driver> open_apple_driver(int /*ordinal*/) {
  fail<DeviceError>("\"metal\" needs a Mac with Apple silicon and macOS 14 or later");
}
#endif

}  // namespace metal

std::unique_ptr<Backend> open_metal(int ordinal) {
  return metal::make_backend(metal::open_apple_driver(ordinal));
}

}  // namespace samebits::device
