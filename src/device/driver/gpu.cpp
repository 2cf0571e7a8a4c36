// A Gpu's streams and synchronisation.
#include "device/driver/gpu.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.h"

namespace samebits::device::driver {
namespace {

/// This thread's queue on each device where it is not the default one. It has no destructor, so that it still
/// works while the process exits.
struct ScopedQueues {
  struct Entry {
    const Gpu* gpu;
    Queue* queue;
  };

  Entry* find(const Gpu* gpu) {
    return std::find_if(entries.data(), end(), [&](const Entry& entry) { return entry.gpu == gpu; });
  }
  Entry* end() { return entries.data() + count; }

  std::array<Entry, 32> entries;
  std::size_t count;
};

constinit thread_local ScopedQueues scoped_queues{};

Handle canonical(Handle stream) {
  return reinterpret_cast<std::uintptr_t>(stream) == kLegacyStream ? nullptr : stream;
}

}  // namespace

Gpu::Gpu(Context context, Model model) : context_(std::move(context)), model_(std::move(model)) {
  default_queue_ = &queues_.try_emplace(nullptr, context_, nullptr).first->second;

  const Context::Current current(context_);
  const Context::BesideCapture beside(context_);
  void* record = nullptr;
  context_.check(
      context_->allocate_host(&record, kFaultSlotCount * sizeof(std::int32_t), kPortableMappedMemory),
      "allocate its fault record");
  context_.check(context_->map_host(&fault_address_, record, 0), "map its fault record");
  std::fill_n(static_cast<std::int32_t*>(record), kFaultSlotCount, 0);
  fault_record_ = static_cast<std::int32_t*>(record);
}

Queue& Gpu::current_queue() const {
  const auto* entry = scoped_queues.find(this);
  return entry == scoped_queues.end() ? *default_queue_ : *entry->queue;
}

void* Gpu::exchange_stream(void* stream) {
  stream = canonical(stream);
  Queue& previous = current_queue();
  if (stream == previous.stream()) return stream;
  if (reinterpret_cast<std::uintptr_t>(stream) == kPerThreadStream) {
    fail<DeviceError>(context_.name(),
                      " cannot queue on the per-thread default stream, which other threads "
                      "cannot wait for; create a stream");
  }
  auto* entry = scoped_queues.find(this);
  if (entry == scoped_queues.entries.data() + scoped_queues.entries.size()) {
    fail<DeviceError>("a thread can have a stream in scope on at most ", scoped_queues.entries.size(),
                      " devices");
  }

  // A scope ends in a destructor, so nothing from here on may throw over a driver that is gone.
  if (context_.is_forked()) return previous.stream();
  const std::scoped_lock lock(mutex_);
  Queue& next = queues_.try_emplace(stream, context_, stream).first->second;
  if (&previous == default_queue_) {
    ++scoped_queues.count;
  } else {
    previous.leave();
  }
  if (&next == default_queue_) {
    *entry = scoped_queues.entries[--scoped_queues.count];
  } else {
    next.enter();
    *entry = {this, &next};
  }
  return previous.stream();
}

void Gpu::hand_over(void* consumer) {
  consumer = canonical(consumer);
  const Context::Current current(context_);
  const std::scoped_lock lock(mutex_);
  // A graph cannot wait for work outside it: whoever replays it has ordered that.
  if (captures_.on(consumer) != nullptr) return;
  // Others queue on this stream too, such as the producer of an adopted array.
  if (Queue& own = current_queue(); captures_.on(own.stream()) == nullptr) own.count_work();
  // Every queue, since the array may have been computed under a scope that has ended.
  for (auto& [stream, queue] : queues_) queue.precede(consumer);
}

bool Gpu::is_capturing() {
  const std::scoped_lock lock(mutex_);
  return captures_.on(current_queue().stream()) != nullptr;
}

void Gpu::refuse_if_capturing(const char* action) {
  if (is_capturing()) {
    fail<DeviceError>(context_.name(), " cannot ", action,
                      " while its stream is being captured into a graph");
  }
}

void Gpu::drain(Reach reach) {
  Owners released;
  std::vector<std::pair<Queue*, std::uint64_t>> work;
  std::vector<Handle> events;
  Queue& own = current_queue();
  std::unique_lock lock(mutex_);
  work.reserve(queues_.size());
  for (auto& [stream, queue] : queues_) {
    if (reach == Reach::OurWork && &queue != &own && !queue.is_idle()) {
      Handle event = queue.last_event();
      if (event == nullptr) continue;
      events.push_back(event);
    }
    work.emplace_back(&queue, queue.queued());
  }
  std::vector<Handle> modules;
  if (work.size() == queues_.size()) modules.swap(dead_modules_);
  lock.unlock();

  const Context::BesideCapture beside(context_);
  Status status =
      reach == Reach::Device ? context_->synchronize() : context_->synchronize_stream(own.stream());
  for (Handle event : events) {
    if (status == kSuccess) status = context_->synchronize_event(event);
  }
  if (status == kSuccess) {
    for (Handle module : modules) context_->unload_module(module);
  }

  lock.lock();
  if (status != kSuccess) dead_modules_.insert(dead_modules_.end(), modules.begin(), modules.end());
  context_.check(status, "finish its work");
  for (const auto& [queue, amount] : work) queue->finish(amount, released);
  captures_.sweep(released);
}

void Gpu::synchronize() { wait(Reach::Device); }

void Gpu::wait(Reach reach) {
  const Context::Current current(context_);
  refuse_if_capturing("wait for results");
  drain(reach);

  const std::scoped_lock lock(mutex_);
  if (fault_record_[kFaultFlag] == 0) return;
  std::array<std::int32_t, kFaultSlotCount> record{};
  for (int slot = 0; slot < kFaultSlotCount; ++slot) {
    record[slot] = fault_record_[slot];
    fault_record_[slot] = 0;
  }
  throw_fault(record);
}

}  // namespace samebits::device::driver
