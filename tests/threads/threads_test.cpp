#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "samebits/samebits.hpp"
#include "support/arrays.h"

namespace samebits {
namespace {

using test::same_bits;

template <class Task>
void on_threads(int count, const Task& task) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(task, i);
  for (std::thread& thread : threads) thread.join();
}

Array normalise(const Array& x) { return softmax(x * 0.5); }

Array input(int rows, int columns) { return test::random_array(DType::Float32, {rows, columns}, {}, rows); }

TEST(Threads, ShareOneFunction) {
  const auto f = compile(normalise, {.shapeless = true});
  on_threads(6, [&](int thread) {
    for (int call = 0; call < 6; ++call) {
      const Array x = input(1 + thread, 5 + call * call * 200);
      EXPECT_TRUE(same_bits(f(x.to(Device())), normalise(x)));
    }
  });
}

TEST(Threads, RunEagerOperationsSideBySide) {
  on_threads(4, [](int thread) {
    Array total = zeros({1000}, DType::Int32);
    for (int i = 0; i < 200; ++i) total = total + thread;
    EXPECT_EQ(sum(total).item(), 200'000 * thread);
  });
}

// A cache keyed by a function's address would hand a new function its predecessor's kernel.
TEST(Threads, AFunctionFreedElsewhereLeavesNothingBehind) {
  for (int k = 0; k < 12; ++k) {
    const auto add = [k](const Array& x) { return x + k; };
    auto f = std::make_unique<decltype(compile(add))>(compile(add));
    on_threads(1, [&](int) { EXPECT_EQ((*f)(asarray({100})).item(), 100 + k); });
    on_threads(1, [&](int) { f.reset(); });
  }
}

TEST(Threads, FillTablesSideBySide) {
  const auto curve = [](const Array& x) { return tanh(x * 0.3) * exp(x); };
  const Array some = astype(input(1, 64), DType::BFloat16);
  const Array many = tile(some, {1 << 14, 1}).to(Device());
  const Array expected = curve(some);
  on_threads(3, [&](int) { EXPECT_TRUE(same_bits(slice(compile(curve)(many), {Slice{-1, {}}}), expected)); });
}

TEST(Threads, TheirNumberChangesNoBit) {
  const auto f = compile([](const Array& x) { return std::pair(sum(x), normalise(x)); });
  const Array x = input(3, 400'000).to(Device());
  const int before = thread_count();
  set_thread_count(1);
  const auto [total, rows] = f(x);
  set_thread_count(4);
  EXPECT_TRUE(same_bits(f(x).first, total));
  EXPECT_TRUE(same_bits(f(x).second, rows));
  set_thread_count(before);
}

#if !defined(__SANITIZE_THREAD__)  // which cannot follow a fork of several threads
TEST(Fork, AChildWorksWhileItsParentsThreadsAreBusy) {
  const auto f = compile([](const Array& x) { return x * 2; });
  const Array x = ones({1 << 20});
  f(x);
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) f(x);
  });
  for (int i = 0; i < 4; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(sum(f(x)).item() == 1 << 21 ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  is_done = true;
  busy.join();
}
#endif

}  // namespace
}  // namespace samebits
