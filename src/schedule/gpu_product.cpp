// Matrix products on a GPU, in the contract's order.
//
// That order is a tree, so a thread cannot keep a block of accumulators. A sub-warp holds a whole tile of a
// few rows of the right factor in its registers instead, dealt out among its threads by column. The left
// factor's rows pass by through shared memory. For each, a thread halves its own columns, and shuffles finish
// the tile:
//
//   column = (chunk * subwarp + thread) * lanes + lane       summed over chunks, then threads, then lanes

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/gpu_limits.h"
#include "schedule/products.h"
#include "schedule/schedules.h"
#include "symbolic/indexing.h"

namespace samebits::schedule {
namespace {

/// The elements that a thread reads from shared memory at once.
constexpr int kQuad = 4;
/// Rows that are summed side by side hide each other's shuffles, and share the widening of narrow operands.
constexpr int kMostUnrolledRows = 4;

struct GpuProductLayout {
  Products products;
  ColumnTiles tiles;
  int threads = 1;
  /// The threads that share a tile's columns.
  int subwarp = 1;
  /// Neighbouring columns to a thread.
  int lanes = 1;
  /// The rows of the right factor that a sub-warp holds.
  int held = 1;
  /// Whether those are read as one vector for each column.
  bool is_across = false;
  /// The rows of the left factor that pass between two barriers, and the number of such steps.
  int step_rows = 1;
  int steps = 1;
  bool prefetches = false;

  [[nodiscard]] int height() const { return step_rows * steps; }
  [[nodiscard]] int width() const { return threads / subwarp * held; }
  [[nodiscard]] int chunks(int columns) const {
    return static_cast<int>(divide_up(columns, subwarp * lanes));
  }
  /// The quads of a row in shared memory.
  [[nodiscard]] int quads(int columns) const {
    return static_cast<int>(divide_up(chunks(columns) * lanes, kQuad)) * subwarp;
  }
  [[nodiscard]] int step_size() const {
    return step_rows * quads(tiles.whole != 0 ? kTile : tiles.tail) * kQuad;
  }
  [[nodiscard]] int passing_size() const { return std::min(steps, 2) * step_size(); }
  [[nodiscard]] int shared_bytes() const {
    return (passing_size() + height() * width()) * static_cast<int>(item_size(products.dtype));
  }
};

class GpuProduct {
 public:
  GpuProduct(Writer& w, const Fusion& fusion, const GpuProductLayout& layout)
      : w_(w),
        fusion_(fusion),
        layout_(layout),
        products_(layout.products),
        sum_(w, Op::Add, products_.dtype),
        left_rows_(count_of(fusion, products_.left.loops)),
        right_rows_(count_of(fusion, products_.right.loops)),
        passing_(w.declare({kernel::Space::Shared, products_.dtype, layout.passing_size()})),
        sums_(w.declare(
            {kernel::Space::Shared, products_.dtype, std::int64_t{layout.height()} * layout.width()})),
        outputs_(static_cast<int>(divide_up(layout.height() * layout.width(), layout.threads))),
        scattered_(std::min(layout.held, layout.subwarp)) {}

  Scheduled run() {
    w_.kernel().group_size = layout_.threads;
    // Workgroups that read the same rows of the right factor run together, and so find them in cache.
    const Exprs grid{count_of(fusion_, products_.batch), symbolic::divide_up(right_rows_, layout_.width()),
                     symbolic::divide_up(left_rows_, layout_.height())};
    const Exprs block = symbolic::unflatten(w_.workgroup(symbolic::product(grid)), grid);
    base_ = Evaluator(w_, fusion_).at(products_.batch, block[0]);
    right_start_ = w_.bind(w_.index(block[1]), grid[1]) * layout_.width();
    left_start_ = w_.bind(w_.index(block[2]), grid[2]) * layout_.height();
    thread_ = w_.thread();
    subwarp_ = w_.bind(w_.index(thread_ / layout_.subwarp), layout_.threads / layout_.subwarp);
    member_ = w_.bind(w_.index(thread_ % layout_.subwarp), layout_.subwarp);

    const Expr tiles = layout_.tiles.count();
    std::vector<NeighbourStack> stacks;
    for (std::size_t i = 0; i < products_.sums.size(); ++i) {
      const std::int64_t size = std::int64_t{NeighbourStack::levels_for(tiles)} * outputs_;
      stacks.emplace_back(w_, sum_, w_.declare({kernel::Space::Private, products_.dtype, size}), outputs_);
    }
    layout_.tiles.for_each(w_, [&](const Expr& number, int columns, bool is_tail) {
      for (std::size_t i = 0; i < stacks.size(); ++i) {
        multiply({number * kTile, columns, is_tail, i});
        for_each_output([&](const Expr& slot, const Expr& place) {
          stacks[i].push(number, w_.load(sums_, w_.index(place)), slot);
        });
      }
    });
    for_each_output([&](const Expr& slot, const Expr& place) {
      const Expr row = left_start_ + place / layout_.width();
      const Expr column = right_start_ + place % layout_.width();
      w_.only_if(w_.both(w_.below(row, left_rows_), w_.below(column, right_rows_)), [&] {
        Evaluator point = base_->at(products_.left.loops, row).at(products_.right.loops, column);
        for (std::size_t i = 0; i < stacks.size(); ++i)
          point.set(products_.sums[i], stacks[i].total(tiles, 1, slot));
        products_.finish(point);
      });
    });
    return w_.finish(symbolic::product(grid),
                     cat("a product in tiles of ", layout_.height(), " x ", layout_.width()));
  }

 private:
  struct Tile {
    Expr start;
    int columns;
    bool is_tail;
    std::size_t product;
  };
  /// By row, and then by column.
  using Held = std::vector<std::vector<Value>>;

  /// Calls `body(slot, place)` for the results that this thread finishes, with their places in `sums_`.
  template <class Body>
  void for_each_output(const Body& body) {
    const int count = layout_.height() * layout_.width();
    const auto visit = [&](const Expr& slot) {
      const Expr place = slot * layout_.threads + thread_;
      w_.only_if(w_.below(place, count), [&] { body(slot, place); });
    };
    outputs_ == 1 ? visit(0) : w_.rolled_loop(outputs_, visit);
  }

  void multiply(const Tile& tile) {
    const std::vector<Value> first_rows = fetch(tile, 0);
    const Held held = hold(tile);
    const Expr steps =
        Piece{left_rows_, layout_.height(), left_start_ / layout_.height()}.length(w_, layout_.step_rows);
    put(tile, 0, first_rows);
    if (layout_.prefetches && !tile.is_tail && tile.product == 0) prefetch_next(tile);
    w_.barrier();

    const auto sum_step = [&](const Expr& step) {
      const int unrolled = std::min(layout_.step_rows, kMostUnrolledRows);
      w_.loop(layout_.step_rows / unrolled, [&](const Expr& run) {
        for (int i = 0; i < unrolled; ++i) {
          const Expr row = run * unrolled + i;
          const Expr first = step % 2 * layout_.step_size() + row * (layout_.quads(tile.columns) * kQuad);
          sum_across_threads(sum_own_columns(held, first), step * layout_.step_rows + row);
        }
      });
    };
    if (layout_.steps == 1) {
      sum_step(0);
      return w_.barrier();
    }

    // Each step's rows are on their way while the step before is summed.
    const Value counter = w_.variable(w_.index(0));
    w_.begin_loop();
    const Expr step = w_.bind(w_.read(counter), layout_.steps);
    const std::vector<Value> next = fetch(tile, step + 1);
    sum_step(step);
    put(tile, step + 1, next);
    w_.barrier();
    w_.write(counter, w_.index(step + 1));
    w_.break_if(w_.apply(Op::GreaterEqual, {w_.index(step + 1), w_.index(steps)}));
    w_.end();
  }

  /// Which of `scattered_` parts of the held rows this thread is left with after the shuffles.
  Expr own_part() { return member_ / (layout_.subwarp / scattered_); }

  Held hold(const Tile& tile) {
    const int lanes = layout_.lanes;
    const auto read = [&](const Expr& row, int chunk, int width) {
      const Expr column = tile.start + (member_ + chunk * layout_.subwarp) * lanes + Writer::lane(lanes);
      return w_.splat(factor_at(w_, fusion_, base_->at(products_.right.loops, row),
                                products_.right.terms[tile.product], column, tile.is_tail, false),
                      width);
    };
    const Expr first = right_start_ + subwarp_ * layout_.held;
    Held held(layout_.held);
    if (layout_.is_across) {
      const Expr rows = w_.clamp(first / layout_.held, right_rows_ / layout_.held) * layout_.held +
                        Writer::lane(layout_.held);
      for (int chunk = 0; chunk < layout_.chunks(tile.columns); ++chunk) {
        const Value vector = read(rows, chunk, layout_.held);
        for (int i = 0; i < layout_.held; ++i) held[i].push_back(w_.extract(vector, i));
      }
      return held;
    }
    for (int i = 0; i < layout_.held; ++i) {
      // Each thread holds the rows in an order of its own, in which the half that it keeps always comes
      // first.
      const Value turned =
          w_.apply(Op::Xor, {w_.index(own_part() * (layout_.held / scattered_)), w_.index(i)});
      const Expr row = w_.clamp(first + w_.bind(turned, layout_.held), right_rows_);
      for (int chunk = 0; chunk < layout_.chunks(tile.columns); ++chunk) {
        const Value vector = read(row, chunk, lanes);
        for (int lane = 0; lane < lanes; ++lane) held[i].push_back(w_.extract(vector, lane));
      }
    }
    return held;
  }

  /// The sub-warp's threads each ask for their share of the held rows' next tile.
  void prefetch_next(const Tile& tile) {
    const Expr column = tile.start + kTile + member_ * (kTile / layout_.subwarp);
    w_.only_if(w_.below(column, layout_.tiles.length), [&] {
      for (int i = 0; i < layout_.held; ++i) {
        const Expr row = w_.clamp(right_start_ + subwarp_ * layout_.held + i, right_rows_);
        base_->at(products_.right.loops, row)
            .at(products_.left.loops, 0)
            .at(fusion_.columns, column)
            .prefetch(products_.right.loops.back());
      }
    });
  }

  /// This thread's share of a step's quads.
  Exprs own_quads(const Tile& tile) {
    const int count = layout_.step_rows * layout_.quads(tile.columns);
    Exprs quads;
    for (int first = 0; first < count; first += layout_.threads) quads.push_back(thread_ + first);
    return quads;
  }

  /// A quad is the next four columns of one thread of a sub-warp.
  std::vector<Value> fetch(const Tile& tile, const Expr& step) {
    const int per_row = layout_.quads(tile.columns);
    const int lanes = layout_.lanes;
    std::vector<Value> quads;
    for (const Expr& number : own_quads(tile)) {
      const Expr row = w_.clamp(left_start_ + step * layout_.step_rows + number / per_row, left_rows_);
      const Expr chunk = number % per_row / layout_.subwarp * (kQuad / lanes) + Writer::lane(kQuad) / lanes;
      const Expr column =
          tile.start + (chunk * layout_.subwarp + member_) * lanes + Writer::lane(kQuad) % lanes;
      quads.push_back(w_.splat(factor_at(w_, fusion_, base_->at(products_.left.loops, row),
                                         products_.left.terms[tile.product], column, tile.is_tail, true),
                               kQuad));
    }
    return quads;
  }

  void put(const Tile& tile, const Expr& step, std::span<const Value> quads) {
    const Exprs numbers = own_quads(tile);
    for (std::size_t i = 0; i < quads.size(); ++i) {
      w_.store(passing_, w_.index(step % 2 * layout_.step_size() + numbers[i] * kQuad), quads[i],
               w_.below(numbers[i], std::int64_t{layout_.step_rows} * layout_.quads(tile.columns)));
    }
  }

  /// One sum for each held row and lane, of the row in shared memory that starts at `first`.
  std::vector<Value> sum_own_columns(const Held& held, const Expr& first) {
    const int count = static_cast<int>(held.front().size());
    std::vector<Value> quads;
    for (int i = 0; i * kQuad < count; ++i)
      quads.push_back(w_.load(passing_, w_.index(first + (member_ + i * layout_.subwarp) * kQuad), kQuad));
    std::vector<Value> sums;
    for (const std::vector<Value>& row : held) {
      for (int lane = 0; lane < layout_.lanes; ++lane) {
        sums.push_back(sum_.halves(count / layout_.lanes, [&](int chunk) {
          const int i = chunk * layout_.lanes + lane;
          return w_.apply(Op::Multiply, {w_.extract(quads[i / kQuad], i % kQuad), row[i]});
        }));
      }
    }
    return sums;
  }

  /// At each step a thread keeps half of its sums and hands over the other half: first rows, and then lanes.
  void sum_across_threads(std::vector<Value> sums, const Expr& row) {
    const auto exchange = [&](Value own, Value sent, int distance) {
      return sum_.combine(own, w_.warp_shuffle_xor(sent, distance));
    };
    std::vector<int> lane_steps;
    for (int distance = layout_.subwarp / 2; distance > 0; distance /= 2) {
      const std::size_t half = sums.size() / 2;
      const bool parts_rows = std::ssize(sums) > layout_.lanes;
      if (half == 0) {
        sums[0] = exchange(sums[0], sums[0], distance);
        continue;
      }
      const Value is_lower = parts_rows && !layout_.is_across ? Value() : w_.below(member_ / distance % 2, 1);
      const auto either = [&](Value lower, Value upper) {
        return is_lower ? w_.apply(Op::Where, {is_lower, lower, upper}) : lower;
      };
      for (std::size_t i = 0; i < half; ++i)
        sums[i] = exchange(either(sums[i], sums[i + half]), either(sums[i + half], sums[i]), distance);
      sums.resize(half);
      if (!parts_rows) lane_steps.push_back(distance);
    }
    for (const int distance : lane_steps) {
      for (Value& sum : sums) sum = exchange(sum, sum, distance);
    }

    const int rows = layout_.held / scattered_;
    const auto lanes = std::ssize(sums) / rows;
    const Expr first = row * layout_.width() + subwarp_ * layout_.held + own_part() * rows;
    for (int i = 0; i < rows; ++i) {
      const Value sum = sum_.halves({sums.begin() + i * lanes, sums.begin() + (i + 1) * lanes});
      w_.store(sums_, w_.index(first + i), sum, w_.below(member_ % (layout_.subwarp / scattered_), 1));
    }
  }

  Writer& w_;
  const Fusion& fusion_;
  const GpuProductLayout& layout_;
  const Products& products_;
  Reducer sum_;
  Expr left_rows_;
  Expr right_rows_;
  /// Two steps' rows of the left factor.
  MemoryId passing_;
  /// One tile's sums, for the whole workgroup.
  MemoryId sums_;
  /// The results that each thread finishes.
  int outputs_;
  /// The parts into which the shuffles deal out the held rows.
  int scattered_;

  std::optional<Evaluator> base_;
  Expr left_start_;
  Expr right_start_;
  Expr thread_;
  Expr subwarp_;
  /// This thread's number in its sub-warp.
  Expr member_;
};

}  // namespace

Emitter gpu_product(Fusion fusion, Planner& p) {
  // A thread holds at most this many columns of each row, and 128 registers in all.
  constexpr int kMostColumns = 32;
  constexpr int kHeldBytes = 512;
  // From here on, loading the right factor is little of the work, and shuffles are worth saving.
  constexpr int kManyRows = 32;
  constexpr int kMostRows = 64;
  // With fewer rows on the right, a row to a workgroup gives the device more to do.
  constexpr int kFewestHeldRows = 16;
  // Shared memory that is left for emulated shuffles.
  constexpr int kSpareSharedBytes = 2048;

  std::optional<Products> products = match_products(fusion);
  if (!products) return {};
  const Target& target = p.target();
  symbolic::Assumptions& assumptions = p.assumptions();
  const auto rows_of = [&](const Factor& factor) { return count_of(fusion, factor.loops); };
  const auto has = [&](const Factor& factor, int rows) { return assumptions.at_most(rows, rows_of(factor)); };
  const auto is_along = [&](const Factor& factor) {
    return is_consecutive(fusion, factor, fusion.columns.back());
  };
  // The passing rows are read again and again, so they had better be few, or else lie along memory.
  const bool prefers_swap =
      has(products->left, kManyRows) &&
      (!has(products->right, kManyRows) || (!is_along(products->left) && is_along(products->right)));
  if (p.choose_whether("swapped", prefers_swap)) std::swap(products->left, products->right);
  const Factor& left = products->left;
  const Factor& right = products->right;
  if (p.declines_if([&] { return !has(left, 2) || !has(right, kFewestHeldRows); })) return {};
  // So little work takes only as long as its latency, which staging a few rows in shared memory adds to.
  constexpr int kLeastWork = 1 << 21;
  constexpr int kFewestRowsIfSmall = 8;
  const Expr work = count_of(fusion, fusion.rows) * count_of(fusion, fusion.columns);
  if (p.declines_if([&] { return !has(left, kFewestRowsIfSmall) && assumptions.less(work, kLeastWork); }))
    return {};

  GpuProductLayout layout{.products = *products, .tiles = cut_into_tiles(fusion, p)};
  const int tile = layout.tiles.whole != 0 ? kTile : power_of_two_above(layout.tiles.tail);
  const int bytes = static_cast<int>(item_size(products->dtype));
  const int most_held =
      std::clamp(std::min(kHeldBytes / bytes, target.unroll_budget / 4) / kMostColumns, 1, kQuad);
  if (!is_along(right) && is_consecutive(fusion, right, right.loops.back())) {
    layout.held = std::min(choose_gpu_lanes(fusion, right.loops, most_held, false, p), most_held);
    layout.is_across = layout.held > 1;
  } else {
    layout.lanes =
        std::min(choose_gpu_lanes(fusion, fusion.columns, has(left, kManyRows) ? 1 : kQuad, false, p), kQuad);
  }
  if (!layout.is_across) layout.held = p.choose("held", most_held, powers_of_two(1, most_held));
  // Enough threads to fill memory's sectors, as long as each has a quad.
  const int fewest_threads = std::max(tile / kMostColumns, 1);
  layout.subwarp =
      p.choose("subwarp", std::max(fewest_threads, std::clamp(tile / kQuad, 1, 8 / layout.lanes)),
               powers_of_two(fewest_threads, 32));

  int threads = kUsualWorkgroup;
  while (threads > target.warp_size && !has(right, threads / 2 / layout.subwarp * layout.held + 1))
    threads /= 2;
  layout.threads = p.choose("threads", threads, powers_of_two(target.warp_size, 2 * kUsualWorkgroup));

  int height = 2;
  while (height < kMostRows && has(left, height + 1)) height *= rows_of(left).constant() ? 2 : 4;
  height = std::min(height, kMostRows);
  const auto fits = [&] { return layout.shared_bytes() + kSpareSharedBytes <= p.shared_budget(); };
  layout.step_rows = std::min(std::max(layout.threads / layout.quads(tile), kMostUnrolledRows), height);
  // One step for all the rows needs no second buffer, and no barrier in between.
  if (height <= 2 * kMostUnrolledRows) layout.step_rows = height;
  for (;; layout.step_rows /= 2) {
    layout.steps = std::min(height / layout.step_rows, 2);
    if (layout.step_rows == 1 || fits()) break;
  }
  layout.step_rows = p.choose("step_rows", layout.step_rows, {1, 2, 4, 8});
  layout.steps = std::max(height / layout.step_rows, 1);
  const auto workgroups = [&] {
    return count_of(fusion, products->batch) * symbolic::divide_up(rows_of(left), layout.height()) *
           symbolic::divide_up(rows_of(right), layout.width());
  };
  while (layout.steps > 1 &&
         (!fits() ||
          (layout.height() > 8 &&
           assumptions.less(workgroups(), (layout.height() > kManyRows ? 8 : 3) * target.processor_count))))
    layout.steps /= 2;
  layout.steps = p.choose("steps", layout.steps, powers_of_two(1, 32));
  if (!fits()) return {};

  // Narrow rows are too few bytes in flight to keep memory busy while the tile before them is summed.
  const bool is_narrow = std::ranges::all_of(accesses_of(fusion), [&](const Access& access) {
    return access.bytes < bytes || !access.index.uses(right.loops.back()) ||
           !access.index.uses(fusion.columns.back());
  });
  if (layout.tiles.whole != 0 && !layout.is_across)
    layout.prefetches = p.choose_whether("prefetches", is_narrow && layout.steps == 1);
  return [fusion = std::move(fusion), layout = std::move(layout)](Writer& w) {
    return GpuProduct(w, fusion, layout).run();
  };
}

}  // namespace samebits::schedule
