#include "device/driver/captures.h"

#include <algorithm>

namespace samebits::device::driver {

void Capture::hold(const std::shared_ptr<const void>& needed) { held_.try_emplace(needed.get(), needed); }

void Capture::hold_operand(Block& block) {
  const auto is_this = [&](const std::shared_ptr<Block>& temporary) { return temporary.get() == &block; };
  if (std::ranges::none_of(temporaries_, is_this)) hold(block.shared_from_this());
}

std::shared_ptr<Block> Capture::reusable(std::size_t capacity, const Queue& queue) const {
  for (const std::shared_ptr<Block>& block : temporaries_) {
    if (block.use_count() == 1 && block->region.capacity == capacity && block->region.last_user == &queue) {
      return block;
    }
  }
  return nullptr;
}

Capture* Captures::on(Handle stream) {
  if (stream == nullptr) return nullptr;  // the legacy stream cannot be captured
  int status = kNotCapturing;
  std::uint64_t id = 0;
  Handle graph = nullptr;
  context_.check(context_->capture_info(stream, &status, &id, &graph, nullptr, nullptr),
                 "inspect the stream");
  if (status == kNotCapturing) return nullptr;
  for (const std::shared_ptr<Capture>& capture : captures_) {
    if (capture->id_ == id) return capture.get();
  }

  if (!can_release_) return captures_.emplace_back(std::make_shared<Capture>(id)).get();

  // The driver calls this from a thread of its own, once the graph, its copies and their launches are over.
  const auto on_destruction = [](void* capture) {
    static_cast<Capture*>(capture)->is_graph_destroyed_ = true;
  };
  captures_.reserve(captures_.size() + 1);
  auto capture = std::make_shared<Capture>(id);
  Handle object = nullptr;
  context_.check(context_->create_user_object(&object, capture.get(), on_destruction, 1, kNoDestructorSync),
                 "join a graph capture");
  context_.check(context_->give_to_graph(graph, object, 1, kMoveReference), "join a graph capture");
  return captures_.emplace_back(std::move(capture)).get();
}

void Captures::sweep(Owners& released) {
  for (std::shared_ptr<Capture>& capture : captures_) {
    if (capture->is_graph_destroyed_) released.push_back(std::move(capture));
  }
  std::erase(captures_, nullptr);
}

}  // namespace samebits::device::driver
