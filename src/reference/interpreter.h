#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"

/// The oracle: runs a graph one node at a time, and shares no code with fusion, scheduling or emitting.
namespace samebits::reference {

/// Row-major elements on the host.
struct Tensor {
  DType dtype = DType::Float32;
  std::vector<std::int64_t> shape{};
  std::vector<std::byte> bytes{};
};

/// Copies strided host elements. `first` points at element (0, ..., 0), and strides count elements.
Tensor gather_strided(const std::byte* first, DType dtype, std::span<const std::int64_t> shape,
                      std::span<const std::int64_t> strides);
/// The reverse.
void scatter_strided(const Tensor& tensor, std::byte* first, std::span<const std::int64_t> strides);

/// Runs a Call node on its inputs. Hand-written kernels have no meaning apart from their code.
using CallRunner = std::function<std::vector<Tensor>(const graph::Call&, std::span<const Tensor* const>)>;

/// Returns the graph's outputs. Skips nodes that no output needs, and frees each value after its last use.
std::vector<Tensor> interpret(const graph::Graph& graph, std::vector<Tensor> inputs, graph::Bindings bindings,
                              const CallRunner& run_call = {});

}  // namespace samebits::reference
