#include <algorithm>
#include <array>
#include <bit>

#include "core/dtypes.h"
#include "core/fail.h"
#include "kernel/fold.h"
#include "kernel/matrix.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

constexpr Type kCondition{DType::Bool};
constexpr Type kWord{DType::UInt32};
constexpr std::int64_t kMaxArraySize = std::int64_t{1} << 28;

bool is_index(DType dtype) { return dtype == DType::Int32 || dtype == DType::Int64; }

void verify_declarations(const Kernel& kernel) {
  if (kernel.group_size < 1 || kernel.cluster_size < 1) {
    fail<KernelError>("invalid kernel: the group size and the cluster size must be positive");
  }
  int fault_records = 0;
  for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
    const Memory& memory = kernel.memories[i];
    const bool is_sized = memory.space == Space::Shared || memory.space == Space::Private;
    if (is_sized && (memory.size < 1 || memory.size > kMaxArraySize)) {
      fail<KernelError>("invalid kernel: the array @", i, " must have 1 to ", kMaxArraySize,
                        " elements, not ", memory.size);
    }
    if (memory.space == Space::Fault && (memory.dtype != DType::Int32 || ++fault_records > 1)) {
      fail<KernelError>("invalid kernel: there is at most one fault record, and it holds int32");
    }
  }
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), is_visible_(kernel.instructions.size()) {}

  void run() {
    for (at_.id = 0; at_.id < std::ssize(kernel_.instructions); ++at_.id) {
      check_operands();
      check_types();
      track_regions();
    }
    if (regions_.empty()) return;
    at_ = regions_.back().opener;
    reject("this region is never closed");
  }

 private:
  struct Region {
    Value opener;
    std::size_t outer_values;
  };

  template <class... Pieces>
  [[noreturn]] void reject(const Pieces&... pieces) const {
    fail<KernelError>("invalid kernel: ", cat(pieces...), ", in `", to_string(kernel_, at_), '`');
  }

  template <class... Pieces>
  void require(bool holds, const Pieces&... pieces) const {
    if (!holds) reject(pieces...);
  }

  [[nodiscard]] const Instruction& current() const { return kernel_[at_]; }
  [[nodiscard]] Type operand(std::size_t i) const { return kernel_[current().operands[i]].type; }

  void expect_operands(std::size_t count) const {
    const std::size_t given = current().operands.size();
    require(given == count, "expected ", count, " operands, not ", given);
  }

  void expect(std::string_view role, Type actual, Type expected) const {
    require(actual == expected, role, " must be ", expected, ", not ", actual);
  }

  void check_operands() const {
    const Instruction& instruction = current();
    bool wants_variable = instruction.kind == Kind::Read || instruction.kind == Kind::Write;
    for (const Value value : instruction.operands) {
      require(value && value.id < at_.id, '%', value.id, " is used before it is defined");
      require(has_result(kernel_[value].kind), '%', value.id, " has no result");
      require(is_visible_[value.id], '%', value.id, " is used outside the region that defines it");
      const bool is_variable = kernel_[value].kind == Kind::Variable;
      require(is_variable || !wants_variable, '%', value.id, " is not a variable");
      require(!is_variable || wants_variable, "the variable %", value.id, " must be read first");
      wants_variable = false;
    }
    require(instruction.type.lanes >= 1, "a value needs at least one lane");
  }

  void check_types() const {
    const Instruction& instruction = current();
    const Type type = instruction.type;
    switch (instruction.kind) {
      case Kind::Constant:
        expect_operands(0);
        return require(instruction.immediate <= (type.dtype == DType::Bool ? 1 : bit_mask(type.dtype)),
                       "the bits do not fit ", type.dtype);
      case Kind::Parameter:
        expect_operands(0);
        require(instruction.immediate < kernel_.parameters.size(), "there is no such parameter");
        return expect("the result", type, {kernel_.parameters[instruction.immediate]});
      case Kind::Position:
        expect_operands(0);
        require(instruction.immediate <= static_cast<int>(Position::GroupCount), "there is no such position");
        return require(is_index(type.dtype) && type.lanes == 1, "a position is a scalar int32 or int64");
      case Kind::Elementwise: return check_elementwise();
      case Kind::Dot: return check_dot();
      case Kind::Concat: return check_concat();
      case Kind::Permute: return check_permute();
      case Kind::AnyLane:
        expect_operands(1);
        expect("the operand", operand(0), {DType::Bool, operand(0).lanes});
        return expect("the result", type, kCondition);
      case Kind::Load: return check_access(1);
      case Kind::Store: return check_access(2);
      case Kind::Prefetch: expect_operands(1); return check_scalar_index();
      case Kind::Atomic: return check_atomic();
      case Kind::Variable:
      case Kind::Read: expect_operands(1); return expect("the result", type, operand(0));
      case Kind::Write: expect_operands(2); return expect("the written value", operand(1), operand(0));
      case Kind::If:
      case Kind::BreakIf: expect_operands(1); return expect("the condition", operand(0), kCondition);
      case Kind::For: return check_for();
      case Kind::Else:
      case Kind::Loop:
      case Kind::End:
      case Kind::Barrier:
      case Kind::CopyCommit:
      case Kind::CopyWait:
      case Kind::ClusterBarrier: return expect_operands(0);
      case Kind::ClusterWait:
        expect_operands(0);
        return require(memory().space == Space::Shared, "a cluster wait needs shared memory");
      case Kind::WarpShuffle:
        expect_operands(2);
        expect("the place", operand(1), {DType::Int32});
        return expect("the result", type, operand(0));
      case Kind::WarpShuffleXor:
        expect_operands(1);
        require(instruction.immediate < 64, "the bits reach beyond the widest warp");
        return expect("the result", type, operand(0));
      case Kind::WarpBallot:
        expect_operands(1);
        expect("the condition", operand(0), kCondition);
        return require(type == kWord || type == Type{DType::UInt64}, "a ballot is a scalar uint32 or uint64");
      case Kind::MatrixDot: return check_matrix_dot();
      case Kind::TileDot: return check_tile_dot();
      case Kind::ClusterStore:
        expect_operands(3);
        check_scalar_index();
        require(memory().space == Space::Shared, "a cluster store needs shared memory");
        require(item_size(memory().dtype) >= 4, "a cluster store sends 32 or 64 bits");
        check_element(operand(0));
        return expect("the rank", operand(2), {DType::Int32});
    }
  }

  [[nodiscard]] bool is_pair_bitcast() const {
    const auto is_pair = [](Type type) { return type.lanes == 2 && item_size(type.dtype) == 2; };
    const Type to = current().type;
    return kernel_.is_legalized && current().op == Op::Bitcast &&
           ((to == kWord && is_pair(operand(0))) || (operand(0) == kWord && is_pair(to)));
  }

  void check_elementwise() const {
    const Instruction& instruction = current();
    const auto arity = static_cast<std::size_t>(info(instruction.op).arity);
    expect_operands(arity);
    if (is_pair_bitcast()) return;
    std::array<DType, 3> storage{};
    const std::span dtypes = std::span(storage).first(arity);
    for (std::size_t i = 0; i < arity; ++i) {
      dtypes[i] = operand(i).dtype;
      require(operand(i).lanes == instruction.type.lanes, "an operand has ", operand(i).lanes,
              " lanes and the result has ", instruction.type.lanes);
    }
    if (!fits_signature(instruction.op, dtypes, instruction.type.dtype)) {
      reject(instruction.op, " does not take (", join(dtypes), ") to ", instruction.type.dtype,
             "; nothing converts without a cast");
    }
  }

  void check_dot() const {
    expect_operands(3);
    const int lanes = current().type.lanes;
    for (const std::size_t i : {0, 1}) expect("packed bytes", operand(i), {DType::UInt32, lanes});
    expect("the accumulator", operand(2), {DType::Int32, lanes});
    expect("the result", current().type, operand(2));
    require(current().immediate <= 255, "no byte is as large as ", current().immediate);
  }

  void check_concat() const {
    Type whole{current().type.dtype, 0};
    for (std::size_t i = 0; i < current().operands.size(); ++i) {
      expect("each part", {operand(i).dtype}, {whole.dtype});
      whole.lanes += operand(i).lanes;
    }
    expect("the result", current().type, whole);
  }

  void check_permute() const {
    expect_operands(1);
    const Type source = operand(0);
    for (const int lane : current().selection) {
      require(lane >= 0 && lane < source.lanes, "a ", source, " has no lane ", lane);
    }
    expect("the result", current().type, {source.dtype, static_cast<int>(current().selection.size())});
  }

  [[nodiscard]] const Memory& memory() const {
    const MemoryId id = current().memory;
    require(id.id >= 0 && id.id < std::ssize(kernel_.memories), "there is no such memory");
    return kernel_[id];
  }

  void check_element(Type value) const {
    const DType element = memory().dtype;
    const bool is_word = kernel_.is_legalized && value.dtype == DType::UInt32 && item_size(element) < 4;
    require(value.dtype == element || is_word, "the memory holds ", element, ", not ", value.dtype);
  }

  void check_scalar_index() const {
    static_cast<void>(memory());
    const Type index = kernel_[index_of(current())].type;
    require(is_index(index.dtype) && index.lanes == 1, "the index must be a scalar int32 or int64, not ",
            index);
  }

  void check_access(std::size_t unmasked_operands) const {
    const Instruction& access = current();
    if (access.operands.size() != unmasked_operands + 1) expect_operands(unmasked_operands);
    const Type value = access.kind == Kind::Load ? access.type : operand(0);
    const Type index = kernel_[index_of(access)].type;
    check_element(value);
    require(is_index(index.dtype), "the index must be int32 or int64, not ", index.dtype);
    require(index.lanes == 1 || index.lanes == value.lanes, "the index has ", index.lanes,
            " lanes and the value has ", value.lanes);
    const Value mask = mask_of(access);
    if (mask && kernel_[mask].type != kCondition)
      expect("the mask", kernel_[mask].type, {DType::Bool, value.lanes});
    require(access.immediate == 0 || (!mask && index.lanes == 1),
            "an asynchronous or a streaming store is unmasked and consecutive");
    require(static_cast<StoreHint>(access.immediate) != StoreHint::Asynchronous ||
                memory().space == Space::Shared,
            "an asynchronous store goes to shared memory");
  }

  void check_atomic() const {
    expect_operands(2);
    check_scalar_index();
    const Op op = current().op;
    require(op == Op::Add || op == Op::Minimum || op == Op::Maximum || op == Op::And || op == Op::Or ||
                op == Op::Xor,
            "there is no atomic ", op);
    const DType element = memory().dtype;
    require(element == DType::Int32 || element == DType::UInt32, "atomics need int32 or uint32, not ",
            element);
    require(memory().space != Space::Private && memory().space != Space::Scratch,
            "atomics need memory that threads share");
    expect("the value", operand(0), {element});
    expect("the result", current().type, {element});
  }

  void check_matrix_dot() const {
    expect_operands(3);
    require(kernel_.group_size % kVirtualWarpSize == 0, "a matrix dot needs whole warps");
    expect("A", operand(0), {DType::UInt32, kMatrixWordsOfA});
    expect("B", operand(1), {DType::UInt32, kMatrixWordsOfB});
    expect("C", operand(2), {DType::Int32, kMatrixSums});
    expect("the result", current().type, operand(2));
  }

  void check_tile_dot() const {
    const Instruction& dot = current();
    if (dot.operands.size() != 3) expect_operands(2);
    require(kernel_.group_size % (kTileWarps * kVirtualWarpSize) == 0, "a tile dot needs warps in fours");
    check_scalar_index();
    const auto first_shared = std::ranges::find(kernel_.memories, Space::Shared, &Memory::space);
    require(dot.memory.id == first_shared - kernel_.memories.begin() && memory().dtype == DType::UInt32,
            "a tile is in the first shared array, which holds uint32");
    for (const int offset : dot.selection) {
      require(offset >= 0 && offset % 8 == 0 && offset % (8 * kTileWords) < kTileWords,
              "no chunk of a tile starts at ", offset);
    }
    expect("A", operand(1), {DType::UInt32, kMatrixWordsOfA * static_cast<int>(dot.selection.size())});
    const int columns = dot.type.lanes * kMatrixColumns / kMatrixSums;
    require(dot.type.dtype == DType::Int32 && std::has_single_bit(static_cast<unsigned>(columns)) &&
                columns >= kMatrixColumns && columns <= kMostTileColumns,
            "a tile dot gives int32 for a power of two of columns, from ", kMatrixColumns, " to ",
            kMostTileColumns);
    if (dot.operands.size() == 3) expect("C", operand(2), dot.type);
  }

  void check_for() const {
    expect_operands(3);
    const Type counter = current().type;
    require(is_integer(counter.dtype) && counter.lanes == 1 && item_size(counter.dtype) >= 4,
            "a counter is a scalar integer of 32 or 64 bits");
    for (std::size_t i = 0; i < 3; ++i) expect("each bound and the step", operand(i), counter);
    const Instruction& step = kernel_[current().operands[2]];
    if (step.kind != Kind::Constant) return;
    const bool is_negative =
        is_signed_integer(counter.dtype) && signed_value(step.immediate, counter.dtype) < 0;
    require(step.immediate != 0 && !is_negative, "the step must be positive");
  }

  void track_regions() {
    const Kind kind = current().kind;
    if (kind == Kind::BreakIf) require(loop_depth_ > 0, "there is no loop to leave");
    if (closes_region(kind)) {
      require(!regions_.empty(), "there is no region to close");
      const Region region = regions_.back();
      const Kind opener = kernel_[region.opener].kind;
      require(kind != Kind::Else || opener == Kind::If, "an else must follow an if");
      for (; visible_.size() > region.outer_values; visible_.pop_back())
        is_visible_[visible_.back().id] = false;
      if (opener == Kind::For || opener == Kind::Loop) --loop_depth_;
      regions_.pop_back();
    }
    if (opens_region(kind)) regions_.push_back({at_, visible_.size()});
    if (kind == Kind::For || kind == Kind::Loop) ++loop_depth_;
    visible_.push_back(at_);
    is_visible_[at_.id] = true;
  }

  const Kernel& kernel_;
  Value at_;
  std::vector<bool> is_visible_;
  std::vector<Value> visible_;
  std::vector<Region> regions_;
  int loop_depth_ = 0;
};

}  // namespace

void verify(const Kernel& kernel) {
  verify_declarations(kernel);
  Verifier(kernel).run();
}

}  // namespace samebits::kernel
