#include "device/driver/queue.h"

#include <algorithm>

#include "core/fail.h"

namespace samebits::device::driver {
namespace {

// An event costs about as much as a launch, so small owners share one: up to 64 of them, or 16 MiB.
constexpr std::size_t kBytesPerPoll = std::size_t{16} << 20;
constexpr std::size_t kLeastOwnerBytes = kBytesPerPoll / 64;

}  // namespace

void Queue::leave() {
  if (scopes_ == 1 && !is_idle()) {
    try {
      const Context::Current current(context_);
      mark();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call reports a dead driver
    }
  }
  --scopes_;
}

bool Queue::mark() {
  if (!marks_.empty() && marks_.back().work == queued_) return true;
  if (stream_ != nullptr && scopes_ == 0) return false;
  // In a capture the event would become part of the graph, and say nothing about the work before it.
  int capture = kNotCapturing;
  if (context_->capture_info(stream_, &capture, nullptr, nullptr, nullptr, nullptr) != kSuccess ||
      capture != kNotCapturing) {
    return false;
  }

  if (marks_.empty() || marks_.back().work <= polled_work_) {
    if (spare_events_.empty()) {
      Handle event = nullptr;
      if (context_->create_event(&event, kEventWithoutTiming) != kSuccess) return false;
      spare_events_.push_back(event);
    }
    if (context_->record_event(spare_events_.back(), stream_) != kSuccess) return false;
    marks_.push_back({spare_events_.back(), queued_});
    spare_events_.pop_back();
  } else {
    if (context_->record_event(marks_.back().event, stream_) != kSuccess) return false;
    marks_.back().work = queued_;
  }
  return true;
}

void Queue::finish(std::uint64_t work, Owners& released) {
  finished_ = std::max(finished_, work);
  for (; !marks_.empty() && marks_.front().work <= finished_; marks_.pop_front()) {
    spare_events_.push_back(marks_.front().event);
  }
  for (; !retired_.empty() && retired_.front().work <= finished_; retired_.pop_front()) {
    released.push_back(std::move(retired_.front().owner));
  }
}

Handle Queue::last_event() { return mark() ? marks_.back().event : nullptr; }

void Queue::precede(Handle consumer) {
  if (is_idle() || consumer == stream_) return;
  Handle event = last_event();
  // Waiting for the whole device would ruin the capture.
  if (event == nullptr) {
    fail<DeviceError>(context_.name(),
                      " cannot wait for earlier work on a stream that is now being captured; ",
                      "synchronize the device through samebits before the capture begins");
  }
  context_.check(context_->wait_for_event(consumer, event, 0), "order two streams");
}

bool Queue::retire(std::shared_ptr<const void> owner, std::size_t bytes) {
  retired_.push_back({std::move(owner), queued_});
  unpolled_bytes_ += std::max(bytes, kLeastOwnerBytes);
  return unpolled_bytes_ >= kBytesPerPoll;
}

void Queue::poll(Owners& released) {
  unpolled_bytes_ = 0;
  if (retired_.empty()) return;
  if (retired_.back().work > polled_work_ && mark()) polled_work_ = queued_;
  const Context::BesideCapture beside(context_);
  while (!marks_.empty() && context_->query_event(marks_.front().event) == kSuccess) {
    finish(marks_.front().work, released);
  }
}

}  // namespace samebits::device::driver
