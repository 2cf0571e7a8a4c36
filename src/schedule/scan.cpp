// Running sums in the order that graph::Scan defines. A worker, which is a thread or a workgroup, takes a
// whole row, or if the sum is split, a few tiles of one.

#include <algorithm>
#include <string>
#include <vector>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/gpu_limits.h"
#include "schedule/reducer.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

using ScanPart = ScanStep::Part;

constexpr int kRun = graph::kScanRun;
constexpr int kScanTile = ScanStep::kTileLength;

struct ThreadScan {
  int threads = 1;
  /// The runs that are summed side by side, which make a band.
  int lanes = 1;
  bool streams = false;
};

class Scanner {
 public:
  /// If the sum is split, a worker takes `tiles` tiles.
  Scanner(Writer& w, const ScanStep& step, int tiles)
      : w_(w),
        step_(step),
        tiles_(tiles),
        workers_to_a_row_(step.part == ScanPart::Whole ? 1 : symbolic::divide_up(step.tiles(), tiles)),
        sum_(w, Op::Add, w.buffer(step.source).dtype),
        source_(w.memory_of(step.source)),
        destination_(w.memory_of(step.destination)) {}

  Scheduled by_thread(const ThreadScan& scan) {
    w_.kernel().group_size = scan.threads;
    const Expr workgroups = symbolic::divide_up(workers(), scan.threads);
    const Expr worker = w_.workgroup(workgroups) * scan.threads + w_.thread();
    w_.only_if(w_.below(worker, workers()), [&] {
      const Share share = share_of(worker);
      const Value tiles = w_.variable(carry_into(share));
      const auto scan_tile = [&](const Expr& tile) {
        const Sums sums{tiles, w_.variable(sum_.identity())};
        scan_runs(scan, share.row, tile, sums);
        if (wants_totals()) return w_.store(destination_, tile_index(share, tile), w_.read(sums.runs));
        add_to(tiles, w_.read(sums.runs));
      };
      step_.part == ScanPart::Whole ? w_.loop(step_.tiles(), scan_tile) : scan_tile(share.first_tile);
    });
    return finish(workgroups, "thread", scan.lanes);
  }

  /// Each thread takes a run, and the workgroup takes several tiles at a time.
  Scheduled by_workgroup() {
    const int threads = tiles_ * kRun;
    w_.kernel().group_size = threads;
    const Staging staging{w_.declare({kernel::Space::Shared, sum_.dtype(), std::int64_t{threads} * kPitch}),
                          w_.declare({kernel::Space::Shared, sum_.dtype(), threads})};
    const Share share = share_of(w_.workgroup(workers()));
    const Expr row = share.row * step_.length;
    const Expr thread = w_.thread();
    const Value carry = w_.variable(carry_into(share));
    const auto scan_tiles = [&](const Expr& first_tile) {
      const Expr start = first_tile * kScanTile;
      stage(staging, row, start, thread);
      w_.barrier();
      if (wants_totals()) return store_totals(staging, share, thread);
      sum_runs(staging, thread);
      store_results(staging, row, start, thread, carry);
    };
    if (step_.part != ScanPart::Whole) {
      scan_tiles(share.first_tile);
    } else {
      w_.loop(symbolic::divide_up(step_.length, std::int64_t{tiles_} * kScanTile), [&](const Expr& round) {
        scan_tiles(round * tiles_);
        w_.barrier();
      });
    }
    return finish(workers(), "group", 1);
  }

 private:
  /// What a worker takes.
  struct Share {
    Expr row;
    Expr first_tile;
  };
  /// Variables for the definition's terms of these names.
  struct Sums {
    Value tiles;
    Value runs;
  };
  /// Shared memory for a workgroup's elements, and for one value to each run.
  struct Staging {
    MemoryId elements;
    MemoryId runs;
  };
  /// Of the runs in shared memory, so that they start in different banks.
  static constexpr int kPitch = kRun + 1;

  [[nodiscard]] bool wants_totals() const { return step_.part == ScanPart::Totals; }
  [[nodiscard]] Expr workers() const { return step_.rows * workers_to_a_row_; }

  Share share_of(const Expr& worker) {
    if (step_.part == ScanPart::Whole) return {worker, 0};
    if (step_.rows == 1) return {0, worker * tiles_};
    const Expr row = w_.bind(w_.index(worker / workers_to_a_row_), step_.rows);
    return {row, w_.bind(w_.index(worker - row * workers_to_a_row_), workers_to_a_row_) * tiles_};
  }

  Value tile_index(const Share& share, const Expr& tile) {
    return w_.index(share.row * step_.tiles() + tile);
  }

  Value carry_into(const Share& share) {
    if (step_.part != ScanPart::Tiles) return sum_.identity();
    return w_.load(w_.memory_of(step_.carries), tile_index(share, share.first_tile));
  }

  Value add_to(Value variable, Value addend) {
    const Value sum = sum_.combine(w_.read(variable), addend);
    w_.write(variable, sum);
    return sum;
  }

  Scheduled finish(const Expr& workgroups, const char* worker, int lanes) {
    constexpr int kCostWithoutVectors = 16;
    Scheduled scheduled = w_.finish(
        workgroups, cat(wants_totals() ? "totals" : "running sums", ", one ", worker, " to ",
                        step_.part == ScanPart::Whole ? "a row" : cat(tiles_, " x ", kScanTile, " elements"),
                        lanes > 1 ? cat(", ", lanes, " runs at a time") : ""));
    scheduled.launch.work_per_element = lanes > 1 ? kCostWithoutVectors / 2 : kCostWithoutVectors;
    return scheduled;
  }

  // One thread's work.

  /// A tile's whole bands, and then the runs that are left.
  void scan_runs(const ThreadScan& scan, const Expr& row, const Expr& tile, const Sums& sums) {
    const Expr runs = Piece{step_.length, kScanTile, tile}.length(w_, kRun);
    if (scan.lanes == 1)
      return w_.loop(runs, kRun, [&](const Expr& run) { scan_run(row, tile * kRun + run, sums); });

    const int band = scan.lanes * kRun;
    const int most = kScanTile / band;
    const Expr bands = w_.clamp(step_.length / band - tile * most, most + 1);
    w_.loop(bands, most, [&](const Expr& number) {
      scan_band(scan, row * step_.length + tile * kScanTile + number * band, sums);
    });
    if (step_.length.is_multiple_of(band)) return;
    w_.repeat(w_.index(bands * scan.lanes), w_.index(runs), w_.index(1),
              [&](Value run) { scan_run(row, tile * kRun + w_.bind(run, kRun), sums); });
  }

  void scan_run(const Expr& row, const Expr& run, const Sums& sums) {
    const Piece piece{step_.length, kRun, run};
    const Value elements = w_.variable(sum_.identity());
    w_.loop(piece.length(w_), kRun, [&](const Expr& element) {
      const Value position = w_.index(row * step_.length + piece.start() + element);
      const Value own = add_to(elements, w_.load(source_, position));
      if (wants_totals()) return;
      const Value inner = sum_.combine(w_.read(sums.runs), own);
      w_.store(destination_, position, sum_.combine(w_.read(sums.tiles), inner));
    });
    add_to(sums.runs, w_.read(elements));
  }

  /// Transposes the band a square at a time, so that each lane sums one run.
  void scan_band(const ThreadScan& scan, const Expr& start, const Sums& sums) {
    const int lanes = scan.lanes;
    const auto position = [&](int run, int element) { return w_.index(start + run * kRun + element); };
    // The loads below jump between the runs, which the CPU's own prefetcher does not follow.
    const int line = kCacheLine / static_cast<int>(item_size(sum_.dtype()));
    for (int i = 0; i < lanes * kRun; i += line) w_.prefetch(source_, w_.index(start + kScanTile + i));
    std::vector<std::vector<Value>> squares;
    Value elements;
    for (int first = 0; first < kRun; first += lanes) {
      std::vector<Value>& square = squares.emplace_back();
      for (int run = 0; run < lanes; ++run) square.push_back(w_.load(source_, position(run, first), lanes));
      transpose(w_, square);
      for (Value& column : square) column = elements = sum_.combine(elements, column);
      if (!wants_totals()) transpose(w_, square);
    }
    const auto hint = scan.streams ? kernel::StoreHint::Streaming : kernel::StoreHint::None;
    for (int run = 0; run < lanes; ++run) {
      for (int first = 0; first < kRun && !wants_totals(); first += lanes) {
        const Value inner = sum_.combine(w_.splat(w_.read(sums.runs), lanes), squares[first / lanes][run]);
        w_.store(destination_, position(run, first),
                 sum_.combine(w_.splat(w_.read(sums.tiles), lanes), inner), {}, hint);
      }
      add_to(sums.runs, w_.extract(elements, run));
    }
  }

  // A workgroup's work.

  Value padded(const Expr& position) { return w_.index(position + position / kRun); }

  /// Past the row's end come copies of its last element, which change no result that is used.
  void stage(const Staging& staging, const Expr& row, const Expr& start, const Expr& thread) {
    const auto position = [&](const Expr& i) { return i * (tiles_ * kRun) + thread; };
    const auto load = [&](const Expr& i) {
      return w_.load(source_, w_.index(row + w_.clamp(start + position(i), step_.length)));
    };
    if (step_.part == ScanPart::Whole || w_.target().language == Language::Wgsl)
      return w_.loop(kRun, [&](const Expr& i) { w_.store(staging.elements, padded(position(i)), load(i)); });
    // A split sum is bound by memory, so all the loads are in flight before the first is needed.
    // WebGPU's compilers take too long over that.
    std::vector<Value> loaded(kRun);
    for (int i = 0; i < kRun; ++i) loaded[i] = load(i);
    for (int i = 0; i < kRun; ++i) w_.store(staging.elements, padded(position(i)), loaded[i]);
  }

  void store_totals(const Staging& staging, const Share& share, const Expr& thread) {
    const auto sum_of = [&](MemoryId memory, const Expr& first) {
      const Value total = w_.variable(sum_.identity());
      w_.loop(kRun, [&](const Expr& i) { add_to(total, w_.load(memory, w_.index(first + i))); });
      return w_.read(total);
    };
    w_.store(staging.runs, w_.index(thread), sum_of(staging.elements, thread * kPitch));
    w_.barrier();
    const Expr tile = share.first_tile + thread / kRun;
    w_.only_if(w_.both(w_.below(thread % kRun, 1), w_.below(tile, step_.tiles())),
               [&] { w_.store(destination_, tile_index(share, tile), sum_of(staging.runs, thread)); });
  }

  /// Leaves the definition's `elements` and `runs` in shared memory.
  void sum_runs(const Staging& staging, const Expr& thread) {
    const Value own = w_.variable(sum_.identity());
    w_.loop(kRun, [&](const Expr& i) {
      const Value position = w_.index(thread * kPitch + i);
      w_.store(staging.elements, position, add_to(own, w_.load(staging.elements, position)));
    });
    w_.barrier();
    const Value before = w_.variable(sum_.identity());
    w_.loop(thread % kRun, kRun, [&](const Expr& run) {
      const Expr last = (thread / kRun * kRun + run) * kPitch + kRun - 1;
      add_to(before, w_.load(staging.elements, w_.index(last)));
    });
    w_.store(staging.runs, w_.index(thread), w_.read(before));
    w_.barrier();
  }

  void store_results(const Staging& staging, const Expr& row, const Expr& start, const Expr& thread,
                     Value carry) {
    const auto inner = [&](const Expr& position) {
      const Value earlier = w_.load(staging.runs, w_.index(position / kRun));
      return sum_.combine(earlier, w_.load(staging.elements, padded(position)));
    };
    const int threads = tiles_ * kRun;
    w_.loop(tiles_, [&](const Expr& tile) {
      w_.loop(kScanTile / threads, [&](const Expr& i) {
        const Expr position = tile * kScanTile + i * threads + thread;
        const Value result = sum_.combine(w_.read(carry), inner(position));
        w_.store(destination_, w_.index(row + start + position), result,
                 w_.below(start + position, step_.length));
      });
      add_to(carry, inner(tile * kScanTile + kScanTile - 1));
    });
  }

  Writer& w_;
  const ScanStep& step_;
  int tiles_;
  Expr workers_to_a_row_;
  Reducer sum_;
  MemoryId source_;
  MemoryId destination_;
};

ThreadScan choose_cpu_scan(const ScanStep& step, Planner& p) {
  // A larger square would not fit in the registers.
  constexpr int kMostLanes = 8;
  const fusion::Buffer& destination = p.buffer(step.destination);
  const auto bytes = static_cast<int>(item_size(destination.dtype));
  const int widest = std::min(p.target().vector_bytes / bytes, kMostLanes);
  const bool has_band = p.assumptions().at_most(widest * kRun, step.length);
  ThreadScan scan{.lanes = p.choose("lanes", has_band ? widest : 1, powers_of_two(1, kMostLanes))};
  if (scan.lanes > 1 && step.part != ScanPart::Totals && destination.kind == fusion::Buffer::Kind::Fresh) {
    const auto is_aligned = [&] {
      return step.rows == 1 || p.assumptions().divides(kLineLanes, step.length);
    };
    const bool is_large = p.assumptions().at_most(kCacheBytes, destination.size * bytes);
    scan.streams = p.choose("streams", is_large && is_aligned() ? 1 : 0, {0, 1},
                            [&](int streams) { return streams == 0 || is_aligned(); }) != 0;
  }
  return scan;
}

}  // namespace

Emitter scan_by_workgroup(ScanStep step, Planner& p) {
  // A shorter row would keep only a thread or two of the workgroup busy.
  constexpr int kLongestRowForOneThread = 2 * kRun;
  // At a thread to each run, this fills the largest workgroup that every GPU has.
  constexpr int kMostTiles = 8;
  if (step.part == ScanPart::Carries) return {};
  if (p.declines_if([&] { return p.assumptions().at_most(step.length, kLongestRowForOneThread); })) return {};
  const auto tile_bytes = static_cast<int>(item_size(p.buffer(step.source).dtype)) * (kScanTile + 2 * kRun);
  const int most = power_of_two_below(std::clamp(p.shared_budget() / tile_bytes, 1, kMostTiles));
  // With more and smaller workgroups, some are always loading while others add.
  const int usual = step.part == ScanPart::Whole ? most : std::min(most, kUsualWorkgroup / kRun);
  const int tiles =
      p.choose("tiles", p.assumptions().at_most(step.length, kScanTile) ? 1 : usual, powers_of_two(1, most));
  return [step = std::move(step), tiles](Writer& w) { return Scanner(w, step, tiles).by_workgroup(); };
}

Emitter scan_by_thread(ScanStep step, Planner& p) {
  // Small workgroups spread a modest number of rows over more multiprocessors.
  constexpr int kThreads = 64;
  if (step.part == ScanPart::Carries || step.columns != 1) return {};
  const Target& target = p.target();
  const ThreadScan scan =
      !target.is_gpu()
          ? choose_cpu_scan(step, p)
          : ThreadScan{p.choose(
                "threads", kThreads,
                powers_of_two(target.warp_size, std::min(kLargestWorkgroup, target.max_group_size)))};
  return [step = std::move(step), scan](Writer& w) { return Scanner(w, step, 1).by_thread(scan); };
}

}  // namespace samebits::schedule
