#include "kernel/bounds.h"

#include <bit>

namespace samebits::kernel {

Value check_bounds(Builder& builder, MemoryId fault, Value index, Value size, int lanes) {
  const Type type = builder.type(index);
  const Value count = builder.apply(
      Op::ShiftRight, {size, builder.integer(type, std::countr_zero(static_cast<unsigned>(lanes)))});
  const Value is_natural = builder.apply(Op::GreaterEqual, {index, builder.integer(type, 0)});
  const Value is_inside = builder.apply(Op::And, {is_natural, builder.apply(Op::Less, {index, count})});
  builder.when(builder.apply(Op::Not, {is_inside}), [&] {
    const auto record = [&](FaultSlot slot, Value value) {
      builder.store(fault, builder.integer({DType::Int32}, slot),
                    builder.convert(Op::SaturatingCast, value, DType::Int32));
    };
    record(kFaultIndex, index);
    record(kFaultExtent, count);
    record(kFaultFlag, builder.integer({DType::Int32}, 1));
  });
  return is_inside;
}

}  // namespace samebits::kernel
