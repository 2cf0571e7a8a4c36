#pragma once

#include <memory>

#include "device/backend.h"
#include "device/driver/queue.h"

namespace samebits::device::driver {

class Gpu;

/// Device memory, with the queue that used it last. Any other queue must wait for that one before using it.
struct Region {
  Address address = nullptr;
  std::size_t capacity = 0;
  Queue* last_user = nullptr;
};

/// A region of the pool, or foreign memory and its owner.
struct Block final : Storage, std::enable_shared_from_this<Block> {
  explicit Block(Gpu& device) : gpu(device) {}
  ~Block() override;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Gpu& gpu;
  /// Its capacity is 0 for foreign memory.
  Region region;
  std::shared_ptr<void> owner;
};

}  // namespace samebits::device::driver
