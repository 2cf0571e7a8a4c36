// A map some of whose loads run across the direction of its stores. Each workgroup reads a tile of those
// along memory, transposes it into scratch or shared memory, and then runs the map on the tile as usual.

#include <algorithm>
#include <array>

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/interleaving.h"
#include "schedule/schedules.h"
#include "schedule/stages.h"
#include "symbolic/estimate.h"
#include "symbolic/indexing.h"

namespace samebits::schedule {
namespace {

/// Along a shorter loop, a plain map's strided loads stay within a few cache lines. But a CPU takes them lane
/// by lane, so there a large map has tiles for any loop that is too long to be interleaved.
constexpr int kSmallestSide = 16;
constexpr int kSmallestValidSide = 4;
/// Each takes a tile of memory. Any further loads stay strided.
constexpr std::size_t kMostStaged = 4;

struct Transposition {
  /// The loop along which the staged loads are consecutive. The stores are so along the innermost loop.
  int across = 0;
  std::vector<TermId> loads{};
  /// A tile's extent along the innermost loop, and along `across`.
  int width = 0;
  int height = 0;
  int lanes = 1;

  // On a CPU.
  /// The side of the squares that are transposed in registers.
  int block = 0;
  bool streams = false;
  /// How many of the tile's rows ahead to prefetch; 0 for not at all.
  int rows_ahead = 0;
  /// Whether the map of one tile prefetches the staged loads of the next.
  bool prefetches = false;

  // On a GPU.
  int threads = 1;
};

/// The loads that are not consecutive along `along`, and have this stride along `across`.
std::vector<TermId> crossing_loads(const Fusion& fusion, int along, int across, int stride = 1) {
  const std::vector<bool> varies = varying_terms(fusion, std::array{along, across});
  const auto varies_in_tile = [&](TermId id) { return varies[id]; };
  std::vector<TermId> loads;
  for (const Access& access : accesses_of(fusion)) {
    // A gathered index or a mask must be the same for the whole tile.
    if (access.load == fusion::kNoTerm ||
        std::ranges::any_of(fusion.needs(fusion.terms[access.load]), varies_in_tile))
      continue;
    const bool crosses = access.index.uses(along) && access.index.stride_in(along) != Expr(1) &&
                         access.index.stride_in(across) == Expr(stride);
    if (crosses && loads.size() < kMostStaged) loads.push_back(access.load);
  }
  return loads;
}

class TransposingMap {
 public:
  TransposingMap(Writer& w, const Fusion& fusion, const Transposition& layout)
      : w_(w),
        fusion_(fusion),
        layout_(layout),
        along_(fusion.rows.back()),
        across_(layout.across),
        loads_(layout.loads) {
    std::ranges::copy_if(fusion_.rows, std::back_inserter(batch_),
                         [&](int loop) { return loop != along_ && loop != across_; });
  }

  Scheduled on_cpu() {
    const int width = layout_.width;
    const int height = layout_.height;
    const int lanes = layout_.lanes;
    const int block = layout_.block;
    const int run = 2 * block;             // a whole line at once, since a block's rows can evict each other
    const int pitch = width + kLineLanes;  // so that a tile's rows fall in different sets of the cache
    begin(kernel::Space::Scratch, 0);

    w_.loop(width / block, [&](const Expr& x) {
      w_.loop(height / run, [&](const Expr& y) {
        for (std::size_t i = 0; i < loads_.size(); ++i)
          stage_transposed(i, x * block, y * run, block, run, pitch);
      });
    });
    const Tile next = locate(w_.clamp(workgroup_ + 1, workgroups_));
    w_.loop(height, [&](const Expr& y) {
      if (layout_.prefetches) prefetch_share(next, y);
      w_.loop(width / lanes, [&](const Expr& x) {
        Evaluator here = point(x * lanes + Writer::lane(lanes), y);
        if (layout_.rows_ahead > 0)
          point(x * lanes + Writer::lane(lanes), y + layout_.rows_ahead).prefetch(across_);
        for (std::size_t i = 0; i < loads_.size(); ++i)
          here.set(loads_[i], w_.load(tiles_[i], w_.index(y * pitch + x * lanes), lanes));
        stage_.each.run(here, {}, layout_.streams);
      });
    });
    return w_.finish(workgroups_, cat("a map over transposed tiles of ", height, " x ", width),
                     std::int64_t{height} * pitch);
  }

  Scheduled on_gpu() {
    const int side = layout_.width;
    const int lanes = layout_.lanes;
    const int pitch = side + 1;  // so that a column's elements fall in different banks
    w_.kernel().group_size = layout_.threads;
    begin(kernel::Space::Shared, std::int64_t{side} * pitch);

    const int per_line = side / lanes;
    const Expr thread = w_.thread();
    const Expr fast = thread % per_line * lanes + Writer::lane(lanes);
    Exprs lines;
    for (int line = 0; line < side; line += layout_.threads / per_line)
      lines.push_back(thread / per_line + line);

    for (std::size_t i = 0; i < loads_.size(); ++i) {
      std::vector<Value> vectors;
      for (const Expr& line : lines) vectors.push_back(point(line, fast).get(loads_[i]));
      for (std::size_t k = 0; k < lines.size(); ++k)
        w_.store(tiles_[i], w_.index(fast * pitch + lines[k]), vectors[k]);
    }
    w_.barrier();
    std::vector<Evaluator> points;
    for (const Expr& line : lines) {
      Evaluator& here = points.emplace_back(point(fast, line));
      for (std::size_t i = 0; i < loads_.size(); ++i)
        here.set(loads_[i], w_.load(tiles_[i], w_.index(line * pitch + fast), lanes));
      here.load_for(stage_.targets());
    }
    for (Evaluator& here : points) stage_.each.run(here);
    return w_.finish(workgroups_, cat("a map over transposed tiles of ", side, " x ", side));
  }

 private:
  struct Tile {
    Expr batch;
    Expr top;
    Expr left;
  };

  /// Each row of this tile fetches its share of another's runs.
  void prefetch_share(const Tile& other, const Expr& y) {
    const int runs = std::max(layout_.width / layout_.height, 1);
    const int parts = std::max(layout_.height / layout_.width, 1);
    const int length = layout_.height / parts;
    const Evaluator base = Evaluator(w_, fusion_).at(batch_, other.batch);
    for (int run = 0; run < runs; ++run) {
      base.at({&along_, 1}, other.left + y / parts * runs + run)
          .at({&across_, 1}, other.top + y % parts * length + Writer::lane(length))
          .prefetch(along_);
    }
  }

  /// Reads `block` runs of a load, from (x, y) on, and writes them to its tile transposed.
  void stage_transposed(std::size_t load, const Expr& x, const Expr& y, int block, int run, int pitch) {
    std::vector<Value> runs(block);
    for (int k = 0; k < block; ++k)
      runs[k] = w_.splat(point(x + k, y + Writer::lane(run)).get(loads_[load]), run);
    for (int first = 0; first < run; first += block) {
      std::vector<Value> vectors(block);
      for (int k = 0; k < block; ++k) vectors[k] = w_.slice(runs[k], first, block);
      transpose(w_, vectors);
      for (int k = 0; k < block; ++k)
        w_.store(tiles_[load], w_.index((y + first + k) * pitch + x), vectors[k]);
    }
  }

  [[nodiscard]] const Expr& extent(int loop) const { return fusion_.variables[loop].extent; }

  /// The start of a tile; the last along an axis is moved back to end with it.
  Expr corner(int loop, const Expr& tile, int side, int unit) {
    if (extent(loop).is_multiple_of(side)) return tile * side;
    return w_.clamp(tile * (side / unit), extent(loop) / unit - (side / unit - 1)) * unit;
  }

  [[nodiscard]] Exprs tile_counts() const {
    return {count_of(fusion_, batch_), symbolic::divide_up(extent(across_), layout_.height),
            symbolic::divide_up(extent(along_), layout_.width)};
  }

  Tile locate(const Expr& workgroup) {
    const int unit = w_.target().is_gpu() ? layout_.lanes : 1;
    const Exprs tile = symbolic::unflatten(workgroup, tile_counts());
    return {tile[0], corner(across_, tile[1], layout_.height, unit),
            corner(along_, tile[2], layout_.width, unit)};
  }

  void begin(kernel::Space space, std::int64_t tile_size) {
    workgroups_ = symbolic::product(tile_counts());
    workgroup_ = w_.workgroup(workgroups_);
    own_ = locate(workgroup_);
    for (const TermId load : loads_)
      tiles_.push_back(w_.declare({space, fusion_.terms[load].dtype, tile_size}));
    stage_ = plan_stages(fusion_, std::array{across_, along_}).front();
    base_ = Evaluator(w_, fusion_).at(batch_, own_.batch);
    stage_.once.run(*base_);
  }

  [[nodiscard]] Evaluator point(const Expr& x, const Expr& y) const {
    return base_->at({&along_, 1}, own_.left + x).at({&across_, 1}, own_.top + y);
  }

  Writer& w_;
  const Fusion& fusion_;
  const Transposition& layout_;
  int along_;
  int across_;
  std::span<const TermId> loads_;
  std::vector<int> batch_;
  Expr workgroups_;
  Expr workgroup_;
  Tile own_;
  std::vector<MemoryId> tiles_;
  Stage stage_;
  std::optional<Evaluator> base_;
};

/// Chooses the loop to transpose with the innermost; none if no load runs across the stores.
std::optional<Transposition> choose_crossing(const Fusion& fusion, Planner& p) {
  if (!fusion.is_map() || fusion.rows.size() < 2 || fusion.is_in_place()) return std::nullopt;
  const int along = fusion.rows.back();
  std::vector<int> loops(fusion.rows.begin(), fusion.rows.end() - 1);
  std::erase_if(loops, [&](int loop) { return crossing_loads(fusion, along, loop).empty(); });
  // The largest arrays lose the most by a stride.
  std::ranges::stable_sort(loops, std::greater(), [&](int loop) {
    double elements = 0;
    for (const TermId load : crossing_loads(fusion, along, loop))
      elements += symbolic::estimate(count_of(fusion, fusion.terms[load].index.variables()));
    return elements;
  });
  const auto is_long = [&](int loop) {
    const Expr& extent = fusion.variables[loop].extent;
    if (p.assumptions().at_most(kSmallestSide, extent)) return true;
    return !p.target().is_gpu() && is_worth_specialising(fusion, p) &&
           p.assumptions().less(kMostFields, extent);
  };
  const auto best = std::ranges::find_if(loops, [&](int loop) { return is_long(along) && is_long(loop); });
  if (loops.empty() || p.declines_if([&] { return best == loops.end(); })) return std::nullopt;
  const int across = p.choose("loop", best != loops.end() ? *best : loops.front(), loops);
  return Transposition{across, crossing_loads(fusion, along, across)};
}

int side_within(const Expr& extent, int largest, Planner& p) {
  return lanes_within(extent, largest, {largest, kSmallestSide, 2 * kSmallestValidSide, kSmallestValidSide},
                      p.assumptions());
}

}  // namespace

Emitter cpu_transposing_map(Fusion fusion, Planner& p) {
  // A tile of each staged load stays in the second level of cache.
  constexpr int kLargestSide = 128;
  // A larger square would not fit in the registers.
  constexpr int kLargestBlock = 8;
  // The CPU's own prefetcher does not pick up runs as short as a tile's.
  constexpr int kRowsAhead = 4;
  // A cheaper map has no arithmetic behind which the next tile's loads could hide.
  constexpr int kLeastCostToPrefetch = 24;

  std::optional<Transposition> layout = choose_crossing(fusion, p);
  if (!layout) return {};
  const auto choose_side = [&](std::string_view name, const Expr& extent) {
    return p.choose(
        name, side_within(extent, kLargestSide, p), powers_of_two(kSmallestValidSide, kLargestSide),
        [&](int side) { return side >= kSmallestValidSide && p.assumptions().at_most(side, extent); });
  };
  // These would be gathered again for each of a tile's rows.
  for (const TermId load : crossing_loads(fusion, fusion.rows.back(), layout->across, 0)) {
    if (layout->loads.size() < kMostStaged) layout->loads.push_back(load);
  }
  const int width = layout->width = choose_side("width", fusion.variables[fusion.rows.back()].extent);
  layout->height = choose_side("height", fusion.variables[layout->across].extent);
  layout->lanes = choose_cpu_lanes(width, cpu_lanes(fusion, width, p), p);
  const int largest_block = std::min({kLargestBlock, width, layout->height / 2});
  layout->block = p.choose("block", std::min(register_lanes(fusion, p.target()), largest_block),
                           powers_of_two(2, largest_block));
  layout->streams = choose_streaming(fusion, fusion.rows.back(), width, p);
  layout->rows_ahead = p.choose("rows_ahead", kRowsAhead, {0});
  layout->prefetches = p.choose_whether("prefetches", cost_of(fusion) >= kLeastCostToPrefetch);
  return [fusion = std::move(fusion), layout = std::move(*layout)](Writer& w) {
    return TransposingMap(w, fusion, layout).on_cpu();
  };
}

Emitter gpu_transposing_map(Fusion fusion, Planner& p) {
  constexpr int kLargestSide = 64;
  // A thread's share of a tile is unrolled, so a costlier element gets a tile of half the side.
  constexpr int kMostCostForLargestSide = 64;
  // A thread for each element of the smallest tile.
  constexpr int kThreads = kSmallestSide * kSmallestSide;
  // A vector access of 32-bit elements.
  constexpr int kLanes = 4;
  constexpr int kMostElementsToAThread = 32;

  std::optional<Transposition> layout = choose_crossing(fusion, p);
  if (!layout) return {};
  const std::array loops{fusion.rows.back(), layout->across};
  const auto extent = [&](int i) { return fusion.variables[loops[i]].extent; };
  int bytes = 0;  // of shared memory, for each position in a tile
  for (const TermId load : layout->loads)
    bytes += std::max(static_cast<int>(item_size(fusion.terms[load].dtype)), 4);
  int largest = kLargestSide;
  while (largest * (largest + 1) * bytes > p.shared_budget()) largest /= 2;
  const int wanted =
      cost_of(fusion) > kMostCostForLargestSide ? std::min(largest, kLargestSide / 2) : largest;
  const int side =
      p.choose("side", std::min(side_within(extent(0), wanted, p), side_within(extent(1), wanted, p)),
               powers_of_two(kSmallestValidSide, largest), [&](int each) {
                 return each >= kSmallestValidSide && p.assumptions().at_most(each, extent(0)) &&
                        p.assumptions().at_most(each, extent(1));
               });
  layout->width = layout->height = side;

  const int widest = side > kSmallestSide ? kLanes : 1;
  for (const int loop : loops) expose_multiples(fusion, loop, widest, p.assumptions());
  const auto divides_both = [&](int lanes) {
    return extent(0).is_multiple_of(lanes) && extent(1).is_multiple_of(lanes);
  };
  layout->lanes =
      p.choose("lanes", divides_both(widest) ? widest : 1, powers_of_two(1, kLanes), divides_both);
  // The threads cover a whole number of the tile's lines at a time.
  const int per_line = side / layout->lanes;
  const int fewest = std::max(per_line, side * side / kMostElementsToAThread);
  const int most = std::min(side * per_line, p.target().max_group_size);
  layout->threads = p.choose("threads", std::min(kThreads, most), powers_of_two(fewest, most));
  return [fusion = std::move(fusion), layout = std::move(*layout)](Writer& w) {
    return TransposingMap(w, fusion, layout).on_gpu();
  };
}

}  // namespace samebits::schedule
