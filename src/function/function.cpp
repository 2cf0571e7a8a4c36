#include "samebits/function.h"

#include <atomic>
#include <cstdlib>
#include "audit/audit_call.h"
#include "compiler/lowering.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/targets.h"
#include "dispatch/eager.h"
#include "dispatch/function_state.h"
#include "dispatch/preparation.h"
#include "emit/emit.h"
#include "samebits/detail/binding.h"
#include "trace/trace.h"

namespace samebits {
namespace {

constexpr std::size_t kTraceCapacity = 256;

struct Inspection {
  std::string device;
  Target target;
  compiler::Lowered lowered;
};

enum class Tuning : std::uint8_t { Off, IfAskedFor };

/// Lowers the call for the named target, or else for its own device. The reference device stands for a CPU.
Inspection inspect(detail::FunctionState& state, const Function::Call& call, Tuning tuning,
                   std::optional<Target> target = {}) {
  executor::CallFrame frame(dispatch::concrete(call), state.options());
  const auto traced = state.trace_for(call, frame);
  detail::DeviceState& device = *traced->device;
  if (!target) target = device.is_reference() ? llvm_target() : device.target();
  const LayoutConvention layouts = frame.describe_layouts();
  const compiler::Scheduler scheduler =
      tuning == Tuning::IfAskedFor ? state.scheduler_for(device, frame.bindings()) : nullptr;
  return {device.name(), *target,
          compiler::lower(traced->recording, layouts, frame.bindings(), *target, scheduler)};
}

std::atomic<bool>& compile_switch() {
  static std::atomic<bool> is_enabled = [] {
    const char* setting = std::getenv("SAMEBITS_DISABLE_COMPILE");
    return setting == nullptr || *setting == '\0' || std::string_view(setting) == "0";
  }();
  return is_enabled;
}

Function::Results run_uncompiled(const detail::FunctionState& state, const Function::Call& call) {
  Function::Results results = state.body_for(call)(call.arguments);
  if (call.outputs.empty()) return results;
  const auto identity = [&](std::span<const Operand> operands) {
    Function::Results same;
    for (const Operand& operand : operands) same.arrays.push_back(operand.array());
    return same;
  };
  const std::vector<Operand> operands(results.arrays.begin(), results.arrays.end());
  results.arrays = dispatch::run_eagerly("copy each", operands, identity, call.outputs);
  return results;
}

}  // namespace

void set_compile_enabled(bool is_enabled) { compile_switch() = is_enabled; }
bool is_compile_enabled() { return compile_switch().load(std::memory_order_relaxed); }

Function::Function(Body body, CompileOptions options)
    : state_(std::make_shared<detail::FunctionState>(std::move(body), std::move(options), kTraceCapacity)) {}

Function::Results Function::operator()(const Call& call) const {
  if (trace::Trace::current() == nullptr) {
    if (!is_compile_enabled()) return run_uncompiled(*state_, call);
    return auditing::is_always_on() ? auditing::run_audited(*state_, call) : state_->run(call);
  }
  // Called from another compiled function, this one becomes part of it.
  if (!call.outputs.empty()) fail<TraceError>("a call inside a compiled function cannot write into outputs");
  return state_->body_for(call)(call.arguments);
}

void Function::prepare(const Call& example, std::span<const Bounds> bounds) const {
  if (is_tracing()) fail<TraceError>("a function cannot be prepared inside a compiled function");
  dispatch::Preparation::run(*state_, dispatch::CallFamily(dispatch::concrete(example), bounds, *state_));
}

std::string Function::explain(const Call& call) const {
  const Inspection inspection = inspect(*state_, call, Tuning::IfAskedFor);
  const std::size_t count = compiler::all_kernels(inspection.lowered).size();
  return cat(options().name, " on ", inspection.device, ": ", count, count == 1 ? " kernel\n" : " kernels\n",
             compiler::describe(inspection.lowered));
}

int Function::kernel_count(const Call& call) const {
  return static_cast<int>(compiler::all_kernels(inspect(*state_, call, Tuning::Off).lowered).size());
}

std::string Function::source(std::string_view target, const Call& call) const {
  const StandardFloatMode mode;
  Inspection inspection = inspect(*state_, call, Tuning::Off, target_named(target));
  std::vector<std::string> texts;
  for (kernel::Kernel& kernel : compiler::all_kernels(std::move(inspection.lowered)))
    texts.push_back(emit::source(std::move(kernel), inspection.target).text);
  return join(texts, "\n");
}

void detail::forget_traces(const Function& function, std::string_view part) {
  Access::state(function).forget_traces(part);
}

Stats Function::stats() const { return state_->stats(); }
const CompileOptions& Function::options() const { return state_->options(); }

}  // namespace samebits
