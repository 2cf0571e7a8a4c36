#include "compiler/split_scans.h"

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

namespace samebits::compiler {
namespace {

using fusion::ScanStep;

/// Splitting reads the source twice, and starts two more kernels.
bool is_worth_splitting(const ScanStep& scan, const Target& target, symbolic::Assumptions& assumptions) {
  const std::int64_t longest_whole = std::int64_t{target.is_gpu() ? 32 : 1024} * ScanStep::kTileLength;
  const int enough_rows = target.is_gpu() ? target.processor_count : 4;
  return scan.columns == 1 && assumptions.less(longest_whole, scan.length) &&
         assumptions.less(scan.rows, enough_rows);
}

}  // namespace

void split_long_scans(fusion::Plan& plan, const Target& target, symbolic::Assumptions& assumptions) {
  using enum ScanStep::Part;
  for (fusion::Step& step : std::exchange(plan.steps, {})) {
    auto* scan = std::get_if<ScanStep>(&step.work);
    if (scan != nullptr && is_worth_splitting(*scan, target, assumptions)) {
      const auto one_to_a_tile = [&] {
        plan.buffers.push_back(
            {.dtype = plan.buffers[scan->source].dtype, .size = scan->rows * scan->tiles()});
        return static_cast<fusion::BufferId>(plan.buffers.size()) - 1;
      };
      const fusion::BufferId totals = one_to_a_tile();
      scan->carries = one_to_a_tile();
      scan->part = Tiles;
      plan.steps.push_back({ScanStep{scan->source, totals, scan->rows, scan->length, Totals},
                            step.operations,
                            {"each tile's total: the rows are too few to fill the device"}});
      plan.steps.push_back({ScanStep{totals, scan->carries, scan->rows, scan->tiles(), Carries},
                            step.operations,
                            {"the sum before each tile"}});
    }
    plan.steps.push_back(std::move(step));
  }
}

}  // namespace samebits::compiler
