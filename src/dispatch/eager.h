#pragma once

#include <span>
#include <string_view>

#include "samebits/function.h"
#include "trace/trace.h"

namespace samebits::dispatch {

/// Runs one operation now, as a shapeless compiled function of its own. `variant` names the operation and
/// every attribute that is not among the operands.
std::vector<Array> run_eagerly(std::string_view variant, std::span<const Operand> operands,
                               const Function::Body& body, std::span<const Array> outputs = {});

/// Adds an operation to the current trace by calling `record(trace, operands)`, or else runs it now.
template <class Record>
Array dispatch(std::string_view variant, std::span<const Operand> operands, const Record& record) {
  if (trace::Trace* trace = trace::Trace::current()) return record(*trace, operands);
  const auto body = [&](std::span<const Operand> traced) {
    return Function::Results{{record(*trace::Trace::current(), traced)}};
  };
  return std::move(run_eagerly(variant, operands, body).front());
}

/// The same for a composite with any number of results. Running it as one compiled function spares an eager
/// call dozens of kernels.
inline std::vector<Array> fused(std::string_view variant, std::span<const Operand> operands,
                                const Function::Body& body) {
  return trace::Trace::current() != nullptr ? body(operands).arrays : run_eagerly(variant, operands, body);
}

}  // namespace samebits::dispatch
