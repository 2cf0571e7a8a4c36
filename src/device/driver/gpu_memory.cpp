// A Gpu's memory.
#include "core/fail.h"
#include "device/driver/gpu.h"

namespace samebits::device::driver {

Block::~Block() { gpu.release(*this); }

std::shared_ptr<Storage> Gpu::allocate(std::size_t size) { return allocate_at(nullptr, size); }

std::shared_ptr<Storage> Gpu::allocate_at(Address wanted, std::size_t size) {
  context_.refuse_if_forked();
  const std::size_t capacity = size_class(size);
  Queue& queue = current_queue();
  auto block = std::make_shared<Block>(*this);

  Capture* capture = nullptr;
  if (&queue != default_queue_) {
    const Context::Current current(context_);
    const std::scoped_lock lock(mutex_);
    capture = captures_.on(queue.stream());
    if (std::shared_ptr<Block> temporary =
            capture != nullptr ? capture->reusable(capacity, queue) : nullptr) {
      temporary->size = size;
      return temporary;
    }
  }

  const auto needs_no_wait = [&](const Region& region) {
    return region.last_user == nullptr || region.last_user == &queue || region.last_user->is_idle();
  };
  const auto is_wanted = [&](const Region& region) {
    return region.address == wanted && needs_no_wait(region);
  };
  std::optional<Region> pooled;
  if (wanted != nullptr) pooled = pool_.reuse(capacity, is_wanted, /*may_wait=*/false);
  if (!pooled) pooled = pool_.reuse(capacity, needs_no_wait, /*may_wait=*/capture == nullptr);
  block->region = pooled ? *pooled : allocate_fresh(capacity, capture != nullptr);
  block->address = block->region.address;
  block->size = size;
  if (capture != nullptr) {
    const std::scoped_lock lock(mutex_);
    block->region.last_user = &queue;
    capture->hold_temporary(block);
  }
  return block;
}

Region Gpu::allocate_fresh(std::size_t capacity, bool is_capturing) {
  const Context::Current current(context_);
  {
    Owners released;
    const std::scoped_lock lock(mutex_);
    for (auto& [stream, queue] : queues_) queue.poll(released);
    captures_.sweep(released);
  }

  const Context::BesideCapture beside(context_);
  const std::optional<Region> region = pool_.allocate(capacity, /*may_wait=*/!is_capturing);
  if (!region) fail<OutOfMemoryError>(context_.name(), " has no room for ", capacity, " bytes");
  return *region;
}

std::optional<Region> Gpu::allocate_block(std::size_t capacity) {
  Address address = nullptr;
  const Status status = context_->allocate(&address, capacity);
  if (status == kOutOfMemory) return {};
  context_.check(status, "allocate memory");
  return Region{.address = address, .capacity = capacity};
}

void Gpu::free_blocks(const std::vector<Region>& regions) {
  drain(Reach::OurWork);  // another thread may have given one back, with work queued, since the pool last
                          // waited
  const Context::BesideCapture beside(context_);
  for (const Region& region : regions) context_->free(region.address);
}

void Gpu::release_memory() {
  const Context::Current current(context_);
  refuse_if_capturing("release memory");
  graphs_.clear();
  pool_.release();
}

std::shared_ptr<Storage> Gpu::adopt(std::byte* address, std::size_t size, std::shared_ptr<void> owner) {
  context_.refuse_if_forked();
  // A misaligned access would ruin the context for the whole process.
  if (reinterpret_cast<std::uintptr_t>(address) % 16 != 0) {
    fail<ValueError>(context_.name(), " can only use memory whose address is a multiple of 16");
  }
  auto block = std::make_shared<Block>(*this);
  block->address = block->region.address = address;
  block->size = size;
  block->owner = std::move(owner);
  return block;
}

void Gpu::release(Block& block) noexcept {
  if (context_.is_forked()) return;
  try {
    if (block.region.capacity != 0) return pool_.give_back(block.region);
    Owners released;
    const std::scoped_lock lock(mutex_);
    Queue* queue = block.region.last_user;
    if (block.owner && queue != nullptr && !queue->is_idle() &&
        queue->retire(std::move(block.owner), block.size)) {
      const Context::Current current(context_);
      queue->poll(released);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the driver has shut down before us
  }
}

void Gpu::use(Region& region, Queue& queue) {
  if (region.last_user == &queue) return;
  if (region.last_user != nullptr) region.last_user->precede(queue.stream());
  region.last_user = &queue;
}

void Gpu::upload(std::span<const std::byte> source, Storage& destination) {
  if (source.empty()) return;
  const Context::Current current(context_);
  refuse_if_capturing("copy from the host");
  Queue& queue = current_queue();
  {
    const std::scoped_lock lock(mutex_);
    use(static_cast<Block&>(destination).region, queue);
  }
  const Context::BesideCapture beside(context_);
  context_.check(context_->copy_to_device(destination.address, source.data(), source.size(), queue.stream()),
                 "copy from the host");
  // The source may be pinned memory, which the driver reads after it returns.
  context_.check(context_->synchronize_stream(queue.stream()), "copy from the host");
}

void Gpu::download(const Storage& source, std::size_t offset, std::span<std::byte> destination) {
  wait(Reach::OurWork);
  if (destination.empty()) return;
  const Context::Current current(context_);
  Handle stream = current_queue().stream();
  {
    const std::scoped_lock lock(mutex_);
    if (Queue* user = static_cast<const Block&>(source).region.last_user) user->precede(stream);
  }
  const Context::BesideCapture beside(context_);
  context_.check(
      context_->copy_to_host(destination.data(), source.address + offset, destination.size(), stream),
      "copy to the host");
  context_.check(context_->synchronize_stream(stream), "copy to the host");
}

}  // namespace samebits::device::driver
