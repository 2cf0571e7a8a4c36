#include "graph/passes/split_attention.h"

#include "math/attention.h"

namespace samebits::graph {

void split_attention(Graph& graph, const Target& target, symbolic::Assumptions& assumptions) {
  // The rows of the result that keep a multiprocessor, or a CPU's threads, busy.
  constexpr int kEnoughRows = 64;
  // Segments of the sums that may wait for the merge; 256 MiB at the usual head size.
  constexpr std::int64_t kMostPartials = 1 << 19;
  // On a CPU, fewer keys take less time than starting a second kernel.
  const int fewest_keys = math::attention::kSegment * (target.is_gpu() ? 1 : 4);

  for (Node& node : graph.nodes) {
    auto* attention = std::get_if<Attention>(&node.operation);
    if (attention == nullptr) continue;
    const Expr rows = symbolic::product(std::span(node.shape).first(node.shape.size() - 1));
    const Expr keys = attention->capacity(Site(graph, node));
    attention->is_split = assumptions.at_most(rows, kEnoughRows * target.processor_count) &&
                          assumptions.less(fewest_keys, keys) &&
                          assumptions.less(rows * keys, kMostPartials * math::attention::kSegment);
  }
}

}  // namespace samebits::graph
