// Loads, stores and atomics in LLVM IR. Nothing assumes alignment, since a caller's array may have none.
//
// LLVM would expand a masked access that the CPU lacks into a branch for every lane, which is slow to compile
// and to run. So only native ones reach it.

#include <algorithm>
#include <bit>

#include "emit/llvm_writer.h"
#include "kernel/structure.h"

namespace samebits::emit::llvm {
namespace {

using kernel::Instruction;
using kernel::Kind;
using kernel::Type;

std::string element_address(Writer& out, const Instruction& access, const Operand& index) {
  return out.define("getelementptr ", type_name({out.kernel[access.memory].dtype}), ", ptr %memory",
                    access.memory.id, ", ", index);
}

class Transfer {
 public:
  Transfer(Writer& out, const Instruction& access)
      : out_(out),
        access_(access),
        is_load_(access.kind == Kind::Load),
        type_(is_load_ ? access.type : out[access.operands[0]].type),
        mask_(kernel::mask_of(access)) {}

  std::string write() {
    const Operand& index = out_[kernel::index_of(access_)];
    if (index.type.lanes > 1) return lane_by_lane(index);
    address_ = element_address(out_, access_, index);
    if (!mask_) return whole();
    const Operand& mask = out_[mask_];
    if (mask.type.lanes == 1) return either(mask.name, "", [] { return std::string("zeroinitializer"); });
    if (is_load_ && has_native_mask()) return natively_masked();
    // Even a native masked store is slow on some CPUs.
    const std::string bits = out_.define("bitcast ", mask, " to i", type_.lanes);
    const std::string is_full = out_.define("icmp eq i", type_.lanes, ' ', bits, ", -1");
    return either(is_full, kLikely,
                  [&] { return has_native_mask() ? natively_masked() : through_buffer(bits); });
  }

 private:
  [[nodiscard]] const Operand& stored() const { return out_[access_.operands[0]]; }
  [[nodiscard]] int bytes() const { return type_.lanes * static_cast<int>(item_size(type_.dtype)); }

  /// AVX2 masks elements of 32 and 64 bits, and AVX-512 all.
  [[nodiscard]] bool has_native_mask() const {
    const int needed_width = item_size(type_.dtype) >= 4 ? 32 : 64;
    return out_.is_x86() && out_.target.vector_bytes >= needed_width && bytes() >= 16 &&
           std::has_single_bit(static_cast<unsigned>(type_.lanes));
  }

  std::string whole() {
    if (is_load_) return out_.define("load ", type_name(type_), ", ptr ", address_, ", align 1");
    if (static_cast<kernel::StoreHint>(access_.immediate) == kernel::StoreHint::Streaming) {
      out_.line("store ", stored(), ", ptr ", address_, ", align ", std::min(bytes() & -bytes(), 64),
                kNontemporal);
    } else {
      out_.line("store ", stored(), ", ptr ", address_, ", align 1");
    }
    return {};
  }

  /// The whole access if the condition holds, and `otherwise()` if not.
  template <class Otherwise>
  std::string either(std::string_view condition, std::string_view note, const Otherwise& otherwise) {
    const std::string label = out_.fresh("mask");
    out_.branch(condition, label + ".on", label + ".off", note);
    out_.begin_block(label + ".on");
    const std::string full = whole();
    out_.line("br label %", label, ".end");
    out_.begin_block(label + ".off");
    const std::string partial = otherwise();
    const std::string last_block = out_.block;
    out_.continue_in(label + ".end");
    if (!is_load_) return {};
    return out_.define("phi ", type_name(type_), " [", full, ", %", label, ".on], [", partial, ", %",
                       last_block, ']');
  }

  std::string natively_masked() {
    const std::string name = cat(is_load_ ? "masked.load." : "masked.store.", mangled(type_), ".p0");
    const std::string pointer = cat("ptr ", address_);
    const std::string mask = to_string(out_[mask_]);
    if (!is_load_) return out_.call("void", name, {to_string(stored()), pointer, "i32 1", mask});
    return out_.call(type_name(type_), name,
                     {pointer, "i32 1", mask, to_string(Operand{type_, "zeroinitializer"})});
  }

  /// Copies the lanes whose bits are set between memory and the stack, in a loop.
  std::string through_buffer(const std::string& bits) {
    const std::string buffer = out_.allocate(type_name(type_));
    const std::string element = type_name({type_.dtype});
    const std::string word = cat('i', std::max(type_.lanes, 64));
    const std::string label = out_.fresh("lanes");
    const std::string before = out_.block;
    out_.line("store ", is_load_ ? Operand{type_, "zeroinitializer"} : stored(), ", ptr ", buffer);
    const std::string all =
        type_.lanes >= 64 ? bits : out_.define("zext i", type_.lanes, ' ', bits, " to i64");
    out_.continue_in(label);
    const std::string left =
        out_.define("phi ", word, " [", all, ", %", before, "], [%", label, ".rest, %", label, ".copy]");
    out_.branch(out_.define("icmp ne ", word, ' ', left, ", 0"), label + ".copy", label + ".end");

    out_.begin_block(label + ".copy");
    const std::string lane = out_.call(word, cat("cttz.", word), {cat(word, ' ', left), "i1 true"});
    const auto at = [&](const std::string& base) {
      return out_.define("getelementptr ", element, ", ptr ", base, ", ", word, ' ', lane);
    };
    const std::string value =
        out_.define("load ", element, ", ptr ", at(is_load_ ? address_ : buffer), ", align 1");
    out_.line("store ", element, ' ', value, ", ptr ", at(is_load_ ? buffer : address_), ", align 1");
    out_.line('%', label, ".rest = and ", word, ' ', left, ", ", out_.define("sub ", word, ' ', left, ", 1"));
    out_.line("br label %", label);

    out_.begin_block(label + ".end");
    return is_load_ ? out_.define("load ", type_name(type_), ", ptr ", buffer) : "";
  }

  Operand lane_of(const Operand& vector, int lane) {
    if (vector.type.lanes == 1) return vector;
    return {{vector.type.dtype}, out_.define("extractelement ", vector, ", i32 ", lane)};
  }

  /// A gather or a scatter. A lane that is off goes to a zeroed slot on the stack, so nothing branches.
  std::string lane_by_lane(const Operand& indices) {
    const std::string element = type_name({type_.dtype});
    const std::string spare = mask_ ? out_.allocate(element) : "";
    if (mask_ && is_load_) out_.line("store ", element, " zeroinitializer, ptr ", spare);
    Operand gathered{type_, "poison"};
    for (int lane = 0; lane < type_.lanes; ++lane) {
      std::string address = element_address(out_, access_, lane_of(indices, lane));
      if (mask_)
        address = out_.define("select ", lane_of(out_[mask_], lane), ", ptr ", address, ", ptr ", spare);
      if (is_load_) {
        const std::string value = out_.define("load ", element, ", ptr ", address, ", align 1");
        gathered.name = out_.define("insertelement ", gathered, ", ", element, ' ', value, ", i32 ", lane);
      } else {
        out_.line("store ", lane_of(stored(), lane), ", ptr ", address, ", align 1");
      }
    }
    return gathered.name;
  }

  Writer& out_;
  const Instruction& access_;
  bool is_load_;
  Type type_;
  kernel::Value mask_;
  std::string address_;
};

std::string_view atomic_name(Op op, bool is_signed) {
  switch (op) {
    case Op::Minimum: return is_signed ? "min" : "umin";
    case Op::Maximum: return is_signed ? "max" : "umax";
    case Op::And: return "and";
    case Op::Or: return "or";
    case Op::Xor: return "xor";
    default: return "add";
  }
}

}  // namespace

std::string write_access(Writer& out, const Instruction& instruction) {
  if (instruction.kind == Kind::Load || instruction.kind == Kind::Store)
    return Transfer(out, instruction).write();
  const std::string address = element_address(out, instruction, out[kernel::index_of(instruction)]);
  if (instruction.kind == Kind::Prefetch) {
    // For reading, into every level of the data cache.
    return out.call("void", "prefetch.p0", {cat("ptr ", address), "i32 0", "i32 3", "i32 1"});
  }
  const std::string_view name = atomic_name(instruction.op, is_signed_integer(instruction.type.dtype));
  return out.define("atomicrmw ", name, " ptr ", address, ", ", out[instruction.operands[0]], " monotonic");
}

}  // namespace samebits::emit::llvm
