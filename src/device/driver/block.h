#pragma once

#include <memory>

#include "device/backend.h"
#include "device/driver/pool.h"

namespace samebits::device::driver {

class Gpu;

/// A region of the pool, or foreign memory and its owner.
struct Block final : Storage, std::enable_shared_from_this<Block> {
  explicit Block(Gpu& home) : gpu(home) {}
  ~Block() override;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Gpu& gpu;
  /// Its capacity is 0 for foreign memory.
  Region region;
  std::shared_ptr<void> owner;
};

}  // namespace samebits::device::driver
