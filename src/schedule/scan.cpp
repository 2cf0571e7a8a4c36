// Running sums in the order that graph::Scan defines.

#include <algorithm>

#include "schedule/cpu_vectors.h"
#include "schedule/folding.h"
#include "schedule/strategies.h"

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

  Scheduled one_thread_to_a_row() {
    const int threads = w_.target().is_gpu() ? 64 : 1;
    w_.kernel().group_size = threads;
    const Expr groups = symbolic::divide_up(step_.rows, threads);
    const Expr row = w_.group(groups) * threads + w_.thread();
    w_.only_if(w_.below(row, step_.rows), [&] {
      const Value tiles = w_.variable(sum_.identity());
      w_.loop(symbolic::divide_up(step_.length, kScanTile), [&](const Expr& tile) {
        const Value runs = w_.variable(sum_.identity());
        w_.loop(Piece{step_.length, kScanTile, tile}.length(w_, kRun), kRun, [&](const Expr& run) {
          const Piece piece{step_.length, kRun, tile * kRun + run};
          const Value elements = w_.variable(sum_.identity());
          w_.loop(piece.length(w_), kRun, [&](const Expr& element) {
            const Value place = w_.index(row * step_.length + piece.start() + element);
            const Value inner = sum_.combine(w_.read(runs), add_to(elements, w_.load(source_, place)));
            w_.store(destination_, place, sum_.combine(w_.read(tiles), inner));
          });
          add_to(runs, w_.read(elements));
        });
        add_to(tiles, w_.read(runs));
      });
    });
    return w_.finish(groups, "running sums, one thread to a row");
  }

  /// Each thread takes a run, and the group takes several tiles at a time.
  Scheduled one_group_to_a_row() {
    const auto tile_bytes = static_cast<int>(item_size(sum_.dtype())) * (kScanTile + 2 * kRun);
    const int most = std::clamp(w_.shared_budget() / tile_bytes, 1, 8);
    const int tiles = w_.assumptions().at_most(step_.length, kScanTile) ? 1 : most;
    const int threads = tiles * kRun;
    w_.kernel().group_size = threads;
    constexpr int kPitch = kRun + 1;  // so that the threads' runs fall in different banks
    const MemoryId elements =
        w_.declare({kernel::Space::Shared, sum_.dtype(), std::int64_t{threads} * kPitch});
    const MemoryId runs = w_.declare({kernel::Space::Shared, sum_.dtype(), threads});
    const auto padded = [&](const Expr& place) { return w_.index(place + place / kRun); };
    const auto end_of_run = [&](const Expr& run) {
      return w_.load(elements, w_.index(run * kPitch + kRun - 1));
    };

    const Expr row = w_.group(step_.rows) * step_.length;
    const Expr thread = w_.thread();
    const Value carry = w_.variable(sum_.identity());
    w_.loop(symbolic::divide_up(step_.length, std::int64_t{tiles} * kScanTile), [&](const Expr& round) {
      const Expr start = round * (std::int64_t{tiles} * kScanTile);
      w_.loop(kRun, [&](const Expr& i) {
        const Expr place = i * threads + thread;
        const Value value = w_.load(source_, w_.index(row + w_.clamp(start + place, step_.length)));
        w_.store(elements, padded(place), value);
      });
      w_.barrier();
      const Value own = w_.variable(sum_.identity());
      w_.loop(kRun, [&](const Expr& i) {
        const Value place = w_.index(thread * kPitch + i);
        w_.store(elements, place, add_to(own, w_.load(elements, place)));
      });
      w_.barrier();
      const Value before = w_.variable(sum_.identity());
      w_.loop(thread % kRun, kRun,
              [&](const Expr& run) { add_to(before, end_of_run(thread / kRun * kRun + run)); });
      w_.store(runs, w_.index(thread), w_.read(before));
      w_.barrier();

      const auto inner = [&](const Expr& place) {
        const Value earlier = w_.load(runs, w_.index(place / kRun));
        return sum_.combine(earlier, w_.load(elements, padded(place)));
      };
      w_.loop(tiles, [&](const Expr& tile) {
        w_.repeat(w_.index(thread), w_.index(kScanTile), w_.index(threads), [&](Value counter) {
          const Expr place = tile * kScanTile + w_.bind(counter, kScanTile);
          const Value result = sum_.combine(w_.read(carry), inner(place));
          w_.store(destination_, w_.index(row + start + place), result,
                   w_.below(start + place, step_.length));
        });
        add_to(carry, inner(tile * kScanTile + kScanTile - 1));
      });
      w_.barrier();
    });
    return w_.finish(step_.rows, "running sums, one group to a row");
  }

 private:
  Value add_to(Value variable, Value addend) {
    const Value sum = sum_.combine(w_.read(variable), addend);
    w_.write(variable, sum);
    return sum;
  }

  Writer& w_;
  const fusion::ScanStep& step_;
  Fold sum_;
  MemoryId source_;
  MemoryId destination_;
};

}  // namespace

Scheduled scan(Writer& w, const fusion::ScanStep& step) {
  Scanner scanner(w, step);
  const bool is_long = w.target().is_gpu() && w.assumptions().less(2 * kRun, step.length);
  Scheduled scheduled = is_long ? scanner.one_group_to_a_row() : scanner.one_thread_to_a_row();
  scheduled.launch.work_per_element = 16;  // no vectors
  return scheduled;
}

}  // namespace samebits::schedule
