#include "core/interrupt.h"

#include <atomic>

#include "samebits/detail/binding.h"

namespace samebits {
namespace {

std::atomic<void (*)()> interrupt_check = nullptr;

}  // namespace

void detail::set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  if (auto* const check = interrupt_check.load(std::memory_order_relaxed)) check();
}

}  // namespace samebits
