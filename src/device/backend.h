#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/signature.h"
#include "core/target.h"

namespace samebits::device {

/// A block of a device's memory. Backends derive from it, and release or pool the block in the destructor,
/// which may run on any thread and while work that uses the block is still queued.
struct Storage {
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Null where memory has no address. On a GPU, a multiple of 16; from `allocate`, of 64.
  std::byte* address = nullptr;
  std::size_t size = 0;
  /// Counts the calls that were donated all of it and overwrote it. Backends leave this alone.
  std::uint64_t generation = 0;
};

struct Launch {
  std::span<Storage* const> buffers{};
  std::span<const std::uint64_t> parameters{};
  /// Positive, and a multiple of the cluster size.
  std::int64_t groups = 1;
  /// The length of each scratch array.
  std::int64_t scratch_elements = 0;
  /// Roughly the scalar operations in the whole launch: a CPU weighs it against the cost of waking threads.
  std::int64_t work = 0;
};

/// A kernel that is ready to run. It may be destroyed while a launch of it is still queued.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Queues the kernel. A CPU runs it to the end, and throws its IndexError at once.
  virtual void launch(const Launch& launch) const = 0;
};

/// One of the launches of a CommandList. Its numbers are positions in a call's arguments, since the values
/// change.
struct Command {
  std::shared_ptr<const Executable> kernel;
  /// Among the storages, and then the temporaries.
  std::vector<int> buffers{};
  // Among the words. The command is skipped if it has no elements.
  std::vector<int> parameters{};
  int groups = 0;
  int elements = 0;
};

/// Commands that the device has recorded, and queues as one.
class Replay {
 public:
  struct Arguments {
    /// One that a command writes overlaps no other.
    std::span<Storage* const> storages{};
    std::span<const std::uint64_t> words{};
    /// Their byte offsets in a workspace, which the device provides for this launch.
    std::span<const std::size_t> temporaries{};
    std::size_t workspace_bytes = 0;
  };

  virtual ~Replay() = default;
  /// If it throws, nothing was queued.
  virtual void launch(const Arguments& arguments) = 0;
};

/// Launches that recur together, call after call.
class CommandList {
 public:
  enum class Recording : std::uint8_t { WhenWarm, Now };

  virtual ~CommandList() = default;
  /// What serves a call with these words on this thread's stream. Null if the kernels are better launched one
  /// by one, or must be.
  virtual std::shared_ptr<Replay> replay_for(std::span<const std::uint64_t> words, Recording recording) = 0;
};

/// Binaries that were compiled elsewhere.
struct Precompiled {
  static std::string key_of(const Source& source);

  std::unordered_map<std::string, std::string_view> by_key;
  /// Of their memory.
  std::shared_ptr<const void> owner;
};

/// One device. Every member may be called from any thread. A backend is never destroyed.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The hardware and its driver, for people.
  [[nodiscard]] virtual std::string description() const = 0;
  /// Everything besides the source that decides a binary or a probe's result: hardware, versions, options.
  [[nodiscard]] virtual std::string fingerprint() const = 0;
  /// What the device claims. Probes then confirm or withdraw each claim.
  [[nodiscard]] virtual Target claimed_target() const = 0;
  /// Whether the host can read and write a Storage's address directly, with no synchronisation.
  [[nodiscard]] virtual bool is_host() const { return false; }

  /// Throws OutOfMemoryError, after giving back whatever it had pooled. The size may be 0.
  virtual std::shared_ptr<Storage> allocate(std::size_t size) = 0;
  /// Uses foreign memory, and holds `owner` until queued work is done with it. By default a DeviceError.
  virtual std::shared_ptr<Storage> adopt(std::byte* address, std::size_t size, std::shared_ptr<void> owner);
  /// Waits for queued work, and frees whatever is pooled. It leaves the fault record for `synchronize`.
  virtual void release_memory() {}
  /// `source` may be reused as soon as this returns.
  virtual void upload(std::span<const std::byte> source, Storage& destination) = 0;
  /// Synchronises, then reads from this byte offset on.
  virtual void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) = 0;

  /// The slow step, whose result the disk cache keeps. Throws KernelError with the compiler's log.
  virtual std::string compile(const Source& source) = 0;
  virtual std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) = 0;
  /// Lets `load_precompiled` find these for as long as they live.
  void offer(const std::shared_ptr<const Precompiled>& binaries);
  /// Null unless a binary for this source is on offer, and loads.
  std::shared_ptr<Executable> load_precompiled(const Source& source);
  /// That, or else compiled now.
  std::shared_ptr<Executable> build(const Source& source);
  /// The most groups like this kernel's that can form a cluster, if each needs a whole multiprocessor.
  virtual int largest_cluster(const Executable& /*kernel*/) { return claimed_target().max_cluster_size; }
  /// Whether `command_list` gives one.
  [[nodiscard]] virtual bool can_replay() const { return false; }
  virtual std::unique_ptr<CommandList> command_list(std::span<const Command> /*commands*/) { return nullptr; }

  /// Waits for queued work. If a kernel filled the fault record, clears it and throws IndexError.
  virtual void synchronize() = 0;

  /// Makes this thread queue on `stream`, and returns the one it used before. By default a DeviceError.
  virtual void* exchange_stream(void* stream);
  /// The stream on which this thread queues; null for the default one, or where there are no streams.
  [[nodiscard]] virtual void* stream() const { return nullptr; }
  /// Makes later work on `consumer` wait for what is queued on this thread's stream, without blocking.
  virtual void hand_over(void* /*consumer*/) { synchronize(); }

 private:
  std::vector<std::weak_ptr<const Precompiled>> offers_;
};

/// Throws the IndexError that a filled fault record stands for.
[[noreturn]] void throw_fault(std::span<const std::int32_t, kFaultSlotCount> record);

// Each throws DeviceError with the reason if there is no such device.
std::unique_ptr<Backend> open_host();  ///< memory alone, for the reference interpreter
std::unique_ptr<Backend> open_cpu();
std::unique_ptr<Backend> open_cuda(int ordinal);
std::unique_ptr<Backend> open_cuda_driver(int ordinal);  ///< also without NVRTC, when `compile` throws
std::unique_ptr<Backend> open_hip(int ordinal);
std::unique_ptr<Backend> open_metal(int ordinal);
std::unique_ptr<Backend> open_webgpu(int ordinal);

}  // namespace samebits::device
