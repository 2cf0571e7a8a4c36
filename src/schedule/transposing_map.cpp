// A map some of whose loads run across the direction of its stores. Each group reads a tile of those along
// memory, turns it over in a small array close by, and then runs the map on the tile as usual.

#include <algorithm>
#include <array>

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/passes.h"
#include "schedule/strategies.h"
#include "symbolic/indexing.h"

namespace samebits::schedule {
namespace {

constexpr int kSmallestSide = 16;
constexpr std::size_t kMostStaged = 4;

/// The loads that are consecutive along `across` and not along `along`.
std::vector<TermId> crossing_loads(const Fusion& group, int along, int across) {
  std::vector<TermId> loads;
  for (const Access& access : accesses_of(group)) {
    if (access.load == fusion::kNoTerm || !group.needs(group.terms[access.load]).empty()) continue;
    const bool crosses = access.index.uses(along) && access.index.stride_in(along) != Expr(1) &&
                         access.index.stride_in(across) == Expr(1);
    if (crosses && loads.size() < kMostStaged) loads.push_back(access.load);
  }
  return loads;
}

/// Transposes n vectors of n lanes, by swapping ever larger blocks.
void transpose(Writer& w, std::vector<Value>& vectors) {
  const int n = static_cast<int>(vectors.size());
  for (int block = 1; block < n; block *= 2) {
    std::vector<int> low(n);
    std::vector<int> high(n);
    for (int lane = 0; lane < n; ++lane) {
      low[lane] = (lane & block) != 0 ? n + lane - block : lane;
      high[lane] = low[lane] + block;
    }
    for (int i = 0; i < n; ++i) {
      if ((i & block) != 0) continue;
      const Value pair = w.concat({vectors[i], vectors[i + block]});
      vectors[i] = w.permute(pair, low);
      vectors[i + block] = w.permute(pair, high);
    }
  }
}

class TransposingMap {
 public:
  TransposingMap(Writer& w, Fusion group, int across, std::vector<TermId> loads)
      : w_(w),
        group_(std::move(group)),
        along_(group_.rows.back()),
        across_(across),
        loads_(std::move(loads)) {
    std::ranges::copy_if(group_.rows, std::back_inserter(batch_),
                         [&](int loop) { return loop != along_ && loop != across_; });
  }

  Scheduled on_cpu() {
    constexpr int kRowsAhead = 4;
    const int width = side_within(along_, 128);
    const int height = side_within(across_, 128);
    const int lanes = cpu_lanes(group_, width, w_);
    const int block = std::min(register_lanes(group_, w_.target()), 8);
    const int run = 2 * block;  // a whole line at once, since a block's rows can evict each other
    const bool streams = should_stream(group_, along_, width, w_);
    const int pitch = width + kSmallestSide;  // so that a tile's rows fall in different sets of the cache
    begin(width, height, 1, kernel::Space::Scratch, 0);

    w_.loop(width / block, [&](const Expr& x) {
      w_.loop(height / run, [&](const Expr& y) {
        for (std::size_t i = 0; i < loads_.size(); ++i) turn_over(i, x * block, y * run, block, run, pitch);
      });
    });
    w_.loop(height, [&](const Expr& y) {
      w_.loop(width / lanes, [&](const Expr& x) {
        Evaluator here = point(x * lanes + Writer::lane(lanes), y);
        // The processor's own prefetcher gets no grip on runs as short as a tile's.
        point(x * lanes + Writer::lane(lanes), y + kRowsAhead).prefetch(across_);
        for (std::size_t i = 0; i < loads_.size(); ++i)
          here.set(loads_[i], w_.load(tiles_[i], w_.index(y * pitch + x * lanes), lanes));
        pass_.each.run(here, {}, streams);
      });
    });
    return w_.finish(groups_, cat("a map over transposed tiles of ", height, " x ", width),
                     std::int64_t{height} * pitch);
  }

  Scheduled on_gpu() {
    constexpr int kThreads = 256;
    int bytes = 0;
    for (const TermId load : loads_)
      bytes += std::max(static_cast<int>(item_size(group_.terms[load].dtype)), 4);
    int largest = cost_of(group_) > 64 ? 32 : 64;
    while (largest * (largest + 1) * bytes > w_.shared_budget()) largest /= 2;
    const int side = std::min(side_within(along_, largest), side_within(across_, largest));
    int lanes = side > kSmallestSide ? 4 : 1;
    for (const int loop : {along_, across_}) expose_multiples(group_, loop, lanes, w_.assumptions());
    if (!extent(along_).is_multiple_of(lanes) || !extent(across_).is_multiple_of(lanes)) lanes = 1;
    const int pitch = side + 1;  // so that a column's elements fall in different banks
    w_.kernel().group_size = kThreads;
    begin(side, side, lanes, kernel::Space::Shared, std::int64_t{side} * pitch);

    const int per_line = side / lanes;
    const Expr thread = w_.thread();
    const Expr fast = thread % per_line * lanes + Writer::lane(lanes);
    Exprs lines;
    for (int line = 0; line < side; line += kThreads / per_line) lines.push_back(thread / per_line + line);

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
      here.load_for(pass_.targets());
    }
    for (Evaluator& here : points) pass_.each.run(here);
    return w_.finish(groups_, cat("a map over transposed tiles of ", side, " x ", side));
  }

 private:
  /// Reads `block` runs of a load, from (x, y) on, and writes them to its tile transposed.
  void turn_over(std::size_t load, const Expr& x, const Expr& y, int block, int run, int pitch) {
    std::vector<Value> runs(block);
    for (int k = 0; k < block; ++k) runs[k] = point(x + k, y + Writer::lane(run)).get(loads_[load]);
    for (int first = 0; first < run; first += block) {
      std::vector<Value> vectors(block);
      for (int k = 0; k < block; ++k) vectors[k] = w_.slice(runs[k], first, block);
      transpose(w_, vectors);
      for (int k = 0; k < block; ++k)
        w_.store(tiles_[load], w_.index((y + first + k) * pitch + x), vectors[k]);
    }
  }

  [[nodiscard]] const Expr& extent(int loop) const { return group_.variables[loop].extent; }

  int side_within(int loop, int largest) {
    return lanes_within(extent(loop), largest, {largest, kSmallestSide}, w_.assumptions());
  }

  /// The start of a tile; the last along an axis is moved back to end with it.
  Expr corner(int loop, const Expr& tile, int side, int unit) {
    if (extent(loop).is_multiple_of(side)) return tile * side;
    return w_.clamp(tile * (side / unit), extent(loop) / unit - (side / unit - 1)) * unit;
  }

  void begin(int width, int height, int unit, kernel::Space space, std::int64_t tile_size) {
    const Exprs tiles{count_of(group_, batch_), symbolic::divide_up(extent(across_), height),
                      symbolic::divide_up(extent(along_), width)};
    groups_ = symbolic::product(tiles);
    const Exprs tile = symbolic::unflatten(w_.group(groups_), tiles);
    top_ = corner(across_, tile[1], height, unit);
    left_ = corner(along_, tile[2], width, unit);
    for (const TermId load : loads_)
      tiles_.push_back(w_.declare({space, group_.terms[load].dtype, tile_size}));
    pass_ = plan_passes(w_, group_, std::array{across_, along_}).front();
    base_ = Evaluator(w_, group_).at(batch_, tile[0]);
    pass_.once.run(*base_);
  }

  [[nodiscard]] Evaluator point(const Expr& x, const Expr& y) const {
    return base_->at({&along_, 1}, left_ + x).at({&across_, 1}, top_ + y);
  }

  Writer& w_;
  Fusion group_;
  int along_;
  int across_;
  std::vector<TermId> loads_;
  std::vector<int> batch_;
  Expr groups_;
  Expr top_;
  Expr left_;
  std::vector<MemoryId> tiles_;
  Pass pass_;
  std::optional<Evaluator> base_;
};

}  // namespace

std::optional<Scheduled> transposing_map(Writer& w, Fusion group) {
  if (group.rows.size() < 2) return std::nullopt;
  const auto is_long = [&](int loop) {
    return w.assumptions().at_most(kSmallestSide, group.variables[loop].extent);
  };
  const int along = group.rows.back();
  for (const int across : std::span(group.rows).first(group.rows.size() - 1)) {
    std::vector<TermId> loads = crossing_loads(group, along, across);
    if (loads.empty() || !is_long(along) || !is_long(across)) continue;
    TransposingMap map(w, std::move(group), across, std::move(loads));
    return w.target().is_gpu() ? map.on_gpu() : map.on_cpu();
  }
  return std::nullopt;
}

}  // namespace samebits::schedule
