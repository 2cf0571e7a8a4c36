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
#include "schedule/attention_tile.h"
#include "schedule/gpu_limits.h"
#include "schedule/reducer.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

struct GpuAttentionLayout {
  static constexpr int kSegment = math::attention::kSegment;
  /// The elements that a thread moves at once. A row in shared memory is padded by as many, which puts
  /// neighbouring rows in different banks.
  static constexpr int kQuad = 4;

  graph::Attention::Sizes sizes;
  AttentionGrid grid{};
  /// The rows of a thread.
  int held = 1;
  /// The threads that have the same rows.
  int width = 1;
  /// The columns of the keys that are in shared memory together.
  int key_piece = math::attention::kScoreChain;
  /// The same for the keys of the values. With 0, each thread reads its own from their buffer.
  int value_piece = 0;
  /// The columns or keys of a chain that are one iteration of its loop.
  int unrolled = kQuad;
  int resident_groups = 0;

  [[nodiscard]] int threads() const { return grid.rows / held * width; }
  [[nodiscard]] int key_size() const { return static_cast<int>(divide_up(sizes.key, key_piece)) * key_piece; }
  /// A thread's neighbouring columns of the values.
  [[nodiscard]] int value_lanes() const {
    return std::min(power_of_two_above(static_cast<int>(divide_up(sizes.value, width))), kQuad);
  }
  [[nodiscard]] int value_vectors() const {
    return static_cast<int>(divide_up(sizes.value, std::int64_t{width} * value_lanes()));
  }
  [[nodiscard]] int value_size() const { return width * value_lanes() * value_vectors(); }
  [[nodiscard]] int piece_size() const {
    return std::max(kSegment * (key_piece + kQuad), value_piece * value_size());
  }
  [[nodiscard]] int shared_bytes() const {
    // The last terms are the pages, and room for emulated shuffles.
    return 4 * (grid.rows * (key_size() + kSegment + 2 * kQuad) + piece_size() + kSegment + 2 * threads());
  }
};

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
        pages_(declare(DType::Int32, kSegment)),
        thread_(w.thread()),
        member_(w.bind(w.index(thread_ % layout.width), layout.width)),
        first_row_(w.bind(w.index(thread_ / layout.width), layout.grid.rows / layout.held) * layout.held) {}

  Scheduled run() {
    w_.when(tile_.has_rows(), [&] {
      const int quads = layout_.key_size() / kQuad;
      for_own_share(layout_.grid.rows * quads, [&](const Expr& i) {
        w_.store(queries_, query_at(i / quads, i % quads * kQuad),
                 tile_.query(i / quads, i % quads * kQuad + Writer::lane(kQuad)));
      });
      const Rows exponents = variables(Float(math::attention::kLowestExponent).value());
      const Rows weights = variables(Float(0.0F).value());
      const Rows results = zeroed(columns());
      tile_.for_each_segment([&](const Expr& segment) {
        look_up_pages(segment);
        score(segment);
        weigh(segment);
        const Rows sums = sum_values(segment);
        for (int r = 0; r < layout_.held; ++r) {
          const Value totals = w_.load(scores_, score_at(first_row_ + r, kSegment), 2);
          const AttentionTile::Totals own{w_.extract(totals, 0), w_.extract(totals, 1)};
          if (step_.part == AttentionStep::Part::Segments) {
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
      for (int r = 0; r < layout_.held && step_.part == AttentionStep::Part::Whole; ++r) {
        for_each_vector(w_.read(results[r]), [&](const Expr& column, Value vector) {
          tile_.finish(first_row_ + r, column, vector, w_.read(weights[r]));
        });
      }
    });
    return AttentionTile::finish_kernel(
        w_, step_, layout_.grid,
        cat("in tiles of ", layout_.grid.rows, " rows and ", layout_.threads(), " threads"));
  }

 private:
  using Float = AttentionTile::Float;
  using Operand = AttentionTile::Operand;
  /// A vector for each of the thread's rows.
  using Rows = std::vector<Value>;

  static constexpr int kSegment = GpuAttentionLayout::kSegment;
  static constexpr int kQuad = GpuAttentionLayout::kQuad;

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

  void look_up_pages(const Expr& segment) {
    if (!step_.rules.is_paged()) return;
    w_.barrier();
    for_own_share(kSegment, [&](const Expr& place) {
      w_.store(pages_, w_.index(place),
               w_.cast(w_.index(tile_.page_of(tile_.key_at(segment, place))), DType::Int32));
    });
    w_.barrier();
  }

  Value fetch(Operand operand, const Expr& segment, const Expr& place, const Expr& column) {
    const Expr key = tile_.key_at(segment, place);
    const Expr page =
        step_.rules.is_paged() ? w_.bind(w_.load(pages_, w_.index(place)), step_.pages) : tile_.page_of(key);
    return tile_.stored(operand, page, key, column);
  }

  /// Puts these keys and columns in `piece_`, with rows of `stride`.
  void stage(Operand operand, const Expr& segment, const Expr& first_place, int keys,
             const Expr& first_column, int columns, int stride) {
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
        fetched.emplace_back(
            quad / quads * stride + column,
            fetch(operand, segment, first_place + quad / quads, first_column + column + Writer::lane(kQuad)));
      }
      for (int i = 0; i < batch; ++i) {
        w_.store(piece_, w_.index(fetched[i].first), fetched[i].second,
                 w_.below((round * batch + i) * layout_.threads() + thread_, count));
      }
    });
    w_.barrier();
  }

  /// Adds one chain to each row's sums. `left(row, i)` is four of a row's factors from term `i` on, and
  /// `right(i)` the vectors that they multiply.
  template <class Left, class Right>
  void add_chains(const Rows& sums, int length, const Left& left, const Right& right) {
    const Rows chains = zeroed(w_.type(sums.front()).lanes);
    const int unrolled = std::min(layout_.unrolled, length);
    w_.rolled_loop(length / unrolled, [&](const Expr& run) {
      for (int first = 0; first < unrolled; first += kQuad) {
        const std::array<Value, kQuad> vectors = right(run * unrolled + first);
        for (int r = 0; r < layout_.held; ++r) {
          const Value factors = left(first_row_ + r, run * unrolled + first);
          Float chain(w_.read(chains[r]));
          for (int i = 0; i < kQuad; ++i)
            chain = fma(Float(w_.extract(factors, i)), Float(vectors[i]), chain);
          w_.write(chains[r], chain.value());
        }
      }
    });
    for (int r = 0; r < layout_.held; ++r)
      w_.write(sums[r], w_.apply(Op::Add, {w_.read(sums[r]), w_.read(chains[r])}));
  }

  void score(const Expr& segment) {
    using math::attention::kScoreChain;
    const int keys = kSegment / layout_.width;
    const int stride = layout_.key_piece + kQuad;
    const Rows sums = zeroed(keys);
    w_.rolled_loop(layout_.key_size() / layout_.key_piece, [&](const Expr& piece) {
      stage(Operand::Keys, segment, 0, kSegment, piece * layout_.key_piece, layout_.key_piece, stride);
      w_.rolled_loop(layout_.key_piece / kScoreChain, [&](const Expr& chain) {
        const auto left = [&](const Expr& row, const Expr& i) {
          return w_.load(queries_, query_at(row, piece * layout_.key_piece + chain * kScoreChain + i), kQuad);
        };
        add_chains(sums, kScoreChain, left, [&](const Expr& i) {
          std::array<std::vector<Value>, kQuad> columns;
          for (int key = 0; key < keys; ++key) {
            const Value quad = w_.load(
                piece_, w_.index((member_ + key * layout_.width) * stride + chain * kScoreChain + i), kQuad);
            for (int j = 0; j < kQuad; ++j) columns[j].push_back(w_.extract(quad, j));
          }
          std::array<Value, kQuad> vectors;
          for (int j = 0; j < kQuad; ++j) vectors[j] = w_.concat(columns[j]);
          return vectors;
        });
      });
    });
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
    using math::attention::kValueChain;
    const int lanes = layout_.value_lanes();
    const int piece = std::max(layout_.value_piece, kValueChain);
    Rows sums = zeroed(columns());
    tile_.for_each_run(segment, piece, [&](const Expr& first) {
      if (layout_.value_piece > 0)
        stage(Operand::Values, segment, first, piece, 0, layout_.value_size(), layout_.value_size());
      w_.rolled_loop(piece / kValueChain, [&](const Expr& chain) {
        const auto left = [&](const Expr& row, const Expr& i) {
          return w_.load(scores_, score_at(row, first + chain * kValueChain + i), kQuad);
        };
        add_chains(sums, kValueChain, left, [&](const Expr& i) {
          std::array<Value, kQuad> vectors;
          for (int j = 0; j < kQuad; ++j) {
            const Expr key = chain * kValueChain + i + j;
            std::vector<Value> parts(layout_.value_vectors());
            for (int v = 0; v < layout_.value_vectors(); ++v) {
              parts[v] = layout_.value_piece > 0
                             ? w_.load(piece_, w_.index(key * layout_.value_size() + first_column(v)), lanes)
                             : fetch(Operand::Values, segment, first + key, lanes_from(first_column(v)));
            }
            vectors[j] = w_.concat(std::move(parts));
          }
          return vectors;
        });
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
  /// The page of each of the segment's keys.
  MemoryId pages_;
  Expr thread_;
  /// Among the threads that have the same rows.
  Expr member_;
  Expr first_row_;
};

}  // namespace

Emitter gpu_attention(AttentionStep step, Planner& p) {
  using Layout = GpuAttentionLayout;
  using math::attention::kScoreChain;
  using math::attention::kValueChain;
  constexpr int kMostRows = 64;
  constexpr int kMostHeld = 8;
  // For each multiprocessor, so that sequences of different lengths even out.
  constexpr int kEnoughWorkgroups = 32;

  if (step.part == AttentionStep::Part::Merge) return {};
  const Target& target = p.target();
  for (const int column : {step.key_column, step.value_column})
    expose_alignment(step.accesses, column, Layout::kQuad, p.assumptions());

  // Room for a second workgroup, where the device has that much.
  const int budget = std::max(p.shared_budget(), target.max_shared_bytes / 2 - 1024);
  const int most_threads = std::min(2 * kUsualWorkgroup, target.max_group_size);
  const bool unrolls = target.unroll_budget >= 1024;
  Layout layout{.sizes = step.rules.sizes};
  const auto with_rows = [&](int rows) {
    layout.grid.rows = rows;
    layout.held = std::min(rows, unrolls && rows > 16 ? kMostHeld : 4);
    layout.width = std::clamp(most_threads * layout.held / rows, 16, rows > 16 ? 32 : Layout::kSegment);
    return layout.shared_bytes() <= budget;
  };
  int rows = rows_for_a_sequence(step, 1, unrolls ? kMostRows : 16, p);
  while (rows > 1 && !with_rows(rows)) rows /= 2;
  with_rows(p.choose("rows", rows, powers_of_two(1, kMostRows), with_rows));

  const auto choose = [&](std::string_view name, int Layout::* setting, int preferred,
                          std::vector<int> others) {
    const auto fits = [&](int value) {
      Layout tried = layout;
      tried.*setting = value;
      const bool is_grid =
          setting == &Layout::held || (tried.threads() >= target.warp_size &&
                                       tried.threads() <= std::min(kLargestWorkgroup, target.max_group_size));
      return is_grid && tried.shared_bytes() <= target.max_shared_bytes;
    };
    layout.*setting = p.choose(name, preferred, std::move(others), fits);
  };
  const auto largest = [&](int Layout::* setting, int most, int least) {
    Layout tried = layout;
    for (tried.*setting = most; tried.*setting > least && tried.shared_bytes() > budget;) tried.*setting /= 2;
    return tried.*setting;
  };
  choose("held", &Layout::held, layout.held, powers_of_two(1, std::min(layout.grid.rows, kMostHeld)));
  choose("width", &Layout::width, layout.width, powers_of_two(16, Layout::kSegment));
  const int whole_key = std::max(power_of_two_above(layout.sizes.key), kScoreChain);
  choose("key_piece", &Layout::key_piece, largest(&Layout::key_piece, std::min(whole_key, 32), kScoreChain),
         powers_of_two(kScoreChain, std::min(whole_key, 128)));
  // A value that only one thread needs gains nothing from shared memory.
  const int value_piece =
      layout.held == layout.grid.rows ? 0 : largest(&Layout::value_piece, kValueChain, kValueChain / 2);
  choose("value_piece", &Layout::value_piece, value_piece < kValueChain ? 0 : value_piece, {0, 32, 64, 128});
  layout.unrolled = p.choose("unrolled", unrolls ? kScoreChain : Layout::kQuad, {4, 8, 16, 32});
  layout.resident_groups = p.choose("resident_groups", 0, {0, 2});
  choose_splits(layout.grid, step, kEnoughWorkgroups * power_of_two_below(target.processor_count), p);
  return [step = std::move(step), layout](Writer& w) {
    w.kernel().group_size = layout.threads();
    w.kernel().resident_groups = layout.resident_groups;
    return GpuAttention(w, step, layout).run();
  };
}

}  // namespace samebits::schedule
