// A fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
#define _XOPEN_SOURCE 700  // NOLINT(bugprone-reserved-identifier): macOS hides ucontext otherwise

#include "support/fiber.h"

#include <ucontext.h>

#include <utility>

namespace samebits::test {

// Unoptimised code keeps each of a kernel's values on the stack. Only the pages in use cost memory.
constexpr std::size_t kStackBytes = std::size_t{1} << 20;

Fiber::Fiber(void (*body)()) : stack_(std::in_place, kStackBytes), unstarted_body_(body) {}

void Fiber::switch_to(Fiber& next) {
  if (_setjmp(place_) != 0) return;
  if (next.unstarted_body_ == nullptr) _longjmp(next.place_, 1);
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = next.stack_->data();
  start.uc_stack.ss_size = next.stack_->size();
  makecontext(&start, std::exchange(next.unstarted_body_, nullptr), 0);
  setcontext(&start);
}

}  // namespace samebits::test
