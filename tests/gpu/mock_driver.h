#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "device/driver/gpu.h"

namespace samebits::test {

/// A driver whose GPU does nothing until it is waited for. It follows which work is ordered after which, and
/// fails the test on any call that the real one forbids.
class MockDriver {
 public:
  using Handle = device::driver::Handle;
  /// Launches, by their number from 0.
  using Work = std::set<int>;

  struct Graph {
    std::uint64_t id = 0;
    std::vector<std::pair<void (*)(void*), void*>> user_objects{};
  };

  struct Stream {
    /// What is ordered before the stream's next work.
    Work before{};
    std::unique_ptr<Graph> capture{};
    bool is_destroyed = false;
  };

  struct Launch {
    Stream* stream = nullptr;
    Work after{};
    /// 0 for a graph.
    unsigned groups = 0;
    unsigned group_size = 0;
    unsigned shared_bytes = 0;
    /// The first `argument_count` arguments, as 64-bit words.
    std::vector<std::uint64_t> arguments{};
  };

  /// What a launch does, at once.
  struct Kernel {
    std::size_t argument_count = 0;
    std::function<void(std::span<const std::uint64_t> arguments, unsigned groups)> run{};
  };

  /// Of a graph that the backend builds.
  struct Node {
    const Kernel* kernel = nullptr;
    unsigned groups = 0;
    std::vector<std::uint64_t> arguments{};
    /// The nodes that it waits for, and whether it may start before they end.
    std::map<int, bool> after{};
  };
  using Nodes = std::vector<Node>;

  /// It stands in for an earlier one while it lives.
  MockDriver();
  ~MockDriver();
  MockDriver(const MockDriver&) = delete;
  MockDriver& operator=(const MockDriver&) = delete;

  static device::driver::Api api();

  /// The binary that loads as this kernel. An empty one does nothing.
  std::string binary_of(Kernel kernel);

  void begin_capture(Stream& stream);
  std::unique_ptr<Graph> end_capture(Stream& stream);
  static void destroy(const Graph& graph);
  /// Lets the GPU catch up, unknown to the backend.
  void finish_everything() { finished = static_cast<int>(launches.size()); }

  // What the test sets.
  device::driver::Status init_status = device::driver::kSuccess;
  device::driver::Status synchronize_status = device::driver::kSuccess;
  std::size_t free_bytes = std::size_t{1} << 30;
  std::size_t argument_count = 0;
  int largest_cluster = 16;
  static inline thread_local Handle current_context = nullptr;
  /// Whether addresses are those of real memory.
  bool has_memory = false;
  device::driver::Status instantiate_status = device::driver::kSuccess;
  device::driver::Status update_status = device::driver::kSuccess;

  // What it reads.
  std::map<std::string, int> calls;
  std::vector<Launch> launches;
  std::map<int, int> function_attributes;
  std::vector<std::pair<int, int>> launch_attributes;
  std::int32_t fault_record[kFaultSlotCount] = {-1, -1, -1};
  /// The graphs and their instances that have not been destroyed.
  std::map<Handle, std::unique_ptr<Nodes>> graphs;
  std::map<Handle, std::unique_ptr<Nodes>> instances;
  Nodes last_replayed;
  Stream legacy;
  int finished = 0;

 private:
  enum class Rule : std::uint8_t { None, NotInCapture };

  /// Counts a call that needs the context.
  static MockDriver& enter(const char* call, Rule rule = Rule::None);
  Stream& stream_of(Handle handle);
  void queue(Launch launch);
  device::driver::Status finish(const Work& work);
  [[nodiscard]] std::vector<std::uint64_t> words_of(const Kernel& kernel, void** arguments) const;
  static device::driver::Api unlocked_api();
  static void add_graph_calls(device::driver::Api& api);
  template <auto kMember, class... Parameters>
  static device::driver::Status locked(Parameters... parameters);

  MockDriver* outer_;
  std::deque<Kernel> kernels_{1};
  std::map<device::driver::Address, std::size_t> allocations_;
  std::uintptr_t next_address_ = 1 << 20;
  std::vector<std::unique_ptr<Work>> events_;
  std::pair<void (*)(void*), void*> user_object_{};
  int captures_ = 0;
  std::uint64_t last_capture_id_ = 0;
  static inline thread_local int capture_mode_ = 0;
};

}  // namespace samebits::test
