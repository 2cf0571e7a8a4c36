// Running sums in the order that graph::Scan defines.

#include <algorithm>

#include "schedule/cpu_vectors.h"
#include "schedule/gpu_limits.h"
#include "schedule/reducer.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

constexpr int kRun = graph::kScanRun;
constexpr int kScanTile = kRun * kRun;

class Scanner {
 public:
  Scanner(Writer& w, const fusion::ScanStep& step)
      : w_(w),
        step_(step),
        sum_(w, Op::Add, w.buffer(step.source).dtype),
        source_(w.memory_of(step.source)),
        destination_(w.memory_of(step.destination)) {}

  Scheduled one_thread_to_a_row(int threads) {
    w_.kernel().group_size = threads;
    const Expr workgroups = symbolic::divide_up(step_.rows, threads);
    const Expr row = w_.workgroup(workgroups) * threads + w_.thread();
    w_.only_if(w_.below(row, step_.rows), [&] {
      const Value tiles = w_.variable(sum_.identity());
      w_.loop(symbolic::divide_up(step_.length, kScanTile), [&](const Expr& tile) {
        const Value runs = w_.variable(sum_.identity());
        w_.loop(Piece{step_.length, kScanTile, tile}.length(w_, kRun), kRun, [&](const Expr& run) {
          const Piece piece{step_.length, kRun, tile * kRun + run};
          const Value elements = w_.variable(sum_.identity());
          w_.loop(piece.length(w_), kRun, [&](const Expr& element) {
            const Value position = w_.index(row * step_.length + piece.start() + element);
            const Value inner = sum_.combine(w_.read(runs), add_to(elements, w_.load(source_, position)));
            w_.store(destination_, position, sum_.combine(w_.read(tiles), inner));
          });
          add_to(runs, w_.read(elements));
        });
        add_to(tiles, w_.read(runs));
      });
    });
    return finish(workgroups, "running sums, one thread to a row");
  }

  /// Each thread takes a run, and the workgroup takes several tiles at a time.
  Scheduled one_workgroup_to_a_row(int tiles) {
    const int threads = tiles * kRun;
    w_.kernel().group_size = threads;
    constexpr int kPitch = kRun + 1;  // so that the threads' runs fall in different banks
    const MemoryId elements =
        w_.declare({kernel::Space::Shared, sum_.dtype(), std::int64_t{threads} * kPitch});
    const MemoryId runs = w_.declare({kernel::Space::Shared, sum_.dtype(), threads});
    const auto padded = [&](const Expr& position) { return w_.index(position + position / kRun); };
    const auto end_of_run = [&](const Expr& run) {
      return w_.load(elements, w_.index(run * kPitch + kRun - 1));
    };

    const Expr row = w_.workgroup(step_.rows) * step_.length;
    const Expr thread = w_.thread();
    const Value carry = w_.variable(sum_.identity());
    w_.loop(symbolic::divide_up(step_.length, std::int64_t{tiles} * kScanTile), [&](const Expr& round) {
      const Expr start = round * (std::int64_t{tiles} * kScanTile);
      w_.loop(kRun, [&](const Expr& i) {
        const Expr position = i * threads + thread;
        const Value value = w_.load(source_, w_.index(row + w_.clamp(start + position, step_.length)));
        w_.store(elements, padded(position), value);
      });
      w_.barrier();
      const Value own = w_.variable(sum_.identity());
      w_.loop(kRun, [&](const Expr& i) {
        const Value position = w_.index(thread * kPitch + i);
        w_.store(elements, position, add_to(own, w_.load(elements, position)));
      });
      w_.barrier();
      const Value before = w_.variable(sum_.identity());
      w_.loop(thread % kRun, kRun,
              [&](const Expr& run) { add_to(before, end_of_run(thread / kRun * kRun + run)); });
      w_.store(runs, w_.index(thread), w_.read(before));
      w_.barrier();

      const auto inner = [&](const Expr& position) {
        const Value earlier = w_.load(runs, w_.index(position / kRun));
        return sum_.combine(earlier, w_.load(elements, padded(position)));
      };
      w_.loop(tiles, [&](const Expr& tile) {
        w_.repeat(w_.index(thread), w_.index(kScanTile), w_.index(threads), [&](Value counter) {
          const Expr position = tile * kScanTile + w_.bind(counter, kScanTile);
          const Value result = sum_.combine(w_.read(carry), inner(position));
          w_.store(destination_, w_.index(row + start + position), result,
                   w_.below(start + position, step_.length));
        });
        add_to(carry, inner(tile * kScanTile + kScanTile - 1));
      });
      w_.barrier();
    });
    return finish(step_.rows, "running sums, one group to a row");
  }

 private:
  Scheduled finish(const Expr& workgroups, std::string strategy) {
    constexpr int kCostWithoutVectors = 16;
    Scheduled scheduled = w_.finish(workgroups, std::move(strategy));
    scheduled.launch.work_per_element = kCostWithoutVectors;
    return scheduled;
  }

  Value add_to(Value variable, Value addend) {
    const Value sum = sum_.combine(w_.read(variable), addend);
    w_.write(variable, sum);
    return sum;
  }

  Writer& w_;
  const fusion::ScanStep& step_;
  Reducer sum_;
  MemoryId source_;
  MemoryId destination_;
};

}  // namespace

Emitter scan_by_workgroup(fusion::ScanStep step, Planner& p) {
  // A shorter row would keep only a thread or two of the workgroup busy.
  constexpr int kLongestRowForOneThread = 2 * kRun;
  // At a thread to each run, this fills the largest workgroup that every GPU has.
  constexpr int kMostTiles = 8;
  if (p.declines_if([&] { return p.assumptions().at_most(step.length, kLongestRowForOneThread); })) return {};
  const auto tile_bytes = static_cast<int>(item_size(p.buffer(step.source).dtype)) * (kScanTile + 2 * kRun);
  const int most = std::clamp(p.shared_budget() / tile_bytes, 1, kMostTiles);
  const int tiles =
      p.choose("tiles", p.assumptions().at_most(step.length, kScanTile) ? 1 : most, powers_of_two(1, most));
  return
      [step = std::move(step), tiles](Writer& w) { return Scanner(w, step).one_workgroup_to_a_row(tiles); };
}

Emitter scan_by_thread(fusion::ScanStep step, Planner& p) {
  // Small workgroups spread a modest number of rows over more multiprocessors.
  constexpr int kThreads = 64;
  const Target& target = p.target();
  const int threads =
      !target.is_gpu()
          ? 1
          : p.choose("threads", kThreads,
                     powers_of_two(target.warp_size, std::min(kLargestWorkgroup, target.max_group_size)));
  return
      [step = std::move(step), threads](Writer& w) { return Scanner(w, step).one_thread_to_a_row(threads); };
}

}  // namespace samebits::schedule
