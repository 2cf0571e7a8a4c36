#pragma once

#include "compiler/compile.h"
#include "dispatch/function_state.h"

namespace samebits::test {

/// A call of a function, traced, for tests that take it through the compiler themselves.
struct TracedCall {
  TracedCall(const Function& function, const Function::Call& call)
      : frame(call, function.options()),
        traced(detail::Access::state(function).trace_for(call, frame)),
        layouts(frame.describe_layouts()) {}

  [[nodiscard]] Module compile(const Target& target) const {
    return compiler::compile(traced->recording, layouts, frame.bindings(), target);
  }

  executor::CallFrame frame;
  std::shared_ptr<dispatch::Traced> traced;
  LayoutConvention layouts;
};

}  // namespace samebits::test
