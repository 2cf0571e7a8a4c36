#include "device/backend.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/float_mode.h"
#include "core/targets.h"
#include "core/wgsl_bindings.h"
#include "device/memory_pool.h"
#include "device/webgpu/command_queue.h"

namespace samebits::device {
namespace wgpu {
namespace {

// Every access of a kernel stays within a multiple of this.
constexpr std::uint64_t kPadding = 16;
// Metal has 31 slots, and wgpu and our two blocks take three.
constexpr std::uint32_t kMaxBuffers = 28;

std::uint64_t padded(std::uint64_t size) {
  return (std::max<std::uint64_t>(size, 1) + kPadding - 1) & -kPadding;
}

struct Allocation {
  Owned<Buffer> buffer;
  std::size_t capacity = 0;
};

// Work runs in order, so a freed buffer can be reused at once.
class PooledStorage final : public Storage {
 public:
  PooledStorage(MemoryPool<Allocation>& pool, Allocation allocation, std::size_t bytes)
      : pool_(pool), allocation_(std::move(allocation)) {
    size = bytes;
  }
  ~PooledStorage() override {
    if (!is_forked()) pool_.give_back(std::move(allocation_));
  }

  static Buffer* buffer_of(const Storage& storage) {
    return static_cast<const PooledStorage&>(storage).allocation_.buffer.get();
  }

 private:
  MemoryPool<Allocation>& pool_;
  Allocation allocation_;
};

Owned<ShaderModule> parse(const Connection& connection, std::string_view text) {
  connection.require_usable();
  const WgslSource source{.code = Text::of(text)};
  const Header descriptor{.extension = &source};
  Owned<ShaderModule> module(api().DeviceCreateShaderModule(connection.device(), &descriptor));
  connection.check<KernelError>("compiling a kernel");
  return module;
}

class Pipeline final : public Executable {
 public:
  Pipeline(const Connection& connection, CommandQueue& queue, std::string_view text,
           const Signature& signature)
      : connection_(connection), queue_(queue) {
    const StandardFloatMode mode;  // the driver folds constants
    const Owned<ShaderModule> module = parse(connection, text);

    // A layout derived from the shader would leave out the bindings that it does not use.
    std::vector<BindGroupLayoutEntry> entries(wgsl::kFirstBufferBinding + signature.buffers.size());
    for (std::uint32_t i = 0; i < entries.size(); ++i) entries[i].binding = i;
    entries[wgsl::kLaunchBinding].type = BindingType::Uniform;
    const BindGroupLayoutDescriptor group{.entry_count = entries.size(), .entries = entries.data()};
    group_layout_.reset(api().DeviceCreateBindGroupLayout(connection.device(), &group));
    connection.check<KernelError>("laying out a kernel's buffers");

    BindGroupLayout* const group_layout = group_layout_.get();
    const PipelineLayoutDescriptor groups{.groups = &group_layout};
    const Owned<PipelineLayout> layout(api().DeviceCreatePipelineLayout(connection.device(), &groups));
    const ComputePipelineDescriptor descriptor{
        .layout = layout.get(), .module = module.get(), .entry_point = Text::of(kEntryPoint)};
    pipeline_.reset(api().DeviceCreateComputePipeline(connection.device(), &descriptor));
    connection.check<KernelError>("compiling a kernel");
  }

  void launch(const Launch& launch) const override {
    const std::uint64_t limit =
        std::min<std::uint64_t>(connection_.limits().storage_binding_size, UINT32_MAX) & -kPadding;
    std::vector<Range> ranges;
    for (const Storage* storage : launch.buffers) {
      if (storage->size > limit) {
        fail<ValueError>("an array of ", storage->size, " bytes is beyond the limit of ", limit,
                         " that a kernel can bind on ", connection_.description());
      }
      ranges.push_back({PooledStorage::buffer_of(*storage), padded(storage->size)});
    }
    queue_.dispatch({pipeline_.get(), group_layout_.get(), ranges, launch.parameters, launch.groups});
  }

 private:
  const Connection& connection_;
  CommandQueue& queue_;
  Owned<BindGroupLayout> group_layout_;
  Owned<ComputePipeline> pipeline_;
};

// A driver whose threads are still at work may crash when its static objects are destroyed.
class DrainAtExit {
 public:
  explicit DrainAtExit(CommandQueue& queue) : queue_(queue) {
    const std::lock_guard guard(open().mutex);
    open().queues.push_back(&queue);
    std::atexit(drain_all);
  }
  DrainAtExit(const DrainAtExit&) = delete;
  DrainAtExit& operator=(const DrainAtExit&) = delete;
  ~DrainAtExit() {
    const std::lock_guard guard(open().mutex);
    std::erase(open().queues, &queue_);
  }

 private:
  struct Open {
    std::mutex mutex;
    std::vector<CommandQueue*> queues;
  };

  static Open& open() {
    static Open& all = *new Open;
    return all;
  }

  static void drain_all() {
    if (is_forked()) return;
    const std::lock_guard guard(open().mutex);
    for (CommandQueue* queue : open().queues) queue->wait_for_submitted();
  }

  CommandQueue& queue_;
};

class WebGpu final : public Backend, private Allocator<Allocation> {
 public:
  explicit WebGpu(int ordinal) : connection_(ordinal) {}

  [[nodiscard]] std::string description() const override { return connection_.description(); }
  [[nodiscard]] std::string fingerprint() const override { return "webgpu " + description(); }

  [[nodiscard]] Target claimed_target() const override {
    const Limits& limits = connection_.limits();
    Target target = wgsl_target();
    target.max_group_size =
        std::min<int>(target.max_group_size, std::min(limits.group_size, limits.group_size_x));
    target.max_shared_bytes = static_cast<int>(limits.shared_bytes);
    target.max_buffers = static_cast<int>(std::min(limits.storage_buffers - 1, kMaxBuffers));
    // A software driver spends far longer compiling than running, and hides no latency by unrolling.
    if (connection_.is_software()) target.unroll_budget = 16;
    // WebGPU promises none of these, but the probes keep those that hold.
    target.has_exact_fma = target.has_exact_divide = target.has_exact_sqrt = true;
    target.dot_instruction = DotInstruction::Signed;
    if (!connection_.has_int64()) target.support(DType::Int64) = target.support(DType::UInt64) = {};
    if (!connection_.has_float64()) target.support(DType::Float64) = {};
    return target;
  }

  std::shared_ptr<Storage> allocate(std::size_t size) override {
    connection_.require_usable();
    const std::size_t limit = connection_.limits().buffer_size & -kPadding;
    if (size > limit) {
      fail<OutOfMemoryError>("cannot allocate ", size, " bytes: a buffer holds at most ", limit, " on ",
                             description());
    }
    std::optional<Allocation> allocation = pool_.take(std::min(size_class(size), limit));
    if (!allocation) fail<OutOfMemoryError>(description(), " has no room for ", size, " bytes");
    return std::make_shared<PooledStorage>(pool_, std::move(*allocation), size);
  }
  void release_memory() override { pool_.release(); }
  void upload(std::span<const std::byte> source, Storage& destination) override {
    queue_.write(source, PooledStorage::buffer_of(destination));
  }
  void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) override {
    queue_.read(PooledStorage::buffer_of(source), offset, destination);
  }

  // WebGPU hands out no binary, so the checked text stands for one.
  std::string compile(const Source& source) override {
    parse(connection_, source.text);
    return source.text;
  }
  std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) override {
    return std::make_shared<Pipeline>(connection_, queue_, binary, signature);
  }

  void synchronize() override { queue_.synchronize(); }

 private:
  std::optional<Allocation> allocate_block(std::size_t capacity) override {
    try {
      return Allocation{connection_.create_buffer(capacity, kStorage | kCopySource | kCopyDestination),
                        capacity};
    } catch (const OutOfMemoryError&) {
      return {};
    }
  }
  void finish_work() override { queue_.drain(); }

  Connection connection_;
  CommandQueue queue_{connection_};
  std::mutex pool_mutex_;
  // WebGPU does not say how much memory a device has, and many share the host's.
  MemoryPool<Allocation> pool_{*this, pool_mutex_, PoolLimit::of_host_memory()};
  DrainAtExit drain_at_exit_{queue_};
};

}  // namespace
}  // namespace wgpu

std::unique_ptr<Backend> open_webgpu(int ordinal) { return std::make_unique<wgpu::WebGpu>(ordinal); }

}  // namespace samebits::device
