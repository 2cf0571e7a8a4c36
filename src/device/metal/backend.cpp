#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <optional>

#include "core/fail.h"
#include "core/targets.h"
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

  void release_memory() override { pool_.release(); }

  void upload(std::span<const std::byte> source, Storage& destination) override {
    if (source.empty()) return;
    const Region& region = static_cast<Block&>(destination).region;
    {
      const std::scoped_lock lock(mutex_);
      if (region.last_use > finished_) drain();
    }
    std::memcpy(region.buffer->contents, source.data(), source.size());
  }

  void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) override {
    synchronize();
    std::copy_n(static_cast<const Block&>(source).region.buffer->contents + offset, destination.size(),
                destination.data());
  }

  std::string compile(const Source& source) override {
    check_limits(source.signature);
    return driver_->compile(source.text);
  }

  std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) override {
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
      if (region.buffer) metal.pool_.give_back(std::move(region));
    }

    Metal& metal;
    Region region;
  };

  struct Kernel final : Executable {
    Kernel(Metal& metal, std::shared_ptr<Pipeline> pipeline, Signature signature)
        : metal(metal), pipeline(std::move(pipeline)), signature(std::move(signature)) {}
    void launch(const Launch& launch) const override { metal.launch(*this, launch); }

    Metal& metal;
    std::shared_ptr<Pipeline> pipeline;
    Signature signature;
  };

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

    const std::scoped_lock lock(mutex_);
    ++encoded_;
    std::array<std::shared_ptr<Buffer>, kBindingCount> buffers;
    std::size_t count = 0;
    for (Storage* storage : launch.buffers) {
      Region& region = static_cast<Block*>(storage)->region;
      region.last_use = encoded_;
      buffers[count++] = region.buffer;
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
    finished_ = encoded_;  // a failed batch is over too
    driver_->wait();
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

  /// Guards what follows, and the driver.
  std::mutex mutex_;
  MemoryPool<Region> pool_{*this, mutex_, PoolLimit::of_shared_memory(facts_.working_set_bytes)};
  std::uint64_t encoded_ = 0;
  std::uint64_t finished_ = 0;
  int uncommitted_ = 0;
  std::shared_ptr<Buffer> fault_record_;
};

}  // namespace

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
