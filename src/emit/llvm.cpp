// A kernel as an LLVM function that runs a range of groups. device/cpu/executable.cpp is its caller.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "emit/emit.h"
#include "emit/llvm_writer.h"
#include "kernel/structure.h"

namespace samebits::emit {
namespace llvm {
namespace {

using kernel::Instruction;
using kernel::Kind;
using kernel::Space;
using kernel::Value;

constexpr std::string_view kArguments =
    "ptr %buffers, ptr %parameters, ptr %scratch, ptr %shared, ptr %fault, i64 %first, i64 %end, i64 "
    "%group_count";

constexpr std::string_view kMetadata =
    "!0 = !{!\"branch_weights\", i32 1000, i32 1}\n"
    "!1 = !{!\"branch_weights\", i32 1, i32 1000}\n"
    "!2 = !{i32 1}\n";

class Printer {
 public:
  Printer(const kernel::Kernel& kernel, const Target& target) : out_(kernel, target) {}

  std::string run() {
    bind_memories();
    const std::string prologue = std::exchange(out_.body, {});
    out_.values.reserve(out_.kernel.instructions.size());
    for (const Instruction& instruction : out_.kernel.instructions) {
      out_.values.push_back({instruction.type, write(instruction)});
    }
    out_.continue_in("group.next");
    out_.line("%next_group = add i64 %group_index, 1");
    out_.branch(out_.define("icmp slt i64 %next_group, %end"), "group", "exit");
    out_.begin_block("exit");
    fence_streaming_stores();
    out_.line("ret void");
    return cat("target triple = \"", out_.target.architecture, "\"\n\n", "define void @", kEntryPoint, '(',
               kArguments, ") nounwind {\nentry:\n", out_.allocations, prologue, parameters_,
               "  br label %group\ngroup:\n",
               "  %group_index = phi i64 [%first, %entry], [%next_group, %group.next]\n", out_.body, "}\n\n",
               join(out_.declarations, ""), '\n', kMetadata);
  }

 private:
  struct Region {
    Kind kind;
    std::string label;
    std::string increment{};  ///< the instruction that advances a For's counter
  };

  void bind_memories() {
    int buffers = 0;
    int scratch_arrays = 0;
    std::int64_t shared_bytes = 0;
    for (std::size_t i = 0; i < out_.kernel.memories.size(); ++i) {
      const kernel::Memory& memory = out_.kernel.memories[i];
      const auto from_table = [&](std::string_view table, int slot) {
        out_.line("%memory", i, " = load ptr, ptr ",
                  out_.define("getelementptr ptr, ptr ", table, ", i64 ", slot));
      };
      const auto at_offset = [&](std::string_view base, std::int64_t offset) {
        out_.line("%memory", i, " = getelementptr i8, ptr ", base, ", i64 ", offset);
      };
      switch (memory.space) {
        case Space::Buffer: from_table("%buffers", buffers++); break;
        case Space::Scratch: from_table("%scratch", scratch_arrays++); break;
        case Space::Fault: at_offset("%fault", 0); break;
        case Space::Private:
          at_offset(out_.allocate(cat('[', memory.size, " x ", type_name({memory.dtype}), ']'), true), 0);
          break;
        case Space::Shared:
          at_offset("%shared", shared_bytes);
          shared_bytes += kernel::padded_bytes(memory);
          break;
      }
    }
  }

  /// Reads it once, before the first group. Every supported CPU keeps a word's low bytes first.
  std::string parameter(const Instruction& instruction) {
    const std::string name = out_.fresh("%parameter");
    parameters_ += cat("  ", name, ".at = getelementptr i64, ptr %parameters, i64 ", instruction.immediate,
                       "\n  ", name, " = load ", type_name(instruction.type), ", ptr ", name, ".at\n");
    return name;
  }

  std::string position(const Instruction& instruction) {
    const auto which = static_cast<kernel::Position>(instruction.immediate);
    if (which == kernel::Position::Thread) return "0";
    const char* wide = which == kernel::Position::Group ? "%group_index" : "%group_count";
    return instruction.type.dtype == DType::Int64 ? wide : out_.define("trunc i64 ", wide, " to i32");
  }

  void fence_streaming_stores() {
    const auto is_streaming = [](const Instruction& each) {
      return each.kind == Kind::Store && each.immediate != 0;
    };
    if (out_.is_x86() && std::ranges::any_of(out_.kernel.instructions, is_streaming)) {
      out_.call("void", "x86.sse.sfence", {});
    }
  }

  void begin_if(Value condition) {
    const std::string label = out_.fresh("if");
    const bool is_rare = out_.kernel[condition].kind == Kind::AnyLane;
    out_.branch(out_[condition].name, label + ".then", label + ".else", is_rare ? kUnlikely : "");
    out_.begin_block(label + ".then");
    regions_.push_back({Kind::If, label});
  }

  void begin_else() {
    regions_.back().kind = Kind::Else;
    out_.line("br label %", regions_.back().label, ".end");
    out_.begin_block(regions_.back().label + ".else");
  }

  /// Tests before the first pass and then at the bottom, so that a pass takes one branch.
  std::string begin_for(const Instruction& loop) {
    const std::string label = out_.fresh("for");
    const std::string type = type_name(loop.type);
    const std::string& begin = out_[loop.operands[0]].name;
    const std::string& end = out_[loop.operands[1]].name;
    const std::string is_below =
        cat(is_signed_integer(loop.type.dtype) ? "icmp slt " : "icmp ult ", type, ' ');
    const std::string before = out_.block;
    out_.branch(out_.define(is_below, begin, ", ", end), label, label + ".end");
    out_.begin_block(label);
    std::string counter =
        out_.define("phi ", type, " [", begin, ", %", before, "], [%", label, ".after, %", label, ".next]");
    regions_.push_back(
        {Kind::For, label,
         cat('%', label, ".after = add ", type, ' ', counter, ", ", out_[loop.operands[2]].name, "\n  %",
             label, ".again = ", is_below, '%', label, ".after, ", end)});
    return counter;
  }

  void begin_loop() {
    regions_.push_back({Kind::Loop, out_.fresh("loop")});
    out_.continue_in(regions_.back().label);
  }

  void break_if(Value condition) {
    const auto loop = std::find_if(regions_.rbegin(), regions_.rend(), [](const Region& region) {
      return region.kind == Kind::For || region.kind == Kind::Loop;
    });
    const std::string label = out_.fresh("stay");
    out_.branch(out_[condition].name, loop->label + ".end", label);
    out_.begin_block(label);
  }

  void end_region() {
    const auto [kind, label, increment] = std::move(regions_.back());
    regions_.pop_back();
    if (kind == Kind::If) return out_.continue_in(label + ".else");
    if (kind == Kind::Else) return out_.continue_in(label + ".end");
    if (kind == Kind::For) {
      out_.continue_in(label + ".next");
      out_.line(increment);
      out_.branch(cat('%', label, ".again"), label, label + ".end");
    } else {
      out_.line("br label %", label);
    }
    out_.begin_block(label + ".end");
  }

  std::string write(const Instruction& instruction) {
    const std::vector<Value>& operands = instruction.operands;
    switch (instruction.kind) {
      case Kind::Parameter: return parameter(instruction);
      case Kind::Position: return position(instruction);
      case Kind::Constant:
      case Kind::Elementwise:
      case Kind::Concat:
      case Kind::Permute:
      case Kind::AnyLane: return write_pure(out_, instruction);
      case Kind::Dot: return write_dot(out_, instruction);
      case Kind::Load:
      case Kind::Store:
      case Kind::Prefetch:
      case Kind::Atomic: return write_access(out_, instruction);
      case Kind::Variable: {
        std::string slot = out_.allocate(type_name(instruction.type));
        out_.line("store ", out_[operands[0]], ", ptr ", slot);
        return slot;
      }
      case Kind::Read:
        return out_.define("load ", type_name(instruction.type), ", ptr ", out_[operands[0]].name);
      case Kind::Write: out_.line("store ", out_[operands[1]], ", ptr ", out_[operands[0]].name); break;
      case Kind::If: begin_if(operands[0]); break;
      case Kind::Else: begin_else(); break;
      case Kind::For: return begin_for(instruction);
      case Kind::Loop: begin_loop(); break;
      case Kind::BreakIf: break_if(operands[0]); break;
      case Kind::End: end_region(); break;
      case Kind::Barrier: break;  // a group is one thread by now
      default: fail<KernelError>("a warp or cluster operation was not legalised");
    }
    return {};
  }

  Writer out_;
  std::string parameters_;
  std::vector<Region> regions_;
};

}  // namespace
}  // namespace llvm

std::string print_llvm(const kernel::Kernel& kernel, const Target& target) {
  return llvm::Printer(kernel, target).run();
}

}  // namespace samebits::emit
