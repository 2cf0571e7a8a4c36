#include "reference/kernel_interpreter.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/dtypes.h"
#include "core/fail.h"
#include "host/scalar.h"
#include "kernel/matrix.h"
#include "kernel/structure.h"

namespace samebits::reference {
namespace {

using namespace host;  // NOLINT(google-build-using-namespace)

using kernel::Instruction;
using kernel::Kind;
using kernel::Space;
using kernel::Value;

struct Thread {
  std::int32_t position = 0;
  std::int32_t next = 0;
  std::vector<std::uint64_t> lanes;
  std::vector<std::vector<std::byte>> private_arrays;
};

bool waits_for_group(Kind kind) {
  return kind == Kind::Barrier || kernel::is_warp_operation(kind) || kernel::is_matrix_operation(kind);
}

class Interpreter {
 public:
  Interpreter(const kernel::Kernel& kernel, std::span<const std::span<std::byte>> buffers,
              std::span<const std::uint64_t> parameters, std::int64_t groups)
      : kernel_(kernel), parameters_(parameters), groups_(groups), threads_(kernel.group_size) {
    std::size_t lane_count = 0;
    for (const Instruction& instruction : kernel.instructions) {
      first_lane_.push_back(lane_count);
      lane_count += instruction.type.lanes;
    }
    for (std::int32_t i = 0; i < kernel.group_size; ++i) {
      threads_[i].position = i;
      threads_[i].lanes.resize(lane_count);
    }
    bind_memories(buffers);
    match_regions();
  }

  void run() {
    for (group_ = 0; group_ < groups_; ++group_) {
      for (Thread& thread : threads_) thread.next = 0;
      while (run_to_next_meeting()) meet();
    }
    if (fault_[kFaultFlag] != 0) fail_index(fault_[kFaultIndex], fault_[kFaultExtent]);
  }

 private:
  [[noreturn]] static void fail_index(std::int64_t index, std::int64_t size) {
    fail<IndexError>("index ", index, " is out of range for an axis of size ", size);
  }

  void bind_memories(std::span<const std::span<std::byte>> buffers) {
    auto next_buffer = buffers.begin();
    for (const kernel::Memory& memory : kernel_.memories) {
      const std::size_t bytes = memory.size * item_size(memory.dtype);
      for (Thread& thread : threads_)
        thread.private_arrays.emplace_back(memory.space == Space::Private ? bytes : 0);
      switch (memory.space) {
        case Space::Buffer: memories_.push_back(*next_buffer++); break;
        case Space::Shared: memories_.emplace_back(shared_arrays_.emplace_back(bytes)); break;
        case Space::Fault: memories_.emplace_back(std::as_writable_bytes(std::span(fault_))); break;
        case Space::Private: memories_.emplace_back(); break;
        case Space::Scratch: fail<KernelError>("the reference interpreter has no scratch arrays");
      }
    }
  }

  void match_regions() {
    closer_.resize(kernel_.instructions.size());
    owner_.resize(kernel_.instructions.size());
    std::vector<Value> open;
    for (Value at{0}; at.id < std::ssize(closer_); ++at.id) {
      const Kind kind = kernel_[at].kind;
      if (kind == Kind::BreakIf) {
        owner_[at.id] = *std::find_if(open.rbegin(), open.rend(), [&](Value opener) {
          return kernel_[opener].kind == Kind::For || kernel_[opener].kind == Kind::Loop;
        });
      }
      if (kernel::closes_region(kind)) {
        owner_[at.id] = open.back();
        closer_[open.back().id] = at;
        open.pop_back();
      }
      if (kernel::opens_region(kind)) open.push_back(at);
    }
  }

  std::span<std::uint64_t> lanes(Thread& thread, Value value) const {
    return std::span(thread.lanes).subspan(first_lane_[value.id], kernel_[value].type.lanes);
  }

  /// False once the whole group has finished.
  bool run_to_next_meeting() {
    const auto end = std::ssize(kernel_.instructions);
    for (Thread& thread : threads_) {
      while (thread.next < end && !waits_for_group(kernel_[Value{thread.next}].kind)) step(thread);
      if (thread.next != threads_[0].next) {
        fail<KernelError>("threads 0 and ", thread.position, " of group ", group_,
                          " do not reach the same barrier or warp operation; all threads of a group must");
      }
    }
    return threads_[0].next < end;
  }

  void meet() {
    constexpr int kWarp = kernel::kVirtualWarpSize;
    const Value at{threads_[0].next};
    const Instruction& instruction = kernel_[at];
    for (Thread& thread : threads_) {
      ++thread.next;
      if (instruction.kind == Kind::Barrier) continue;
      const std::size_t first = thread.position / kWarp * kWarp;
      const std::span warp =
          std::span(threads_).subspan(first, std::min<std::size_t>(kWarp, threads_.size() - first));
      if (kernel::is_matrix_operation(instruction.kind)) {
        multiply(warp, thread, at);
        continue;
      }
      const Value sent = instruction.operands[0];
      const std::span result = lanes(thread, at);
      if (instruction.kind == Kind::WarpBallot) {
        result[0] = 0;
        for (std::size_t place = 0; place < warp.size(); ++place)
          result[0] |= lanes(warp[place], sent)[0] << place;
        continue;
      }
      const std::uint64_t place = instruction.kind == Kind::WarpShuffle
                                      ? lanes(thread, instruction.operands[1])[0]
                                      : thread.position ^ instruction.immediate;
      if (place % kWarp < warp.size()) std::ranges::copy(lanes(warp[place % kWarp], sent), result.begin());
    }
  }

  /// Word `word` of a chunk of one row of a matrix instruction's B.
  [[nodiscard]] std::uint64_t word_of_b(std::span<Thread> warp, const Instruction& dot, int row, int chunk,
                                        int word) const {
    if (dot.kind == Kind::MatrixDot) return lanes(warp[4 * row + word % 4], dot.operands[1])[word / 4];
    const std::uint64_t position =
        lanes(warp[0], dot.operands[0])[0] +
        (kernel::kTileWords * row + ((dot.selection[chunk] + word) ^ 4 * (row % 8)));
    const std::span<const std::byte> bytes = memories_[dot.memory.id];
    if (position >= bytes.size() / 4) fail_index(static_cast<std::int64_t>(position), std::ssize(bytes) / 4);
    return read(bytes.subspan(position * 4, 4), DType::UInt32);
  }

  /// One thread's elements of a MatrixDot or a TileDot.
  void multiply(std::span<Thread> warp, Thread& thread, Value at) const {
    const Instruction& dot = kernel_[at];
    const Value a = dot.operands[dot.kind == Kind::TileDot ? 1 : 0];
    const int place = thread.position % kernel::kVirtualWarpSize;
    for (int lane = 0; lane < dot.type.lanes; ++lane) {
      const int row = place / 4 + lane / 2 % 2 * 8;
      const int column = lane / 4 * 8 + place % 4 * 2 + lane % 2;
      std::uint64_t sum = dot.operands.size() == 3 ? lanes(thread, dot.operands[2])[lane] : 0;
      for (int word = 0; word < 2 * kernel_[a].type.lanes; ++word) {
        const std::uint64_t x = lanes(warp[row % 8 * 4 + word % 4], a)[word / 4 * 2 + row / 8];
        const std::uint64_t y = word_of_b(warp, dot, column, word / 8, word % 8);
        for (int shift = 0; shift < 32; shift += 8)
          sum += std::int64_t{static_cast<std::int8_t>(x >> shift)} * static_cast<std::int8_t>(y >> shift);
      }
      lanes(thread, at)[lane] = sum & bit_mask(DType::Int32);
    }
  }

  /// The bytes of one lane's element, or none if the lane is masked off.
  std::span<std::byte> element(Thread& thread, const Instruction& access, std::size_t lane) const {
    const auto pick = [&](Value value) {
      return lanes(thread, value)[kernel_[value].type.lanes > 1 ? lane : 0];
    };
    const Value mask = access.kind == Kind::Atomic ? Value{} : kernel::mask_of(access);
    if (mask && pick(mask) == 0) return {};
    const Value index = kernel::index_of(access);
    const kernel::Type index_type = kernel_[index].type;
    const std::uint64_t position =
        cast(pick(index), index_type.dtype, DType::Int64) + (index_type.lanes > 1 ? 0 : lane);
    const kernel::Memory& memory = kernel_[access.memory];
    const std::span<std::byte> bytes = memory.space == Space::Private
                                           ? thread.private_arrays[access.memory.id]
                                           : memories_[access.memory.id];
    const std::size_t size = item_size(memory.dtype);
    if (position >= bytes.size() / size) {
      fail_index(static_cast<std::int64_t>(position), static_cast<std::int64_t>(bytes.size() / size));
    }
    return bytes.subspan(position * size, size);
  }

  static std::uint64_t read(std::span<const std::byte> element, DType dtype) {
    std::uint64_t bits = 0;
    if (!element.empty()) std::memcpy(&bits, element.data(), element.size());
    return dtype == DType::Bool ? bits != 0 : bits;
  }

  static void write(std::span<std::byte> element, std::uint64_t bits) {
    if (!element.empty()) std::memcpy(element.data(), &bits, element.size());
  }

  [[nodiscard]] std::uint64_t position(const Thread& thread, kernel::Position which) const {
    if (which == kernel::Position::Thread) return thread.position;
    return which == kernel::Position::Group ? group_ : groups_;
  }

  void compute(Thread& thread, const Instruction& instruction, std::span<std::uint64_t> result) const {
    const std::size_t arity = instruction.operands.size();
    const DType operand = kernel_[instruction.operands.back()].type.dtype;
    std::array<std::uint64_t, 3> arguments{};
    for (std::size_t lane = 0; lane < result.size(); ++lane) {
      for (std::size_t i = 0; i < arity; ++i) arguments[i] = lanes(thread, instruction.operands[i])[lane];
      result[lane] =
          evaluate(instruction.op, operand, instruction.type.dtype, std::span(arguments).first(arity));
    }
  }

  void dot(Thread& thread, const Instruction& instruction, std::span<std::uint64_t> result) const {
    const bool is_signed = instruction.immediate == kernel::kSignedBytes;
    for (std::size_t lane = 0; lane < result.size(); ++lane) {
      const auto word = [&](int i) {
        return static_cast<std::uint32_t>(lanes(thread, instruction.operands[i])[lane]);
      };
      for (std::uint32_t rest = word(0); !is_signed && rest != 0; rest >>= 8U) {
        if ((rest & 255U) > instruction.immediate)
          fail<KernelError>("a dot product of bytes up to ", instruction.immediate, " met ", rest & 255U);
      }
      result[lane] = packed_dot(word(0), is_signed, word(1), word(2));
    }
  }

  /// Sets a For's counter, and enters or leaves its body.
  void count(Thread& thread, Value loop, std::uint64_t counter) const {
    lanes(thread, loop)[0] = counter;
    const std::array bounds{counter, lanes(thread, kernel_[loop].operands[1])[0]};
    const bool enters = evaluate(Op::Less, kernel_[loop].type.dtype, DType::Bool, bounds) != 0;
    thread.next = (enters ? loop : closer_[loop.id]).id + 1;
  }

  void end_region(Thread& thread, Value opener) const {
    const Instruction& loop = kernel_[opener];
    if (loop.kind == Kind::Loop) thread.next = opener.id;
    if (loop.kind != Kind::For) return;
    count(thread, opener,
          (lanes(thread, opener)[0] + lanes(thread, loop.operands[2])[0]) & bit_mask(loop.type.dtype));
  }

  void step(Thread& thread) const {
    const Value at{thread.next++};
    const Instruction& instruction = kernel_[at];
    const DType dtype = instruction.type.dtype;
    const std::span result = lanes(thread, at);
    const auto operand = [&](int i) { return lanes(thread, instruction.operands[i]); };
    const auto skip = [&](Value opener) { thread.next = closer_[opener.id].id + 1; };
    switch (instruction.kind) {
      case Kind::Constant: std::ranges::fill(result, instruction.immediate); break;
      case Kind::Parameter: result[0] = parameters_[instruction.immediate]; break;
      case Kind::Position:
        result[0] = position(thread, static_cast<kernel::Position>(instruction.immediate));
        break;
      case Kind::Elementwise: compute(thread, instruction, result); break;
      case Kind::Dot: dot(thread, instruction, result); break;
      case Kind::Variable:
      case Kind::Read:
      case Kind::Concat: {
        auto next = result.begin();
        for (const Value part : instruction.operands) next = std::ranges::copy(lanes(thread, part), next).out;
        break;
      }
      case Kind::Permute:
        std::ranges::transform(instruction.selection, result.begin(),
                               [&](int lane) { return operand(0)[lane]; });
        break;
      case Kind::AnyLane: result[0] = std::ranges::max(operand(0)); break;
      case Kind::Load:
        for (std::size_t i = 0; i < result.size(); ++i)
          result[i] = read(element(thread, instruction, i), dtype);
        break;
      case Kind::Store:
        for (std::size_t i = 0; i < operand(0).size(); ++i)
          write(element(thread, instruction, i), operand(0)[i]);
        break;
      case Kind::Atomic:
        result[0] = read(element(thread, instruction, 0), dtype);
        write(element(thread, instruction, 0),
              evaluate(instruction.op, dtype, dtype, std::array{result[0], operand(0)[0]}));
        break;
      case Kind::Write: std::ranges::copy(operand(1), operand(0).begin()); break;
      case Kind::If:
        if (operand(0)[0] == 0) skip(at);
        break;
      case Kind::Else: skip(at); break;
      case Kind::For: count(thread, at, operand(0)[0]); break;
      case Kind::BreakIf:
        if (operand(0)[0] != 0) skip(owner_[at.id]);
        break;
      case Kind::End: end_region(thread, owner_[at.id]); break;
      case Kind::Loop:
      case Kind::CopyCommit:
      case Kind::CopyWait:
      case Kind::Prefetch: break;
      default: fail<KernelError>("the reference interpreter has no clusters");
    }
  }

  const kernel::Kernel& kernel_;
  std::span<const std::uint64_t> parameters_;
  std::int64_t groups_;
  std::int64_t group_ = 0;
  std::vector<Thread> threads_;
  std::vector<std::size_t> first_lane_;
  std::vector<Value> closer_;  // of each region's opening instruction
  std::vector<Value> owner_;   // the opening instruction that an Else, End or BreakIf belongs to
  std::vector<std::span<std::byte>> memories_;
  std::vector<std::vector<std::byte>> shared_arrays_;
  std::array<std::int32_t, kFaultSlotCount> fault_{};
};

}  // namespace

void run_kernel(const kernel::Kernel& kernel, std::span<const std::span<std::byte>> buffers,
                std::span<const std::uint64_t> parameters, std::int64_t groups) {
  Interpreter(kernel, buffers, parameters, groups).run();
}

}  // namespace samebits::reference
