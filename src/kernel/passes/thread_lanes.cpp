// Runs each warp of a hand-written kernel as vectors on a CPU, with a lane for each thread. The result has a
// thread for each warp, and `loop_over_threads` takes it from there.
//
// What the warp's threads agree on stays scalar. Where they part, a mask says which lanes are active, and
// code runs only while some are, so a scalar access is always one that some thread makes.

#include <optional>
#include <set>

#include "kernel/passes/passes.h"
#include "kernel/passes/warp_vectors.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

/// Beyond this, the vectors take LLVM too long.
constexpr std::size_t kMostInstructions = 8192;
constexpr double kAssumedPasses = 8;

class ThreadLanes {
 public:
  /// `divergent` holds the variables and loops known to differ among threads, and gets any others.
  ThreadLanes(const Kernel& kernel, const Target& target, std::set<int>& divergent)
      : kernel_(kernel), divergent_(divergent), warp_(builder_, target) {}

  /// None if the scalar loops are likely to be faster, or are the only way.
  std::optional<Kernel> run() {
    copy_declarations(kernel_, builder_);
    builder_.kernel().group_size /= kVirtualWarpSize;
    for (Memory& memory : builder_.kernel().memories) {
      if (memory.space == Space::Private) memory.size *= kVirtualWarpSize;
    }
    double gain = 0;
    for (at_ = 0; at_ < std::ssize(kernel_.instructions) && is_possible_; ++at_) {
      const Instruction& instruction = kernel_.instructions[at_];
      const double passes = regions_.back().passes;
      values_.push_back(widen(instruction));
      const bool is_free = instruction.kind == Kind::Constant || instruction.kind == Kind::Permute;
      gain += passes * ((is_free ? 0 : kVirtualWarpSize) - warp_.take_cost());
      is_possible_ &= builder_.kernel().instructions.size() <= kMostInstructions;
    }
    return is_possible_ && gain > 0 ? std::optional(builder_.finish()) : std::nullopt;
  }

 private:
  struct Region {
    int opener = -1;
    /// The active lanes; none for all.
    Value mask{};
    /// The opener of the innermost region that has a mask of its own.
    int divergence = -1;
    double passes = 1;
    // Of a divergent If: the lanes for its Else. Of a divergent loop: the variable that holds its mask.
    Value other_lanes{};
    Value alive{};
    // Of a divergent For: the variable that holds its counter, or that of lane 0, and its step.
    Value counter{};
    Value step{};
  };

  [[nodiscard]] const Components& operand(const Instruction& instruction, int i) const {
    return values_[instruction.operands[i].id];
  }
  [[nodiscard]] Value mask() const { return regions_.back().mask; }

  Components widen(const Instruction& instruction) {
    switch (instruction.kind) {
      case Kind::Constant:
        return Components(instruction.type.lanes,
                          {builder_.constant({instruction.type.dtype}, instruction.immediate)});
      case Kind::Parameter: return {{builder_.append(instruction)}};
      case Kind::Position: return {warp_.position(instruction)};
      case Kind::Elementwise:
      case Kind::Dot: return compute(instruction);
      case Kind::Concat:
      case Kind::Permute: return regroup(instruction);
      case Kind::Load:
      case Kind::Store:
      case Kind::Atomic: return access(instruction);
      case Kind::WarpShuffle:
      case Kind::WarpShuffleXor:
      case Kind::WarpBallot: return exchange(instruction);
      case Kind::Variable:
      case Kind::Read: return declare_or_read(instruction);
      case Kind::For:
      case Kind::Loop: return begin_loop(instruction);
      case Kind::Write: write(instruction); break;
      case Kind::If: begin_if(operand(instruction, 0)[0]); break;
      case Kind::Else: begin_else(); break;
      case Kind::BreakIf: break_if(operand(instruction, 0)[0]); break;
      case Kind::End: end(); break;
      case Kind::Barrier: builder_.barrier(); break;
      default: is_possible_ = false;
    }
    return {};
  }

  Components compute(const Instruction& instruction) {
    Components results;
    for (int i = 0; i < instruction.type.lanes; ++i) {
      Components operands;
      for (const Value each : instruction.operands) operands.push_back(values_[each.id][i]);
      results.push_back(warp_.compute(instruction, operands));
    }
    return results;
  }

  Components regroup(const Instruction& instruction) {
    Components all;
    for (const Value each : instruction.operands)
      all.insert(all.end(), values_[each.id].begin(), values_[each.id].end());
    if (instruction.kind == Kind::Concat) return all;
    Components selected;
    for (const int lane : instruction.selection) selected.push_back(all[lane]);
    return selected;
  }

  Components access(const Instruction& instruction) {
    const Value own_mask = instruction.kind == Kind::Atomic ? Value{} : mask_of(instruction);
    is_possible_ = kernel_[index_of(instruction)].type.lanes == 1 &&
                   (!own_mask || kernel_[own_mask].type.lanes == 1) &&
                   kernel_[instruction.memory].space != Space::Scratch;
    if (!is_possible_) return {};
    const Component& index = values_[index_of(instruction).id][0];
    const Value active = own_mask ? warp_.both(mask(), values_[own_mask.id][0].value) : mask();
    if (instruction.kind == Kind::Atomic)
      return {warp_.atomic(instruction, index, operand(instruction, 0)[0], active)};
    if (instruction.kind == Kind::Load) {
      const bool is_common = !own_mask && warp_.is_uniform(index);
      return warp_.load(instruction.memory, index, instruction.type.lanes, is_common ? Value{} : active);
    }
    warp_.store(instruction.memory, index, operand(instruction, 0), active);
    return {};
  }

  Components exchange(const Instruction& instruction) {
    Components results = operand(instruction, 0);
    for (Component& each : results) {
      if (instruction.kind == Kind::WarpBallot) {
        each = warp_.ballot(each);
      } else if (instruction.kind == Kind::WarpShuffle) {
        each = warp_.shuffle(each, operand(instruction, 1)[0]);
      } else {
        each = warp_.shuffle_xor(each, static_cast<int>(instruction.immediate));
      }
    }
    return results;
  }

  Components declare_or_read(const Instruction& instruction) {
    const bool declares = instruction.kind == Kind::Variable;
    Components results = operand(instruction, 0);
    if (declares && !warp_.are_uniform(results)) divergent_.insert(at_);
    for (Component& each : results) {
      each = {declares ? builder_.variable(divergent_.contains(at_) ? warp_.vector(each) : each.value)
                       : builder_.read(each.value)};
    }
    divergence_at_.resize(at_ + 1);
    divergence_at_[at_] = regions_.back().divergence;
    return results;
  }

  void write(const Instruction& instruction) {
    const int id = instruction.operands[0].id;
    const Components& variables = operand(instruction, 0);
    const Components& values = operand(instruction, 1);
    // Lanes that were inactive when it was declared never read it.
    const bool is_masked = divergence_at_[id] != regions_.back().divergence;
    if (warp_.are_uniform(variables) && (is_masked || !warp_.are_uniform(values))) {
      divergent_.insert(id);  // for the next attempt
      return;
    }
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const Value variable = variables[i].value;
      const Value value = builder_.splat(values[i].value, builder_.type(variable).lanes);
      builder_.write(variable,
                     is_masked ? builder_.apply(Op::Where, {mask(), value, builder_.read(variable)}) : value);
    }
  }

  Region& open(bool diverges) {
    const Region& outer = regions_.back();
    return regions_.emplace_back(Region{at_, outer.mask, diverges ? at_ : outer.divergence, outer.passes});
  }

  void begin_if(const Component& condition) {
    const bool diverges = !warp_.is_uniform(condition);
    Region& region = open(diverges);
    if (!diverges) return builder_.begin_if(condition.value);
    region.other_lanes = warp_.both(region.mask, builder_.apply(Op::Not, {condition.value}));
    region.mask = warp_.both(region.mask, condition.value);
    builder_.begin_if(warp_.any(region.mask));
  }

  void begin_else() {
    Region& region = regions_.back();
    if (!region.other_lanes) return builder_.begin_else();
    builder_.end();
    region.mask = region.other_lanes;
    builder_.begin_if(warp_.any(region.mask));
  }

  Components begin_loop(const Instruction& loop) {
    Components bounds;
    for (const Value each : loop.operands) bounds.push_back(values_[each.id][0]);
    if (!warp_.are_uniform(bounds)) divergent_.insert(at_);
    Region& region = open(divergent_.contains(at_));
    region.passes *= kAssumedPasses;
    if (!divergent_.contains(at_)) {
      if (!bounds.empty()) return {{builder_.begin_for(bounds[0].value, bounds[1].value, bounds[2].value)}};
      builder_.begin_loop();
      return {};
    }

    region.alive = builder_.variable(warp_.vector({region.mask ? region.mask : builder_.constant({}, 1)}));
    if (bounds.empty()) {
      builder_.begin_loop();
      region.mask = builder_.read(region.alive);
      return {};
    }
    // The counter is the start plus a distance, and so keeps the start's pattern if the step is uniform.
    region.step = bounds[2].value;
    region.counter = builder_.variable(builder_.constant(builder_.type(region.step), 0));
    builder_.begin_loop();
    region.mask = builder_.read(region.alive);
    const Component counter = warp_.apply(Op::Add, {bounds[0], {builder_.read(region.counter)}});
    leave(warp_.apply(Op::GreaterEqual, {counter, bounds[1]}));
    return {counter};
  }

  void leave(const Component& condition) {
    Region& loop = regions_.back();
    loop.mask = warp_.both(loop.mask, builder_.apply(Op::Not, {condition.value}));
    builder_.write(loop.alive, loop.mask);
    builder_.break_if(builder_.apply(Op::Not, {warp_.any(loop.mask)}));
  }

  void break_if(const Component& condition) {
    const auto loop = std::find_if(regions_.rbegin(), regions_.rend(), [&](const Region& region) {
      return kernel_.instructions[region.opener].kind != Kind::If;
    });
    if (!loop->alive && warp_.is_uniform(condition) && loop->divergence == regions_.back().divergence)
      return builder_.break_if(condition.value);
    divergent_.insert(loop->opener);
    // Leaving from within an If could leave the rest of that with no active lane.
    is_possible_ = loop == regions_.rbegin();
    if (is_possible_ && loop->alive) leave(condition);
  }

  void end() {
    const Region& region = regions_.back();
    if (region.counter)
      builder_.write(region.counter, builder_.apply(Op::Add, {builder_.read(region.counter), region.step}));
    builder_.end();
    regions_.pop_back();
  }

  const Kernel& kernel_;
  std::set<int>& divergent_;
  Builder builder_;
  Staging staging_{builder_};
  WarpVectors warp_;
  std::vector<Components> values_;
  std::vector<int> divergence_at_;  // of each Variable
  std::vector<Region> regions_{Region{}};
  int at_ = 0;
  bool is_possible_ = true;
};

}  // namespace

Kernel run_threads_as_lanes(Kernel kernel, const Target& target) {
  constexpr int kMostAttempts = 8;
  if (target.is_gpu() || kernel.group_size % kVirtualWarpSize != 0) return kernel;
  kernel = remove_dead_code(std::move(kernel), target);
  // Each attempt takes all variables and loops as uniform, but for those that an earlier one found not to be.
  std::set<int> divergent;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const std::size_t known = divergent.size();
    std::optional<Kernel> widened = ThreadLanes(kernel, target, divergent).run();
    if (divergent.size() == known) return widened ? std::move(*widened) : std::move(kernel);
  }
  return kernel;
}

}  // namespace samebits::kernel
