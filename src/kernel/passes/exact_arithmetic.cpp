// Gives the contract's bits on a device that flushes subnormals, or whose division and square root are only
// close.
//
// A branch for each operation would cost more than the operation. So the hardware runs a whole block of
// arithmetic, a few checks then tell whether it can have gone wrong, and only in that case a loop works the
// block out again, lane by lane, with math/unflushed.h:
//
//     y = a * b + c * d                    the hardware's
//     if a, b, c or d is tiny but not 0    which the grains of the operations tell
//       for each lane: y = add(multiply(a, b), multiply(c, d))

#include <map>
#include <utility>

#include "kernel/passes/grain.h"
#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"
#include "math/unflushed.h"

namespace samebits::kernel {
namespace {

namespace unflushed = math::unflushed;
using Doubt = Staged<bool>;

/// A block's operands stay in registers until its checks, so independent work past this size starts another.
constexpr int kUsualBlockLanes = 32;

/// Calls `visit` with a zero of the float type.
template <class Visit>
auto with_float_type(DType dtype, const Visit& visit) {
  return dtype == DType::Float64 ? visit(0.0) : visit(0.0F);
}

/// Whether the value is below 2^exponent in magnitude, but not zero.
template <class T>
Doubt is_tiny(Staged<T> x, int exponent) {
  using Bits = math::detail::Bits<T>;
  exponent = std::min(exponent, math::detail::Layout<T>::kMaxExponent);
  // Doubling drops the sign, and zero wraps round to the top.
  return math::detail::bits_of(x) * Bits{2} - Bits{1} <
         2 * std::bit_cast<Bits>(math::detail::two_to_the<T>(exponent)) - 1;
}

class ExactArithmetic {
 public:
  ExactArithmetic(const Kernel& kernel, const Target& target)
      : kernel_(kernel),
        target_(target),
        grains_(kernel),
        last_use_(kernel.instructions.size()),
        is_in_block_(kernel.instructions.size()) {
    for (Value user{0}; user.id < std::ssize(kernel.instructions); ++user.id) {
      for (const Value operand : kernel[user].operands) last_use_[operand.id] = user.id;
    }
  }

  Kernel run() {
    copy_declarations(kernel_, builder_);
    for (Value value{0}; value.id < std::ssize(kernel_.instructions); ++value.id) {
      if (!block_.empty() && ends_block(value)) settle(value);
      const bool joins = is_doubtful(value) || uses_block(value);
      renamed_.push_back(by_hardware(value));
      if (joins) block_.push_back(value);
      is_in_block_[value.id] = joins;
    }
    return builder_.finish();
  }

 private:
  [[nodiscard]] bool is_rounded_correctly(Op op) const {
    return op == Op::Divide ? target_.has_exact_divide : op != Op::Sqrt || target_.has_exact_sqrt;
  }

  /// What the hardware's version of an operation takes for granted, if its result is to have this grain.
  [[nodiscard]] std::vector<Grains::Need> needs(Value value, int grain) const {
    const Instruction& instruction = kernel_[value];
    if (is_sum_or_product(instruction)) return grains_.needs(value, grain);
    if (!is_rounded_correctly(instruction.op)) return {};  // a guess makes its own checks
    const int normal = Grains::normal(instruction.type.dtype);
    std::vector<Grains::Need> all;
    for (const Value operand : instruction.operands) {
      if (grains_.known(operand) < normal) all.push_back({operand, normal});
    }
    return all;
  }

  [[nodiscard]] bool is_doubtful(Value value) const {
    const Instruction& instruction = kernel_[value];
    const DType dtype = instruction.type.dtype;
    if (instruction.kind != Kind::Elementwise || !is_float(dtype)) return false;
    if (!is_rounded_correctly(instruction.op)) return true;
    if (!target_.flushes(dtype) || instruction.immediate == kFlushProof) return false;
    if (instruction.op == Op::Divide) return true;
    return (is_sum_or_product(instruction) || instruction.op == Op::Sqrt) &&
           !needs(value, Grains::normal(dtype)).empty();
  }

  [[nodiscard]] bool uses_block(Value value) const {
    return std::ranges::any_of(kernel_[value].operands,
                               [&](Value operand) { return is_in_block_[operand.id]; });
  }

  [[nodiscard]] int lanes() const { return kernel_[block_.front()].type.lanes; }

  [[nodiscard]] bool ends_block(Value value) const {
    const Instruction& instruction = kernel_[value];
    if (opens_region(instruction.kind) || closes_region(instruction.kind)) return true;
    if (uses_block(value)) return instruction.kind != Kind::Elementwise;
    return is_doubtful(value) &&
           (instruction.type.lanes != lanes() || std::ssize(block_) * lanes() >= kUsualBlockLanes);
  }

  Value by_hardware(Value value) {
    Instruction instruction = kernel_[value];
    for (Value& operand : instruction.operands) operand = renamed_[operand.id];
    const Op op = instruction.op;
    if (!is_doubtful(value) || is_sum_or_product(instruction)) return builder_.append(std::move(instruction));
    return with_float_type(instruction.type.dtype, [&]<class T>(T) {
      const Staged<T> x(instruction.operands.front());
      const Staged<T> y(instruction.operands.back());
      if (!is_rounded_correctly(op)) {
        const auto guess = op == Op::Divide ? unflushed::guess_quotient(x, y) : unflushed::guess_root(x);
        doubts_.push_back(guess.is_in_doubt);
        if (grains_.known(kernel_[value].operands[0]) < unflushed::kLeastToGuess<T>)
          doubts_.push_back(is_tiny(x, unflushed::kLeastToGuess<T>));
        return guess.value.value();
      }
      if (op == Op::Sqrt) return sqrt(x).value();
      using unflushed::detail::magnitude_of;
      doubts_.push_back((magnitude_of(x / y) <= math::detail::Layout<T>::kImplicitOne) &
                        (magnitude_of(x) != math::detail::Bits<T>{0}));
      return (x / y).value();
    });
  }

  /// The values to check, with their grains. A need is handed on to the operands of the operation that has
  /// it, which are checked anyway, as long as ordinary numbers would still pass.
  [[nodiscard]] std::map<int, int> plan_checks() const {
    std::map<int, int> checks;
    for (std::size_t i = block_.size(); i-- > 0;) {
      const Value member = block_[i];
      if (!is_doubtful(member)) continue;
      const int normal = Grains::normal(kernel_[member].type.dtype);
      std::vector<Grains::Need> needed = needs(member, normal);
      const auto own = checks.find(member.id);
      if (own != checks.end() && is_sum_or_product(kernel_[member])) {
        std::vector<Grains::Need> stricter = needs(member, own->second);
        if (std::ranges::all_of(stricter,
                                [&](const Grains::Need& need) { return need.grain <= normal / 2; })) {
          needed = std::move(stricter);
          checks.erase(own);
        }
      }
      for (const auto& [operand, grain] : needed) {
        int& wanted = checks.try_emplace(operand.id, grain).first->second;
        wanted = std::max(wanted, grain);
      }
    }
    return checks;
  }

  Value exactly(const Instruction& instruction) const {
    return with_float_type(instruction.type.dtype, [&]<class T>(T) {
      const auto x = [&](int i) { return Staged<T>(instruction.operands[i]); };
      switch (instruction.op) {
        case Op::Add: return unflushed::add(x(0), x(1)).value();
        case Op::Subtract: return unflushed::add(x(0), -x(1)).value();
        case Op::Multiply: return unflushed::multiply(x(0), x(1)).value();
        case Op::Fma: return unflushed::multiply_add(x(0), x(1), x(2)).value();
        case Op::Divide: return unflushed::divide(x(0), x(1), target_.has_exact_divide).value();
        default: return unflushed::square_root(x(0), target_.has_exact_sqrt).value();
      }
    });
  }

  /// The IR cannot pick a lane by a counter, so operands and results are rotated past lane 0.
  void shift_in(Value variable, Value lane) {
    builder_.write(variable,
                   lanes() == 1
                       ? lane
                       : builder_.concat({builder_.slice(builder_.read(variable), 1, lanes() - 1), lane}));
  }

  /// Works out the block again, into the variables of those of its values that are used later.
  void redo(const std::map<int, Value>& results) {
    std::map<int, Value> in_lane;
    std::map<int, Value> queues;
    for (const Value member : block_) {
      for (const Value operand : kernel_[member].operands) {
        if (is_in_block_[operand.id] || in_lane.contains(operand.id)) continue;
        const Value vector = renamed_[operand.id];
        const Value first = in_lane[operand.id] = builder_.extract(vector, 0);
        const bool is_uniform = builder_.splat(first, lanes()) == vector;
        if (!is_uniform) queues[operand.id] = builder_.variable(vector);
      }
    }
    const auto one_lane = [&](Value /*counter*/) {
      for (const auto& [id, queue] : queues)
        shift_in(queue, in_lane[id] = builder_.extract(builder_.read(queue), 0));
      for (const Value member : block_) {
        Instruction instruction = kernel_[member];
        instruction.type.lanes = 1;
        for (Value& operand : instruction.operands) operand = in_lane[operand.id];
        in_lane[member.id] = is_doubtful(member) ? exactly(instruction) : builder_.append(instruction);
      }
      for (const auto& [id, variable] : results) shift_in(variable, in_lane[id]);
    };
    if (lanes() == 1) return one_lane({});
    const auto count = [&](int value) { return builder_.integer({DType::Int32}, value); };
    builder_.repeat(count(0), count(lanes()), count(1), one_lane);
  }

  /// Ends the block before the instruction `next`.
  void settle(Value next) {
    for (const auto& [id, grain] : plan_checks()) {
      const Value checked = renamed_[id];
      doubts_.push_back(with_float_type(builder_.type(checked).dtype, [&, wanted = grain]<class T>(T) {
        return is_tiny(Staged<T>(checked), wanted + Grains::precision(dtype_of<T>) - 1);
      }));
    }
    Doubt any = false;
    for (const Doubt doubt : std::exchange(doubts_, {})) any = any | doubt;

    std::map<int, Value> results;
    for (const Value member : block_) {
      if (last_use_[member.id] >= next.id) results[member.id] = builder_.variable(renamed_[member.id]);
    }
    builder_.when(builder_.any_lane(any.value()), [&] { redo(results); });
    for (const auto& [id, variable] : results) renamed_[id] = builder_.read(variable);
    for (const Value member : std::exchange(block_, {})) is_in_block_[member.id] = false;
  }

  const Kernel& kernel_;
  const Target& target_;
  const Grains grains_;
  Builder builder_;
  Staging staging_{builder_};
  std::vector<int> last_use_;
  std::vector<Value> renamed_;
  /// The doubtful operations since the last check, and what was worked out from them. All are elementwise.
  std::vector<Value> block_;
  std::vector<bool> is_in_block_;
  /// Those that its divisions and square roots raised.
  std::vector<Doubt> doubts_;
};

}  // namespace

Kernel make_arithmetic_exact(Kernel kernel, const Target& target) {
  if (!target.needs_exact_paths()) return kernel;
  const Kernel live = remove_dead_code(std::move(kernel), target);
  return ExactArithmetic(live, target).run();
}

}  // namespace samebits::kernel
