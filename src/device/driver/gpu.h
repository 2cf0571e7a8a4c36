#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "device/backend.h"
#include "device/driver/captures.h"
#include "device/driver/context.h"
#include "device/driver/graph_cache.h"
#include "device/driver/loaded_kernel.h"
#include "device/memory_pool.h"

namespace samebits::device::driver {

/// What a vendor adds to the entry points.
struct Model {
  std::string description{};
  std::string fingerprint{};
  Target target{};
  /// HIP counts a launch's threads in 32 bits.
  std::int64_t max_threads = INT64_MAX;
  /// If not, nothing tells when an executable graph is gone.
  bool graphs_keep_user_objects = true;
  std::function<std::string(const std::string& source)> compile{};
};

/// A CUDA or HIP device.
///
/// Each block remembers the queue that used it last, and another queue waits for that one before using it.
/// That one rule orders results between streams, and makes it safe to reuse a freed block at once.
class Gpu final : public Backend, private Allocator<Region> {
 public:
  Gpu(Context context, Model model);

  [[nodiscard]] std::string description() const override { return model_.description; }
  [[nodiscard]] std::string fingerprint() const override { return model_.fingerprint; }
  [[nodiscard]] Target claimed_target() const override { return model_.target; }

  std::shared_ptr<Storage> allocate(std::size_t size) override;
  std::shared_ptr<Storage> adopt(std::byte* address, std::size_t size, std::shared_ptr<void> owner) override;
  void release_memory() override;
  void upload(std::span<const std::byte> source, Storage& destination) override;
  void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) override;

  std::string compile(const Source& source) override { return model_.compile(source.text); }
  std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) override;
  int largest_cluster(const Executable& kernel) override;
  [[nodiscard]] bool can_replay() const override { return context_->launch_graph != nullptr; }
  std::unique_ptr<CommandList> command_list(std::span<const Command> commands) override;

  void synchronize() override;
  void* exchange_stream(void* stream) override;
  [[nodiscard]] void* stream() const override { return current_queue().stream(); }
  void hand_over(void* consumer) override;

 private:
  friend struct Block;
  friend struct LoadedKernel;
  friend class Graph;
  class Commands;

  /// What to wait for. A wait for the whole device ruins any graph that another thread is capturing.
  enum class Reach : std::uint8_t { OurWork, Device };

  [[nodiscard]] Queue& current_queue() const;
  [[nodiscard]] bool is_capturing();
  void refuse_if_capturing(const char* action);
  /// Waits, and lets go of all that only waited for that.
  void drain(Reach reach);
  /// The same, and throws what a kernel reported.
  void wait(Reach reach);

  /// At `wanted`, if the pool has that block ready.
  std::shared_ptr<Storage> allocate_at(Address wanted, std::size_t size);
  std::optional<Region> allocate_block(std::size_t capacity) override;
  void free_blocks(const std::vector<Region>& regions) override;
  void finish_work() override { drain(Reach::OurWork); }
  [[nodiscard]] Region allocate_fresh(std::size_t capacity, bool is_capturing);
  void release(Block& block) noexcept;
  static void use(Region& region, Queue& queue);
  void launch(const LoadedKernel& kernel, const Launch& launch);

  const Context context_;
  const Model model_;
  /// Host memory that kernels write, so that reading it costs nothing.
  volatile std::int32_t* fault_record_ = nullptr;
  Address fault_address_ = nullptr;
  Queue* default_queue_;
  GraphCache graphs_;

  /// Guards what follows, and every Queue and Region. No owner is destroyed under it, since that may
  /// re-enter.
  std::mutex mutex_;
  std::unordered_map<Handle, Queue> queues_;
  MemoryPool<Region> pool_{*this, mutex_, {}};
  /// Unloaded once the device has been seen idle.
  std::vector<Handle> dead_modules_;
  Captures captures_{context_, model_.graphs_keep_user_objects};
};

}  // namespace samebits::device::driver
