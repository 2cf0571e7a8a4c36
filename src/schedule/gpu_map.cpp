// A map on a GPU: all loops as one, a few vectors to a thread.

#include <algorithm>

#include "core/text.h"
#include "schedule/accesses.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"

namespace samebits::schedule {
namespace {

/// Each lane is a copy of the arithmetic to compile, and a small array is done sooner by more threads.
int widest_vector(const Fusion& group, int threads, const Target& target) {
  const int cost = cost_of(group);
  const auto count = count_of(group, group.rows).constant();
  const bool is_small = count && *count <= std::int64_t{4} * threads * target.processor_count;
  return cost > (is_small ? 32 : 300) ? 2 : (cost > 100 ? 4 : 16);
}

/// Enough loads in flight to keep memory busy, once there are threads to fill the device.
int vectors_per_thread(const Fusion& group, const Expr& count, int lanes, Writer& w) {
  constexpr int kThreadsPerProcessor = 4096;
  int bytes = 0;
  for (const Access& access : accesses_of(group)) {
    if (access.load != fusion::kNoTerm && access.index.has_variables()) bytes += access.bytes * lanes;
  }
  // A thread that computes for long is loading for a smaller share of its time.
  const int cost = cost_of(group) * lanes;
  const int wanted = cost > 16 * bytes ? 64 : 16;
  const int vectors =
      std::clamp(std::min(wanted / std::max(bytes, 1), w.target().unroll_budget / cost), 1, 4);
  if (vectors == 1) return 1;
  return w.assumptions().less(count, std::int64_t{lanes} * kThreadsPerProcessor * w.target().processor_count)
             ? 1
             : vectors;
}

}  // namespace

Scheduled gpu_map(Writer& w, Fusion group) {
  const int threads = std::min(128, w.target().max_group_size);
  const int lanes = align_for_vectors(group, group.rows, widest_vector(group, threads, w.target()), true, w);
  const Expr count = count_of(group, group.rows);
  const bool has_tail = !w.assumptions().divides(lanes, count);
  const Expr vectors = symbolic::divide_up(count, lanes);
  const int per_thread = vectors_per_thread(group, count, lanes, w);
  const Expr groups = symbolic::divide_up(vectors, std::int64_t{threads} * per_thread);

  w.kernel().group_size = threads;
  const Expr first = w.group(groups) * (std::int64_t{threads} * per_thread) + w.thread();
  const Pass pass = plan_passes(w, group, group.rows).front();
  Evaluator everywhere(w, group);
  pass.once.run(everywhere);

  // Only the first vector is tested; the others are clamped, so that their loads need no branch between them.
  w.only_if(w.below(first, vectors), [&] {
    std::vector<Evaluator> points;
    for (int i = 0; i < per_thread; ++i) {
      const Expr vector = i == 0 ? first : w.clamp(first + std::int64_t{i} * threads, vectors);
      const Expr position = vector * lanes + Writer::lane(lanes);
      Evaluator& point = points.emplace_back(everywhere.at(group.rows, position));
      if (has_tail) point.restrict_to(w.below(position, count));
      point.load_for(pass.targets());
    }
    for (Evaluator& point : points) pass.each.run(point);
  });
  return w.finish(groups, cat("a map, ", per_thread, " x ", lanes, " elements to a thread"));
}

}  // namespace samebits::schedule
