#include "audit/audit_call.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "array/transfer.h"
#include "audit/comparison.h"
#include "audit/replay.h"
#include "core/fail.h"
#include "dispatch/function_state.h"
#include "trace/trace.h"

// Each eager operation is compared with the reference on the same operands, so that one declared deviation
// does not hide what follows it. The compiled results are then compared with the eager ones.
namespace samebits {
namespace auditing {
namespace {

using detail::Access;
using graph::NodeId;

class Auditor {
 public:
  Auditor(const dispatch::Traced& traced, std::span<const Operand> arguments, bool shapeless)
      : replay_(traced, arguments, shapeless), deviations_(traced.device->target().deviations) {
    report_.device = traced.device->name();
  }

  AuditReport audit(std::span<const Array> results) {
    const graph::Graph& graph = replay_.graph();
    std::multimap<NodeId, Tensor> compiled;
    for (std::size_t i = 0; i < results.size(); ++i)
      compiled.emplace(graph.outputs[i], array::to_tensor(results[i]));

    replay_.eagerly(graph.outputs, [&](NodeId id, std::span<const Tensor> operands, const Tensor& eager) {
      if (!operands.empty() || graph[id].is<graph::Iota, graph::Result>()) ++report_.operations;
      if (report_.ok) check_eager(id, operands, eager);
      for (auto [result, end] = compiled.equal_range(id); result != end && report_.ok; ++result) {
        if (differ(id, eager, result->second)) check_compiled(id, result->second);
      }
    });
    return report_;
  }

 private:
  [[nodiscard]] bool is_input(NodeId id) const { return replay_.graph()[id].is<graph::Input>(); }

  [[nodiscard]] bool differ(NodeId id, const Tensor& a, const Tensor& b) const {
    return compare(replay_.graph()[id], {}, a, b, {}).position.has_value();
  }

  [[nodiscard]] bool is_news(const Comparison& comparison) const {
    return comparison.undeclared > 0 || (comparison.declared > 0 && !report_.difference);
  }

  void record(NodeId id, std::span<const Tensor> operands, const Comparison& comparison,
              const Outcomes& outcomes) {
    report_.ok = comparison.undeclared == 0;
    const graph::Node& node = replay_.graph()[id];
    report_.difference = describe(node, operands, comparison, outcomes);
    if (node.is<graph::Result>()) {
      const auto* call = replay_.graph()[node.inputs[0]].as<graph::Call>();
      report_.difference->operation += cat(" of ", call != nullptr ? call->kernel->name : "a loop");
    }
  }

  // Which elements of a hand-written kernel depend on a subnormal is not known, so all may differ.
  void tolerate_in_kernel(NodeId id, std::span<const Tensor> operands, Comparison& comparison) const {
    const auto flush = std::ranges::find_if(
        deviations_, [](const std::string& name) { return name.find("flushed") != std::string::npos; });
    if (flush == deviations_.end() || !replay_.kernel_meets_subnormal(id, operands)) return;
    comparison.declared = std::exchange(comparison.undeclared, 0);
    comparison.deviation = *flush;
  }

  void check_eager(NodeId id, std::span<const Tensor> operands, const Tensor& eager) {
    if (is_input(id)) return;
    const Tensor expected = replay_.on_reference(id, operands);
    Comparison comparison =
        compare(replay_.graph()[id], operands, expected, eager, deviations_, replay_.bindings());
    if (comparison.undeclared > 0 && replay_.graph()[id].is<graph::Result>())
      tolerate_in_kernel(id, operands, comparison);
    if (is_news(comparison)) record(id, operands, comparison, {expected, eager, replay_.compiled(id)});
  }

  // The values inside a fused kernel cannot be seen, so parts of the function are compiled on their own.
  void check_compiled(NodeId output, Tensor compiled) {
    std::map<NodeId, Tensor> eager;
    replay_.eagerly({&output, 1},
                    [&](NodeId id, std::span<const Tensor>, const Tensor& value) { eager[id] = value; });

    NodeId culprit = output;
    const auto takes_the_blame = [&](NodeId id) {
      if (is_input(id)) return false;
      Tensor value = replay_.compiled(id);
      if (!differ(id, eager[id], value)) return false;
      culprit = id;
      compiled = std::move(value);
      return true;
    };
    // Bisecting skips most of a long chain. It is over when the culprit's own operands are right.
    do {
      const std::vector<NodeId> suspects = replay_.ancestry({&culprit, 1});
      for (std::size_t low = 0, high = suspects.size() - 1; low < high;) {
        const std::size_t middle = (low + high) / 2;
        takes_the_blame(suspects[middle]) ? high = middle : low = middle + 1;
      }
    } while (std::ranges::any_of(replay_.operands_of(culprit), takes_the_blame));

    std::vector<Tensor> operands;
    for (const NodeId input : replay_.operands_of(culprit)) operands.push_back(eager[input]);
    const Tensor expected = is_input(culprit) ? eager[culprit] : replay_.on_reference(culprit, operands);
    const Comparison comparison = compare(replay_.graph()[culprit], operands, eager[culprit], compiled,
                                          deviations_, replay_.bindings());
    if (is_news(comparison)) record(culprit, operands, comparison, {expected, eager[culprit], compiled});
  }

  Replay replay_;
  const std::vector<std::string>& deviations_;
  AuditReport report_;
};

// The call's arguments, with copies in place of those that it may overwrite.
std::vector<Operand> expendable_arguments(const Function::Call& call, const CompileOptions& options) {
  std::vector<Operand> arguments(call.arguments.begin(), call.arguments.end());
  for (int i = 0; i < std::ssize(arguments); ++i) {
    const bool is_donated = std::ranges::count(options.donate, i) + std::ranges::count(call.donate, i) > 0;
    if (!arguments[i].is_array() || (!is_donated && call.outputs.empty())) continue;
    const detail::ArrayData& data = Access::data(arguments[i].array());
    arguments[i] = array::copy_through_host(arguments[i].array(), data.device, data.is_placed);
  }
  return arguments;
}

std::shared_ptr<dispatch::Traced> trace_of(detail::FunctionState& function, const Function::Call& call) {
  executor::CallFrame frame(dispatch::concrete(call), function.options());
  return function.trace_for(call, frame);
}

}  // namespace

bool is_always_on() {
  static const bool is_on = [] {
    const char* setting = std::getenv("SAMEBITS_AUDIT");
    return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
  }();
  return is_on;
}

Function::Results run_audited(detail::FunctionState& function, const Function::Call& call) {
  const auto traced = trace_of(function, call);
  const std::vector<Operand> originals = expendable_arguments(call, function.options());
  Function::Results results = function.run(call);
  const AuditReport report = Auditor(*traced, originals, function.options().shapeless).audit(results.arrays);
  if (!report.ok) fail<AuditError>("the audit of ", function.options().name, ' ', report);
  return results;
}

}  // namespace auditing

AuditReport audit(const Function& function, const Function::Call& call) {
  if (trace::Trace::current() != nullptr) fail<TraceError>("an audit cannot run inside a compiled function");
  detail::FunctionState& state = detail::Access::state(function);
  Function::Call harmless = call;
  harmless.outputs = {};
  const auto traced = auditing::trace_of(state, harmless);
  const std::vector<Operand> expendable = auditing::expendable_arguments(harmless, state.options());
  harmless.arguments = expendable;
  return auditing::Auditor(*traced, call.arguments, state.options().shapeless)
      .audit(state.run(harmless).arrays);
}

}  // namespace samebits
