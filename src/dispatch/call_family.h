#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dispatch/function_state.h"
#include "executor/call_frame.h"
#include "samebits/function.h"
#include "symbolic/cover.h"

namespace samebits::dispatch {

/// The calls that differ from an example only within some bounds. A point has a value for each of the bounds.
class CallFamily {
 public:
  /// Throws if the bounds do not fit the example. It and the function must outlive this.
  CallFamily(const Function::Call& example, std::span<const Bounds> bounds,
             const detail::FunctionState& function);

  [[nodiscard]] std::span<const symbolic::Cover::Variable> variables() const { return variables_; }

  /// One of the calls. Its varying arrays have no memory, so it can be traced and compiled, but not run.
  struct Member {
    /// `device` is where it will run, if that is known yet.
    Member(const CallFamily& family, std::span<const std::int64_t> point,
           detail::DeviceState* device = nullptr);

    std::vector<Operand> arguments;
    Function::Call call;
    executor::CallFrame frame;
  };

 private:
  void check(const Bounds& bounds, Bounds::Place& place) const;
  [[nodiscard]] std::vector<Operand> arguments_at(std::span<const std::int64_t> point,
                                                  detail::DeviceState* device) const;

  const Function::Call& example_;
  const CompileOptions& options_;
  const ArgumentConvention* convention_;
  /// With no negative axis.
  std::vector<Bounds> bounds_;
  std::vector<symbolic::Cover::Variable> variables_;
};

}  // namespace samebits::dispatch
