#include "kernel/passes/warp_vectors.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/dtypes.h"
#include "kernel/staged.h"

namespace samebits::kernel {
namespace {

using Index = Staged<std::int32_t>;

constexpr int kWarp = kVirtualWarpSize;
constexpr int kWarpShift = std::countr_zero(unsigned{kWarp});
/// With a longer stride, most of a wide load would go unused.
constexpr int kLongestStride = 16;

}  // namespace

bool WarpVectors::are_uniform(const Components& all) const {
  return std::ranges::all_of(all, [&](const Component& x) { return is_uniform(x); });
}

Value WarpVectors::both(Value mask, Value condition) {
  const Value lanes = builder_.splat(condition, kWarp);
  return mask ? builder_.apply(Op::And, {mask, lanes}) : lanes;
}

Value WarpVectors::any(Value mask) {
  cost_ += registers_;
  // An If directly on AnyLane is laid out as a rare one.
  return (Index(builder_.cast(builder_.any_lane(mask), DType::Int32)) != 0).value();
}

Component WarpVectors::position(const Instruction& instruction) {
  const Value own = builder_.append(instruction);
  if (static_cast<Position>(instruction.immediate) != Position::Thread) return {own};
  const Value first = builder_.apply(Op::Multiply, {own, builder_.integer(instruction.type, kWarp)});
  return {Staging::apply(Op::Add, {first, builder_.ramp({instruction.type.dtype, kWarp})}), Pattern{first}};
}

Component WarpVectors::apply(Op op, const Components& operands) {
  const DType dtype = result_of(op, builder_.type(operands.back().value).dtype);
  return compute({.kind = Kind::Elementwise, .type = {dtype}, .op = op}, operands);
}

Component WarpVectors::compute(Instruction instruction, const Components& operands) {
  const int lanes = instruction.type.lanes = are_uniform(operands) ? 1 : kWarp;
  instruction.operands.clear();
  for (const Component& each : operands) instruction.operands.push_back(builder_.splat(each.value, lanes));
  const Value result = builder_.append(instruction);
  cost_ += lanes == 1 ? 1 : registers_;
  const bool may_index = instruction.kind == Kind::Elementwise && is_integer(instruction.type.dtype) &&
                         item_size(instruction.type.dtype) >= 4;
  return lanes > 1 && may_index ? with_pattern(instruction, operands, result) : Component{result};
}

bool WarpVectors::is_multiple_of_warp(Value x, int depth) const {
  constexpr int kDeepest = 8;
  if (const auto bits = builder_.constant_bits(x)) return *bits % kWarp == 0;
  const Instruction& origin = builder_.definition(x);
  if (origin.kind != Kind::Elementwise || !is_integer(origin.type.dtype) || depth == kDeepest) return false;
  const auto is_multiple = [&](Value operand) {
    return is_integer(builder_.type(operand).dtype) && is_multiple_of_warp(operand, depth + 1);
  };
  if (origin.op == Op::Multiply || origin.op == Op::And)
    return std::ranges::any_of(origin.operands, is_multiple);
  return (origin.op == Op::Add || origin.op == Op::Subtract || origin.op == Op::Cast) &&
         std::ranges::all_of(origin.operands, is_multiple);
}

/// Whether the lanes differ only in their lowest bits, which are their numbers.
bool WarpVectors::is_whole_warp(const Pattern& pattern) const {
  return pattern.stride == 1 && pattern.shift == 0 && is_multiple_of_warp(pattern.base);
}

Component WarpVectors::with_pattern(const Instruction& instruction, const Components& operands,
                                    Value result) {
  const Op op = instruction.op;
  const bool is_swapped = (op == Op::Add || op == Op::Multiply || op == Op::And) && is_uniform(operands[0]);
  if (!operands[is_swapped ? 1 : 0].pattern) return {result};
  Pattern pattern = *operands[is_swapped ? 1 : 0].pattern;
  if (op == Op::Cast && is_whole_warp(pattern))
    return {result, Pattern{builder_.cast(pattern.base, instruction.type.dtype)}};
  if (operands.size() != 2 || !is_uniform(operands[is_swapped ? 0 : 1])) return {result};

  const Value other = operands[is_swapped ? 0 : 1].value;
  if (op == Op::Add || op == Op::Subtract) {
    pattern.base = builder_.apply(op, {pattern.base, other});
    return {result, pattern};
  }
  const std::uint64_t constant = builder_.constant_bits(other).value_or(0);
  if (constant == 0 || constant > INT32_MAX / 2 || pattern.shift != 0) return {result};
  const auto number = static_cast<unsigned>(constant);
  if (op == Op::Multiply && pattern.stride * constant <= kLongestStride)
    return {result,
            Pattern{builder_.apply(op, {pattern.base, other}), pattern.stride * static_cast<int>(number)}};
  if (pattern.stride != 1) return {result};
  if (op == Op::ShiftRight && number < 31) return divided(pattern, static_cast<int>(number), false, result);
  if (op == Op::And && std::has_single_bit(number + 1))
    return divided(pattern, std::popcount(number), true, result);
  if ((op == Op::FloorDivide || op == Op::Remainder) && std::has_single_bit(number))
    return divided(pattern, std::countr_zero(number), op == Op::Remainder, result);
  return {result};
}

Component WarpVectors::divided(const Pattern& pattern, int shift, bool gives_remainder, Value result) {
  const Type type = builder_.type(pattern.base);
  const std::int64_t low_bits = (std::int64_t{1} << shift) - 1;
  const Value quotient = builder_.apply(Op::ShiftRight, {pattern.base, builder_.integer(type, shift)});
  if (shift >= kWarpShift && is_whole_warp(pattern)) {
    if (!gives_remainder) return {quotient};
    return {result,
            Pattern{builder_.apply(Op::And, {pattern.base, builder_.integer(type, low_bits & -kWarp)})}};
  }
  if (gives_remainder || shift == 0 || shift >= kWarpShift) return {result};
  // The lanes must start a run of equal quotients, and not wrap around.
  const Value rest = builder_.apply(Op::And, {pattern.base, builder_.integer(type, low_bits)});
  const Value last_start = builder_.constant(type, highest_bits(type.dtype) - kWarp);
  const Value is_aligned = builder_.apply(Op::Equal, {rest, builder_.integer(type, 0)});
  const Value has_room = builder_.apply(Op::LessEqual, {pattern.base, last_start});
  return {result, Pattern{quotient, 1, shift, builder_.apply(Op::And, {is_aligned, has_room})}};
}

bool WarpVectors::is_private(MemoryId memory) const {
  return builder_.kernel()[memory].space == Space::Private;
}

Component WarpVectors::plus(const Component& index, int offset) {
  return apply(Op::Add, {index, {builder_.integer({builder_.type(index.value).dtype}, offset)}});
}

Component WarpVectors::position_in(MemoryId memory, const Component& index) {
  if (!is_private(memory)) return index;
  const Type type{builder_.type(index.value).dtype};
  // The threads' private arrays are interleaved, so one index for all is a consecutive access.
  const Component lane{builder_.ramp({type.dtype, kWarp}), Pattern{builder_.integer(type, 0)}};
  return apply(Op::Add, {lane, apply(Op::Multiply, {index, {builder_.integer(type, kWarp)}})});
}

void WarpVectors::if_whole(const Pattern& pattern, Value mask, const std::function<void()>& whole,
                           const std::function<void()>& otherwise) {
  Value is_whole = pattern.condition;
  if (mask) {
    const Value all = builder_.apply(Op::Not, {builder_.any_lane(builder_.apply(Op::Not, {mask}))});
    is_whole = is_whole ? builder_.apply(Op::And, {is_whole, all}) : all;
  }
  if (!is_whole) return whole();
  builder_.begin_if(is_whole);
  whole();
  builder_.begin_else();
  const int cost = cost_;  // only the edges go the other way
  otherwise();
  cost_ = cost;
  builder_.end();
}

MemoryId WarpVectors::spill(Value vector) {
  const MemoryId array = builder_.declare({Space::Private, builder_.type(vector).dtype, kWarp});
  builder_.store(array, Index(0).value(), vector);
  return array;
}

Components WarpVectors::lane_by_lane(const Components& inputs, Value mask, const std::vector<DType>& results,
                                     const LaneBody& body) {
  cost_ += kWarp * static_cast<int>(2 + 2 * (inputs.size() + results.size()));
  std::vector<MemoryId> arrays;
  for (const Component& each : inputs) arrays.push_back(is_uniform(each) ? MemoryId{} : spill(each.value));
  for (const DType dtype : results) arrays.push_back(spill(builder_.constant({dtype, kWarp}, 0)));
  const MemoryId active = mask ? spill(mask) : MemoryId{};
  builder_.repeat(Index(0).value(), Index(kWarp).value(), Index(1).value(), [&](Value lane) {
    if (mask) builder_.begin_if(builder_.load(active, lane));
    std::vector<Value> values;
    auto array = arrays.begin();
    for (const Component& each : inputs) {
      values.push_back(is_uniform(each) ? each.value : builder_.load(*array, lane));
      ++array;
    }
    for (const Value result : body(values)) builder_.store(*array++, lane, result);
    if (mask) builder_.end();
  });
  Components vectors;
  for (const MemoryId array : std::span(arrays).last(results.size()))
    vectors.push_back({builder_.load(array, Index(0).value(), kWarp)});
  return vectors;
}

Components WarpVectors::load(MemoryId memory, const Component& index, int count, Value mask) {
  Components values;
  if (is_private(memory) && count > 1) {
    for (int i = 0; i < count; ++i) values.push_back(load(memory, plus(index, i), 1, mask)[0]);
    return values;
  }
  const Component first = position_in(memory, index);
  if (is_uniform(first) && !mask) {
    for (int i = 0; i < count; ++i) values.push_back({builder_.load(memory, plus(index, i).value)});
    return values;
  }
  const DType dtype = builder_.kernel()[memory].dtype;
  const auto gather = [&] {
    return lane_by_lane({first}, mask, std::vector(count, dtype), [&](const std::vector<Value>& at) {
      std::vector<Value> elements(count);
      for (int i = 0; i < count; ++i) elements[i] = builder_.load(memory, plus({at[0]}, i).value);
      return elements;
    });
  };
  if (!first.pattern) return gather();

  const Pattern& pattern = *first.pattern;
  const int span = ((kWarp - 1) * pattern.stride >> pattern.shift) + count;
  cost_ += registers_ * count * static_cast<int>(std::bit_width(static_cast<unsigned>(pattern.stride)));
  if (pattern.stride == 1 && pattern.shift == 0 && count == 1)
    return {{builder_.load(memory, pattern.base, kWarp, mask)}};
  for (int i = 0; i < count; ++i) values.push_back({builder_.variable(builder_.constant({dtype, kWarp}, 0))});
  const auto whole = [&] {
    const Value all = builder_.load(memory, pattern.base, span);
    for (int i = 0; i < count; ++i) {
      std::vector<int> selection(kWarp);
      for (int lane = 0; lane < kWarp; ++lane) selection[lane] = (lane * pattern.stride >> pattern.shift) + i;
      builder_.write(values[i].value, builder_.permute(all, std::move(selection)));
    }
  };
  if_whole(pattern, mask, whole, [&] {
    for (int i = 0; const Component& each : gather()) builder_.write(values[i++].value, each.value);
  });
  for (Component& each : values) each.value = builder_.read(each.value);
  return values;
}

void WarpVectors::store(MemoryId memory, const Component& index, const Components& values, Value mask) {
  const int count = static_cast<int>(values.size());
  if (is_private(memory) && count > 1) {
    for (int i = 0; i < count; ++i) store(memory, plus(index, i), {values[i]}, mask);
    return;
  }
  const Component first = position_in(memory, index);
  const auto scatter = [&] {
    Components inputs = values;
    inputs.push_back(first);
    lane_by_lane(inputs, mask, {}, [&](const std::vector<Value>& own) {
      builder_.store(memory, own.back(), builder_.concat({own.begin(), own.end() - 1}));
      return std::vector<Value>();
    });
  };
  if (!first.pattern || first.pattern->stride != count || first.pattern->shift != 0) return scatter();

  cost_ += registers_ * count * static_cast<int>(std::bit_width(values.size()));
  if (count == 1) return builder_.store(memory, first.pattern->base, vector(values[0]), mask);
  const auto whole = [&] {
    std::vector<Value> vectors(count);
    std::ranges::transform(values, vectors.begin(), [&](const Component& each) { return vector(each); });
    std::vector<int> selection(vectors.size() * kWarp);
    for (int i = 0; i < count * kWarp; ++i) selection[i] = i % count * kWarp + i / count;
    builder_.store(memory, first.pattern->base, builder_.permute(builder_.concat(vectors), selection));
  };
  if_whole(*first.pattern, mask, whole, scatter);
}

Component WarpVectors::atomic(const Instruction& instruction, const Component& index, const Component& x,
                              Value mask) {
  const MemoryId memory = instruction.memory;
  return lane_by_lane({index, x}, mask, {instruction.type.dtype}, [&](const std::vector<Value>& own) {
    if (builder_.kernel()[memory].space != Space::Shared)
      return std::vector{builder_.atomic(instruction.op, memory, own[0], own[1])};
    // One thread of the host runs the whole group.
    const Value old = builder_.load(memory, own[0]);
    builder_.store(memory, own[0], builder_.apply(instruction.op, {old, own[1]}));
    return std::vector{old};
  })[0];
}

Component WarpVectors::shuffle(const Component& x, const Component& place) {
  if (is_uniform(x)) return x;
  const MemoryId array = spill(x.value);
  const auto fetch = [&](const std::vector<Value>& at) {
    return std::vector{builder_.load(array, (Index(at[0]) & (kWarp - 1)).value())};
  };
  if (is_uniform(place)) return {fetch({place.value})[0]};
  const Component moved = lane_by_lane({place}, {}, {builder_.type(x.value).dtype}, fetch)[0];
  cost_ = 0;  // the scalar loops go through memory too
  return moved;
}

Component WarpVectors::shuffle_xor(const Component& x, int bits) {
  if (is_uniform(x)) return x;
  std::vector<int> selection(kWarp);
  for (int lane = 0; lane < kWarp; ++lane) selection[lane] = (lane ^ bits) % kWarp;
  return {builder_.permute(x.value, std::move(selection))};
}

Component WarpVectors::ballot(const Component& condition) {
  using Word = Staged<std::uint32_t>;
  Value bits =
      (Word(builder_.cast(vector(condition), DType::UInt32)) << Word(builder_.ramp({DType::UInt32, kWarp})))
          .value();
  for (int half = kWarp / 2; half > 0; half /= 2)
    bits = builder_.apply(Op::Or, {builder_.slice(bits, 0, half), builder_.slice(bits, half, half)});
  return {bits};
}

}  // namespace samebits::kernel
