#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "core/fail.h"
#include "samebits/device.h"

namespace samebits {
namespace {

std::atomic<int> chosen_count = 0;

int usable_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int default_count() {
  const char* setting = std::getenv("SAMEBITS_NUM_THREADS");
  if (setting == nullptr || *setting == '\0') return usable_cores();
  const std::string_view text = setting;
  int count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count < 1) {
    fail<ValueError>("SAMEBITS_NUM_THREADS must be a positive integer, not '", text, "'");
  }
  return count;
}

}  // namespace

int thread_count() {
  int count = chosen_count.load(std::memory_order_relaxed);
  if (count != 0) return count;
  const int initial = default_count();
  return chosen_count.compare_exchange_strong(count, initial) ? initial : count;
}

void set_thread_count(int count) {
  if (count < 1) fail<ValueError>("the thread count must be positive, not ", count);
  chosen_count.store(count, std::memory_order_relaxed);
}

}  // namespace samebits
