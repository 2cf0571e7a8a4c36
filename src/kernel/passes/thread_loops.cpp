// Lets one CPU thread run a whole group.
//
// The code between two barriers is a stretch, and becomes a loop over the group's threads. Control flow
// around a barrier is the same for all threads, so it stays outside these loops and follows thread 0. A value
// that outlives its stretch is computed again if that is cheap, and otherwise waits in an array with a slot
// for each thread.

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

using Index = Staged<std::int32_t>;

constexpr int kMaxRecomputed = 8;
constexpr int kNever = kMaxRecomputed + 1;

struct Facts {
  /// A barrier, or control flow that the threads must follow together. It separates stretches.
  bool is_collective = false;
  /// The same for all threads, and computed once, before its stretch's loop.
  bool is_uniform = false;
  bool outlives_stretch = false;
  int stretch = 0;
  int cost_to_recompute = kNever;
};

void find_collective(const Kernel& kernel, std::vector<Facts>& facts) {
  const auto is_loop = [&](Value at) {
    return kernel[at].kind == Kind::For || kernel[at].kind == Kind::Loop;
  };
  // Each If, Else and End of one statement has the statement's first instruction as its head.
  std::vector<Value> heads(facts.size());
  for (const Kind cause : {Kind::Barrier, Kind::BreakIf}) {
    std::vector<Value> open;
    for (Value at{0}; at.id < std::ssize(facts); ++at.id) {
      const Kind kind = kernel[at].kind;
      heads[at.id] = closes_region(kind) ? open.back() : at;
      if (kind == Kind::End) open.pop_back();
      if (opens_region(kind) && kind != Kind::Else) open.push_back(at);
      if (kind != cause) continue;
      if (kind == Kind::BreakIf &&
          !facts[std::find_if(open.rbegin(), open.rend(), is_loop)->id].is_collective)
        continue;
      facts[at.id].is_collective = true;
      for (const Value head : open) facts[head.id].is_collective = true;
    }
  }
  for (std::size_t i = 0; i < facts.size(); ++i) facts[i].is_collective = facts[heads[i].id].is_collective;
}

std::vector<Facts> analyze(const Kernel& kernel) {
  std::vector<Facts> facts(kernel.instructions.size());
  find_collective(kernel, facts);
  int stretch = 0;
  int depth = 0;  // within the stretch
  for (std::size_t i = 0; i < facts.size(); ++i) {
    const Instruction& instruction = kernel.instructions[i];
    Facts& own = facts[i];
    if (own.is_collective) ++stretch;
    own.stretch = stretch;
    const bool is_thread = instruction.kind == Kind::Position &&
                           static_cast<Position>(instruction.immediate) == Position::Thread;
    bool has_uniform_operands = !is_thread;
    int cost = 1;
    for (const Value operand : instruction.operands) {
      Facts& used = facts[operand.id];
      used.outlives_stretch |= used.stretch != stretch;
      has_uniform_operands &= used.is_uniform;
      cost += used.is_uniform ? 0 : used.cost_to_recompute;
    }
    own.is_uniform = own.is_collective || (is_pure(instruction.kind) && has_uniform_operands && depth == 0);
    if (is_pure(instruction.kind)) own.cost_to_recompute = std::min(cost, kNever);
    if (!own.is_collective)
      depth += int{opens_region(instruction.kind)} - int{closes_region(instruction.kind)};
  }
  return facts;
}

class ThreadLoops {
 public:
  explicit ThreadLoops(const Kernel& kernel)
      : kernel_(kernel), facts_(analyze(kernel)), renamed_(facts_.size()), slots_(facts_.size()) {}

  Kernel run() {
    copy_declarations(kernel_, builder_);
    builder_.kernel().group_size = 1;
    for (Memory& memory : builder_.kernel().memories) {
      if (memory.space == Space::Private)
        memory = {Space::Shared, memory.dtype, memory.size * kernel_.group_size};
    }
    std::int32_t first = 0;
    for (std::int32_t i = 0; i < std::ssize(facts_); ++i) {
      if (!facts_[i].is_collective) continue;
      write_stretch(first, i);
      first = i + 1;
      stretch_ = facts_[i].stretch;
      thread_ = Index(0).value();
      if (kernel_.instructions[i].kind != Kind::Barrier) renamed_[i] = copy(kernel_.instructions[i]);
    }
    write_stretch(first, static_cast<std::int32_t>(facts_.size()));
    return builder_.finish();
  }

 private:
  [[nodiscard]] bool has_slots(Value old) const {
    const Facts& facts = facts_[old.id];
    return facts.outlives_stretch && !facts.is_uniform && facts.cost_to_recompute == kNever;
  }

  Value slot_index(Value old) { return (Index(thread_) * kernel_[old].type.lanes).value(); }
  Value load_slot(Value old) {
    return builder_.load(slots_[old.id], slot_index(old), kernel_[old].type.lanes);
  }

  /// The old value as the current thread sees it.
  Value use(Value old) {
    if (facts_[old.id].is_uniform || facts_[old.id].stretch == stretch_) return renamed_[old.id];
    return has_slots(old) ? load_slot(old) : copy(kernel_[old]);
  }

  Value copy(Instruction instruction) {
    const Kind kind = instruction.kind;
    std::vector<Value>& operands = instruction.operands;
    if (kind == Kind::Position && static_cast<Position>(instruction.immediate) == Position::Thread) {
      return builder_.cast(thread_, instruction.type.dtype);
    }
    if (kind == Kind::Read && has_slots(operands[0])) return load_slot(operands[0]);
    if (kind == Kind::Write && has_slots(operands[0])) {
      builder_.store(slots_[operands[0].id], slot_index(operands[0]), use(operands[1]));
      return {};
    }
    for (Value& operand : operands) operand = use(operand);
    if (names_memory(kind) && kernel_[instruction.memory].space == Space::Private) {
      Value& index = operands[writes_memory(kind) ? 1 : 0];
      const Index start = Index(thread_) * static_cast<std::int32_t>(kernel_[instruction.memory].size);
      index = Staging::apply(Op::Add, {index, builder_.cast(start.value(), builder_.type(index).dtype)});
    }
    if (kind == Kind::Atomic && kernel_[instruction.memory].space == Space::Shared) {
      const Value old = builder_.load(instruction.memory, operands[1]);
      builder_.store(instruction.memory, operands[1], builder_.apply(instruction.op, {old, operands[0]}));
      return old;
    }
    return builder_.append(std::move(instruction));
  }

  void write_stretch(std::int32_t first, std::int32_t end) {
    for (Value at{first}; at.id < end; ++at.id) {
      if (facts_[at.id].is_uniform) renamed_[at.id] = copy(kernel_[at]);
    }
    thread_ = builder_.begin_for(Index(0).value(), Index(kernel_.group_size).value(), Index(1).value());
    for (Value at{first}; at.id < end; ++at.id) {
      if (facts_[at.id].is_uniform) continue;
      const Instruction& instruction = kernel_[at];
      const bool is_variable_in_slots = instruction.kind == Kind::Variable && has_slots(at);
      renamed_[at.id] = is_variable_in_slots ? use(instruction.operands[0]) : copy(instruction);
      if (!has_slots(at)) continue;
      const Type type = instruction.type;
      slots_[at.id] =
          builder_.declare({Space::Shared, type.dtype, std::int64_t{kernel_.group_size} * type.lanes});
      builder_.store(slots_[at.id], slot_index(at), renamed_[at.id]);
    }
    builder_.end();
  }

  const Kernel& kernel_;
  std::vector<Facts> facts_;
  std::vector<Value> renamed_;
  std::vector<MemoryId> slots_;
  Builder builder_;
  Staging staging_{builder_};
  int stretch_ = 0;
  Value thread_;
};

}  // namespace

Kernel loop_over_threads(Kernel kernel, const Target& target) {
  if (target.is_gpu() || kernel.group_size == 1) return kernel;
  const Kernel live = remove_dead_code(std::move(kernel), target);
  return ThreadLoops(live).run();
}

}  // namespace samebits::kernel
