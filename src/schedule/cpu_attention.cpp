// Attention on a CPU. For each segment, a tile's rows go through three steps that meet in the cache:
//
//     scores  = queries times keys      a strip of keys is transposed, so that they lie along the lanes
//     weights = a softmax of a row's scores
//     sums    = weights times values    a run of values is packed, with their columns along the lanes
//
// Both products are the same loop: a few rows of scalars times vectors, in chains of fmas.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/attention_tile.h"
#include "schedule/cpu_vectors.h"
#include "schedule/reducer.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

struct CpuAttentionLayout {
  AttentionGrid grid;
  /// The rows whose sums are in registers together.
  int held = 1;
  /// The lanes of each of those sums: keys, and then columns of the values.
  int key_lanes = 1;
  int value_lanes = 1;
  bool prefetches = false;
};

class CpuAttention {
 public:
  CpuAttention(Writer& w, const AttentionStep& step, const CpuAttentionLayout& layout)
      : w_(w),
        step_(step),
        layout_(layout),
        tile_(w, step, layout.grid),
        register_lanes_(w.target().vector_bytes / 4),
        key_size_(padded(step.rules.sizes.key, kScoreBlock)),
        value_size_(padded(step.rules.sizes.value, layout.value_lanes)),
        queries_(declare(layout.grid.rows, key_size_)),
        keys_(declare(key_size_, layout.key_lanes)),
        scores_(declare(layout.grid.rows, kSegment)),
        blocks_(declare(layout.held, layout.key_lanes)),
        values_(declare(kRun, value_size_)),
        sums_(declare(layout.grid.rows, value_size_)),
        results_(declare(layout.grid.rows, value_size_)),
        totals_(declare(layout.grid.rows, kTotals)) {}

  Scheduled run() {
    w_.when(tile_.has_rows(), [&] {
      for_each_row([&](const Expr& row) { start(row); });
      tile_.for_each_segment([&](const Expr& segment) {
        tile_.for_each_run(segment, layout_.key_lanes, [&](const Expr& first) { score(segment, first); });
        for_each_row([&](const Expr& row) { weigh(row, segment); });
        tile_.for_each_run(segment, kRun, [&](const Expr& first) { sum_values(segment, first); });
        for_each_row([&](const Expr& row) { end_segment(row, segment); });
      });
      if (is_whole()) for_each_row([&](const Expr& row) { finish(row); });
    });
    return tile_.finish_kernel(cat("in tiles of ", layout_.grid.rows, " rows"));
  }

 private:
  using Float = AttentionTile::Float;
  using enum AttentionTile::Side;

  static constexpr int kSegment = math::attention::kSegment;
  static constexpr int kChain = math::attention::kChain;
  static constexpr int kScoreBlock = math::attention::kScoreBlock;
  /// The keys whose values are packed together.
  static constexpr int kRun = 32;
  /// The columns of `totals_`: those of the segments so far, and of the current one.
  enum Total : std::uint8_t { kExponent, kWeights, kSegmentExponent, kSegmentWeights, kTotals };

  struct Matrix {
    MemoryId memory;
    int stride;
  };

  static int padded(int size, int unit) { return static_cast<int>(divide_up(size, unit)) * unit; }
  Matrix declare(int rows, int columns) {
    return {w_.declare({kernel::Space::Shared, DType::Float32, std::int64_t{rows} * columns}), columns};
  }
  Value get(Matrix matrix, const Expr& row, const Expr& column, int lanes = 1) {
    return w_.load(matrix.memory, w_.index(row * matrix.stride + column), lanes);
  }
  void put(Matrix matrix, const Expr& row, const Expr& column, Value value) {
    w_.store(matrix.memory, w_.index(row * matrix.stride + column), value);
  }
  [[nodiscard]] bool is_whole() const { return step_.part == AttentionStep::Part::Whole; }
  Value zeros(int lanes) { return w_.constant({DType::Float32, lanes}, 0); }

  template <class Body>
  void for_each_group(const Body& body) {
    w_.loop(symbolic::divide_up(tile_.rows(), layout_.held), layout_.grid.rows / layout_.held,
            [&](const Expr& group) { body(group * layout_.held); });
  }
  /// Includes the rows that only fill up the last group.
  template <class Body>
  void for_each_row(const Body& body) {
    w_.loop(symbolic::divide_up(tile_.rows(), layout_.held) * layout_.held, layout_.grid.rows, body);
  }
  template <class Body>
  void for_each_vector(int size, int lanes, const Body& body) {
    w_.loop(size / lanes, [&](const Expr& i) { body(i * lanes); });
  }

  void start(const Expr& row) {
    for_each_vector(key_size_, register_lanes_, [&](const Expr& column) {
      put(queries_, row, column, tile_.query(row, column + Writer::lane(register_lanes_)));
    });
    for_each_vector(value_size_, layout_.value_lanes, [&](const Expr& column) {
      for (const Matrix matrix : {sums_, results_}) put(matrix, row, column, zeros(layout_.value_lanes));
    });
    put(totals_, row, int{kExponent}, Float(math::attention::kLowestExponent).value());
    put(totals_, row, int{kWeights}, zeros(1));
  }

  /// For each held row from `row` on, the chain over `i` of `left(row, first + i) * right(i)`.
  template <class Right>
  std::vector<Value> chains(Matrix left, const Expr& row, const Expr& first, int lanes, const Right& right) {
    std::vector<Value> sums(layout_.held, zeros(lanes));
    for (int i = 0; i < kChain; ++i) {
      const Float vector(right(i));
      for (int r = 0; r < layout_.held; ++r)
        sums[r] = fma(Float(get(left, row + r, first + i)), vector, Float(sums[r])).value();
    }
    return sums;
  }
  void add(Matrix matrix, const Expr& row, const Expr& column, std::span<const Value> sums) {
    for (int r = 0; r < layout_.held; ++r)
      put(matrix, row + r, column,
          w_.apply(Op::Add, {get(matrix, row + r, column, w_.type(sums[r]).lanes), sums[r]}));
  }

  void transpose_keys(const Expr& segment, const Expr& first) {
    const int side = std::min(register_lanes_, layout_.key_lanes);
    for_each_vector(layout_.key_lanes, side, [&](const Expr& offset) {
      Exprs keys;
      for (int i = 0; i < side; ++i) {
        const std::array<Expr, 2> starts = tile_.locate(segment, first + offset + i);
        keys.push_back(starts[kKey]);
        if (layout_.prefetches) tile_.prefetch(kValue, starts[kValue]);
      }
      for_each_vector(key_size_, side, [&](const Expr& column) {
        std::vector<Value> square(side);
        for (int i = 0; i < side; ++i) square[i] = tile_.stored(kKey, keys[i], column + Writer::lane(side));
        transpose(w_, square);
        for (int i = 0; i < side; ++i) put(keys_, column + i, offset, square[i]);
      });
    });
  }

  void score(const Expr& segment, const Expr& first) {
    const int lanes = layout_.key_lanes;
    transpose_keys(segment, first);
    for_each_group([&](const Expr& row) {
      for (int r = 0; r < layout_.held; ++r) put(scores_, row + r, first, zeros(lanes));
      for_each_vector(key_size_, kScoreBlock, [&](const Expr& start) {
        for (int r = 0; r < layout_.held; ++r) put(blocks_, r, 0, zeros(lanes));
        w_.rolled_loop(kScoreBlock / kChain, [&](const Expr& chain) {
          const Expr column = start + chain * kChain;
          add(blocks_, 0, 0, chains(queries_, row, column, lanes, [&](const Expr& i) {
                return get(keys_, column + i, 0, lanes);
              }));
        });
        std::vector<Value> blocks(layout_.held);
        for (int r = 0; r < layout_.held; ++r) blocks[r] = get(blocks_, r, 0, lanes);
        add(scores_, row, first, blocks);
      });
    });
  }

  void weigh(const Expr& row, const Expr& segment) {
    constexpr int kLanes = 16;
    Exprs places;
    std::vector<Value> scores;
    for (int first = 0; first < kSegment; first += kLanes) {
      places.push_back(Writer::lane(kLanes) + first);
      scores.push_back(get(scores_, row, first, kLanes));
    }
    const auto [exponent, weights] = tile_.weigh(row, segment, places, scores, [&](Op op, Value vector) {
      const Reducer reducer(w_, op, DType::Float32);
      return reducer.leave(reducer.lanes(reducer.enter(vector)));
    });
    for (int i = 0; i < std::ssize(scores); ++i) put(scores_, row, i * kLanes, scores[i]);
    put(totals_, row, int{kSegmentExponent}, w_.concat({exponent, weights}));
  }

  void sum_values(const Expr& segment, const Expr& first) {
    const int lanes = layout_.value_lanes;
    w_.loop(kRun, [&](const Expr& i) {
      const Expr start = tile_.locate(segment, first + i)[kValue];
      if (layout_.prefetches)
        tile_.prefetch(kKey, tile_.locate(segment + layout_.grid.splits, first + i)[kKey]);
      for_each_vector(value_size_, lanes, [&](const Expr& column) {
        put(values_, i, column, tile_.stored(kValue, start, column + Writer::lane(lanes)));
      });
    });
    for_each_group([&](const Expr& row) {
      for_each_vector(value_size_, lanes, [&](const Expr& column) {
        w_.rolled_loop(kRun / kChain, [&](const Expr& chain) {
          add(sums_, row, column, chains(scores_, row, first + chain * kChain, lanes, [&](const Expr& i) {
                return get(values_, chain * kChain + i, column, lanes);
              }));
        });
      });
    });
  }

  void end_segment(const Expr& row, const Expr& segment) {
    const int lanes = layout_.value_lanes;
    const auto total = [&](int which) { return Float(get(totals_, row, which)); };
    const math::attention::Merge merge(total(kExponent), total(kSegmentExponent));
    for_each_vector(value_size_, lanes, [&](const Expr& first) {
      const Expr column = first + Writer::lane(lanes);
      w_.when(w_.any_lane(is_nan(Float(get(sums_, row, first, lanes))).value()), [&] {
        put(sums_, row, first, tile_.sum_values_with_care(segment, column, [&](const Expr& place) {
          return get(scores_, row, place);
        }));
      });
      const Float sums(get(sums_, row, first, lanes));
      put(sums_, row, first, zeros(lanes));
      if (!is_whole()) return tile_.store_partial(row, segment, column, sums.value());
      put(results_, row, first, merge(Float(get(results_, row, first, lanes)), sums).value());
    });
    if (!is_whole())
      return tile_.store_partial(row, segment,
                                 {total(kSegmentExponent).value(), total(kSegmentWeights).value()}, {});
    put(totals_, row, int{kExponent},
        w_.concat({merge.exponent().value(), merge(total(kWeights), total(kSegmentWeights)).value()}));
  }

  void finish(const Expr& row) {
    const int lanes = layout_.value_lanes;
    for_each_vector(value_size_, lanes, [&](const Expr& column) {
      tile_.finish(row, column + Writer::lane(lanes), get(results_, row, column, lanes),
                   get(totals_, row, int{kWeights}));
    });
  }

  Writer& w_;
  const AttentionStep& step_;
  const CpuAttentionLayout& layout_;
  AttentionTile tile_;
  int register_lanes_;
  // Padded with zeros, to whole blocks and whole vectors.
  int key_size_;
  int value_size_;

  Matrix queries_;
  /// By column, and then by key.
  Matrix keys_;
  /// A row's scores, which its weights then replace.
  Matrix scores_;
  /// The held rows' sums over the current block of columns.
  Matrix blocks_;
  Matrix values_;
  /// Of the current segment.
  Matrix sums_;
  /// Of the segments so far.
  Matrix results_;
  Matrix totals_;
};

}  // namespace

Emitter cpu_attention(AttentionStep step, Planner& p) {
  constexpr int kMostHeld = 4;
  // Packing keys and values is then a few percent of the work.
  constexpr int kMostRows = 64;
  // With so few rows, a tile is bound by memory.
  constexpr int kFewRows = 16;
  constexpr int kEnoughWorkgroups = 64;

  if (step.part == AttentionStep::Part::Merge) return {};
  CpuAttentionLayout layout;
  layout.grid.rows =
      p.choose("rows", rows_for_a_sequence(step, 1, kMostRows, p), powers_of_two(1, kMostRows));
  layout.held = p.choose("held", std::min(layout.grid.rows, kMostHeld),
                         powers_of_two(1, std::min(layout.grid.rows, 2 * kMostHeld)));
  // The sums take half of the registers.
  const int one = p.target().vector_bytes / 4;
  layout.key_lanes =
      p.choose("lanes", std::clamp(register_count(p.target()) / 2 * one / layout.held, one, 64),
               powers_of_two(one, 64));
  layout.value_lanes = layout.key_lanes;
  const int size = step.rules.sizes.value;
  while (layout.value_lanes > one &&
         (layout.value_lanes - size % layout.value_lanes) % layout.value_lanes > size / 4)
    layout.value_lanes /= 2;
  layout.prefetches = p.choose_whether("prefetches", layout.grid.rows <= kFewRows);
  choose_splits(layout.grid, step, kEnoughWorkgroups, p);
  return [step = std::move(step), layout](Writer& w) { return CpuAttention(w, step, layout).run(); };
}

}  // namespace samebits::schedule
