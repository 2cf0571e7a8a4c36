// Quantised products on a GPU's integer matrix units. A workgroup multiplies a strip of a few panels by a
// tile of x's rows, in the stages of matrix_tiling.h. With few rows there are too few tiles to fill the
// device, so slices of the workgroup take different segments, whose sums the epilogue adds in order.

#include <algorithm>

#include "core/integers.h"
#include "core/text.h"
#include "kernel/matrix.h"
#include "schedule/accesses.h"
#include "schedule/matrix_stage.h"
#include "schedule/quantized_tile.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

using kernel::kVirtualWarpSize;
using quantization::kPanel;

class GpuQuantizedMatrixEmitter {
 public:
  GpuQuantizedMatrixEmitter(Writer& w, const Fusion& fusion, const MatrixTiling& tiling)
      : w_(w),
        fusion_(fusion),
        product_(fusion.products.front()),
        tiling_(tiling),
        segments_(product_),
        sums_(fusion, tiling_),
        shared_(w.declare({kernel::Space::Shared, DType::UInt32, sums_.end})),
        rounds_(divide_up(segments_.count, tiling_.slices)),
        segment_stages_(static_cast<int>(divide_up(segments_.longest, tiling_.blocks))) {}

  Scheduled emit() {
    w_.kernel().group_size = tiling_.slices * tiling_.slice_threads();
    w_.kernel().starts_early = w_.target().has_early_start;
    // Neighbouring workgroups take the same weights, which then come from the cache.
    const Expr x_rows = count_of(fusion_, fusion_.x_loops);
    const Expr tiles = symbolic::divide_up(x_rows, tiling_.rows);
    const std::int64_t panels = divide_up(product_.n, kPanel);
    const Expr workgroups = tiles * divide_up(panels, tiling_.warps);
    const Expr id = w_.workgroup(workgroups);
    const Expr thread = w_.thread();
    const auto named = [&](const Expr& value, const Expr& extent) {
      return extent == 1 ? 0 : w_.bind(w_.index(value), extent);
    };
    strip_ = named(id / tiles, divide_up(panels, tiling_.warps));
    const Expr warp = named(thread / kVirtualWarpSize % tiling_.warps, tiling_.warps);
    place_ = {.slice = named(thread / tiling_.slice_threads(), tiling_.slices),
              .warp = warp,
              .lane = named(thread % kVirtualWarpSize, kVirtualWarpSize),
              .first_x_row = named(id % tiles, tiles) * tiling_.rows,
              .x_rows = x_rows,
              .panel = w_.clamp(strip_ * tiling_.warps + warp, panels)};

    prefetch_weights();
    multiply();
    w_.barrier();
    finish(thread);
    return w_.finish(workgroups,
                     cat("a quantised product on matrix units, in tiles of ", tiling_.rows, " x ",
                         tiling_.warps * kPanel * sums_.products,
                         tiling_.slices > 1 ? cat(", ", tiling_.slices, " segments at a time") : ""));
  }

 private:
  using Sums = std::vector<Value>;  // a vector for each product

  /// Each slice takes a run of segments, one in each round.
  [[nodiscard]] Expr first_block(const Expr& step) const {
    return (place_.slice * rounds_ * segment_stages_ + step) * tiling_.blocks;
  }
  MatrixStage stage(const Expr& step) {
    const Expr number = step.constant() ? step : w_.bind(w_.index(step % tiling_.depth), tiling_.depth);
    return {w_, fusion_.products, tiling_, place_, shared_, number};
  }

  void prefetch_weights() {
    constexpr int kLineWords = 32;
    const int words = code_words(product_.format);
    const Expr first = (place_.panel * segments_.blocks + first_block(0)) * words + place_.lane * kLineWords;
    const std::int64_t wanted =
        std::min<std::int64_t>(tiling_.early_bytes / 4 / sums_.products, rounds_ * segments_.longest * words);
    for (const QuantizedProduct& product : fusion_.products) {
      for (int word = 0; word < wanted; word += kVirtualWarpSize * kLineWords)
        w_.prefetch(w_.words_of(product.codes), w_.index(first + word));
    }
  }

  void start_copies(const Expr& step) {
    const std::int64_t steps = rounds_ * segment_stages_;
    if (step.constant().value_or(0) < steps) {
      w_.only_if(w_.both(w_.below(step, steps), w_.below(first_block(step), segments_.blocks)),
                 [&] { stage(step).fill(first_block(step)); });
    }
    w_.copy_commit();
  }

  Sums zeroed() {
    const Value zeros =
        w_.constant({DType::Float32, tiling_.rows / kernel::kMatrixColumns * kernel::kMatrixSums}, 0);
    Sums variables(sums_.products);
    for (Value& variable : variables) variable = w_.variable(zeros);
    return variables;
  }

  void multiply() {
    for (int step = 0; step < tiling_.depth - 1; ++step) start_copies(step);
    const Sums totals = tiling_.slices == 1 ? zeroed() : Sums();
    w_.rolled_loop(static_cast<int>(rounds_), [&](const Expr& round) {
      const Sums partials = zeroed();
      w_.rolled_loop(segment_stages_,
                     [&](const Expr& i) { run_step(round * segment_stages_ + i, partials); });
      const Expr segment = place_.slice * rounds_ + round;
      if (tiling_.slices > 1)
        return w_.only_if(w_.below(segment, segments_.count), [&] { hand_over(segment, partials); });
      for (int i = 0; i < sums_.products; ++i)
        w_.write(totals[i], w_.apply(Op::Add, {w_.read(totals[i]), w_.read(partials[i])}));
    });
    if (tiling_.slices > 1) return;
    w_.barrier();
    hand_over(0, totals);
  }

  void run_step(const Expr& step, const Sums& partials) {
    w_.copy_wait(tiling_.depth - 2);
    // Past the barrier, every thread's copies into this stage have arrived, and the last stage is free.
    w_.barrier();
    start_copies(step + tiling_.depth - 1);
    const MatrixStage current = stage(step);
    const bool has_short_stage = segments_.blocks % tiling_.blocks != 0;
    const int together = has_short_stage ? 1 : tiling_.blocks;
    for (int first = 0; first < tiling_.blocks; first += together) {
      w_.only_if(w_.below(first_block(step) + first, segments_.blocks), [&] {
        for (int block = first; block < first + together; ++block) {
          for (int i = 0; i < sums_.products; ++i) {
            w_.write(partials[i],
                     add_block(w_, product_.format, current, place_.lane, i, block, w_.read(partials[i])));
          }
        }
      });
    }
  }

  void hand_over(const Expr& segment, const Sums& sums) {
    const Expr w_row = place_.warp * kPanel + place_.lane / 4 * 2;
    for (int i = 0; i < sums_.products; ++i) {
      const Value all = w_.bitcast(w_.read(sums[i]), DType::UInt32);
      for (int lane = 0; lane < w_.type(all).lanes; lane += kernel::kMatrixSums) {
        const Expr x_row = lane / kernel::kMatrixSums * kernel::kMatrixColumns + place_.lane % 4 * 2;
        for (const int next : {0, 1}) {
          w_.store(shared_, w_.index(sums_.at(segment, i, x_row + next, w_row)),
                   w_.permute(all, {lane + next, lane + next + 2}));
        }
      }
    }
  }

  /// The threads now lie along the rows of weights, as the results do in memory.
  void finish(const Expr& thread) {
    const int lanes = product_.n % 4 == 0 ? 4 : 1;
    const int vectors = tiling_.warps * kPanel / lanes;
    const int threads = w_.kernel().group_size;
    w_.loop(divide_up(tiling_.rows * vectors, threads), [&](const Expr& round) {
      const Expr point = round * threads + thread;
      const Expr row = point / vectors;
      const Expr vector = strip_ * vectors + point % vectors;
      const Value is_result =
          w_.both(w_.below(place_.first_x_row + row, place_.x_rows), w_.below(vector, product_.n / lanes));
      w_.only_if(w_.both(w_.below(row, tiling_.rows), is_result), [&] {
        std::vector<Value> products;
        for (int i = 0; i < sums_.products; ++i) {
          const Value total = w_.variable(w_.constant({DType::Float32, lanes}, 0));
          w_.loop(sums_.segments, [&](const Expr& segment) {
            const Value sum =
                w_.load(shared_, w_.index(sums_.at(segment, i, row, point % vectors * lanes)), lanes);
            w_.write(total, w_.apply(Op::Add, {w_.read(total), w_.bitcast(sum, DType::Float32)}));
          });
          products.push_back(w_.read(total));
        }
        run_epilogue(w_, fusion_, w_.bind(w_.index(place_.first_x_row + row), place_.x_rows),
                     w_.bind(w_.index(vector), product_.n / lanes) * lanes + Writer::lane(lanes), products);
      });
    });
  }

  Writer& w_;
  const Fusion& fusion_;
  const QuantizedProduct& product_;
  const MatrixTiling& tiling_;
  Segments segments_;
  SumsLayout sums_;
  MemoryId shared_;
  std::int64_t rounds_;
  int segment_stages_;
  Expr strip_;
  MatrixPlace place_;
};

}  // namespace

Emitter gpu_quantized_matrix(QuantizedFusion fusion, Planner& p) {
  // The rows of a tile share their weights, which those of different experts do not.
  if (!p.target().has_matrix_dot || fusion.products.front().experts) return {};
  const std::optional<MatrixTiling> tiling = choose_matrix_tiling(fusion, p);
  if (!tiling) return {};
  return [fusion = std::move(fusion), tiling = *tiling](Writer& w) {
    return GpuQuantizedMatrixEmitter(w, fusion, tiling).emit();
  };
}

}  // namespace samebits::schedule
