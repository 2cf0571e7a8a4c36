#pragma once

#include <setjmp.h>

#include <optional>

#include "support/guarded_memory.h"

namespace samebits::test {

/// A stack that can be left and resumed. A switch makes no system call, unlike swapcontext.
class Fiber {
 public:
  /// Stands for the caller's own stack.
  Fiber() = default;
  /// The first switch to it calls `body`, which must never return.
  explicit Fiber(void (*body)());

  /// Call it on the running fiber.
  void switch_to(Fiber& next);

 private:
  jmp_buf place_{};
  std::optional<GuardedMemory> stack_;
  void (*unstarted_body_)() = nullptr;
};

}  // namespace samebits::test
