// Attention on a GPU. For each segment, a workgroup's rows go through three steps that meet in shared memory:
//
//     scores  = queries times keys      the keys pass through shared memory, a few columns at a time
//     weights = a softmax of a row's scores, by a sub-warp
//     sums    = weights times values    the values pass through it a few keys at a time
//
// In both products the threads form a grid. Each holds a few rows, for its share of the keys or the columns.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "schedule/accesses.h"
#include "schedule/gpu_attention_layout.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

class GpuAttention {
 public:
  GpuAttention(Writer& w, const AttentionStep& step, const GpuAttentionLayout& layout)
      : w_(w),
        step_(step),
        layout_(layout),
        tile_(w, step, layout.grid),
        queries_(declare(DType::Float32, layout.grid.rows * (layout.key_size() + kQuad))),
        scores_(declare(DType::Float32, layout.grid.rows * (kSegment + kQuad))),
        piece_(declare(DType::Float32, layout.piece_size())),
        starts_(declare(w.index_dtype(1), 2 * kSegment)),
        thread_(w.thread()),
        member_(w.bind(w.index(thread_ % layout.width), layout.width)),
        first_row_(w.bind(w.index(thread_ / layout.width), layout.grid.rows / layout.held) * layout.held) {}

  Scheduled run() {
    w_.when(tile_.has_rows(), [&] {
      if (!layout_.prefetches) stage_queries();
      const Rows exponents = variables(Float(math::attention::kLowestExponent).value());
      const Rows weights = variables(Float(0.0F).value());
      const Rows results = zeroed(columns());
      tile_.for_each_segment([&](const Expr& segment) {
        locate_keys(segment);
        // Such a workgroup seldom has a second segment, and here its keys are already on their way.
        if (layout_.prefetches) stage_queries();
        score();
        if (layout_.prefetches) prefetch_values(kSegment / 2);
        weigh(segment);
        const Rows sums = sum_values(segment);
        for (int r = 0; r < layout_.held; ++r) {
          const Value totals = w_.load(scores_, score_at(first_row_ + r, kSegment), 2);
          const AttentionTile::Totals own{w_.extract(totals, 0), w_.extract(totals, 1)};
          if (is_split()) {
            tile_.store_partial(first_row_ + r, segment, own, w_.below(member_, 1));
            for_each_vector(sums[r], [&](const Expr& column, Value vector) {
              tile_.store_partial(first_row_ + r, segment, column, vector);
            });
            continue;
          }
          const math::attention::Merge merge(Float(w_.read(exponents[r])), Float(own.exponent));
          w_.write(exponents[r], merge.exponent().value());
          w_.write(weights[r], merge(Float(w_.read(weights[r])), Float(own.weights)).value());
          w_.write(results[r], merge(Float(w_.read(results[r])), Float(sums[r])).value());
        }
      });
      for (int r = 0; r < layout_.held && !is_split(); ++r) {
        for_each_vector(w_.read(results[r]), [&](const Expr& column, Value vector) {
          tile_.finish(first_row_ + r, column, vector, w_.read(weights[r]));
        });
      }
    });
    return tile_.finish_kernel(
        cat("in tiles of ", layout_.grid.rows, " rows and ", layout_.threads(), " threads"));
  }

 private:
  using Float = AttentionTile::Float;
  using Side = AttentionTile::Side;
  using enum AttentionTile::Side;
  /// A vector for each of the thread's rows.
  using Rows = std::vector<Value>;

  static constexpr int kSegment = GpuAttentionLayout::kSegment;
  static constexpr int kQuad = GpuAttentionLayout::kQuad;
  static constexpr int kChain = math::attention::kChain;

  MemoryId declare(DType dtype, int size) { return w_.declare({kernel::Space::Shared, dtype, size}); }
  Value query_at(const Expr& row, const Expr& column) {
    return w_.index(row * (layout_.key_size() + kQuad) + column);
  }
  /// A row's padding holds its exponent and the sum of its weights.
  Value score_at(const Expr& row, const Expr& place) { return w_.index(row * (kSegment + kQuad) + place); }

  Rows variables(Value initial) {
    Rows rows(layout_.held);
    for (Value& row : rows) row = w_.variable(initial);
    return rows;
  }
  Rows zeroed(int lanes) { return variables(w_.constant({DType::Float32, lanes}, 0)); }

  /// The thread's columns of the values.
  [[nodiscard]] int columns() const { return layout_.value_vectors() * layout_.value_lanes(); }
  [[nodiscard]] Expr first_column(const Expr& vector) const {
    return (vector * layout_.width + member_) * layout_.value_lanes();
  }
  [[nodiscard]] Expr lanes_from(const Expr& first) const {
    return layout_.value_lanes() == 1 ? first : first + Writer::lane(layout_.value_lanes());
  }
  template <class Body>
  void for_each_vector(Value row, const Body& body) {
    const int lanes = layout_.value_lanes();
    for (int i = 0; i < layout_.value_vectors(); ++i)
      body(lanes_from(first_column(i)), w_.slice(row, i * lanes, lanes));
  }

  template <class Body>
  void for_own_share(int count, const Body& body) {
    w_.loop(divide_up(count, layout_.threads()), [&](const Expr& round) {
      const Expr i = round * layout_.threads() + thread_;
      w_.only_if(w_.below(i, count), [&] { body(i); });
    });
  }

  [[nodiscard]] bool is_split() const { return step_.part == AttentionStep::Part::Segments; }

  void stage_queries() {
    const int quads = layout_.key_size() / kQuad;
    for_own_share(layout_.grid.rows * quads, [&](const Expr& i) {
      w_.store(queries_, query_at(i / quads, i % quads * kQuad),
               tile_.query(i / quads, i % quads * kQuad + Writer::lane(kQuad)));
    });
  }

  /// One thread works out where a key lies, for all that read it.
  void locate_keys(const Expr& segment) {
    w_.barrier();
    for_own_share(kSegment, [&](const Expr& place) {
      const std::array<Expr, 2> starts = tile_.locate(segment, place);
      for (const Side side : {kKey, kValue}) {
        units_[side] = starts[side].is_multiple_of(kQuad) ? kQuad : 1;
        w_.store(starts_, w_.index(place + int{side} * kSegment), w_.index(starts[side] / units_[side]));
      }
      if (layout_.prefetches) tile_.prefetch(kKey, starts[kKey]);
    });
  }
  Expr start_of(Side side, const Expr& place) {
    const Value start = w_.load(starts_, w_.index(place + int{side} * kSegment));
    return w_.bind(start, std::int64_t{1} << 48) * units_[side];
  }

  /// Half of a segment's. Any earlier, they would push each other out of the cache.
  void prefetch_values(int first) {
    for_own_share(kSegment / 2,
                  [&](const Expr& place) { tile_.prefetch(kValue, start_of(kValue, first + place)); });
  }

  /// Puts these keys and columns in `piece_`, with rows of `stride`.
  void stage(Side side, const Expr& first_place, int keys, const Expr& first_column, int columns,
             int stride) {
    // The loads of a batch are in flight together.
    const int batch =
        std::min(layout_.unrolled * 2,
                 static_cast<int>(divide_up(std::int64_t{keys} * columns / kQuad, layout_.threads())));
    const int quads = columns / kQuad;
    const int count = keys * quads;
    w_.barrier();
    w_.loop(divide_up(count, std::int64_t{batch} * layout_.threads()), [&](const Expr& round) {
      std::vector<std::pair<Expr, Value>> fetched;
      for (int i = 0; i < batch; ++i) {
        const Expr quad = w_.clamp((round * batch + i) * layout_.threads() + thread_, count);
        const Expr column = quad % quads * kQuad;
        fetched.emplace_back(quad / quads * stride + column,
                             tile_.stored(side, start_of(side, first_place + quad / quads),
                                          first_column + column + Writer::lane(kQuad)));
      }
      for (int i = 0; i < batch; ++i) {
        w_.store(piece_, w_.index(fetched[i].first), fetched[i].second,
                 w_.below((round * batch + i) * layout_.threads() + thread_, count));
      }
    });
    w_.barrier();
  }

  void add(const Rows& sums, const Rows& terms) {
    for (int r = 0; r < layout_.held; ++r)
      w_.write(sums[r], w_.apply(Op::Add, {w_.read(sums[r]), w_.read(terms[r])}));
  }

  /// Adds the chain of the terms from `start` on to each row's sums. `left(row, i)` is four of a row's
  /// factors from term `i` on, and `right(i)` the vectors that they multiply.
  template <class Left, class Right>
  void add_chain(const Rows& sums, const Expr& start, const Left& left, const Right& right) {
    const Rows chains = zeroed(w_.type(sums.front()).lanes);
    const int unrolled = std::min(layout_.unrolled, kChain);
    w_.rolled_loop(kChain / unrolled, [&](const Expr& run) {
      for (int first = 0; first < unrolled; first += kQuad) {
        const Expr term = start + run * unrolled + first;
        const std::array<Value, kQuad> vectors = right(term);
        for (int r = 0; r < layout_.held; ++r) {
          const Value factors = left(first_row_ + r, term);
          Float chain(w_.read(chains[r]));
          for (int i = 0; i < kQuad; ++i)
            chain = fma(Float(w_.extract(factors, i)), Float(vectors[i]), chain);
          w_.write(chains[r], chain.value());
        }
      }
    });
    add(sums, chains);
  }

  /// The same for all the chains in `terms` terms.
  template <class Left, class Right>
  void add_chains(const Rows& sums, int terms, const Left& left, const Right& right) {
    const int together = std::clamp(layout_.unrolled, kChain, terms);
    w_.rolled_loop(terms / together, [&](const Expr& run) {
      for (int first = 0; first < together; first += kChain)
        add_chain(sums, run * together + first, left, right);
    });
  }

  void score() {
    using math::attention::kScoreBlock;
    const int keys = kSegment / layout_.width;
    const int stride = layout_.key_piece + kQuad;
    const Rows sums = zeroed(keys);
    const Rows blocks = zeroed(keys);
    const auto end_block = [&] {
      add(sums, blocks);
      for (const Value block : blocks) w_.write(block, w_.constant({DType::Float32, keys}, 0));
    };
    // Where shared memory is scarce, a block takes two pieces.
    const int span = std::min(layout_.key_piece, kScoreBlock);
    const int pieces = layout_.key_size() / layout_.key_piece;
    w_.rolled_loop(pieces, [&](const Expr& piece) {
      stage(kKey, 0, kSegment, piece * layout_.key_piece, layout_.key_piece, stride);
      if (layout_.prefetches) w_.only_if(w_.below(pieces - 1 - piece, 1), [&] { prefetch_values(0); });
      w_.rolled_loop(layout_.key_piece / span, [&](const Expr& part) {
        const Expr first = piece * layout_.key_piece + part * span;
        const auto left = [&](const Expr& row, const Expr& i) {
          return w_.load(queries_, query_at(row, first + i), kQuad);
        };
        add_chains(blocks, span, left, [&](const Expr& i) {
          std::array<std::vector<Value>, kQuad> columns;
          for (int key = 0; key < keys; ++key) {
            const Value quad =
                w_.load(piece_, w_.index((member_ + key * layout_.width) * stride + part * span + i), kQuad);
            for (int j = 0; j < kQuad; ++j) columns[j].push_back(w_.extract(quad, j));
          }
          std::array<Value, kQuad> vectors;
          for (int j = 0; j < kQuad; ++j) vectors[j] = w_.concat(columns[j]);
          return vectors;
        });
        w_.only_if(w_.below((first + span) % kScoreBlock, 1), end_block);
      });
    });
    if (layout_.key_size() % kScoreBlock != 0) end_block();
    for (int r = 0; r < layout_.held; ++r) {
      const Value row = w_.read(sums[r]);
      for (int key = 0; key < keys; ++key)
        w_.store(scores_, score_at(first_row_ + r, member_ + key * layout_.width), w_.extract(row, key));
    }
    w_.barrier();
  }

  void weigh(const Expr& segment) {
    constexpr int kFewestThreads = 8;
    const int threads = layout_.threads();
    const int subwarp = layout_.unrolled == kQuad ? kernel::kVirtualWarpSize
                                                  : std::clamp(threads / layout_.grid.rows, kFewestThreads,
                                                               kernel::kVirtualWarpSize);
    const Expr own = w_.bind(w_.index(thread_ % subwarp), subwarp);
    w_.rolled_loop(
        static_cast<int>(divide_up(std::int64_t{layout_.grid.rows} * subwarp, threads)),
        [&](const Expr& round) {
          // Threads without a row still take part in the shuffles.
          const Expr wanted = (round * threads + thread_) / subwarp;
          const Value has_row = w_.below(wanted, layout_.grid.rows);
          const Expr row = w_.clamp(wanted, layout_.grid.rows);
          Exprs places;
          std::vector<Value> scores;
          for (int first = 0; first < kSegment; first += subwarp)
            scores.push_back(w_.load(scores_, score_at(row, places.emplace_back(own + first)), 1, has_row));
          const auto [exponent, weights] = tile_.weigh(row, segment, places, scores, [&](Op op, Value value) {
            for (int distance = subwarp / 2; distance > 0; distance /= 2)
              value = w_.apply(op, {value, w_.warp_shuffle_xor(value, distance)});
            return value;
          });
          for (std::size_t i = 0; i < scores.size(); ++i)
            w_.store(scores_, score_at(row, places[i]), scores[i], has_row);
          w_.store(scores_, score_at(row, kSegment), w_.concat({exponent, weights}),
                   w_.both(has_row, w_.below(own, 1)));
        });
    w_.barrier();
  }

  Rows sum_values(const Expr& segment) {
    const int lanes = layout_.value_lanes();
    const int piece = std::max(layout_.value_piece, GpuAttentionLayout::kLeastValuePiece);
    Rows sums = zeroed(columns());
    tile_.for_each_run(segment, piece, [&](const Expr& first) {
      if (layout_.value_piece > 0) stage(kValue, first, piece, 0, layout_.value_size(), layout_.value_size());
      const auto left = [&](const Expr& row, const Expr& i) {
        return w_.load(scores_, score_at(row, first + i), kQuad);
      };
      add_chains(sums, piece, left, [&](const Expr& i) {
        std::array<Value, kQuad> vectors;
        for (int j = 0; j < kQuad; ++j) {
          const Expr key = i + j;
          std::vector<Value> parts(layout_.value_vectors());
          for (int v = 0; v < layout_.value_vectors(); ++v) {
            parts[v] = layout_.value_piece > 0
                           ? w_.load(piece_, w_.index(key * layout_.value_size() + first_column(v)), lanes)
                           : tile_.stored(kValue, start_of(kValue, first + key), lanes_from(first_column(v)));
          }
          vectors[j] = w_.concat(std::move(parts));
        }
        return vectors;
      });
    });
    for (Value& sum : sums) sum = w_.read(sum);
    return redone_if_nan(segment, sums);
  }

  /// The sums go through an array, so that a loop can run one copy of the careful code.
  Rows redone_if_nan(const Expr& segment, const Rows& sums) {
    const Value all = w_.concat(sums);
    const Value result = w_.variable(all);
    w_.when(w_.any_lane(is_nan(Float(all)).value()), [&] {
      const int lanes = layout_.value_lanes();
      const int vectors = layout_.value_vectors();
      const MemoryId redone = w_.declare({kernel::Space::Private, DType::Float32, w_.type(all).lanes});
      w_.rolled_loop(layout_.held * vectors, [&](const Expr& i) {
        const auto weight = [&](const Expr& place) {
          return w_.load(scores_, score_at(first_row_ + i / vectors, place));
        };
        w_.store(redone, w_.index(i * lanes),
                 tile_.sum_values_with_care(segment, lanes_from(first_column(i % vectors)), weight));
      });
      std::vector<Value> parts(sums.size() * vectors);
      for (int i = 0; i < std::ssize(parts); ++i) parts[i] = w_.load(redone, w_.index(i * lanes), lanes);
      w_.write(result, w_.concat(std::move(parts)));
    });
    Rows rows(sums.size());
    const Value checked = w_.read(result);
    for (int r = 0; r < layout_.held; ++r) rows[r] = w_.slice(checked, r * columns(), columns());
    return rows;
  }

  Writer& w_;
  const AttentionStep& step_;
  const GpuAttentionLayout& layout_;
  AttentionTile tile_;
  MemoryId queries_;
  /// A row's scores, which its weights then replace.
  MemoryId scores_;
  /// Some of the keys, or of the values.
  MemoryId piece_;
  /// Where each of the segment's keys starts, and then each value, in units that show their alignment.
  MemoryId starts_;
  std::array<int, 2> units_{};
  Expr thread_;
  /// Among the threads that have the same rows.
  Expr member_;
  Expr first_row_;
};

}  // namespace

Emitter gpu_attention(AttentionStep step, Planner& p) {
  if (step.part == AttentionStep::Part::Merge) return {};
  for (const int column : {step.key_column, step.value_column})
    expose_alignment(step.accesses, column, GpuAttentionLayout::kQuad, p.assumptions());
  const GpuAttentionLayout layout = choose_gpu_attention_layout(step, p);
  return [step = std::move(step), layout](Writer& w) {
    const kernel::Builder::FlushProof flush_proof(w);  // by attention's definition
    w.kernel().group_size = layout.threads();
    return GpuAttention(w, step, layout).run();
  };
}

}  // namespace samebits::schedule
