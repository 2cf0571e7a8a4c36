#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "device/driver/context.h"

namespace samebits::device::driver {

using Owners = std::vector<std::shared_ptr<const void>>;

/// What we know of one stream: how much of our work is on it, and whose memory that work still uses.
///
/// A caller may destroy its stream once no thread has it in scope, so leaving the last scope records an event
/// that stands for the stream from then on. Not thread-safe, and but for `leave` the context must be current.
class Queue {
 public:
  Queue(const Context& context, Handle stream) : context_(context), stream_(stream) {}

  [[nodiscard]] Handle stream() const { return stream_; }
  void enter() { ++scopes_; }
  void leave();

  void count_work() { ++queued_; }
  [[nodiscard]] std::uint64_t queued() const { return queued_; }
  [[nodiscard]] bool is_idle() const { return finished_ == queued_; }
  /// Notes that this much work is over, and gives up the owners that waited for it.
  void finish(std::uint64_t work, Owners& released);

  /// An event behind all our work. Null if none was recorded before a capture of the stream began.
  Handle last_event();
  /// Makes later work on `consumer` wait for ours.
  void precede(Handle consumer);

  /// Holds `owner` until the work queued so far is over. Returns whether enough is held to be worth a `poll`.
  bool retire(std::shared_ptr<const void> owner, std::size_t bytes);
  /// Gives up the owners whose work is over, without blocking.
  void poll(Owners& released);

 private:
  /// An event recorded behind this much work.
  struct Mark {
    Handle event;
    std::uint64_t work;
  };
  struct Retired {
    std::shared_ptr<const void> owner;
    std::uint64_t work;
  };

  /// Whether the last mark, which this records if it must, is behind all the work.
  bool mark();

  const Context& context_;
  Handle stream_;
  int scopes_ = 0;
  std::uint64_t queued_ = 0;
  std::uint64_t finished_ = 0;
  std::deque<Mark> marks_;
  std::vector<Handle> spare_events_;
  std::deque<Retired> retired_;
  /// The last mark that a poll relies on. A later one may be moved forward in place of taking a new event.
  std::uint64_t polled_work_ = 0;
  std::size_t unpolled_bytes_ = 0;
};

}  // namespace samebits::device::driver
