#include "dispatch/eager.h"

#include "dispatch/function_state.h"

namespace samebits::dispatch {

std::vector<Array> run_eagerly(std::string_view variant, std::span<const Operand> operands,
                               const Function::Body& body, std::span<const Array> outputs) {
  constexpr std::size_t kCapacity = 4096;
  static auto* const operations = new detail::FunctionState(nullptr, {.shapeless = true}, kCapacity);
  return operations->run({.arguments = operands, .variant = variant, .body = &body, .outputs = outputs})
      .arrays;
}

}  // namespace samebits::dispatch
