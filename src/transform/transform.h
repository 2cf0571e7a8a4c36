#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "core/dtypes.h"
#include "samebits/ops.h"
#include "trace/trace.h"

/// Each transform reads a Subgraph and calls ordinary operations, which run at once or join the current
/// trace. That is why they nest in any order, and why eager and compiled take the same steps.
namespace samebits::transform {

using trace::Equation;
using trace::Subgraph;

/// One for each of some values.
using Flags = std::vector<bool>;
/// Tangents or cotangents, where none stands for zeros. Those of narrow floats are float32.
using Changes = std::vector<std::optional<Array>>;

/// An equation, and the values of its inputs.
struct Site {
  const Subgraph& subgraph;
  const Equation& equation;
  const Arrays& inputs;

  [[nodiscard]] const graph::Node& input_node(std::size_t i) const {
    return subgraph.graph[equation.inputs[i]];
  }
  [[nodiscard]] const graph::Node& output_node(std::size_t i = 0) const {
    return subgraph.graph[equation.outputs[i]];
  }
  [[nodiscard]] Shape output_shape(std::size_t i = 0) const { return trace::dims_of(output_node(i).shape); }
};

// evaluate.cpp

Arrays evaluate(const Subgraph& subgraph, const Arrays& inputs);
Arrays evaluate(const Site& site);

// differentiate.cpp

Flags presence_of(const Changes& changes);
/// Which of the outputs depend on the `active` inputs through floats.
Flags active_outputs(const Subgraph& subgraph, const Flags& active);
/// The outputs and their tangents.
std::pair<Arrays, Changes> push_forward(const Subgraph& subgraph, const Arrays& inputs,
                                        const Changes& tangents);

/// An evaluation that keeps what reverse mode needs.
class Tape {
 public:
  Tape(std::shared_ptr<const Subgraph> subgraph, const Arrays& inputs, const Flags& active);

  [[nodiscard]] Arrays outputs() const;
  /// From the cotangents of the outputs to those of the inputs.
  [[nodiscard]] Changes pull_back(const Changes& cotangents) const;

 private:
  std::shared_ptr<const Subgraph> subgraph_;
  Flags is_active_;
  std::vector<std::optional<Array>> values_;
  /// By equation: for a loop, its carries before each step.
  std::vector<Arrays> histories_;
};

// The same for a function, whose captures are constants.
Changes push_forward(const ArrayFunction& f, const Arrays& inputs, const Changes& tangents);
Changes pull_back(const ArrayFunction& f, const Arrays& inputs, const Flags& active,
                  const Changes& cotangents);

// batch.cpp

/// Traces `f` for one member of a batch.
trace::Closure record_member(const ArrayFunction& f, const Arrays& inputs, const Flags& is_batched);
/// A batched value has the batch along its first axis. Inputs beyond the flags are not batched.
std::pair<Arrays, Flags> batch(const Subgraph& subgraph, const Arrays& inputs, const Flags& is_batched,
                               const Dim& size);
/// The same with every output batched.
Arrays batch_fully(const Subgraph& subgraph, const Arrays& inputs, const Flags& is_batched, const Dim& size);
Arrays batch_fully(const ArrayFunction& f, const Arrays& inputs, const Flags& is_batched, const Dim& size);

// What they share.

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class T>
std::vector<T> part(const std::vector<T>& all, std::size_t first, std::optional<std::size_t> count = {}) {
  const auto begin = all.begin() + static_cast<std::ptrdiff_t>(first);
  return {begin, count ? begin + static_cast<std::ptrdiff_t>(*count) : all.end()};
}

/// Gives each equation's outputs the values `step(equation, inputs)`, and returns those of the subgraph's. A
/// value is dropped after its last use.
template <class Value, class Step>
std::vector<Value> interpret(const Subgraph& subgraph, const std::vector<Value>& inputs, const Step& step) {
  std::vector<int> uses(subgraph.graph.nodes.size());
  for (const graph::NodeId id : subgraph.graph.outputs) ++uses[id];
  for (const Equation& equation : subgraph.equations) {
    for (const graph::NodeId id : equation.inputs) ++uses[id];
  }
  std::vector<std::optional<Value>> values(uses.size());
  const auto define = [&](const std::vector<graph::NodeId>& ids, const std::vector<Value>& given) {
    for (std::size_t i = 0; i < ids.size(); ++i) values[ids[i]] = given[i];
  };
  const auto use = [&](const std::vector<graph::NodeId>& ids) {
    std::vector<Value> used;
    used.reserve(ids.size());
    for (const graph::NodeId id : ids) {
      used.push_back(values[id].value());
      if (--uses[id] == 0) values[id].reset();
    }
    return used;
  };
  define(subgraph.inputs, inputs);
  for (const Equation& equation : subgraph.equations)
    define(equation.outputs, step(equation, use(equation.inputs)));
  return use(subgraph.graph.outputs);
}

/// `x` repeated along a new first axis.
Array spread(const Array& x, const Dim& size);
/// The change, or zeros in the type of the changes of `value`.
Array or_zeros(const std::optional<Array>& change, const Array& value);
/// As users see them: in the dtypes of the values, with zeros for none.
Arrays in_dtypes_of(const Arrays& values, const Changes& changes);
/// The other way. Throws unless they fit the values; `what` is such as "jvp: the tangents".
Changes as_changes(std::string_view what, const Arrays& given, const Arrays& values);

}  // namespace samebits::transform
