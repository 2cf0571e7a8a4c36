// A kernel's declarations and statements: one line for each instruction.
#include <algorithm>
#include <cctype>
#include <ranges>
#include <utility>

#include "core/fail.h"
#include "emit/c_family/values.h"
#include "emit/emit.h"
#include "kernel/structure.h"

namespace samebits::emit {
namespace c_family {
namespace {

using kernel::Instruction;
using kernel::Kind;
using kernel::MemoryId;
using kernel::Space;
using kernel::Value;

constexpr int kChunkBytes = 16;
constexpr std::array kAtomicOps{Op::Add, Op::Minimum, Op::Maximum, Op::And, Op::Or, Op::Xor};

bool mentions(std::string_view text, std::string_view name) {
  const auto is_in_name = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (auto at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (!is_in_name(at - 1) && !is_in_name(at + name.size())) return true;
  }
  return false;
}

class Printer {
 public:
  Printer(const kernel::Kernel& kernel, const Target& target, const Dialect& dialect)
      : kernel_(kernel),
        target_(target),
        dialect_(dialect),
        syntax_(dialect),
        values_(kernel, syntax_),
        is_written_(kernel::written_memories(kernel)),
        has_tile_dot_(kernel::has_instruction(kernel, Kind::TileDot)) {}

  std::string print() {
    std::string function = dialect_.entry(kernel_, declare_memories());
    open_mailboxes();
    bool has_to_wait = kernel_.starts_early;
    for (std::int32_t id = 0; id < std::ssize(kernel_.instructions); ++id) {
      const Kind kind = kernel_.instructions[id].kind;
      if (!kernel::is_pure(kind) && kind != Kind::Prefetch && std::exchange(has_to_wait, false))
        statement(cat(dialect_.early_wait));
      print(Value{id});
    }
    // The next kernel relies on this one to have waited, even if it does nothing.
    if (has_to_wait) statement(cat(dialect_.early_wait));
    for (const Line& line : lines_) {
      if (!line.only_for || values_.is_mentioned(line.only_for)) function += line.text;
    }
    function += "}\n";

    std::string definitions;
    for (const auto& [name, text] : std::views::reverse(dialect_.definitions)) {
      if (mentions(definitions, name) || mentions(function, name)) definitions.insert(0, cat(text, "\n\n"));
    }
    return cat(dialect_.preamble, '\n', definitions, function);
  }

 private:
  struct Line {
    std::string text;
    /// Set if the line is dropped when nothing mentions this value.
    Value only_for;
  };

  void line(const std::string& text, Value only_for = {}) {
    lines_.push_back({cat(std::string(2 * depth_, ' '), text, '\n'), only_for});
  }
  void statement(const std::string& text) { line(text + ';'); }
  void open(const std::string& head) {
    line(head + " {");
    ++depth_;
  }
  void define(Value value, const std::string& type, const std::string& expression) {
    line(cat("const ", type, ' ', Values::name(value), " = ", expression, ';'), value);
  }
  void define(Value value, const std::string& expression) { define(value, type_of(value), expression); }
  /// For an expression that has an effect, whether or not its result is used.
  void perform(Value value, const std::string& expression) {
    statement(cat("const ", type_of(value), ' ', Values::name(value), " = ", expression));
  }

  [[nodiscard]] DType dtype_of(Value value) const { return kernel_[value].type.dtype; }
  [[nodiscard]] std::string type_of(Value value) const {
    return syntax_.type(dtype_of(value), kernel_[value].type.lanes);
  }
  [[nodiscard]] std::string_view required(std::string_view pattern, std::string_view feature) const {
    if (pattern.empty()) fail<KernelError>(dialect_.name, " has no ", feature);
    return pattern;
  }

  void open_mailboxes() {
    bool meets_cluster = false;
    for (const Instruction& instruction : kernel_.instructions) {
      meets_cluster = meets_cluster || instruction.kind == Kind::ClusterBarrier;
      if (instruction.kind != Kind::ClusterWait) continue;
      const auto [space, dtype, size] = kernel_[instruction.memory];
      statement(fill(required(dialect_.cluster_mailbox, "clusters"), name_of(instruction.memory),
                     size * item_size(dtype)));
    }
    if (meets_cluster) statement(cat(dialect_.cluster_arrive));
  }

  /// Names every memory, and returns the arguments: buffers, then the fault record, then parameters.
  std::vector<std::string> declare_memories() {
    std::vector<std::string> arguments;
    const auto add_argument = [&](const std::string& element, const std::string& name) {
      arguments.push_back(fill(kernel_.starts_early ? required(dialect_.early_buffer_argument, "early start")
                                                    : dialect_.buffer_argument,
                               element, name, arguments.size()));
    };
    std::int64_t shared_chunks = 0;
    bool has_fault = false;
    for (std::size_t id = 0; id < kernel_.memories.size(); ++id) {
      const auto [space, dtype, size] = kernel_.memories[id];
      const std::string type = syntax_.type(dtype);
      std::string name;
      switch (space) {
        case Space::Buffer:
          name = cat(is_written_[id] ? "out" : "in", arguments.size());
          add_argument(cat(is_written_[id] ? "" : "const ", dialect_.buffer_space, type), name);
          break;
        case Space::Shared:
          name = cat("shared", id);
          statement(fill("$0$1* const $2 = ($0$1*)(shared_memory + $3)", dialect_.shared_space, type, name,
                         shared_chunks));
          shared_chunks += (size * std::int64_t(item_size(dtype)) + kChunkBytes - 1) / kChunkBytes;
          break;
        case Space::Private:
          name = cat("local", id);
          statement(fill("alignas(16) $0 $1[$2]", type, name, std::max<std::int64_t>(size, 1)));
          break;
        case Space::Fault:
          name = "fault";
          has_fault = true;
          break;
        case Space::Scratch: fail<KernelError>(dialect_.name, " has no scratch memory");
      }
      memory_names_.push_back(name);
    }
    if (has_fault) add_argument(cat(dialect_.buffer_space, syntax_.type(DType::Int32)), "fault");

    if (dialect_.parameter_block.empty()) {
      for (std::size_t i = 0; i < kernel_.parameters.size(); ++i) {
        arguments.push_back(cat(syntax_.type(kernel_.parameters[i]), " parameter", i));
      }
    } else if (!kernel_.parameters.empty()) {
      arguments.push_back(fill(dialect_.parameter_block, arguments.size()));
    }
    return arguments;
  }

  void print(Value value) {
    const Instruction& instruction = kernel_[value];
    const auto operand = [&](int i) { return values_(instruction.operands[i]); };
    const DType dtype = instruction.type.dtype;
    switch (instruction.kind) {
      case Kind::Constant:
        if (!is_float(dtype)) return;
        return line(
            fill("const $0 $1 = $2;  // $3", syntax_.type(dtype), Values::name(value),
                 syntax_.literal(dtype, instruction.immediate), decimal(dtype, instruction.immediate)),
            value);
      case Kind::Parameter:
        if (dialect_.parameter_block.empty()) return define(value, cat("parameter", instruction.immediate));
        return define(value, syntax_.from_low_bits(dtype, DType::UInt64,
                                                   cat("parameters[", instruction.immediate, ']')));
      case Kind::Position:
        return define(value,
                      syntax_.cast(dtype, DType::UInt32,
                                   fill(dialect_.positions[instruction.immediate], kernel_.group_size)));
      case Kind::Elementwise: return define(value, elementwise(instruction));
      case Kind::Dot: {
        const bool takes_either = target_.dot_instruction == DotInstruction::Either;
        return define(value,
                      fill(required(takes_either ? dialect_.either_dot : dialect_.signed_dot, "dot product"),
                           operand(0), operand(1), operand(2),
                           instruction.immediate == kernel::kSignedBytes ? "true" : "false"));
      }

      case Kind::Concat:
      case Kind::Permute: return;
      case Kind::AnyLane: fail<KernelError>(dialect_.name, " has no vectors of bool");

      case Kind::Load: return load(value);
      case Kind::Store:
      case Kind::ClusterStore: return store(value);
      case Kind::Prefetch:
        if (dialect_.prefetch.empty() || kernel_[instruction.memory].space != Space::Buffer) return;
        return statement(fill(dialect_.prefetch, name_of(instruction.memory), operand(0)));
      case Kind::Atomic: {
        const auto which = std::ranges::find(kAtomicOps, instruction.op) - kAtomicOps.begin();
        return perform(value, fill(dialect_.atomic, dialect_.atomic_names[which],
                                   '&' + element(instruction.memory, instruction.operands[1]), operand(0),
                                   space_of(instruction.memory), type_of(value)));
      }

      case Kind::Variable:
        return statement(cat(type_of(instruction.operands[0]), ' ', Values::name(value), " = ", operand(0)));
      case Kind::Read: return define(value, Values::name(instruction.operands[0]));
      case Kind::Write: return statement(cat(Values::name(instruction.operands[0]), " = ", operand(1)));

      case Kind::If: return open(cat("if (", operand(0), ')'));
      case Kind::Else: --depth_; return open("} else");
      case Kind::For: {
        const std::string counter = Values::name(value);
        const std::string next = syntax_.operation(Op::Add, dtype, dtype, std::array{counter, operand(2)});
        return open(fill("for ($0 $1 = $2; $1 < $3; $1 = $4)", type_of(value), counter, operand(0),
                         operand(1), next));
      }
      case Kind::Loop:
        if (!dialect_.no_unrolling.empty()) line(cat(dialect_.no_unrolling));
        return open("for (;;)");
      case Kind::BreakIf: return statement(cat("if (", operand(0), ") break"));
      case Kind::End: --depth_; return line("}");

      case Kind::Barrier: return statement(cat(has_tile_dot_ ? dialect_.tile_barrier : dialect_.barrier));
      case Kind::WarpShuffle: return perform(value, fill(dialect_.shuffle, operand(0), operand(1)));
      case Kind::WarpShuffleXor:
        return perform(value, fill(dialect_.shuffle_xor, operand(0), instruction.immediate));
      case Kind::WarpBallot: return perform(value, fill(dialect_.ballot, operand(0), target_.warp_size));
      case Kind::MatrixDot:
      case Kind::TileDot: return matrix_operation(value);
      case Kind::CopyCommit: return statement(cat(required(dialect_.copy_commit, "asynchronous copies")));
      case Kind::CopyWait: return statement(fill(dialect_.copy_wait, instruction.immediate));
      case Kind::ClusterBarrier: return statement(cat(required(dialect_.cluster_barrier, "clusters")));
      case Kind::ClusterWait: return statement(fill(dialect_.cluster_wait, name_of(instruction.memory)));
    }
  }

  std::string elementwise(const Instruction& instruction) {
    const Value last = instruction.operands.back();
    const auto [result, lanes] = instruction.type;
    if (instruction.op == Op::Cast && lanes == 2) {
      return fill("$0($1, $2)", syntax_.type(result, lanes), values_.lane(last, 0), values_.lane(last, 1));
    }
    if (instruction.op == Op::Bitcast && kernel_[last].type.lanes == 2) {
      return values_.word(last, 0);
    }
    if (instruction.op == Op::Bitcast && lanes == 2) {
      return syntax_.bitcast(syntax_.type(result, lanes), type_of(last), values_(last));
    }
    std::vector<std::string> operands;
    operands.reserve(instruction.operands.size());
    for (const Value operand : instruction.operands) operands.push_back(values_(operand));
    return syntax_.operation(instruction.op, dtype_of(last), result, operands);
  }

  [[nodiscard]] std::string aggregate(DType dtype, std::size_t count) const {
    return fill(required(dialect_.aggregate, "matrix instructions"), syntax_.type(dtype), count);
  }

  void matrix_operation(Value value) {
    const Instruction& dot = kernel_[value];
    const bool is_tile = dot.kind == Kind::TileDot;
    std::vector<std::string> operands;
    if (is_tile)
      operands.push_back(cat(aggregate(DType::Int32, dot.selection.size()), '{', join(dot.selection), '}'));
    for (const Value operand : std::span(dot.operands).subspan(is_tile ? 1 : 0)) {
      std::vector<std::string> lanes(kernel_[operand].type.lanes);
      for (int i = 0; i < std::ssize(lanes); ++i) lanes[i] = values_.lane(operand, i);
      operands.push_back(cat(aggregate(dtype_of(operand), lanes.size()), '{', join(lanes), '}'));
    }
    if (is_tile && dot.operands.size() == 3) operands.emplace_back("true");
    define(value, aggregate(dot.type.dtype, dot.type.lanes),
           is_tile ? fill(dialect_.tile_dot, dot.type.lanes, '&' + element(dot.memory, dot.operands[0]),
                          join(operands))
                   : expand(dialect_.matrix_dot, operands));
  }

  [[nodiscard]] const std::string& name_of(MemoryId memory) const { return memory_names_[memory.id]; }

  [[nodiscard]] std::string_view space_of(MemoryId memory) const {
    switch (kernel_[memory].space) {
      case Space::Shared: return dialect_.shared_space;
      case Space::Private: return dialect_.private_space;
      default: return dialect_.buffer_space;
    }
  }

  std::string element(MemoryId memory, Value index) {
    // Adding a positive constant to reach a valid index cannot have wrapped. A compiler that is told so folds
    // the constant into the access, and unrolled accesses share one address.
    const Instruction& sum = kernel_[index];
    if (sum.kind == Kind::Elementwise && sum.op == Op::Add) {
      for (const int side : {1, 0}) {
        const Instruction& offset = kernel_[sum.operands[side]];
        if (offset.kind != Kind::Constant || offset.immediate > INT32_MAX) continue;
        const std::string base = syntax_.cast(DType::Int64, sum.type.dtype, values_(sum.operands[1 - side]));
        return cat(name_of(memory), '[', base, " + ", offset.immediate, ']');
      }
    }
    return cat(name_of(memory), '[', values_(index), ']');
  }

  void load(Value value) {
    const Instruction& instruction = kernel_[value];
    const auto [dtype, lanes] = instruction.type;
    const DType stored = kernel_[instruction.memory].dtype;
    const std::string first = element(instruction.memory, instruction.operands[0]);
    // An access may also move whole words of a memory whose elements are narrower.
    if (lanes == 1 && dtype == stored) return define(value, first);
    const int bytes = lanes * int(item_size(dtype));
    const std::string chunk = syntax_.chunk(bytes);
    const std::string loaded = cat("*(const ", space_of(instruction.memory), chunk, "*)&", first);
    if (bytes > 4) return define(value, chunk, loaded);
    const DType bits = integer_dtype(8 * bytes, false);
    define(value, syntax_.type(DType::UInt32),
           syntax_.cast(DType::UInt32, bits, syntax_.bitcast(syntax_.type(bits), chunk, loaded)));
  }

  void store(Value at) {
    const Instruction& instruction = kernel_[at];
    const Value value = instruction.operands[0];
    const auto [dtype, lanes] = kernel_[value].type;
    const DType stored = kernel_[instruction.memory].dtype;
    const int bytes = lanes * int(item_size(dtype));
    if (const Instruction& load = kernel_[value];
        kernel::StoreHint(instruction.immediate) == kernel::StoreHint::Asynchronous &&
        load.kind == Kind::Load && kernel_[load.memory].space == Space::Buffer &&
        !is_written_[load.memory.id] && bytes >= 4) {
      return statement(fill(required(dialect_.copy, "asynchronous copies"), bytes,
                            '&' + element(instruction.memory, instruction.operands[1]),
                            '&' + element(load.memory, load.operands[0])));
    }
    std::string_view pattern;
    std::string rank;
    if (instruction.kind == Kind::ClusterStore) {
      pattern = required(dialect_.cluster_store, "clusters");
      rank = values_(instruction.operands[2]);
    } else if (kernel::StoreHint(instruction.immediate) == kernel::StoreHint::Streaming && bytes >= 4 &&
               kernel_[instruction.memory].space == Space::Buffer) {
      pattern = dialect_.streaming_store;
    }

    const std::string first = element(instruction.memory, instruction.operands[1]);
    const bool is_element = lanes == 1 && dtype == stored;
    if (is_element && pattern.empty()) return statement(cat(first, " = ", values_(value)));
    if (is_element && !rank.empty())
      return statement(fill(pattern, '&' + first, values_(value), rank, name_of(instruction.memory)));
    const std::string address = cat('(', space_of(instruction.memory), syntax_.chunk(bytes), "*)&", first);
    statement(fill(pattern.empty() ? "*$0 = $1" : pattern, address, pack(at, bytes), rank,
                   name_of(instruction.memory)));
  }

  /// The chunk that the store `at` writes.
  std::string pack(Value at, int bytes) {
    const Value vector = kernel_[at].operands[0];
    if (bytes <= 4) {
      const DType bits = integer_dtype(8 * bytes, false);
      return syntax_.bitcast(syntax_.chunk(bytes), syntax_.type(bits),
                             syntax_.cast(bits, DType::UInt32, values_.word(vector, 0)));
    }
    std::vector<std::string> words;
    for (int i = 0; i < bytes / 4; ++i) {
      words.push_back(values_.word(vector, i));
      if (words.back().find('|') == std::string::npos) continue;
      // A word of several lanes gets a line of its own.
      const std::string name = cat(Values::name(at), "xyzw"[i]);
      statement(cat("const ", syntax_.type(DType::UInt32), ' ', name, " = ", words.back()));
      words.back() = name;
    }
    return cat(syntax_.chunk(bytes), '{', join(words), '}');
  }

  const kernel::Kernel& kernel_;
  const Target& target_;
  const Dialect& dialect_;
  Syntax syntax_;
  Values values_;
  std::vector<bool> is_written_;
  bool has_tile_dot_;
  std::vector<std::string> memory_names_;
  std::vector<Line> lines_;
  std::size_t depth_ = 1;
};

const Dialect& dialect_of(Language language) {
  switch (language) {
    case Language::Cuda: return cuda_dialect();
    case Language::Hip: return hip_dialect();
    case Language::Metal: return metal_dialect();
    default: fail<KernelError>("the target's language is not CUDA, HIP or Metal");
  }
}

}  // namespace
}  // namespace c_family

std::string print_c_family(const kernel::Kernel& kernel, const Target& target) {
  for (const DType dtype : kAllDTypes) {
    if (is_integer(dtype) && target.support(dtype).arithmetic == Support::Emulated) {
      fail<KernelError>("CUDA, HIP and Metal kernels cannot emulate ", dtype);
    }
  }
  return c_family::Printer(kernel, target, c_family::dialect_of(target.language)).print();
}

}  // namespace samebits::emit
