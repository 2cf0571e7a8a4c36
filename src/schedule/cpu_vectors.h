#pragma once

#include "schedule/accesses.h"

/// What the CPU's schedules share.
namespace samebits::schedule {

/// More lanes gain a few percent with AVX-512, but fewer row lengths could then use streaming stores.
inline constexpr int kMostCpuLanes = 32;
/// The lanes of 32 bits that fill a cache line.
inline constexpr int kLineLanes = kCacheLine / 4;
/// About what a core can count on in the last level of cache.
inline constexpr std::int64_t kCacheBytes = 12 << 20;

/// x86 has 32 vector registers with AVX-512, and otherwise 16. Arm has 32.
inline int register_count(const Target& target) {
  return target.architecture.starts_with("x86") && target.vector_bytes < 64 ? 16 : 32;
}
/// The lanes of one register of the fusion's widest arithmetic.
int register_lanes(const Fusion& fusion, const Target& target);
/// The narrowest vector that is worth a loop of its own: a register, or half of one of 512 bits.
int fewest_lanes(const Fusion& fusion, const Target& target);
/// At most `widest` lanes, and at most `count`. A symbolic count falls in one of a few size classes.
int cpu_lanes_within(const Fusion& fusion, const Expr& count, int widest, Planner& p);
/// The best lanes for a loop over `count` elements: several registers, whose independent chains hide each
/// other's latency, but never more than there are elements.
int cpu_lanes(const Fusion& fusion, const Expr& count, Planner& p);
/// The same for these loops as one, but fewer if that keeps a vector from straddling the rows of an array.
int cpu_lanes(const Fusion& fusion, std::span<const int> loops, Planner& p);
/// Chooses the lanes for a loop over `count` elements, which must fill a vector.
int choose_cpu_lanes(const Expr& count, int preferred, Planner& p);

/// Chooses whether stores bypass the cache, which pays if they would only push the inputs out of it. If so,
/// shows the alignment that runs of `lanes` along `loop` need, where there is any.
bool choose_streaming(Fusion& fusion, int loop, int lanes, Planner& p);

/// Whether the fusion visits so many points that a kernel for a narrow class of sizes repays its compile.
bool is_worth_specialising(const Fusion& fusion, Planner& p);
/// If a symbolic extent is one of `common`, chooses whether to make it a constant.
void specialise_extent(Fusion& fusion, int loop, std::initializer_list<int> common, Planner& p);

/// Transposes n vectors of n lanes, by swapping ever larger blocks.
void transpose(Writer& w, std::vector<Value>& vectors);

/// A run of at most `size` elements: piece number `number` of the `count` along an axis.
struct Piece {
  Expr count;
  int size;
  Expr number;

  [[nodiscard]] Expr start() const { return number * size; }
  /// Its length, in units of `unit` elements, rounded up.
  [[nodiscard]] Expr length(Writer& w, int unit = 1) const;
};

/// Calls `body(first, number)` for each vector of the piece: its first element on the axis, and its number in
/// the piece. The axis' last vector is moved back to end with it, so no access is masked.
template <class Body>
void for_each_vector(Writer& w, const Piece& piece, int lanes, const Body& body) {
  const int per_piece = piece.size / lanes;
  const bool is_whole = piece.count.is_multiple_of(lanes);
  w.loop(piece.length(w, lanes), per_piece, [&](const Expr& number) {
    const Expr vector = piece.number * per_piece + number;
    body(is_whole ? vector * lanes : w.clamp(vector * lanes, piece.count - (lanes - 1)), number);
  });
}

}  // namespace samebits::schedule
