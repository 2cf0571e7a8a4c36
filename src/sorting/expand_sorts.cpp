#include "sorting/expand_sorts.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/rewrite.h"
#include "kernel/custom_kernel.h"
#include "recorder/recorder.h"
#include "sorting/kernels.h"

namespace samebits::sorting {
namespace {

using graph::NodeId;
using kernel::CustomKernel;
using symbolic::Expr;
using symbolic::Exprs;
using KernelRef = std::shared_ptr<const CustomKernel>;

/// The workgroups that a multiprocessor runs at once, which leaves each thread 128 registers.
constexpr int kResidentGroups = 2;

/// Insertion pays where a row has this many elements for each that is kept.
constexpr int kLengthPerInserted = 8;

/// Wider digits spare a CPU a quarter of its passes, once a chunk has many elements for each digit.
constexpr int kWideDigitBits = 11;
constexpr int kLengthForWideDigits = 1 << 22;

Radix radix_for(const Target& target) {
  if (!target.is_gpu()) return {.digit_bits = 8, .threads = 1, .tile = 16'384};
  // Ranking by 8 bits takes all of WebGPU's shared memory, and a little more.
  if (target.max_shared_bytes <= 16 << 10) return {.digit_bits = 7, .threads = 128, .tile = 1024};
  return {.digit_bits = 8, .threads = 256, .tile = 4096};
}

/// About how many chunks long rows are cut into. Each reads the counts of all in its row, so they are only
/// enough to fill the device.
int chunks_for(const Target& target) {
  return target.is_gpu() ? std::max(kResidentGroups * target.processor_count, 128) : 64;
}

class Expansion {
 public:
  Expansion(graph::Graph& graph, const graph::Node& node, const Target& target)
      : graph_(graph),
        node_(node),
        target_(target),
        input_(node.inputs[0]),
        order_{graph[input_].dtype, node.as<graph::Sort>()->is_descending,
               node.as<graph::Sort>()->gives_positions},
        kernels_(target.is_gpu() ? gpu_radix_kernels(order_.dtype) : cpu_radix_kernels(order_.dtype)),
        radix_(radix_for(target)),
        rows_(symbolic::product(std::span(node.shape).first(node.shape.size() - 1))),
        length_(graph[input_].shape.back()),
        count_(node.shape.back()) {}

  NodeId expand(symbolic::Assumptions& assumptions) {
    return bit_width(order_.dtype) == 64 ? expand<std::uint64_t>(assumptions)
                                         : expand<std::uint32_t>(assumptions);
  }

 private:
  template <class Word>
  NodeId expand(symbolic::Assumptions& assumptions) {
    const bool is_cpu = !target_.is_gpu();
    if (is_cpu && count_ != length_ && assumptions.at_most(count_, kMostInserted) &&
        assumptions.at_most(count_ * kLengthPerInserted, length_)) {
      return in_one_launch(
          record("sort_by_insertion", 1, kLongestShortRow, [&] { select_by_insertion<Word>(order_); }),
          rows_);
    }
    if (assumptions.at_most(length_, kLongestShortRow)) {
      const auto body =
          is_cpu && assumptions.less(4, length_) ? sort_short_rows<Word, 16> : sort_short_rows<Word, 1>;
      return in_one_launch(
          record("sort_short_rows", is_cpu ? 1 : kLongestShortRow, kLongestShortRow, [&] { body(order_); }),
          divide_up(rows_, kLongestShortRow / length_));
    }
    if (assumptions.less(radix_.tile, length_)) {
      if (is_cpu && bit_width(order_.dtype) >= 32 && assumptions.at_most(kLengthForWideDigits, length_))
        radix_.digit_bits = kWideDigitBits;
      return in_passes();
    }
    // A GPU works on the whole tile, however little of it the row fills.
    while (!is_cpu && assumptions.at_most(length_, radix_.tile / 2)) radix_.tile /= 2;
    return in_one_launch(record("radix_sort_tiles", radix_.threads, radix_.tile / 4,
                                [&] { kernels_.sort_tiles(order_, radix_); }),
                         rows_);
  }

  NodeId in_one_launch(const KernelRef& kernel, const Expr& groups) {
    return call(kernel, groups, {input_}, {length_, count_}, node_.shape)[0];
  }

  NodeId in_passes() {
    const Exprs shape = graph_[input_].shape;
    const Expr tiles_in_row = divide_up(length_, radix_.tile);
    const Expr tiles = divide_up(rows_ * tiles_in_row, chunks_for(target_));
    const Expr chunks = rows_ * divide_up(tiles_in_row, tiles);

    const KernelRef count = record("radix_sort_count", radix_.threads, radix_.tile,
                                   [&] { kernels_.count_digits(order_, radix_); });
    const auto mover = [&](bool is_first) {
      return record("radix_sort_move", radix_.threads, radix_.tile,
                    [&] { kernels_.move_by_digit(order_, radix_, is_first); });
    };
    const KernelRef first_move = mover(true);
    const KernelRef later_move = order_.gives_positions ? mover(false) : first_move;

    std::vector<NodeId> arrays{input_};  // the elements, and then any positions
    for (int shift = 0; shift < bit_width(order_.dtype); shift += radix_.digit_bits) {
      const Exprs numbers{length_, tiles, shift};
      const NodeId counts = call(count, chunks, {arrays[0]}, numbers, {chunks, radix_.digits()})[0];
      arrays.insert(arrays.begin() + 1, counts);
      arrays = call(shift == 0 ? first_move : later_move, chunks, arrays, numbers, shape);
    }
    if (count_ == length_) return arrays.back();
    const graph::Window leading{Exprs(shape.size(), 0), std::vector<std::int64_t>(shape.size(), 1)};
    return graph_.add({graph::Slice{leading}, node_.dtype, node_.shape, {arrays.back()}});
  }

  /// `elements` is roughly how many a workgroup takes.
  static KernelRef record(const char* name, int threads, int elements, const std::function<void()>& body) {
    constexpr int kWorkPerElement = 64;
    CustomKernel kernel = lang::record_kernel({.group_size = threads, .name = name}, body);
    kernel.known_work = elements * kWorkPerElement;
    if (threads > 1) kernel.code.resident_groups = kResidentGroups;
    return std::make_shared<const CustomKernel>(std::move(kernel));
  }

  /// Gives the kernel's outputs, which all have this shape.
  std::vector<NodeId> call(const KernelRef& kernel, const Expr& groups, const std::vector<NodeId>& inputs,
                           const Exprs& numbers, const Exprs& shape) {
    graph::Call launch{kernel, {}, {}, groups};
    auto number = numbers.begin();
    for (const auto [source, index] : kernel->parameters) {
      if (source == CustomKernel::Parameter::Source::Argument) {
        launch.parameters.emplace_back(DType::Int32, *number++);
        continue;
      }
      const CustomKernel::Buffer& buffer = kernel->buffers[index];
      if (buffer.is_output) launch.outputs.emplace_back(buffer.dtype, shape);
      launch.parameters.emplace_back(
          DType::Int32, symbolic::product(buffer.is_output ? shape : graph_[inputs[buffer.position]].shape));
    }
    const NodeId id = graph_.add({launch, DType::Bool, {}, inputs});
    std::vector<NodeId> results(launch.outputs.size());
    for (int i = 0; i < std::ssize(results); ++i)
      results[i] = graph_.add({graph::Result{i}, launch.outputs[i].first, shape, {id}});
    return results;
  }

  graph::Graph& graph_;
  const graph::Node& node_;
  const Target& target_;
  NodeId input_;
  Order order_;
  RadixKernels kernels_;
  Radix radix_;
  Expr rows_;
  Expr length_;
  Expr count_;
};

}  // namespace

void expand_sorts(graph::Graph& graph, const Target& target, symbolic::Assumptions& assumptions) {
  if (std::ranges::none_of(graph.nodes, &graph::Node::is<graph::Sort>)) return;
  // The last pass of an argsort leaves a Result that nothing reads.
  graph = graph::remove_dead_nodes(graph::rewrite(graph, [&](graph::Graph& result, graph::Node node, NodeId) {
    return node.is<graph::Sort>() ? Expansion(result, node, target).expand(assumptions)
                                  : result.add(std::move(node));
  }));
}

}  // namespace samebits::sorting
