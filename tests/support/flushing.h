#pragma once

#include <cfenv>
#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace samebits::test {

/// From now on this thread reads and writes subnormals as zeros, in comparisons and casts too.
inline void start_flushing() {
#if defined(__x86_64__)
  constexpr unsigned kInputsAndResults = 0x8040;
  _mm_setcsr(_mm_getcsr() | kInputsAndResults);
#else
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24) : "memory");
#endif
}

/// The same, while it lives.
class Flushing {
 public:
  Flushing() {
    std::fegetenv(&saved_);
    start_flushing();
  }
  ~Flushing() { std::fesetenv(&saved_); }
  Flushing(const Flushing&) = delete;
  Flushing& operator=(const Flushing&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace samebits::test
