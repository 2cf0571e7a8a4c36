#include "fusion/products.h"

#include <algorithm>

#include "symbolic/indexing.h"

namespace samebits::fusion {

const char* product_obstacle(PlanBuilder& plan, graph::NodeId id, const Use& use) {
  const FusionBuilder& fusion = plan.fusion(use.step);
  const std::vector<graph::NodeId>& others = fusion.product_nodes();
  if (fusion.has_columns()) return "the kernel that needs it reduces";
  if (use.mask != kNoTerm) return "it is part of a concat";
  if (std::ranges::count(plan.needs(id).uses, use.step, &Use::step) > 1) {
    return "it is needed at more than one index";
  }
  if (others.size() > 1) return "the kernel that needs it has two products already";
  if (!others.empty() && !can_share_tiles(plan.graph()[others[0]], plan.graph()[id])) {
    return "the kernel that needs it has a product of other operands or sizes";
  }
  if (!fusion.product_loops(use.index, plan.graph()[id].shape)) {
    return "the kernel that needs it does not visit its rows and columns once each";
  }
  return nullptr;
}

void fuse_product(PlanBuilder& plan, graph::NodeId id, const Use& use) {
  using enum graph::QuantizedProduct::Position;
  const graph::Graph& graph = plan.graph();
  const graph::Node& node = graph[id];
  FusionBuilder& fusion = plan.fusion(use.step);
  std::vector<BufferId> buffers;
  for (const graph::NodeId input : node.inputs) {
    buffers.push_back(plan.dense_operand(input, node, use.step));
    fusion.await(input);
    fusion.add_magnitude(symbolic::product(graph[input].shape));
  }
  fusion.add_magnitude(symbolic::product(node.shape));

  const quantization::Format& format = node.as<graph::QuantizedProduct>()->format;
  const QuantizedProduct product{
      .term = use.term,
      .format = format,
      .k = graph[node.inputs[kCodes]].shape[2].constant().value() * format.block,
      .n = node.shape[1].constant().value(),
      .x_codes = buffers[kXCodes],
      .x_scales = buffers[kXScales],
      .x_sums = buffers[kXSums],
      .codes = buffers[kCodes],
      .scales = buffers[kScales],
      .experts = buffers.size() > kExperts ? std::optional(buffers[kExperts]) : std::nullopt,
  };
  fusion.add_product(id, product, fusion.product_loops(use.index, node.shape).value());
}

}  // namespace samebits::fusion
