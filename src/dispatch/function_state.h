#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/lowering.h"
#include "dispatch/traced.h"
#include "executor/call_frame.h"
#include "registry/kernels.h"
#include "samebits/function.h"
#include "tuner/tuner.h"

namespace samebits::detail {

/// What an exported function has decided ahead, where any other decides it for each call.
struct Settled {
  /// Every call fits it. It outlives the function.
  const ArgumentConvention* convention = nullptr;
  /// In place of the device's.
  std::optional<Target> target{};
};

/// What a Function stands for: its body and the traces made of it.
class FunctionState {
 public:
  FunctionState(Function::Body body, CompileOptions options, std::size_t capacity, Settled settled = {})
      : body_(std::move(body)),
        options_(std::move(options)),
        settled_(std::move(settled)),
        traces_(capacity) {}

  Function::Results run(const Function::Call& call);

  /// The trace that serves this call, made now if need be. Leaves the frame with its inputs gathered.
  std::shared_ptr<dispatch::Traced> trace_for(const Function::Call& call, executor::CallFrame& frame);

  // The steps of a call, which a Preparation takes ahead of time.
  static std::size_t hash_of(const Function::Call& call, const executor::CallFrame& frame);
  /// If the body throws, `asked` gets the guards that led it there.
  std::shared_ptr<dispatch::Traced> find_or_trace(const Function::Call& call, executor::CallFrame& frame,
                                                  symbolic::Guards* asked = nullptr);
  Module compile(const dispatch::Traced& traced, executor::CallFrame& frame);
  void pin(std::size_t hash, const std::shared_ptr<dispatch::Traced>& traced) { traces_.pin(hash, traced); }
  void forget_traces(std::string_view part) {
    traces_.erase_if(
        [&](const dispatch::Traced& traced) { return traced.variant.find(part) != std::string::npos; });
  }
  registry::CompileCounters& counters() { return counters_; }

  /// The tuner for this call, if the options ask for it and the device runs kernels; otherwise empty.
  compiler::Scheduler scheduler_for(DeviceState& device, symbolic::Bindings bindings);

  [[nodiscard]] const Function::Body& body_for(const Function::Call& call) const;
  [[nodiscard]] const CompileOptions& options() const { return options_; }
  [[nodiscard]] const Settled& settled() const { return settled_; }
  [[nodiscard]] Stats stats() const {
    return {trace_count_, counters_.compiles, counters_.disk_hits, tuner_.tuned_kernels(), tuner_.trials()};
  }

 private:
  std::shared_ptr<dispatch::Traced> trace(const Function::Call& call, executor::CallFrame& frame,
                                          symbolic::Guards* asked);

  Function::Body body_;
  CompileOptions options_;
  Settled settled_;
  cache::BoundedCache<dispatch::Traced> traces_;
  std::atomic<std::int64_t> trace_count_ = 0;
  registry::CompileCounters counters_;
  tuner::Tuner tuner_{counters_};
};

}  // namespace samebits::detail
