#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>

#include "device/driver/block.h"

namespace samebits::device::driver {

/// What a captured graph needs for as long as it can be replayed: its kernels and their memory.
class Capture {
 public:
  explicit Capture(std::uint64_t id) : id_(id) {}

  void hold(const std::shared_ptr<const void>& needed);
  /// Holds a block that was allocated during the capture.
  void hold_temporary(std::shared_ptr<Block> block) { temporaries_.push_back(std::move(block)); }
  /// A temporary that only the graph still holds, and that `queue` used last; or null.
  [[nodiscard]] std::shared_ptr<Block> reusable(std::size_t capacity, const Queue& queue) const;
  /// Holds a block that a captured kernel uses.
  void hold_operand(Block& block);

 private:
  friend class Captures;

  std::uint64_t id_;
  std::atomic<bool> is_graph_destroyed_ = false;
  std::unordered_map<const void*, std::shared_ptr<const void>> held_;
  std::vector<std::shared_ptr<Block>> temporaries_;
};

/// The graphs that hold our work. Not thread-safe, and the context must be current.
class Captures {
 public:
  /// Without `can_release`, what a graph holds is kept for good.
  Captures(const Context& context, bool can_release) : context_(context), can_release_(can_release) {}

  /// The capture that is recording this stream, or null.
  Capture* on(Handle stream);
  /// Gives up what the destroyed graphs held.
  void sweep(Owners& released);

 private:
  const Context& context_;
  bool can_release_;
  std::vector<std::shared_ptr<Capture>> captures_;
};

}  // namespace samebits::device::driver
