#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/backend.h"
#include "device/driver/api.h"

namespace samebits::device::driver {

class Gpu;
struct LoadedKernel;

/// Commands as a CUDA graph. Each launch first updates the nodes whose arguments have changed.
///
/// It owns no memory of the pool. The workspace is taken for each launch and given back, and is nearly always
/// the same block, which leaves the nodes that use only temporaries and constants as they are.
class Graph final : public Replay {
 public:
  /// Records the commands that have elements in a call with these words.
  Graph(Gpu& gpu, std::span<const Command> commands, std::span<const std::uint64_t> words);
  ~Graph() override;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void launch(const Arguments& arguments) override;

 private:
  struct Node {
    std::shared_ptr<const LoadedKernel> kernel;
    // Positions in `values_`.
    std::vector<int> arguments{};
    int groups = 0;
    Handle handle = nullptr;
    /// Whether the driver has other values for it.
    bool is_stale = false;
  };

  void record(std::span<const Command* const> commands);
  /// Lasts until the next call.
  KernelNode describe(const Node& node);
  void set_value(std::size_t position, std::uint64_t value);
  void destroy() noexcept;

  Gpu& gpu_;
  Handle graph_ = nullptr;
  Handle instance_ = nullptr;

  /// Guards what follows, and is held from the first update to the launch.
  std::mutex mutex_;
  std::vector<Node> nodes_;
  /// The words, the address of the fault record, and then those of the buffers.
  std::vector<std::uint64_t> values_;
  /// For each value, the nodes that take it.
  std::vector<std::vector<int>> users_;
  std::vector<void*> pointers_;
  Address workspace_ = nullptr;
};

}  // namespace samebits::device::driver
