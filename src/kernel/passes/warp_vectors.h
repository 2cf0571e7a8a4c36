#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "core/target.h"
#include "kernel/builder.h"

namespace samebits::kernel {

/// What the threads of a warp hold for one scalar of a kernel.
struct Component {
  /// Lane i holds `base + (i * stride >> shift)`, so an access at such indices needs no gather.
  struct Pattern {
    Value base;
    int stride = 1;
    int shift = 0;
    /// A scalar bool without which that is not so; none if it always is.
    Value condition{};
  };

  /// A scalar if all threads agree, and otherwise a lane for each.
  Value value;
  std::optional<Pattern> pattern{};
};

/// One for each lane of a thread's own vector.
using Components = std::vector<Component>;

/// A warp's arithmetic, accesses and exchanges, as vector code for a CPU. A mask has a lane for each thread,
/// and no mask means all of them.
class WarpVectors {
 public:
  WarpVectors(Builder& builder, const Target& target)
      : builder_(builder), registers_(4 * kVirtualWarpSize / target.vector_bytes) {}

  [[nodiscard]] bool is_uniform(const Component& x) const { return builder_.type(x.value).lanes == 1; }
  [[nodiscard]] bool are_uniform(const Components& all) const;
  Value vector(const Component& x) { return builder_.splat(x.value, kVirtualWarpSize); }
  Value both(Value mask, Value condition);
  Value any(Value mask);

  Component position(const Instruction& instruction);
  /// An Elementwise or a Dot.
  Component compute(Instruction instruction, const Components& operands);
  Component apply(Op op, const Components& operands);

  Components load(MemoryId memory, const Component& index, int count, Value mask);
  void store(MemoryId memory, const Component& index, const Components& values, Value mask);
  Component atomic(const Instruction& instruction, const Component& index, const Component& x, Value mask);

  Component shuffle(const Component& x, const Component& place);
  Component shuffle_xor(const Component& x, int bits);
  Component ballot(const Component& condition);

  /// Roughly the machine instructions of what was built since the last call.
  int take_cost() { return std::exchange(cost_, 0); }

 private:
  using Pattern = Component::Pattern;
  /// Takes a thread's values, and gives its results.
  using LaneBody = std::function<std::vector<Value>(const std::vector<Value>&)>;

  [[nodiscard]] bool is_multiple_of_warp(Value x, int depth = 0) const;
  [[nodiscard]] bool is_whole_warp(const Pattern& pattern) const;
  /// The result of `op` as a uniform value or with a pattern, if it has one.
  Component with_pattern(const Instruction& instruction, const Components& operands, Value result);
  Component divided(const Pattern& pattern, int shift, bool gives_remainder, Value result);

  [[nodiscard]] bool is_private(MemoryId memory) const;
  Component plus(const Component& index, int offset);
  Component position_in(MemoryId memory, const Component& index);
  /// Runs `whole` if the pattern holds and all lanes are active, and `otherwise` if not.
  void if_whole(const Pattern& pattern, Value mask, const std::function<void()>& whole,
                const std::function<void()>& otherwise);
  /// A loop over the active threads. The others' results are zeros.
  Components lane_by_lane(const Components& inputs, Value mask, const std::vector<DType>& results,
                          const LaneBody& body);
  MemoryId spill(Value vector);

  Builder& builder_;
  /// That hold a warp's 32-bit values.
  int registers_;
  int cost_ = 0;
};

}  // namespace samebits::kernel
