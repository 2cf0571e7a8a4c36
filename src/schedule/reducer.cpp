#include "schedule/reducer.h"

#include <bit>

namespace samebits::schedule {

// Where a float maximum takes many instructions, partial results are integers that sort as the floats do, -0
// below +0. Shifting them, with wrap-around, by the count of NaNs of one sign puts every NaN at the winning
// end.
Reducer::Reducer(Writer& writer, Op op, DType dtype)
    : w_(&writer), op_(op), element_(dtype), carried_(dtype) {
  if (is_float(dtype) && is_idempotent() && !writer.target().has_float_minimum) {
    carried_ = integer_dtype(bit_width(dtype), true);
  }
}

Value Reducer::flip_negatives(Value bits) const {
  const Value sign = w_->map(Op::RawShiftRight, {bits, w_->integer({carried_}, bit_width(carried_) - 1)});
  return w_->map(Op::Xor, {bits, w_->map(Op::And, {sign, w_->constant({carried_}, highest_bits(carried_))})});
}

Value Reducer::nan_shift() const {
  const auto nan_count = static_cast<std::int64_t>(highest_bits(carried_) - highest_bits(element_));
  return w_->integer({carried_}, op_ == Op::Maximum ? -nan_count : nan_count);
}

Value Reducer::enter(Value element) const {
  if (carried_ == element_) return element;
  return w_->map(Op::Add, {flip_negatives(w_->bitcast(element, carried_)), nan_shift()});
}

Value Reducer::leave(Value partial) const {
  if (carried_ == element_) return partial;
  return w_->bitcast(flip_negatives(w_->map(Op::Subtract, {partial, nan_shift()})), element_);
}

Value Reducer::identity(int lanes) const {
  return w_->constant({carried_, lanes}, identity_bits(op_, carried_));
}

Value Reducer::or_identity(Value mask, Value partial) const {
  return mask ? w_->map(Op::Where, {mask, partial, identity()}) : partial;
}

Value Reducer::combine(Value a, Value b) const {
  if (a && b) return w_->map(op_, {a, b});
  return a ? a : b;
}

Value Reducer::halves(std::vector<Value> values) const {
  values.resize(std::bit_ceil(values.size()));
  for (std::size_t half = values.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) values[i] = combine(values[i], values[i + half]);
  }
  return values.front();
}

Value Reducer::neighbours(std::vector<Value> values) const {
  for (std::size_t half = values.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) values[i] = combine(values[2 * i], values[2 * i + 1]);
  }
  return values.front();
}

Value Reducer::lanes(Value vector) const {
  for (int half = w_->type(vector).lanes / 2; half > 0; half /= 2) {
    const Value low = w_->slice(vector, 0, half);
    vector = combine(low, w_->slice(vector, half, half));
  }
  return vector;
}

int NeighbourStack::levels_for(const Expr& count) {
  const auto known = count.constant();
  return known ? static_cast<int>(std::bit_width(static_cast<std::uint64_t>(*known))) : kLevels;
}

NeighbourStack::NeighbourStack(Writer& writer, const Reducer& reducer, MemoryId memory, int level_size)
    : w_(&writer), reducer_(reducer), memory_(memory), level_size_(level_size) {}

namespace {

/// Walks the bits of a number from the lowest, and the levels of a stack along with them.
class LevelCursor {
 public:
  LevelCursor(Writer& w, const Expr& number, const Expr& slot, int level_size)
      : w_(w),
        bits_(w.variable(w.index(number))),
        position_(w.variable(w.index(slot))),
        level_size_(level_size) {}

  Value position() { return w_.read(position_); }
  Value is_done() { return w_.apply(Op::Equal, {w_.read(bits_), w_.index(0)}); }
  Value bit_is(int bit) {
    return w_.apply(Op::Equal, {w_.apply(Op::And, {w_.read(bits_), w_.index(1)}), w_.index(bit)});
  }
  void advance() {
    w_.write(bits_, w_.apply(Op::RawShiftRight, {w_.read(bits_), w_.index(1)}));
    w_.write(position_, w_.apply(Op::Add, {position(), w_.index(level_size_)}));
  }

 private:
  Writer& w_;
  Value bits_;
  Value position_;
  int level_size_;
};

}  // namespace

void NeighbourStack::push(const Expr& number, Value value, const Expr& slot) const {
  Writer& w = *w_;
  const Value carry = w.variable(value);
  LevelCursor level(w, number, slot, level_size_);
  w.begin_loop();
  w.break_if(level.bit_is(0));
  const Value earlier = w.load(memory_, level.position(), w.type(value).lanes);
  w.write(carry, reducer_.combine(earlier, w.read(carry)));
  level.advance();
  w.end();
  const Value result = w.read(carry);
  w.store(memory_, level.position(), result);
}

Value NeighbourStack::total(const Expr& count, int lanes, const Expr& slot) const {
  Writer& w = *w_;
  const Value result = w.variable(reducer_.identity(lanes));
  LevelCursor level(w, count, slot, level_size_);
  w.begin_loop();
  w.break_if(level.is_done());
  w.when(level.bit_is(1), [&] {
    const Value earlier = w.load(memory_, level.position(), lanes);
    w.write(result, reducer_.combine(earlier, w.read(result)));
  });
  level.advance();
  w.end();
  return w.read(result);
}

}  // namespace samebits::schedule
