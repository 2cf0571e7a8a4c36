// Quantised products on a CPU. A vector's lanes are the rows of a panel, and a workgroup multiplies a strip
// of a few panels by a band of x's rows:
//
//     for each segment
//       unpack the strip's segment into the cache      only if many rows will use it
//       for each register tile of the band's rows
//         add the tile's partial sums to the band's totals
//     run the epilogue on the totals
//
// With experts, it does that for each expert that the band names, on the rows that name it.

#include <algorithm>

#include "core/text.h"
#include "schedule/cpu_vectors.h"
#include "schedule/quantized_tile.h"
#include "schedule/schedules.h"

namespace samebits::schedule {
namespace {

using quantization::kPanel;

struct CpuQuantized {
  /// Of each product, in a strip.
  int panels = 1;
  /// In a register tile.
  int rows = 1;
  /// In a band.
  int tiles = 1;
  bool unpacks_once = false;
  int prefetch_lines = 0;
};

/// A segment of a strip, unpacked into the workgroup's memory in the order in which a tile reads it.
class UnpackedWeights final : public TileWeights {
 public:
  /// Emits the loop that unpacks.
  UnpackedWeights(Writer& w, const QuantizedProduct& product, const StoredWeights& stored,
                  const Expr& segment)
      : w_(w),
        format_(product.format),
        columns_(stored.columns()),
        sub_scales_(format_.has_sub_scales() ? quantization::kChunk / format_.sub_block : 0),
        per_chunk_(quantization::kQuadsPerChunk + sub_scales_ + (format_.has_sub_minima() ? 1 : 0)),
        per_block_(format_.chunks() * per_chunk_ + format_.scale_count()) {
    const Segments segments(product);
    memory_ =
        w.declare({kernel::Space::Shared, DType::UInt32, segments.longest * per_block_ * columns_ * kPanel});
    w.loop(segments.length(w, segment), segments.longest, [&](const Expr& block) {
      w.loop(format_.chunks(), [&](const Expr& number) { unpack(stored, {block, number}); });
      for (int column = 0; column < columns_; ++column) {
        for (int which = 0; which < format_.scale_count(); ++which)
          put(column, scale_slot(block, which), stored.scale(column, block, which));
      }
    });
  }

  [[nodiscard]] int columns() const override { return columns_; }
  [[nodiscard]] Value quad(int column, const WeightChunk& chunk, int j) const override {
    return get(column, slot(chunk, j), DType::UInt32);
  }
  [[nodiscard]] Value sub_scale(int column, const WeightChunk& chunk, int i) const override {
    return get(column, slot(chunk, quantization::kQuadsPerChunk + i), DType::Int32);
  }
  [[nodiscard]] Value sub_minimum(int column, const WeightChunk& chunk) const override {
    return get(column, slot(chunk, per_chunk_ - 1), DType::Float32);
  }
  [[nodiscard]] Value scale(int column, const Expr& block, int which) const override {
    return get(column, scale_slot(block, which), DType::Float32);
  }
  void prefetch(const WeightChunk& /*chunk*/) const override {}

 private:
  void unpack(const StoredWeights& stored, const WeightChunk& chunk) const {
    stored.prefetch(chunk);
    for (int column = 0; column < columns_; ++column) {
      // All the loads come first, since LLVM cannot tell that the stores leave them alone.
      std::vector<Value> values;
      values.reserve(per_chunk_);
      for (int j = 0; j < quantization::kQuadsPerChunk; ++j) values.push_back(stored.quad(column, chunk, j));
      for (int i = 0; i < sub_scales_; ++i) values.push_back(stored.sub_scale(column, chunk, i));
      if (format_.has_sub_minima()) values.push_back(stored.sub_minimum(column, chunk));
      for (int i = 0; i < per_chunk_; ++i) put(column, slot(chunk, i), values[i]);
    }
  }

  [[nodiscard]] Expr slot(const WeightChunk& chunk, int i) const {
    return chunk.block * per_block_ + chunk.number * per_chunk_ + i;
  }
  [[nodiscard]] Expr scale_slot(const Expr& block, int which) const {
    return slot({block, format_.chunks()}, which);
  }
  [[nodiscard]] Value address(int column, const Expr& slot) const {
    return w_.index((slot * columns_ + column) * kPanel);
  }
  void put(int column, const Expr& slot, Value value) const {
    w_.store(memory_, address(column, slot), w_.bitcast(value, DType::UInt32));
  }
  [[nodiscard]] Value get(int column, const Expr& slot, DType dtype) const {
    return w_.bitcast(w_.load(memory_, address(column, slot), kPanel), dtype);
  }

  Writer& w_;
  quantization::Format format_;
  int columns_;
  // Counts of vectors, for one column.
  int sub_scales_;
  int per_chunk_;
  int per_block_;
  MemoryId memory_;
};

class CpuQuantizedEmitter {
 public:
  CpuQuantizedEmitter(Writer& w, const Fusion& fusion, const CpuQuantized& config)
      : w_(w),
        fusion_(fusion),
        product_(fusion.products.front()),
        config_(config),
        x_rows_(count_of(fusion, fusion.x_loops)),
        panels_(symbolic::divide_up(product_.n, kPanel)),
        columns_(config.panels * static_cast<int>(fusion.products.size())),
        band_rows_(config.tiles * config.rows) {}

  Scheduled emit() {
    const Expr strips = symbolic::divide_up(panels_, config_.panels);
    const Expr workgroups = strips * symbolic::divide_up(x_rows_, band_rows_);
    const Expr id = w_.workgroup(workgroups);
    strip_ = id % strips;
    const Piece band{x_rows_, band_rows_, id / strips};
    product_.experts ? multiply_by_experts(band) : multiply_band(band);
    return w_.finish(workgroups,
                     cat("a quantised product, in tiles of ", config_.rows, " x ", columns_ * kPanel,
                         config_.unpacks_once ? ", on weights unpacked into the cache" : ""));
  }

 private:
  /// The rows of x in a register tile.
  using RowsOf = std::function<Expr(const Expr& tile, const Expr& row)>;

  void multiply_band(const Piece& band) {
    // The last tile is moved back to end with x, so that a tile's rows are always neighbours.
    multiply(0, band.length(w_, config_.rows), [&](const Expr& tile, const Expr& row) {
      return w_.clamp(band.start() + tile * config_.rows, x_rows_ - (config_.rows - 1)) + row;
    });
  }

  void multiply_by_experts(const Piece& band) {
    const MemoryId experts = w_.memory_of(*product_.experts);
    const MemoryId members = w_.declare({kernel::Space::Private, DType::Int64, band_rows_});
    const MemoryId is_done = w_.declare({kernel::Space::Private, DType::Bool, band_rows_});
    const Expr length = band.length(w_);
    const auto expert_of = [&](const Expr& row) { return w_.load(experts, w_.index(band.start() + row)); };
    const auto mark = [&](const Expr& row, int done) {
      w_.store(is_done, w_.index(row), w_.constant({DType::Bool}, done));
    };

    w_.loop(length, band_rows_, [&](const Expr& row) { mark(row, 0); });
    w_.loop(length, band_rows_, [&](const Expr& first) {
      w_.when(w_.apply(Op::Not, {w_.load(is_done, w_.index(first))}), [&] {
        const Value expert = expert_of(first);
        const Value found = w_.variable(w_.index(0));
        w_.loop(length, band_rows_, [&](const Expr& row) {
          w_.when(w_.apply(Op::Equal, {expert_of(row), expert}), [&] {
            w_.store(members, w_.read(found), w_.index(band.start() + row));
            w_.write(found, w_.apply(Op::Add, {w_.read(found), w_.index(1)}));
            mark(row, 1);
          });
        });
        const Expr count = w_.bind(w_.read(found), band_rows_ + 1);
        multiply(w_.bind(expert, expert_count(product_, w_.buffer(product_.codes))),
                 symbolic::divide_up(count, config_.rows), [&](const Expr& tile, const Expr& row) {
                   const Value member =
                       w_.apply(Op::Minimum, {w_.index(tile * config_.rows + row), w_.index(count - 1)});
                   return w_.bind(w_.load(members, member), x_rows_);
                 });
      });
    });
  }

  Expr panel(const Expr& number) { return w_.clamp(strip_ * config_.panels + number, panels_); }

  void multiply(const Expr& expert, const Expr& tiles, const RowsOf& rows_of) {
    std::vector<WeightColumn> columns;
    for (const QuantizedProduct& product : fusion_.products) {
      for (int i = 0; i < config_.panels; ++i) columns.push_back({&product, expert, panel(i), 0});
    }
    const int per_tile = config_.rows * columns_;
    const MemoryId totals =
        w_.declare({kernel::Space::Shared, DType::Float32, std::int64_t{config_.tiles} * per_tile * kPanel});
    const auto total = [&](const Expr& tile, const Expr& i) {
      return w_.index((tile * per_tile + i) * kPanel);
    };
    w_.loop(tiles * per_tile, config_.tiles * per_tile,
            [&](const Expr& i) { w_.store(totals, total(0, i), w_.constant({DType::Float32, kPanel}, 0)); });

    w_.loop(Segments(product_).count, [&](const Expr& segment) {
      const auto add_tiles = [&](const TileWeights& weights) {
        w_.loop(tiles, config_.tiles, [&](const Expr& tile) {
          Exprs rows;
          for (int row = 0; row < config_.rows; ++row) rows.push_back(rows_of(tile, row));
          const std::vector<Value> partials = multiply_segment(w_, product_, weights, kPanel, rows, segment);
          for (int i = 0; i < per_tile; ++i) {
            const Value at = total(tile, i);
            w_.store(totals, at, w_.apply(Op::Add, {w_.load(totals, at, kPanel), partials[i]}));
          }
        });
      };
      const StoredWeights stored(w_, columns, kPanel, segment, config_.prefetch_lines);
      config_.unpacks_once ? add_tiles(UnpackedWeights(w_, product_, stored, segment)) : add_tiles(stored);
    });

    w_.loop(tiles * config_.rows, band_rows_, [&](const Expr& row) {
      const Expr x_row = rows_of(row / config_.rows, row % config_.rows);
      w_.loop(config_.panels, [&](const Expr& number) {
        std::vector<Value> products;
        for (int first = 0; first < columns_; first += config_.panels)
          products.push_back(w_.load(totals, total(0, row * columns_ + first + number), kPanel));
        run_epilogue(w_, fusion_, x_row, panel(number) * kPanel + Writer::lane(kPanel), products);
      });
    });
  }

  Writer& w_;
  const Fusion& fusion_;
  const QuantizedProduct& product_;
  CpuQuantized config_;
  Expr x_rows_;
  Expr panels_;
  int columns_;
  int band_rows_;
  Expr strip_;
};

/// The panels of integer sums that a tile can hold, and leave registers for its operands.
int panels_in_registers(const Target& target) {
  return register_count(target) / 2 * target.vector_bytes / kCacheLine;
}

}  // namespace

Emitter cpu_quantized(QuantizedFusion fusion, Planner& p) {
  // From this many rows on, unpacking once saves more than the trip through the cache costs.
  constexpr int kManyRows = 32;
  constexpr int kBandRows = 512;
  constexpr int kPrefetchLines = 64;
  // One row is bound by memory, which more streams only slow.
  constexpr int kPanelsForOneRow = 2;

  const QuantizedProduct& product = fusion.products.front();
  const int products = static_cast<int>(fusion.products.size());
  const Expr x_rows = count_of(fusion, fusion.x_loops);
  const Expr experts = expert_count(product, p.buffer(product.codes));
  const auto has_rows = [&](int rows) {
    return rows == 1 || p.assumptions().at_most(experts * rows, x_rows);
  };

  CpuQuantized config;
  config.unpacks_once = p.choose_whether("unpacks_once", has_rows(kManyRows));
  const int room = std::max(panels_in_registers(p.target()) / products, 1);
  int rows = std::min(room, 4);
  while (!has_rows(rows)) rows /= 2;
  config.rows = p.choose("rows", rows, {1, 2, 3, 4, 6, 8, 12}, [&](int count) {
    return count == 1 || product.experts || p.assumptions().at_most(count, x_rows);
  });
  const int panels = static_cast<int>(std::min<std::int64_t>(
      {std::max(room / config.rows, 1), (config.rows == 1 ? kPanelsForOneRow : 4) / products,
       (product.n + kPanel - 1) / kPanel}));
  config.panels = p.choose("panels", panels, {1, 2, 3, 4});
  const int band = p.choose("band", config.unpacks_once || product.experts ? kBandRows : kManyRows,
                            {kManyRows, 128, 256, kBandRows});
  config.tiles = static_cast<int>(
      (std::min<std::int64_t>(band, x_rows.constant().value_or(band)) + config.rows - 1) / config.rows);
  config.tiles = std::max(config.tiles, 1);
  config.prefetch_lines = p.choose("prefetch", kPrefetchLines, {0, 16, 32, 64, 128});
  return [fusion = std::move(fusion), config](Writer& w) {
    return CpuQuantizedEmitter(w, fusion, config).emit();
  };
}

}  // namespace samebits::schedule
