// Matrix products on a CPU, in the contract's order.
//
// That order is a tree, which leaves no room for the usual block of accumulators in registers. The registers
// hold a leaf of the right factor instead: a vector of its rows, at the columns that a tile's first halvings
// bring together. The left factor's rows pass by one at a time, and the rest of the tree works in cache.
//
//   column = (way * inner + i) * outer + o       a leaf sums over `way`; then leaves over i; then over o
//
// Both factors are first packed in the order of that walk, which also runs their producers only once.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/products.h"
#include "schedule/schedules.h"
#include "symbolic/indexing.h"

namespace samebits::schedule {
namespace {

struct CpuProductLayout {
  Products products;
  ColumnTiles tiles;
  /// Rows of the right factor to a vector.
  int lanes = 1;
  /// Columns to a leaf.
  int leaf = 1;
  /// Rows of the left factor that are packed together, and pass by a leaf in one loop.
  int panel = 1;
  /// The rows in one iteration of that loop.
  int unrolled = 1;
  // A workgroup's share of the rows.
  int panels = 1;
  int vectors = 1;
};

/// The tree over one tile; see the top of the file.
struct TileTree {
  TileTree(int columns, int widest_leaf)
      : size(power_of_two_above(columns)),
        leaf(std::min(widest_leaf, size)),
        inner(std::min(size / leaf, 8)),
        outer(size / leaf / inner),
        ways(static_cast<int>(divide_up(columns, inner * outer))) {}

  /// The columns that the leaves read. The rest of `size` is padding that is never visited.
  [[nodiscard]] int columns() const { return ways * inner * outer; }
  /// Where a leaf's first column is packed.
  [[nodiscard]] Expr place(const Expr& o, const Expr& i) const { return (o * inner + i) * leaf; }
  [[nodiscard]] Expr place(const Expr& column) const {
    return place(column % outer, column / outer % inner) + column / (inner * outer);
  }

  int size;
  int leaf;
  int inner;
  int outer;
  int ways;
};

class CpuProduct {
 public:
  CpuProduct(Writer& w, const Fusion& fusion, const CpuProductLayout& layout)
      : w_(w),
        fusion_(fusion),
        layout_(layout),
        products_(layout.products),
        sum_(w, Op::Add, products_.dtype),
        scratch_(w.declare({kernel::Space::Scratch, products_.dtype})),
        widest_(layout.tiles.whole != 0 ? kTile : layout.tiles.tail, layout.leaf),
        // One more row, so that a row's results do not all fall in one set of the cache.
        level_size_(layout.vectors * (layout.panels * layout.panel + 1) * layout.lanes),
        packed_left_(reserve(std::int64_t{layout.panels} * layout.panel * widest_.size)),
        packed_right_(reserve(std::int64_t{layout.lanes} * widest_.size)),
        leaves_(reserve(std::int64_t{widest_.inner} * layout.panel * layout.lanes)),
        branches_(reserve(std::int64_t{widest_.outer} * layout.panel * layout.lanes)),
        stack_(w, sum_, scratch_, level_size_) {
    for (std::size_t i = 0; i < products_.sums.size(); ++i)
      results_.push_back(
          reserve(std::int64_t{NeighbourStack::levels_for(layout.tiles.count())} * level_size_));
  }

  Scheduled run() {
    const Expr all_panels = symbolic::divide_up(count_of(fusion_, products_.left.loops), layout_.panel);
    const Expr all_vectors = symbolic::divide_up(count_of(fusion_, products_.right.loops), layout_.lanes);
    const Exprs grid{count_of(fusion_, products_.batch), symbolic::divide_up(all_vectors, layout_.vectors),
                     symbolic::divide_up(all_panels, layout_.panels)};
    const Exprs block = symbolic::unflatten(w_.workgroup(symbolic::product(grid)), grid);
    base_ = Evaluator(w_, fusion_).at(products_.batch, block[0]);
    vectors_ = {all_vectors, layout_.vectors, block[1]};
    panels_ = {all_panels, layout_.panels, block[2]};

    layout_.tiles.for_each(w_, [&](const Expr& number, int columns, bool is_tail) {
      for (std::size_t i = 0; i < products_.sums.size(); ++i)
        multiply({number, {columns, layout_.leaf}, is_tail}, i);
    });
    finish();
    return w_.finish(
        symbolic::product(grid),
        cat("a product in tiles of ", layout_.panels * layout_.panel, " x ", layout_.vectors * layout_.lanes),
        scratch_size_);
  }

 private:
  struct Tile {
    Expr number;
    TileTree tree;
    bool is_tail;
  };

  /// An offset in the scratch array, at the start of a cache line.
  std::int64_t reserve(std::int64_t elements) {
    return std::exchange(scratch_size_, scratch_size_ + divide_up(elements, kLineLanes) * kLineLanes);
  }

  Value load(const Expr& place, int lanes) { return w_.load(scratch_, w_.index(place), lanes); }
  void store(const Expr& place, Value value) { w_.store(scratch_, w_.index(place), value); }

  template <class Body>
  void for_each(const Piece& piece, const Body& body) {
    w_.loop(piece.length(w_), piece.size, body);
  }

  /// The first row of a panel or a vector. The last of them is moved back to end with the factor.
  Expr first_row(const Factor& factor, const Expr& number, int width) {
    const Expr rows = count_of(fusion_, factor.loops);
    return rows.is_multiple_of(width) ? number * width : w_.clamp(number * width, rows - (width - 1));
  }
  Expr left_row(const Expr& panel) {
    return first_row(products_.left, panels_.start() + panel, layout_.panel);
  }
  Expr right_row(const Expr& vector) {
    return first_row(products_.right, vectors_.start() + vector, layout_.lanes);
  }

  [[nodiscard]] bool runs_along_columns(const Factor& factor) const {
    return is_consecutive(fusion_, factor, fusion_.columns.back());
  }

  /// Writes `width` rows of a tile as one vector for each column.
  void pack(const Factor& factor, TermId term, const Expr& first, int width, const Tile& tile,
            const Expr& to) {
    const auto read = [&](const Expr& row, const Expr& column, int lanes) {
      return w_.splat(factor_at(w_, fusion_, base_->at(factor.loops, first + row), term,
                                tile.number * kTile + column, tile.is_tail, &factor == &products_.left),
                      lanes);
    };
    if (!runs_along_columns(factor)) {
      return w_.loop(tile.tree.columns(), [&](const Expr& column) {
        store(to + tile.tree.place(column) * width, read(Writer::lane(width), column, width));
      });
    }
    const int side = std::min({width, register_lanes(fusion_, w_.target()), tile.tree.size});
    w_.loop(width / side, [&](const Expr& y) {
      w_.loop(divide_up(tile.tree.columns(), side), [&](const Expr& x) {
        std::vector<Value> square(side);
        for (int i = 0; i < side; ++i) square[i] = read(y * side + i, x * side + Writer::lane(side), side);
        transpose(w_, square);
        for (int i = 0; i < side; ++i)
          store(to + tile.tree.place(x * side + i) * width + y * side, square[i]);
      });
    });
  }

  void multiply(const Tile& tile, std::size_t product) {
    const auto packed_panel = [&](const Expr& panel) {
      return panel * (layout_.panel * tile.tree.size) + packed_left_;
    };
    const TermId left = products_.left.terms[product];
    // A gate and an up projection share their left factor.
    if (product == 0 || left != products_.left.terms[product - 1]) {
      for_each(panels_, [&](const Expr& panel) {
        pack(products_.left, left, left_row(panel), layout_.panel, tile, packed_panel(panel));
      });
    }

    for_each(vectors_, [&](const Expr& vector) {
      pack(products_.right, products_.right.terms[product], right_row(vector), layout_.lanes, tile,
           packed_right_);
      for_each(panels_, [&](const Expr& panel) {
        w_.loop(tile.tree.outer, [&](const Expr& o) {
          w_.loop(tile.tree.inner, [&](const Expr& i) {
            sum_leaves(tile.tree, packed_panel(panel), tile.tree.place(o, i), row_of(leaves_, i));
          });
          w_.loop(layout_.panel, [&](const Expr& row) {
            store(row_of(branches_, o) + row * layout_.lanes, halve(leaves_, tile.tree.inner, row));
          });
        });
        w_.loop(layout_.panel, [&](const Expr& row) {
          const Value sum = halve(branches_, tile.tree.outer, row);
          const Expr slot = slot_of(product, vector, panel * layout_.panel + row);
          layout_.tiles.count() == 1 ? store(slot, sum) : stack_.push(tile.number, sum, slot);
        });
      });
    });
  }

  [[nodiscard]] Expr row_of(std::int64_t partials, const Expr& number) const {
    return number * (layout_.panel * layout_.lanes) + partials;
  }

  [[nodiscard]] Expr slot_of(std::size_t product, const Expr& vector, const Expr& row) const {
    return (vector * (layout_.panels * layout_.panel + 1) + row) * layout_.lanes + results_[product];
  }

  Value halve(std::int64_t partials, int count, const Expr& row) {
    return sum_.halves(count,
                       [&](int i) { return load(row_of(partials, i) + row * layout_.lanes, layout_.lanes); });
  }

  /// The innermost loop: one leaf for each row of a panel.
  void sum_leaves(const TileTree& tree, const Expr& panel, const Expr& place, const Expr& to) {
    std::vector<Value> held(tree.ways);
    for (int way = 0; way < tree.ways; ++way)
      held[way] = load((place + way) * layout_.lanes + packed_right_, layout_.lanes);
    const Expr first = w_.bind(w_.index(panel + place * layout_.panel), scratch_size_);
    const int unrolled = std::min(layout_.unrolled, layout_.panel);
    w_.loop(layout_.panel / unrolled, [&](const Expr& step) {
      const Expr rows = w_.bind(w_.index(first + step * unrolled), scratch_size_);
      for (int row = 0; row < unrolled; ++row) {
        const auto term = [&](int way) {
          return w_.map(Op::Multiply, {load(rows + (way * layout_.panel + row), 1), held[way]});
        };
        store(to + (step * unrolled + row) * layout_.lanes, sum_.halves(tree.ways, term));
      }
    });
  }

  void finish() {
    const Expr tiles = layout_.tiles.count();
    for_each(panels_, [&](const Expr& panel) {
      const Expr first = left_row(panel);
      w_.loop(layout_.panel, [&](const Expr& row) {
        for_each(vectors_, [&](const Expr& vector) {
          Evaluator point = base_->at(products_.left.loops, first + row)
                                .at(products_.right.loops, right_row(vector) + Writer::lane(layout_.lanes));
          for (std::size_t i = 0; i < products_.sums.size(); ++i) {
            const Expr slot = slot_of(i, vector, panel * layout_.panel + row);
            point.set(products_.sums[i],
                      tiles == 1 ? load(slot, layout_.lanes) : stack_.total(tiles, layout_.lanes, slot));
          }
          products_.finish(point);
        });
      });
    });
  }

  Writer& w_;
  const Fusion& fusion_;
  const CpuProductLayout& layout_;
  const Products& products_;
  Reducer sum_;
  MemoryId scratch_;
  TileTree widest_;
  int level_size_;

  // The parts of the scratch array.
  std::int64_t scratch_size_ = 0;
  std::int64_t packed_left_;
  std::int64_t packed_right_;
  std::int64_t leaves_;
  std::int64_t branches_;
  std::vector<std::int64_t> results_;
  NeighbourStack stack_;

  // This workgroup's share.
  std::optional<Evaluator> base_;
  Piece panels_{};
  Piece vectors_{};
};

/// The share of `count` that each of the fewest workgroups takes, if none takes more than `most`.
int even_share(const Expr& count, int most) {
  const auto known = count.constant();
  return known ? static_cast<int>(divide_up(*known, divide_up(*known, most))) : most;
}

}  // namespace

Emitter cpu_product(Fusion fusion, Planner& p) {
  constexpr int kWidestPanel = 16;
  // With more rows than this, a last panel that mostly repeats the one before costs little.
  constexpr int kManyRows = 128;
  // Below this many products, unrolling a panel takes longer to compile than it saves.
  constexpr std::int64_t kWorthUnrolling = 1 << 27;
  // Packing the left factor is then about 2% of the work.
  constexpr int kMostVectors = 16;
  // Workgroups get narrower until there are this many for the threads to share, but no narrower than this.
  constexpr int kEnoughWorkgroups = 8;
  constexpr int kFewestVectors = 4;

  std::optional<Products> products = match_products(fusion);
  if (!products) return {};
  symbolic::Assumptions& assumptions = p.assumptions();
  const int one = register_lanes(fusion, p.target());
  const auto rows_of = [&](const Factor& factor) { return count_of(fusion, factor.loops); };
  const auto has = [&](const Factor& factor, int rows) { return assumptions.at_most(rows, rows_of(factor)); };
  // The lanes follow the stores, unless there are too few rows that way.
  const auto follows_stores = [&](const Factor& factor) { return factor.loops.back() == fusion.rows.back(); };
  if (follows_stores(products->left)) std::swap(products->left, products->right);
  if (p.choose_whether("swapped", !has(products->right, one))) std::swap(products->left, products->right);
  const Factor& left = products->left;
  const Factor& right = products->right;
  // A right factor that is read across memory is slow to pack, but slower still for the other schedules. So
  // it is worth packing for fewer rows, and is packed for more at once than half of a 1 MiB cache holds.
  const bool is_along = is_consecutive(fusion, right, fusion.columns.back());
  const int fewest_rows = is_along ? 8 : 4;
  const int most_rows = is_along ? 128 : 256;
  if (p.declines_if([&] { return !has(left, fewest_rows) || !has(right, fewest_lanes(fusion, p.target())); }))
    return {};

  CpuProductLayout layout{.products = *products, .tiles = cut_into_tiles(fusion, p)};
  // With two registers to a vector, each element of the left factor that is loaded serves twice.
  layout.lanes = choose_cpu_lanes(rows_of(right), cpu_lanes_within(fusion, rows_of(right), 2 * one, p), p);
  // A leaf takes half of the registers.
  layout.leaf = p.choose("leaf", register_count(p.target()) / (layout.lanes > one ? 4 : 2), {4, 8, 16});

  int panel = lanes_within(rows_of(left), kWidestPanel, {kWidestPanel, fewest_rows}, assumptions);
  if (const auto rows = rows_of(left).constant();
      rows && *rows < kManyRows && panel == kWidestPanel && (*rows - 1) % panel < panel / 2)
    panel /= 2;
  layout.panel =
      p.choose("panel", panel, powers_of_two(2, kWidestPanel), [&](int rows) { return has(left, rows); });
  const Expr work = count_of(fusion, fusion.rows) * layout.tiles.length;
  layout.unrolled =
      p.choose("unrolled", assumptions.less(work, kWorthUnrolling) ? 1 : kWidestPanel, {1, kWidestPanel});
  const Expr panels = symbolic::divide_up(rows_of(left), layout.panel);
  layout.panels = p.choose("panels", even_share(panels, most_rows / layout.panel), {1, 4, 16});

  const Expr vectors = symbolic::divide_up(rows_of(right), layout.lanes);
  const Expr blocks = count_of(fusion, products->batch) * symbolic::divide_up(panels, layout.panels);
  int most = kMostVectors;
  while (most > kFewestVectors &&
         assumptions.less(blocks * symbolic::divide_up(vectors, most), kEnoughWorkgroups))
    most /= 2;
  layout.vectors = p.choose("vectors", even_share(vectors, most), {2, 8, 32});
  return [fusion = std::move(fusion), layout = std::move(layout)](Writer& w) {
    return CpuProduct(w, fusion, layout).run();
  };
}

}  // namespace samebits::schedule
