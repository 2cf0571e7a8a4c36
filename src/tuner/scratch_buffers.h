#pragma once

#include <map>
#include <memory>

#include "device/backend.h"
#include "schedule/schedule.h"

namespace samebits::tuner {

/// Stands in for a step's buffers, with the same sizes and with contents on which a kernel takes its usual
/// paths.
class ScratchBuffers {
 public:
  ScratchBuffers(const schedule::Task& task, symbolic::Bindings bindings, device::Backend& backend);

  /// Allocated and filled on first use. Throws OutOfMemoryError, also past a limit of the tuner's own.
  device::Storage& operator[](fusion::BufferId id);
  /// Puts back the first contents.
  void refill(fusion::BufferId id);
  [[nodiscard]] std::size_t hash_of_contents(fusion::BufferId id);

 private:
  [[nodiscard]] std::int64_t bytes_of(fusion::BufferId id) const;

  std::span<const fusion::Buffer> buffers_;
  symbolic::Bindings bindings_;
  device::Backend& backend_;
  /// Integers are below this, so that those that serve as indices are in range and scattered.
  std::int64_t index_limit_;
  std::int64_t allocated_bytes_ = 0;
  std::map<fusion::BufferId, std::shared_ptr<device::Storage>> storages_;
};

}  // namespace samebits::tuner
