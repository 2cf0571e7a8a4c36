// Forward and reverse mode over a Subgraph, and the rules that users give.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/overloaded.h"
#include "transform/derivatives.h"
#include "transform/loops.h"

namespace samebits::transform {
namespace {

using graph::NodeId;

template <class T>
std::vector<T> pick(const std::vector<T>& all, const std::vector<NodeId>& ids) {
  std::vector<T> picked;
  picked.reserve(ids.size());
  for (const NodeId id : ids) picked.push_back(all[id]);
  return picked;
}

Arrays values_at(const Changes& values, const std::vector<NodeId>& ids) {
  Arrays arrays;
  arrays.reserve(ids.size());
  for (const NodeId id : ids) arrays.push_back(values[id].value());
  return arrays;
}

bool any_of(const Flags& flags) { return std::find(flags.begin(), flags.end(), true) != flags.end(); }

Flags active_outputs_of(const Subgraph& subgraph, const Equation& equation, const Flags& active) {
  Flags outputs(equation.outputs.size());
  const auto* operation = std::get_if<graph::Operation>(&equation.operation);
  if (!any_of(active) || std::holds_alternative<trace::StopGradient>(equation.operation) ||
      (operation != nullptr && is_piecewise_constant(*operation))) {
    return outputs;
  }
  if (const auto* loop = std::get_if<trace::Loop>(&equation.operation))
    return loop_activity(*loop, active).outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = is_float(subgraph.graph[equation.outputs[i]].dtype);
  return outputs;
}

/// By node.
Flags activity(const Subgraph& subgraph, const Flags& active) {
  Flags is_active(subgraph.graph.nodes.size());
  for (std::size_t i = 0; i < active.size(); ++i)
    is_active[subgraph.inputs[i]] = active[i] && is_float(subgraph.graph[subgraph.inputs[i]].dtype);
  for (const Equation& equation : subgraph.equations) {
    const Flags outputs = active_outputs_of(subgraph, equation, pick(is_active, equation.inputs));
    for (std::size_t i = 0; i < outputs.size(); ++i) is_active[equation.outputs[i]] = outputs[i];
  }
  return is_active;
}

Arrays primals_of(const trace::Custom& custom, const Arrays& inputs, const Flags& active) {
  if (any_of(part(active, custom.arguments))) {
    fail<TypeError>(
        "a function with a custom derivative captures a value that is being differentiated; make it an "
        "argument");
  }
  return part(inputs, 0, custom.arguments);
}

/// Whether an operation may be linear in the inputs that are `active`, of which there are some.
bool may_be_linear(const graph::Operation& operation, const Flags& active) {
  if (const auto* reduce = std::get_if<graph::Reduce>(&operation)) return reduce->op == Op::Add;
  if (std::holds_alternative<graph::Product>(operation)) return !active[0] || !active[1];
  const auto* elementwise = std::get_if<graph::Elementwise>(&operation);
  if (elementwise == nullptr) return !std::holds_alternative<graph::Sort>(operation);
  switch (elementwise->op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Negative:
    case Op::Cast:
    case Op::Where: return true;
    case Op::Multiply:
    case Op::Fma: return !active[0] || !active[1];
    case Op::Divide: return !active[1];
    default: return false;
  }
}

void require_linear(const Subgraph& jvp, const Flags& active) {
  const Flags is_active = activity(jvp, active);
  for (const Equation& equation : jvp.equations) {
    const auto* operation = std::get_if<graph::Operation>(&equation.operation);
    const Flags inputs = pick(is_active, equation.inputs);
    if (operation == nullptr || !any_of(inputs) || may_be_linear(*operation, inputs)) continue;
    fail<TypeError>("a custom jvp must be linear in the tangents to serve in reverse mode, but its ",
                    std::visit([](const auto& node) { return std::string(node.name()); }, *operation),
                    " is not; use a custom vjp");
  }
}

Changes pull_back_closure(const trace::Closure& closure, const Arrays& inputs, const Flags& active,
                          const Changes& cotangents) {
  const auto& [body, captures] = closure;
  return part(Tape(body, joined(inputs, captures), active).pull_back(cotangents), 0, inputs.size());
}

Changes custom_tangents(const trace::Custom& custom, const Site& site, const Arrays& outputs,
                        const Changes& tangents) {
  const Arrays primals = primals_of(custom, site.inputs, presence_of(tangents));
  if (!custom.rules->jvp)
    fail<TypeError>("a function with a custom vjp alone has no derivative in forward mode");
  return as_changes("the tangents of a custom jvp",
                    custom.rules->jvp(primals, outputs, in_dtypes_of(primals, tangents)), outputs);
}

Changes custom_cotangents(const trace::Custom& custom, const Site& site, const Arrays& outputs,
                          const Flags& active, const Changes& cotangents) {
  const Arrays primals = primals_of(custom, site.inputs, active);
  Changes changes;
  if (custom.rules->vjp) {
    changes = as_changes("the cotangents of a custom vjp",
                         custom.rules->vjp(primals, outputs, in_dtypes_of(outputs, cotangents)), primals);
  } else {
    const auto linear = [&](const Arrays& tangents) {
      const Changes results =
          as_changes("the tangents of a custom jvp", custom.rules->jvp(primals, outputs, tangents), outputs);
      Arrays arrays;
      for (std::size_t i = 0; i < results.size(); ++i) arrays.push_back(or_zeros(results[i], outputs[i]));
      return arrays;
    };
    // A linear function's own derivative, anywhere, is its transpose.
    const Arrays zeros = in_dtypes_of(primals, Changes(primals.size()));
    const Flags wanted = part(active, 0, primals.size());
    const trace::Closure jvp = trace::record(linear, trace::types_of(zeros));
    require_linear(*jvp.body, wanted);
    changes = pull_back_closure(jvp, zeros, wanted, cotangents);
  }
  changes.resize(site.inputs.size());
  return changes;
}

/// A value and its tangent.
struct Dual {
  Array value;
  std::optional<Array> tangent;
};

std::vector<Dual> zip(const Arrays& values, const Changes& tangents) {
  std::vector<Dual> duals;
  duals.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) duals.push_back({values[i], tangents[i]});
  return duals;
}

std::pair<Arrays, Changes> unzip(const std::vector<Dual>& duals) {
  std::pair<Arrays, Changes> both;
  for (const auto& [value, tangent] : duals) {
    both.first.push_back(value);
    both.second.push_back(tangent);
  }
  return both;
}

}  // namespace

Flags presence_of(const Changes& changes) {
  Flags flags(changes.size());
  for (std::size_t i = 0; i < changes.size(); ++i) flags[i] = changes[i].has_value();
  return flags;
}

Flags active_outputs(const Subgraph& subgraph, const Flags& active) {
  return pick(activity(subgraph, active), subgraph.graph.outputs);
}

std::pair<Arrays, Changes> push_forward(const Subgraph& subgraph, const Arrays& inputs,
                                        const Changes& tangents) {
  const auto step = [&](const Equation& equation, const std::vector<Dual>& operands) {
    const auto [values, changes] = unzip(operands);
    const Site site{subgraph, equation, values};
    if (!any_of(active_outputs_of(subgraph, equation, presence_of(changes))))
      return zip(evaluate(site), Changes(equation.outputs.size()));
    if (const auto* loop = std::get_if<trace::Loop>(&equation.operation))
      return std::apply(zip, loop_tangents(*loop, values, changes));
    const Arrays outputs = evaluate(site);
    const auto* custom = std::get_if<trace::Custom>(&equation.operation);
    return zip(outputs, custom != nullptr ? custom_tangents(*custom, site, outputs, changes)
                                          : node_tangents(site, outputs, changes));
  };
  return unzip(interpret(subgraph, zip(inputs, tangents), step));
}

Tape::Tape(std::shared_ptr<const Subgraph> subgraph, const Arrays& inputs, const Flags& active)
    : subgraph_(std::move(subgraph)), is_active_(activity(*subgraph_, active)), values_(is_active_.size()) {
  for (std::size_t i = 0; i < inputs.size(); ++i) values_[subgraph_->inputs[i]] = inputs[i];
  for (const Equation& equation : subgraph_->equations) {
    const Arrays operands = values_at(values_, equation.inputs);
    const auto* loop = std::get_if<trace::Loop>(&equation.operation);
    const bool needs_history = loop != nullptr && loop->length && any_of(pick(is_active_, equation.outputs));
    const Arrays outputs =
        needs_history ? run_keeping_history(*loop, operands) : evaluate({*subgraph_, equation, operands});
    for (std::size_t i = 0; i < equation.outputs.size(); ++i) values_[equation.outputs[i]] = outputs[i];
    histories_.push_back(part(outputs, equation.outputs.size()));
  }
}

Arrays Tape::outputs() const { return values_at(values_, subgraph_->graph.outputs); }

Changes Tape::pull_back(const Changes& cotangents) const {
  const graph::Graph& graph = subgraph_->graph;
  Changes sums(values_.size());
  const auto contribute = [&](const std::vector<NodeId>& ids, const Changes& changes) {
    for (std::size_t i = 0; i < changes.size(); ++i) {
      std::optional<Array> change = changes[i];
      NodeId id = ids[i];
      if (!change || !is_active_[id]) continue;
      // Whether a trace has such a node can depend on its being shapeless, which must not change a sum's
      // order.
      for (; graph[id].is<graph::Reshape, graph::Broadcast>(); id = graph[id].inputs[0])
        change = through_view(graph, graph[id], *change);
      std::optional<Array>& sum = sums[id];
      sum = sum ? *sum + *change : *change;
    }
  };

  contribute(graph.outputs, cotangents);
  for (std::size_t number = histories_.size(); number-- > 0;) {
    const Equation& equation = subgraph_->equations[number];
    const Changes given = pick(sums, equation.outputs);
    if (!any_of(presence_of(given))) continue;
    for (const NodeId id : equation.outputs) sums[id].reset();
    const Arrays inputs = values_at(values_, equation.inputs);
    const Arrays outputs = values_at(values_, equation.outputs);
    const Site site{*subgraph_, equation, inputs};
    const Flags active = pick(is_active_, equation.inputs);
    const Overloaded rule{
        [&](const trace::Custom& custom) { return custom_cotangents(custom, site, outputs, active, given); },
        [&](const trace::Loop& loop) {
          return loop_cotangents(loop, inputs, histories_[number], active, given);
        },
        [&](const auto& /*node*/) { return node_cotangents(site, outputs, active, given); },
    };
    contribute(equation.inputs, std::visit(rule, equation.operation));
  }
  return pick(sums, subgraph_->inputs);
}

Changes push_forward(const ArrayFunction& f, const Arrays& inputs, const Changes& tangents) {
  const auto [body, captures] = trace::record(f, trace::types_of(inputs));
  return push_forward(*body, joined(inputs, captures), joined(tangents, Changes(captures.size()))).second;
}

Changes pull_back(const ArrayFunction& f, const Arrays& inputs, const Flags& active,
                  const Changes& cotangents) {
  return pull_back_closure(trace::record(f, trace::types_of(inputs)), inputs, active, cotangents);
}

}  // namespace samebits::transform
