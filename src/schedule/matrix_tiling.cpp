#include "schedule/matrix_tiling.h"

#include <algorithm>

#include "core/integers.h"
#include "kernel/matrix.h"
#include "schedule/accesses.h"
#include "schedule/quantized_tile.h"

namespace samebits::schedule {
namespace {

class TilingChooser {
 public:
  TilingChooser(const Fusion& fusion, Planner& p)
      : fusion_(fusion),
        p_(p),
        target_(p.target()),
        format_(fusion.products.front().format),
        products_(static_cast<int>(fusion.products.size())),
        panels_(divide_up(fusion.products.front().n, quantization::kPanel)),
        x_rows_(bound_on_rows()) {}

  std::optional<MatrixTiling> choose() {
    choose_rows();
    choose_warps();
    tiling_.blocks = std::max(kLineCodes / format_.block, 1);
    if (!fits(&MatrixTiling::slices, 1)) return std::nullopt;
    choose_slices();
    choose_ring();
    if (target_.has_early_start) choose_early_start();
    return tiling_;
  }

 private:
  using Setting = int MatrixTiling::*;

  static constexpr int kLineCodes = 4 * kernel::kTileWords;
  static constexpr int kMostWarps = 8;
  /// From here on a product is bound by arithmetic, and a tile dot beats each warp loading x for itself.
  static constexpr int kManyRows = 32;

  /// A symbolic count is guarded to the next power of two.
  std::int64_t bound_on_rows() {
    constexpr int kPlenty = 512;  // more would change no choice
    const Expr count = count_of(fusion_, fusion_.x_loops);
    std::int64_t bound = kernel::kMatrixColumns;
    while (bound < kPlenty && p_.assumptions().less(bound, count)) bound *= 2;
    return std::max(bound, count.constant().value_or(0));
  }

  /// Whether a thread holds a second set of integer sums, beside its totals and partial sums.
  [[nodiscard]] bool has_two_sums() const { return format_.has_offset || format_.has_sub_scales(); }
  [[nodiscard]] std::int64_t warps_in_all(int rows) const { return divide_up(x_rows_, rows) * panels_; }
  [[nodiscard]] bool is_one_wave() const {
    return divide_up(x_rows_, tiling_.rows) * divide_up(panels_, tiling_.warps) <= target_.processor_count;
  }

  /// Whether this many workgroups fit on a multiprocessor, with one setting changed.
  [[nodiscard]] bool fits(Setting setting, int value, int workgroups = 1) const {
    MatrixTiling tried = tiling_;
    tried.*setting = value;
    // A thread takes up to four registers for each row of its tile, and at most 255.
    const int most_threads = std::clamp((16 << 10) / (tried.rows * products_), 256, target_.max_group_size);
    return tried.slices * tried.slice_threads() <= most_threads &&
           4 * SumsLayout(fusion_, tried).end * workgroups <= target_.max_shared_bytes;
  }
  void choose(std::string_view name, Setting setting, int preferred, std::vector<int> others) {
    tiling_.*setting =
        p_.choose(name, preferred, std::move(others), [&](int value) { return fits(setting, value); });
  }

  void choose_rows() {
    const int tallest = kernel::kMostTileColumns / products_;
    const int most = has_two_sums() ? tallest / 2 : tallest;
    // Short blocks are bound by their scaling, which gains more from a second workgroup than from a tall
    // tile.
    int rows =
        static_cast<int>(std::min<std::int64_t>(x_rows_, format_.block < kLineCodes ? tallest / 2 : most));
    while (rows > kManyRows && warps_in_all(rows) < std::int64_t{kMostWarps} / 2 * target_.processor_count)
      rows /= 2;
    tiling_.rows = p_.choose("rows", rows, powers_of_two(kernel::kMatrixColumns, most));
  }

  void choose_warps() {
    // With few workgroups, each multiprocessor gets one, which is as wide as that needs.
    const std::int64_t share = divide_up(warps_in_all(tiling_.rows), target_.processor_count);
    int warps = static_cast<int>(std::min<std::int64_t>({share, panels_, kMostWarps}));
    if (tiling_.rows >= kManyRows && warps > kernel::kTileWarps) {
      // Narrow workgroups wait for the matrix units at different times, and leave a smaller last wave.
      const bool is_narrow = tiling_.rows * products_ > kManyRows && x_rows_ > tiling_.rows &&
                             (has_two_sums() || (format_.block >= kLineCodes && share > kMostWarps));
      warps = is_narrow ? kernel::kTileWarps : kMostWarps;
    }
    tiling_.warps = p_.choose("warps", warps, powers_of_two(1, kMostWarps));
    if (target_.has_tile_dot && tiling_.warps % kernel::kTileWarps == 0)
      tiling_.uses_tile_dot = p_.choose_whether("tile_dot", tiling_.rows >= kManyRows);
  }

  void choose_slices() {
    constexpr int kEnoughWarps = 12;  // on a multiprocessor, to hide the latency of its arithmetic
    constexpr int kMostSlices = 32;
    const std::int64_t segments = Segments(fusion_.products.front()).count;
    std::vector<int> counts;
    int slices = 1;
    for (int count = 1; count <= std::min<std::int64_t>(segments, kMostSlices); ++count) {
      if (divide_up(segments, divide_up(segments, count)) != count) continue;  // fewer take as many rounds
      counts.push_back(count);
      const bool wants_more =
          slices * warps_in_all(tiling_.rows) < std::int64_t{kEnoughWarps} * target_.processor_count;
      if (wants_more && fits(&MatrixTiling::slices, count, is_one_wave() ? 1 : 4)) slices = count;
    }
    choose("slices", &MatrixTiling::slices, slices, std::move(counts));
  }

  void choose_ring() {
    constexpr int kMostDepth = 4;
    // A stage costs a barrier, which is much of its time if it has few rows and few words of each weight.
    constexpr int kFewestWords = 32;
    const int blocks = tiling_.blocks;
    const bool is_too_short = tiling_.rows < kManyRows && blocks * format_.words() < kFewestWords &&
                              fits(&MatrixTiling::blocks, 2 * blocks);
    choose("blocks", &MatrixTiling::blocks, is_too_short ? 2 * blocks : blocks, {blocks, 2 * blocks});

    // A second workgroup hides more than a deeper ring does.
    const int workgroups = !is_one_wave() && fits(&MatrixTiling::depth, 2, 2) ? 2 : 1;
    int depth = kMostDepth;
    while (!fits(&MatrixTiling::depth, depth, workgroups)) --depth;
    choose("depth", &MatrixTiling::depth, depth, {2, 3, 4, 6});
  }

  void choose_early_start() {
    constexpr int kEarlyBytes = 4096;  // about what memory delivers to each warp while x is rounded
    tiling_.early_bytes =
        p_.choose("early_bytes", x_rows_ <= tiling_.rows ? kEarlyBytes : 0, {0, kEarlyBytes});
    // Workgroups that start early go wherever there is room, and two on one multiprocessor take twice as
    // long.
    if (is_one_wave()) tiling_.fewest_shared_bytes = target_.max_shared_bytes / 2 + 1024;
  }

  const Fusion& fusion_;
  Planner& p_;
  const Target& target_;
  const quantization::Format& format_;
  int products_;
  std::int64_t panels_;
  std::int64_t x_rows_;
  MatrixTiling tiling_;
};

}  // namespace

StageLayout::StageLayout(const quantization::Format& format, int products, const MatrixTiling& tiling) {
  const auto next = [&](int size) {
    const Part part{end, size};
    end += size * tiling.depth * tiling.slices;
    return part;
  };
  // The tiles of x come first, since they must start at multiples of eight lines.
  x_codes = next(tiling.rows * tiling.blocks * format.block / 4);
  x_scales = next(tiling.rows * tiling.blocks);
  codes = next(tiling.warps * products * tiling.blocks * code_words(format));
  scales = next(tiling.warps * products * tiling.blocks * scale_words(format));
}

SumsLayout::SumsLayout(const Fusion& fusion, const MatrixTiling& tiling)
    : products(static_cast<int>(fusion.products.size())),
      rows(tiling.rows),
      stride(tiling.warps * quantization::kPanel + 4),  // so that the rows that a warp stores differ in bank
      segments(tiling.slices > 1 ? Segments(fusion.products.front()).count : 1) {
  const int stages = StageLayout(fusion.products.front().format, products, tiling).end;
  start = tiling.slices > 1 ? stages : 0;
  end = std::max<std::int64_t>(
      {start + segments * products * rows * stride, stages, tiling.fewest_shared_bytes / 4});
}

std::optional<MatrixTiling> choose_matrix_tiling(const Fusion& fusion, Planner& p) {
  return TilingChooser(fusion, p).choose();
}

}  // namespace samebits::schedule
