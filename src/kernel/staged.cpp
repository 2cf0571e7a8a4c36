#include "kernel/staged.h"

#include <numeric>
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

Value Staging::replace_lanes(Value condition, const std::function<Value(Value, Value)>& compute, Value x,
                             Value y, Value values) {
  Builder& current = builder();
  int lanes = 1;
  for (const Value value : {condition, x, y, values}) lanes = std::max(lanes, current.type(value).lanes);
  const auto variable = [&](Value value) { return current.variable(current.splat(value, lanes)); };

  // The IR cannot pick a lane by a counter, so each operand is rotated past lane 0.
  std::vector<int> rotation(lanes);
  std::iota(rotation.begin(), rotation.end() - 1, 1);
  const auto next_lane = [&](Value queue) {
    const Value vector = current.read(queue);
    current.write(queue, current.permute(vector, rotation));
    return current.extract(vector, 0);
  };

  const Value result = variable(values);
  current.when(current.any_lane(condition), [&] {
    const std::array queues{variable(x), variable(y)};
    const std::array<Staged<std::int32_t>, 3> range{0, lanes, 1};
    current.repeat(range[0].value(), range[1].value(), range[2].value(), [&](Value lane) {
      const std::array operands{next_lane(queues[0]), next_lane(queues[1])};
      const Value is_current = apply(Op::Equal, {current.ramp({DType::Int32, lanes}), lane});
      current.when(current.any_lane(apply(Op::And, {is_current, condition})), [&] {
        current.write(
            result, apply(Op::Where, {is_current, compute(operands[0], operands[1]), current.read(result)}));
      });
    });
  });
  return current.read(result);
}

}  // namespace samebits::kernel
