#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "stored/records.h"

/// The names in a stored program, once for reading and for writing: `io(name, member)` does either, and
/// `io(name, member, usual)` leaves the usual value out. Files keep them, so they can never change.
namespace samebits::stored {

/// As the usual value: a list with no items.
struct Empty {
  friend bool operator==(const auto& list, Empty /*usual*/) { return list.empty(); }
};

template <class T, std::size_t kCount>
using Names = std::array<std::pair<T, std::string_view>, kCount>;

// clang-format off
constexpr auto names_of(SymbolKind /*tag*/) {
  using enum SymbolKind;
  return Names<SymbolKind, 3>{{{Size, "size"}, {Integer, "integer"}, {Real, "real"}}};
}
constexpr auto names_of(Tree::Kind /*tag*/) {
  using K = Tree::Kind;
  return Names<K, 8>{{{K::None, "none"}, {K::Array, "array"}, {K::Weights, "weights"}, {K::Number, "number"},
                      {K::Text, "text"}, {K::Tuple, "tuple"}, {K::List, "list"}, {K::Dict, "dict"}}};
}
constexpr auto names_of(symbolic::Condition::Relation /*tag*/) {
  using enum symbolic::Condition::Relation;
  return Names<symbolic::Condition::Relation, 4>{{{SameBits, "same_bits"}, {Equal, "equal"}, {Less, "less"}, {AtMost, "at_most"}}};
}
constexpr auto names_of(symbolic::Number::Operator /*tag*/) {
  using enum symbolic::Number::Operator;
  return Names<symbolic::Number::Operator, 5>{{{Add, "+"}, {Subtract, "-"}, {Multiply, "*"}, {Divide, "/"}, {Pow, "**"}}};
}
constexpr auto names_of(kernel::Space /*tag*/) {
  using enum kernel::Space;
  return Names<kernel::Space, 4>{{{Buffer, "buffer"}, {Shared, "shared"}, {Private, "private"}, {Fault, "fault"}}};
}
constexpr auto names_of(kernel::CustomKernel::Parameter::Source /*tag*/) {
  using S = kernel::CustomKernel::Parameter::Source;
  return Names<S, 3>{{{S::Argument, "argument"}, {S::BufferSize, "size"}, {S::LongBufferSize, "long_size"}}};
}
/// Those that the kernel language records.
constexpr auto names_of(kernel::Kind /*tag*/) {
  using K = kernel::Kind;
  return Names<K, 24>{{
      {K::Constant, "constant"}, {K::Parameter, "parameter"}, {K::Position, "position"},
      {K::Elementwise, "elementwise"}, {K::Dot, "dot"}, {K::Concat, "concat"}, {K::Permute, "permute"},
      {K::Load, "load"}, {K::Store, "store"}, {K::Atomic, "atomic"},
      {K::Variable, "variable"}, {K::Read, "read"}, {K::Write, "write"},
      {K::If, "if"}, {K::Else, "else"}, {K::For, "for"}, {K::Loop, "loop"}, {K::BreakIf, "break_if"}, {K::End, "end"},
      {K::Barrier, "barrier"}, {K::WarpShuffle, "shuffle"}, {K::WarpShuffleXor, "shuffle_xor"},
      {K::WarpBallot, "ballot"}, {K::MatrixDot, "matrix_dot"}}};
}

/// In the order of graph::Operation.
inline constexpr std::array<std::string_view, std::variant_size_v<graph::Operation>> kNodeKinds{
    "input", "constant", "parameter", "iota", "elementwise", "reshape", "permute", "broadcast", "slice", "update",
    "scatter", "concat", "gather", "reduce", "product", "quantized_product", "attention", "scan", "sort", "call",
    "loop", "result"};
// clang-format on
static_assert(!kNodeKinds.back().empty(), "a new kind of node needs a name, and its fields below");

void fields(auto& io, graph::Input& x) { io("index", x.index); }
void fields(auto& io, graph::Constant& x) { io("bits", x.bits); }
void fields(auto& io, graph::Parameter& x) { io("number", x.number); }
void fields(auto& /*io*/, graph::Iota& /*x*/) {}
void fields(auto& io, graph::Elementwise& x) { io("op", x.op); }
void fields(auto& /*io*/, graph::Reshape& /*x*/) {}
void fields(auto& io, graph::Permute& x) { io("axes", x.axes); }
void fields(auto& io, graph::Broadcast& x) { io("repeats", x.repeats); }
void fields(auto& io, graph::Concat& x) { io("axis", x.axis); }
void fields(auto& io, graph::Gather& x) { io("axis", x.axis); }
void fields(auto& io, graph::Reduce& x) { io("op", x.op); }
void fields(auto& /*io*/, graph::Scan& /*x*/) {}
void fields(auto& io, graph::Result& x) { io("index", x.index); }

void fields(auto& io, graph::Window& x) {
  io("starts", x.starts);
  io("steps", x.steps);
}
void fields(auto& io, graph::Slice& x) { fields(io, x.window); }
void fields(auto& io, graph::Update& x) { fields(io, x.window); }

void fields(auto& io, graph::Scatter& x) {
  io("op", x.op, std::nullopt);
  io("axes", x.axes);
  fields(io, x.window);
}

void fields(auto& io, graph::Product& x) {
  io("a_repeats", x.a.repeats);
  io("b_repeats", x.b.repeats);
}

void fields(auto& io, graph::QuantizedProduct& x) {
  io("format", x.format);
  io("scale_dtype", x.format.scale_dtype);
}

void fields(auto& io, graph::Attention& x) {
  constexpr std::array kOperands{"q", "k", "v", "mask", "page_table", "lengths", "query_ends", "starts"};
  for (std::size_t i = 0; i < kOperands.size(); ++i) io(cat("has_", kOperands[i]), x.has_operand[i], false);
  io("heads", x.sizes.heads);
  io("key_heads", x.sizes.key_heads);
  io("key_size", x.sizes.key);
  io("value_size", x.sizes.value);
  io("page_size", x.sizes.page);
  io("causal", x.is_causal);
  io("window", x.window);
  io("start", x.start);
  io("scale", x.scale);
  io("has_softcap", x.has_softcap);
  io("softcap", x.softcap);
}

void fields(auto& io, graph::Sort& x) {
  io("descending", x.is_descending);
  io("gives_positions", x.gives_positions);
}

void fields(auto& io, graph::Call& x) {
  io("kernel", x.kernel);
  io("outputs", x.outputs);
  io("parameters", x.parameters);
  io("groups", x.groups);
}

void fields(auto& io, graph::Loop& x) {
  io("body", x.body);
  io("count", x.count, std::nullopt);
}

void fields(auto& io, graph::Node& x) {
  io("kind", x.operation);
  io("dtype", x.dtype);
  io("shape", x.shape);
  io("inputs", x.inputs, Empty());
  std::visit([&](auto& kind) { fields(io, kind); }, x.operation);
}

void fields(auto& io, graph::Graph& x) {
  io("nodes", x.nodes);
  io("outputs", x.outputs);
}

void fields(auto& io, kernel::Memory& x) {
  io("space", x.space);
  io("dtype", x.dtype);
  io("size", x.size);
}

void fields(auto& io, kernel::Instruction& x) {
  io("kind", x.kind);
  io("dtype", x.type.dtype, DType::Bool);
  io("lanes", x.type.lanes, 1);
  io("op", x.op, Op::Add);
  io("memory", x.memory.id, -1);
  io("immediate", x.immediate, 0U);
  io("operands", x.operands, Empty());
  io("selection", x.selection, Empty());
}

void fields(auto& io, kernel::CustomKernel::Buffer& x) {
  io("dtype", x.dtype);
  io("output", x.is_output, false);
  io("zeroed", x.is_zeroed, false);
  io("position", x.position);
  io("start", x.start, std::nullopt);
}

void fields(auto& io, kernel::CustomKernel::Parameter& x) {
  io("source", x.source);
  io("index", x.index);
}

void fields(auto& io, kernel::CustomKernel& x) {
  io("name", x.name);
  io("group_size", x.code.group_size);
  io("buffers", x.buffers);
  io("parameters", x.parameters);
  io("parameter_dtypes", x.code.parameters);
  io("memories", x.code.memories);
  io("instructions", x.code.instructions);
}

void fields(auto& io, Form& x) {
  io("kind", x.kind);
  io("items", x.items, Empty());
  io("keys", x.keys, Empty());
  if (x.kind == Tree::Kind::Array) {
    io("dtype", x.dtype);
    io("shape", x.shape);
    io("donated", x.is_donated, false);
  } else if (x.kind == Tree::Kind::Number) {
    io("boolean", x.boolean, std::nullopt);
    io("formula", x.formula, std::nullopt);
  } else if (x.kind == Tree::Kind::Text || x.kind == Tree::Kind::Weights) {
    io("text", x.text);
  }
}

void fields(auto& io, symbolic::Condition& x) {
  io("relation", x.relation);
  io("real", x.is_real, false);
  io("left", x.left);
  io("right", x.right);
  io("answer", x.answer);
}

void fields(auto& io, symbolic::Cover::Variable& x) {
  io("low", x.low);
  io("high", x.high);
  io("symbols", x.symbols);
}

void fields(auto& io, Branch& x) {
  io("guards", x.guards);
  io("example", x.example);
  io("arrays", x.arrays);
  io("graph", x.graph);
  io("results", x.results);
}

void fields(auto& io, Overload& x) {
  io("name", x.name);
  io("symbols", x.symbols);
  io.use_symbols(x.symbols);
  io("arguments", x.arguments);
  io("keyword_only", x.keyword_only);
  io("bounds", x.bounds);
  io("branches", x.branches);
}

void fields(auto& io, Binaries& x) {
  io("target", x.target);
  io("machine", x.machine);
  io("kernels", x.kernels);
}

/// Besides "kernels", the hand-written ones, which calls name by their positions there.
void fields(auto& io, Program& x) {
  io("metadata", x.metadata);
  io("functions", x.functions);
  io("binaries", x.binaries);
}

}  // namespace samebits::stored
