// Makes every shuffle move one uint32, and sends warp operations through shared memory where a target has
// none.

#include <optional>
#include <utility>

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

using Index = Staged<std::int32_t>;
using Word = Staged<std::uint32_t>;

class WarpOperations {
 public:
  explicit WarpOperations(const Target& target)
      : is_native_(target.has_warp_operations),
        subgroup_size_(target.subgroup_size),
        warp_size_(target.is_gpu() ? target.warp_size : kVirtualWarpSize) {}

  Value lower(Builder& builder, const Instruction& instruction) {
    if (instruction.kind == Kind::WarpBallot) {
      return is_native_ ? builder.append(instruction) : emulate_ballot(builder, instruction.operands[0]);
    }
    std::vector<Value> lanes(instruction.type.lanes);
    for (int i = 0; i < instruction.type.lanes; ++i) {
      lanes[i] = shuffle_scalar(builder, instruction, builder.extract(instruction.operands[0], i));
    }
    return builder.concat(std::move(lanes));
  }

 private:
  Value shuffle_scalar(Builder& builder, const Instruction& shuffle, Value value) {
    const DType dtype = builder.type(value).dtype;
    const auto moved = [&](Value bits) {
      return shuffle_word(builder, shuffle, builder.cast(bits, DType::UInt32));
    };
    if (dtype == DType::Bool) return (Word(moved(value)) != 0U).value();
    const Value bits = builder.bitcast(value, unsigned_twin(dtype));
    Value result = builder.cast(moved(bits), unsigned_twin(dtype));
    if (bit_width(dtype) == 64) {
      using Long = Staged<std::uint64_t>;
      const Long high = convert<std::uint64_t>(Word(moved((Long(bits) >> 32U).value())));
      result = (Long(result) | high << 32U).value();
    }
    return builder.bitcast(result, dtype);
  }

  Value shuffle_word(Builder& builder, Instruction shuffle, Value word) {
    const bool stays_in_subgroup =
        shuffle.kind == Kind::WarpShuffleXor && std::cmp_less(shuffle.immediate, subgroup_size_);
    if (is_native_ || (subgroup_size_ > 1 && stays_in_subgroup)) {
      shuffle.type = {DType::UInt32};
      shuffle.operands[0] = word;
      return builder.append(std::move(shuffle));
    }
    const Index thread = publish(builder, word);
    const Index place = shuffle.kind == Kind::WarpShuffle
                            ? Index(shuffle.operands[1])
                            : thread ^ static_cast<std::int32_t>(shuffle.immediate);
    const Value result =
        builder.load(*exchange_, ((thread & -warp_size_) | (place & (warp_size_ - 1))).value());
    builder.barrier();
    return result;
  }

  Value emulate_ballot(Builder& builder, Value vote) {
    const Index first = publish(builder, builder.cast(vote, DType::UInt32)) & -warp_size_;
    const Index end = minimum(first + warp_size_, builder.kernel().group_size);
    const Value votes = builder.variable(Word(0U).value());
    builder.repeat(first.value(), end.value(), Index(1).value(), [&](Value voter) {
      const Word bit = Word(builder.load(*exchange_, voter)) << convert<std::uint32_t>(Index(voter) - first);
      builder.write(votes, (Word(builder.read(votes)) | bit).value());
    });
    builder.barrier();
    return builder.read(votes);
  }

  /// Shows this thread's word to the group, and gives the thread's position.
  Index publish(Builder& builder, Value word) {
    if (!exchange_) {
      const int whole_warps = (builder.kernel().group_size + warp_size_ - 1) & -warp_size_;
      exchange_ = builder.declare({Space::Shared, DType::UInt32, whole_warps});
    }
    const Value thread = builder.position(Position::Thread);
    builder.store(*exchange_, thread, word);
    builder.barrier();
    return Index(thread);
  }

  bool is_native_;
  int subgroup_size_;
  int warp_size_;
  std::optional<MemoryId> exchange_;
};

}  // namespace

Kernel lower_warp_operations(Kernel kernel, const Target& target) {
  WarpOperations operations(target);
  return rewrite(
      kernel, [](const Instruction& instruction) { return is_warp_operation(instruction.kind); },
      [&](Builder& builder, const Instruction& instruction) {
        return operations.lower(builder, instruction);
      });
}

}  // namespace samebits::kernel
