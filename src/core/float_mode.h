#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace samebits {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. Other libraries change
/// these settings for the whole thread, and no result may depend on them.
class StandardFloatMode {
 public:
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

#if defined(__x86_64__) || defined(__aarch64__)
  StandardFloatMode() {
    if (is_foreign()) write(kStandard);
  }
  ~StandardFloatMode() {
    if (is_foreign()) write(saved_);
  }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kStandard = 0x1F80;
  static constexpr std::uint64_t kStatusFlags = 0x3F;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) {
    const auto word = static_cast<unsigned>(mode);
    asm volatile("ldmxcsr %0" : : "m"(word) : "memory");
  }
#else
  static constexpr std::uint64_t kStandard = 0;
  static constexpr std::uint64_t kStatusFlags = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif
  // Writing the register is slow, so the usual case only reads it.
  [[nodiscard]] bool is_foreign() const { return (saved_ & ~kStatusFlags) != kStandard; }
  std::uint64_t saved_ = read();
#else
  StandardFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace samebits
