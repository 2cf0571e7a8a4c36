#include "kernel/staged.h"

#include <utility>

#include "core/fail.h"

namespace samebits::kernel {
namespace {

thread_local Builder* current_builder = nullptr;

}  // namespace

Staging::Staging(Builder& builder) : outer_(std::exchange(current_builder, &builder)) {}
Staging::~Staging() { current_builder = outer_; }

Builder& Staging::builder() {
  if (current_builder == nullptr) fail<KernelError>("a kernel's value was used outside the kernel's body");
  return *current_builder;
}

Value Staging::apply(Op op, std::initializer_list<Value> operands) {
  Builder& current = builder();
  std::vector<Value> splatted(operands);
  int lanes = 1;
  for (const Value operand : splatted) lanes = std::max(lanes, current.type(operand).lanes);
  for (Value& operand : splatted) {
    const auto bits = current.constant_bits(operand);
    const Type type = current.type(operand);
    if (type.lanes == lanes) continue;
    operand = bits && type.lanes == 1 ? current.constant({type.dtype, lanes}, *bits)
                                      : current.splat(operand, lanes);
  }
  return current.apply(op, std::move(splatted));
}

}  // namespace samebits::kernel
