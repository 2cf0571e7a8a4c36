#pragma once

#include <cstdint>

#include "samebits/kernel/math.h"
#include "samebits/kernel/memory.h"

/// Where a thread is, and how threads work together. All threads of a group must reach each barrier and each
/// warp operation together, so neither may stand under a condition that differs among them.
namespace samebits::lang {

/// Within the group.
inline Int thread_index() { return Int(recording::thread_index()); }
inline Int group_index() { return Int(recording::group_index()); }
inline Int group_count() { return Int(recording::group_count()); }
inline int group_size() { return recording::group_size(); }
/// Among all threads of the launch.
inline Int global_index() { return group_index() * group_size() + thread_index(); }
inline Int global_count() { return group_count() * group_size(); }

/// Waits for the group, after which each of its threads sees what the others wrote.
inline void barrier() { recording::barrier(); }

/// The same on every device, whatever its hardware's width, so that results are too.
inline constexpr int kWarpSize = 32;

/// Within the warp.
inline Int lane_index() { return thread_index() % kWarpSize; }
/// Within the group.
inline Int warp_index() { return thread_index() / kWarpSize; }

/// The `x` of the thread in this lane of the warp, modulo 32.
template <Typed X>
Common<X> shuffle(const X& x, Int lane) {
  return Common<X>(recording::shuffle(x.get().handle(), lane.handle()));
}

/// The `x` of the thread whose lane differs from this one's in these bits.
template <Typed X>
Common<X> shuffle_xor(const X& x, int bits) {
  return Common<X>(recording::shuffle_xor(x.get().handle(), bits));
}

/// Bit i is the condition of lane i.
inline Value<std::uint32_t> ballot(Value<bool> condition) {
  return Value<std::uint32_t>(recording::ballot(condition.handle()));
}

/// `c + a * transpose(b)` for int8 matrices `a` of 16 x 32 and `b` of 8 x 32, and a `c` of 16 x 8 whose sums
/// wrap. The warp's threads hold them between them, in words of four bytes of a row, lowest first. With
/// `r = lane_index() / 4` and `w = lane_index() % 4`, a thread's vectors are:
///
///     a: the words a[r][w], a[r + 8][w], a[r][w + 4], a[r + 8][w + 4]
///     b: the words b[r][w], b[r][w + 4]
///     c: the sums  c[r][2w], c[r][2w + 1], c[r + 8][2w], c[r + 8][2w + 1]
inline Value<std::int32_t, 4> matrix_dot(const Value<std::uint32_t, 4>& a, const Value<std::uint32_t, 2>& b,
                                         const Value<std::int32_t, 4>& c) {
  return Value<std::int32_t, 4>(recording::matrix_dot(a.handle(), b.handle(), c.handle()));
}

/// Gives every thread the warp's values combined, by folding them in half: lane i with lane i + 16, then i +
/// 8 and so on. `combine` must be commutative.
template <Typed X>
Common<X> warp_reduce(const X& x, const auto& combine) {
  Common<X> total = x;
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    total = combine(total, shuffle_xor(total, distance));
  return total;
}

auto warp_sum(const Typed auto& x) {
  return warp_reduce(x, [](const auto& a, const auto& b) { return a + b; });
}
auto warp_min(const Typed auto& x) {
  return warp_reduce(x, [](const auto& a, const auto& b) { return minimum(a, b); });
}
auto warp_max(const Typed auto& x) {
  return warp_reduce(x, [](const auto& a, const auto& b) { return maximum(a, b); });
}

/// Gives each thread the values of lanes 0 to its own, combined as `combine(earlier, later)` at distances of
/// 1, 2, 4, 8 and 16.
template <Typed X>
Common<X> warp_scan(const X& x, const auto& combine) {
  Common<X> total = x;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    total = where(lane_index() >= distance, combine(shuffle(total, lane_index() - distance), total), total);
  }
  return total;
}

auto warp_cumulative_sum(const Typed auto& x) {
  return warp_scan(x, [](const auto& a, const auto& b) { return a + b; });
}

}  // namespace samebits::lang
