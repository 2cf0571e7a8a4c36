// Constants, elementwise operations and rearrangements of lanes in LLVM IR. No instruction carries a flag
// that would let LLVM assume anything about its operands.

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "emit/llvm_writer.h"
#include "kernel/fold.h"

namespace samebits::emit::llvm {
namespace {

using kernel::Instruction;
using kernel::Kind;
using kernel::Type;

/// How an operation is spelled for each class of operand. A leading '@' marks an intrinsic.
struct Spelling {
  std::string_view on_floats;
  std::string_view on_signed{};
  std::string_view on_unsigned = on_signed;
};

Spelling spelling(Op op) {
  switch (op) {
    case Op::Add: return {"fadd", "add"};
    case Op::Subtract: return {"fsub", "sub"};
    case Op::Multiply: return {"fmul", "mul"};
    case Op::Divide: return {"fdiv"};
    case Op::Negative: return {"fneg"};
    case Op::Abs: return {"@fabs"};
    case Op::Minimum: return {"@minimum", "@smin", "@umin"};
    case Op::Maximum: return {"@maximum", "@smax", "@umax"};
    case Op::Sqrt: return {"@sqrt"};
    case Op::Fma: return {"@fma"};
    case Op::Floor: return {"@floor"};
    case Op::Ceil: return {"@ceil"};
    case Op::Trunc: return {"@trunc"};
    case Op::Round: return {"@rint"};
    case Op::Equal: return {"fcmp oeq", "icmp eq"};
    case Op::NotEqual: return {"fcmp une", "icmp ne"};
    case Op::Less: return {"fcmp olt", "icmp slt", "icmp ult"};
    case Op::LessEqual: return {"fcmp ole", "icmp sle", "icmp ule"};
    case Op::Greater: return {"fcmp ogt", "icmp sgt", "icmp ugt"};
    case Op::GreaterEqual: return {"fcmp oge", "icmp sge", "icmp uge"};
    case Op::And: return {"", "and"};
    case Op::Or: return {"", "or"};
    case Op::Xor: return {"", "xor"};
    case Op::Quotient: return {"", "sdiv", "udiv"};
    case Op::Residue: return {"", "srem", "urem"};
    case Op::RawShiftLeft: return {"", "shl"};
    case Op::RawShiftRight: return {"", "ashr", "lshr"};
    default: return {""};
  }
}

std::string vector_of(std::string_view element, int lanes) {
  return lanes == 1 ? cat(element) : cat('<', lanes, " x ", element, '>');
}

std::string literal(DType dtype, std::uint64_t bits) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  std::string number = cat(kernel::signed_value(bits, dtype));
  if (dtype != DType::Float32 && dtype != DType::Float64) return number;
  return cat("bitcast (i", bit_width(dtype), ' ', number, " to ", type_name({dtype}), ')');
}

/// Spelled as a shuffle, which is short at any width and which every LLVM version reads.
std::string repeated(Writer& out, std::string_view element, std::string_view value, int lanes) {
  if (lanes == 1) return cat(value);
  return out.define("shufflevector <1 x ", element, "> <", element, ' ', value, ">, <1 x ", element,
                    "> poison, <", lanes, " x i32> zeroinitializer");
}

std::string multiply_high(Writer& out, const Operand& a, const Operand& b) {
  const int width = bit_width(a.type.dtype);
  const std::string element = cat('i', 2 * width);
  const std::string wide = vector_of(element, a.type.lanes);
  const std::string x = out.define("zext ", a, " to ", wide);
  const std::string y = out.define("zext ", b, " to ", wide);
  const std::string product = out.define("mul ", wide, ' ', x, ", ", y);
  const std::string high =
      out.define("lshr ", wide, ' ', product, ", ", repeated(out, element, cat(width), a.type.lanes));
  return out.define("trunc ", wide, ' ', high, " to ", type_name(a.type));
}

std::string cast(Writer& out, const Operand& x, Type to) {
  const DType from = x.type.dtype;
  const std::string result = type_name(to);
  const std::string halves = vector_of("half", to.lanes);
  if (from == DType::Float16) {
    return out.define("fpext ", halves, ' ', out.define("bitcast ", x, " to ", halves), " to ", result);
  }
  if (to.dtype == DType::Float16) {
    return out.define("bitcast ", halves, ' ', out.define("fptrunc ", x, " to ", halves), " to ", result);
  }
  const auto by = [&](std::string_view instruction) {
    return out.define(instruction, ' ', x, " to ", result);
  };
  const int growth = from == DType::Bool ? 1 : bit_width(to.dtype) - bit_width(from);
  if (is_float(from) && is_float(to.dtype)) return by(growth > 0 ? "fpext" : "fptrunc");
  if (is_float(from)) return by(is_signed_integer(to.dtype) ? "fptosi" : "fptoui");
  if (is_float(to.dtype)) return by(is_signed_integer(from) ? "sitofp" : "uitofp");
  if (growth == 0) return x.name;
  if (growth < 0) return by("trunc");
  return by(is_signed_integer(from) ? "sext" : "zext");
}

/// The width of the lanes in which the CPU holds this bool vector, or 0 if that is unknown.
int mask_width(const Writer& out, kernel::Value value) {
  if (const auto mask = out.masks.find(out[value].name); mask != out.masks.end()) {
    return bit_width(mask->second.type.dtype);
  }
  const Instruction& origin = out.kernel[value];
  return origin.kind == Kind::Elementwise ? bit_width(out[origin.operands.back()].type.dtype) : 0;
}

Operand as_mask(Writer& out, const Operand& bools, Type type) {
  const auto mask = out.masks.find(bools.name);
  if (mask != out.masks.end() && mask->second.type == type) return mask->second;
  return {type, out.define("sext ", bools, " to ", type_name(type))};
}

/// Without mask registers, LLVM would pack the operands into bytes and unpack the result. Logic on integers
/// of the compared width leaves them where they are.
std::string mask_logic(Writer& out, const Instruction& instruction) {
  const kernel::Value a = instruction.operands.front();
  const kernel::Value b = instruction.operands.back();
  const int width = mask_width(out, a) == mask_width(out, b) ? mask_width(out, a) : 0;
  const Type type{integer_dtype(width == 0 ? 32 : width, true), instruction.type.lanes};
  const bool is_not = instruction.op == Op::Not;
  const Operand x = as_mask(out, out[a], type);
  const std::string y =
      is_not ? write_constant(out, type, bit_mask(type.dtype)) : as_mask(out, out[b], type).name;
  const Operand mask{type, out.define(is_not ? "xor" : spelling(instruction.op).on_signed, ' ', x, ", ", y)};
  std::string name = out.define("icmp slt ", mask, ", zeroinitializer");
  out.masks[name] = mask;
  return name;
}

std::string elementwise(Writer& out, const Instruction& instruction) {
  const bool has_mask_registers = out.target.vector_bytes >= 64;
  if (info(instruction.op).rule == TypeRule::Bitwise && instruction.type.dtype == DType::Bool &&
      instruction.type.lanes > 1 && !has_mask_registers) {
    return mask_logic(out, instruction);
  }
  const Operand& x = out[instruction.operands.front()];
  const Operand& y = out[instruction.operands.back()];
  const DType dtype = y.type.dtype;
  const std::string result = type_name(instruction.type);
  const Spelling spelled = spelling(instruction.op);
  const std::string_view word = is_float(dtype)            ? spelled.on_floats
                                : is_signed_integer(dtype) ? spelled.on_signed
                                                           : spelled.on_unsigned;
  if (word.starts_with('@')) {
    std::vector<std::string> arguments;
    arguments.reserve(instruction.operands.size());
    for (const kernel::Value operand : instruction.operands) arguments.push_back(to_string(out[operand]));
    return out.call(result, cat(word.substr(1), '.', mangled(x.type)), arguments);
  }
  if (!word.empty()) {
    return instruction.operands.size() == 1 ? out.define(word, ' ', x)
                                            : out.define(word, ' ', x, ", ", y.name);
  }
  switch (instruction.op) {
    case Op::Negative: return out.define("sub ", result, " zeroinitializer, ", x.name);
    case Op::Abs:
      if (is_unsigned_integer(dtype)) return x.name;
      return out.call(result, cat("abs.", mangled(x.type)), {to_string(x), "i1 false"});
    case Op::Not: return out.define("xor ", x, ", ", write_constant(out, x.type, bit_mask(dtype)));
    case Op::IsNan: return out.define("fcmp uno ", x, ", ", x.name);
    case Op::MultiplyHigh: return multiply_high(out, x, y);
    case Op::Where: return out.define("select ", x, ", ", out[instruction.operands[1]], ", ", y);
    case Op::Cast:
    case Op::RawCast: return cast(out, x, instruction.type);
    case Op::Bitcast: return type_name(x.type) == result ? x.name : out.define("bitcast ", x, " to ", result);
    default: fail<KernelError>(instruction.op, " on ", dtype, " was not legalised");
  }
}

Operand shuffle(Writer& out, const Operand& first, std::string_view second,
                const std::vector<int>& selection) {
  const std::string type = vector_of(type_name({first.type.dtype}), first.type.lanes);
  return {{first.type.dtype, static_cast<int>(selection.size())},
          out.define("shufflevector ", first, ", ", type, ' ', second, ", <", selection.size(),
                     " x i32> <i32 ", join(selection, ", i32 "), '>')};
}

Operand splat(Writer& out, const Operand& scalar, int lanes) {
  const Type type{scalar.type.dtype, lanes};
  const std::string name = type_name(type);
  const std::string first = out.define("insertelement ", name, " poison, ", scalar, ", i32 0");
  return {type, out.define("shufflevector ", name, ' ', first, ", ", name, " poison, <", lanes,
                           " x i32> zeroinitializer")};
}

/// The operand, followed by lanes that do not matter.
Operand padded(Writer& out, const Operand& operand, int lanes) {
  if (operand.type.lanes == lanes) return operand;
  if (operand.type.lanes == 1) return splat(out, operand, lanes);
  std::vector<int> selection(lanes);
  std::iota(selection.begin(), selection.end(), 0);
  for (int& lane : selection) lane = std::min(lane, 2 * operand.type.lanes - 1);
  return shuffle(out, operand, "poison", selection);
}

Operand joined(Writer& out, std::span<const kernel::Value> parts) {
  if (parts.size() == 1) return out[parts[0]];
  const Operand low = joined(out, parts.first(parts.size() / 2));
  const Operand high = joined(out, parts.subspan(parts.size() / 2));
  const int lanes = std::max({low.type.lanes, high.type.lanes, 2});
  std::vector<int> selection(low.type.lanes + high.type.lanes);
  std::iota(selection.begin(), selection.end(), 0);
  std::iota(selection.begin() + low.type.lanes, selection.end(), lanes);
  const Operand first = padded(out, low, lanes);
  return shuffle(out, first, padded(out, high, lanes).name, selection);
}

std::string concat(Writer& out, const Instruction& instruction) {
  const auto& parts = instruction.operands;
  if (std::ssize(parts) < instruction.type.lanes) return joined(out, parts).name;
  if (std::ranges::all_of(parts,
                          [&](kernel::Value part) { return out.kernel[part].kind == Kind::Constant; })) {
    std::vector<Operand> lanes;
    lanes.reserve(parts.size());
    for (const kernel::Value part : parts) lanes.push_back(out[part]);
    return cat('<', join(lanes), '>');
  }
  Operand vector{instruction.type, "poison"};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    vector.name = out.define("insertelement ", vector, ", ", out[parts[i]], ", i32 ", i);
  }
  return vector.name;
}

std::string permute(Writer& out, const Instruction& instruction) {
  const Operand& source = out[instruction.operands[0]];
  const std::vector<int>& selection = instruction.selection;
  if (source.type.lanes == 1) return splat(out, source, instruction.type.lanes).name;
  if (selection.size() == 1) return out.define("extractelement ", source, ", i32 ", selection[0]);
  // A choice from two equal vectors is a single instruction, on most CPUs too.
  const Instruction& origin = out.kernel[instruction.operands[0]];
  if (origin.kind == Kind::Concat && origin.operands.size() == 2) {
    const Operand& low = out[origin.operands[0]];
    const Operand& high = out[origin.operands[1]];
    if (low.type == high.type && low.type.lanes > 1) return shuffle(out, low, high.name, selection).name;
  }
  return shuffle(out, source, "poison", selection).name;
}

}  // namespace

std::string write_constant(Writer& out, Type type, std::uint64_t bits) {
  if (bits == 0) return type.lanes == 1 && !is_float(type.dtype) ? literal(type.dtype, 0) : "zeroinitializer";
  return repeated(out, type_name({type.dtype}), literal(type.dtype, bits), type.lanes);
}

std::string write_pure(Writer& out, const Instruction& instruction) {
  switch (instruction.kind) {
    case Kind::Constant: return write_constant(out, instruction.type, instruction.immediate);
    case Kind::Concat: return concat(out, instruction);
    case Kind::Permute: return permute(out, instruction);
    case Kind::AnyLane: {
      const Operand& mask = out[instruction.operands[0]];
      return out.call("i1", cat("vector.reduce.or.", mangled(mask.type)), {to_string(mask)});
    }
    default: return elementwise(out, instruction);
  }
}

}  // namespace samebits::emit::llvm
