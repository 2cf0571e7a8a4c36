#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "core/op.h"
#include "core/quantization.h"
#include "kernel/custom_kernel.h"
#include "symbolic/number.h"

/// The kinds of node, each with its rules. `NodeKind`, at the end, lists the rules that a kind must have.
/// What a node computes is said twice more, on purpose: by the oracle (reference/interpreter.cpp) and by the
/// compiler (fusion/). Neither has a default case, so a new kind does not compile until both know it.
namespace samebits::graph {

using symbolic::Expr;
using symbolic::Exprs;
using symbolic::Number;

/// A node together with its inputs; see graph.h.
class Site;
struct Graph;

/// How a node takes part in fusion.
enum class Role : std::uint8_t {
  Generated,  ///< needs no input, so every kernel makes it for itself
  View,       ///< only changes the index at which its input is read
  Computed,   ///< works each element out from a few elements of its inputs
  Reduction,  ///< works each element out from a row, along the last axis of its first input
  Anchor,     ///< reads its inputs as whole arrays, and decides the schedule of the kernel that it joins
  Stored,     ///< lives in memory as a whole array, from which kernels load it
};

/// The call's array number `index`: the arguments first, then what the function captured.
struct Input {
  int index = 0;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(index); }
  [[nodiscard]] std::string name() const;
  static bool fits(const Site& site);
  friend bool operator==(const Input&, const Input&) = default;
};

/// Every element has these bits.
struct Constant {
  std::uint64_t bits = 0;

  static constexpr Role kRole = Role::Generated;
  auto attributes() { return std::tie(bits); }
  static std::string name() { return "constant"; }
  static bool fits(const Site& site);
  friend bool operator==(const Constant&, const Constant&) = default;
};

/// Every element is this number, rounded to the node's dtype.
struct Parameter {
  Number number;

  static constexpr Role kRole = Role::Generated;
  auto attributes() { return std::tie(number); }
  static std::string name() { return "scalar"; }
  static bool fits(const Site& site);
  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// 0, 1, 2 and so on along its one axis, as int32 or int64.
struct Iota {
  static constexpr Role kRole = Role::Generated;
  static auto attributes() { return std::tie(); }
  static std::string name() { return "arange"; }
  static bool fits(const Site& site);
  friend bool operator==(const Iota&, const Iota&) = default;
};

/// The inputs have the node's shape, and dtypes that fit the signature of `op`.
struct Elementwise {
  Op op = Op::Add;

  static constexpr Role kRole = Role::Computed;
  auto attributes() { return std::tie(op); }
  [[nodiscard]] std::string name() const { return to_string(op); }
  [[nodiscard]] bool fits(const Site& site) const;
  [[nodiscard]] int cost(std::size_t /*inputs*/) const { return info(op).cost; }
  friend bool operator==(const Elementwise&, const Elementwise&) = default;
};

/// The same elements in row-major order.
struct Reshape {
  static constexpr Role kRole = Role::View;
  static auto attributes() { return std::tie(); }
  static std::string name() { return "reshape"; }
  static bool fits(const Site& site);
  static Exprs source_index(const Exprs& index, const Site& site);
  friend bool operator==(const Reshape&, const Reshape&) = default;
};

/// Axis i is the input's axis `axes[i]`.
struct Permute {
  std::vector<int> axes;

  static constexpr Role kRole = Role::View;
  auto attributes() { return std::tie(axes); }
  static std::string name() { return "permute_dims"; }
  [[nodiscard]] bool fits(const Site& site) const;
  [[nodiscard]] Exprs source_index(const Exprs& index, const Site& site) const;
  friend bool operator==(const Permute&, const Permute&) = default;
};

/// The input has the same rank, and size 1 along each axis that `repeats` marks.
struct Broadcast {
  std::vector<bool> repeats;

  static constexpr Role kRole = Role::View;
  auto attributes() { return std::tie(repeats); }
  static std::string name() { return "broadcast_to"; }
  [[nodiscard]] bool fits(const Site& site) const;
  [[nodiscard]] Exprs source_index(const Exprs& index, const Site& site) const;
  friend bool operator==(const Broadcast&, const Broadcast&) = default;
};

/// Position i along an axis of the smaller array is `start + i * step` in the larger, and is in range.
struct Window {
  Exprs starts;
  std::vector<std::int64_t> steps;
  friend bool operator==(const Window&, const Window&) = default;
};

/// The input's elements inside the window.
struct Slice {
  Window window;

  static constexpr Role kRole = Role::View;
  auto attributes() { return std::tie(window.starts, window.steps); }
  static std::string name() { return "slice"; }
  [[nodiscard]] bool fits(const Site& site) const;
  [[nodiscard]] Exprs source_index(const Exprs& index, const Site& site) const;
  friend bool operator==(const Slice&, const Slice&) = default;
};

/// (base, patch): the base, with the patch in place of the window.
struct Update {
  Window window;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(window.starts, window.steps); }
  static std::string name() { return "slice_update"; }
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Update&, const Update&) = default;
};

/// The base, after a list of updates. Each has a key and a row of values. The key is a row-major position
/// along `axes`, and one out of range does nothing. The values span the window along the other axes.
///
/// Without `op`, the last update with a key replaces its elements. With one, the updates with a key are cut
/// into runs of `kScatterRun`. Each run is combined from left to right, the first starting from the base's
/// element, and then so are the runs. Narrow floats are combined in float32 and rounded once.
struct Scatter {
  /// Of each input.
  enum Position : std::uint8_t {
    kBase,
    kKeys,    ///< int32 or int64 [updates]
    kValues,  ///< [updates, the window's other axes]
    kOrder,   ///< int32 [updates], a stable argsort of the keys, which only saves time; see `most_unsorted`
  };

  std::optional<Op> op;   ///< Add, Minimum or Maximum
  std::vector<int> axes;  ///< rising; the window holds all of each
  Window window;

  /// The most updates that may come without their order. Finding equal keys then takes comparing all pairs.
  [[nodiscard]] int most_unsorted() const { return op ? 256 : 4096; }

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(op, axes, window.starts, window.steps); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Scatter&, const Scatter&) = default;
};

inline constexpr int kScatterRun = 1024;

/// The inputs, one after another along the axis.
struct Concat {
  int axis = 0;

  static constexpr Role kRole = Role::Computed;
  auto attributes() { return std::tie(axis); }
  static std::string name() { return "concat"; }
  [[nodiscard]] bool fits(const Site& site) const;
  /// A subtraction, a comparison and a selection for each part.
  static int cost(std::size_t inputs) { return 3 * static_cast<int>(inputs); }
  friend bool operator==(const Concat&, const Concat&) = default;
};

/// (source, indices): `take_along_axis`. The indices are int32 or int64 and have the node's shape, as does
/// the source off the axis. A negative index counts from the end; one out of range is an IndexError.
struct Gather {
  int axis = 0;

  static constexpr Role kRole = Role::Computed;
  auto attributes() { return std::tie(axis); }
  static std::string name() { return "take"; }
  [[nodiscard]] bool fits(const Site& site) const;
  /// Checking the index.
  static int cost(std::size_t /*inputs*/) { return 6; }
  friend bool operator==(const Gather&, const Gather&) = default;
};

/// Reduces the last axis, which is not empty, in the contract's order. `op` is Add, Multiply, Minimum or
/// Maximum, and the dtype is a 32- or 64-bit integer or float.
struct Reduce {
  Op op = Op::Add;

  static constexpr Role kRole = Role::Reduction;
  auto attributes() { return std::tie(op); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool fits(const Site& site) const;
  /// The loop, and the tree of operations around it.
  static int cost(std::size_t /*inputs*/) { return 40; }
  friend bool operator==(const Reduce&, const Reduce&) = default;
};

/// (a, b[, experts]): the sum of `a * b` along their last axis, on the dtypes and in the order of Reduce. The
/// other axes broadcast, without the products ever being held.
///
/// With `experts`, indices as a Gather takes them, `b` has one more axis in front, along which they choose.
struct Product {
  Broadcast a;  ///< over the node's axes
  Broadcast b;

  static constexpr Role kRole = Role::Reduction;
  auto attributes() { return std::tie(a.repeats, b.repeats); }
  static std::string name() { return "matmul"; }
  [[nodiscard]] bool fits(const Site& site) const;
  static int cost(std::size_t inputs) { return Reduce::cost(1) + 1 + (inputs > 2 ? Gather::cost(2) : 0); }
  friend bool operator==(const Product&, const Product&) = default;
};

/// Each of M rounded rows times each of N rows of weights, as float32 [M, N], by the definition in
/// docs/numerics.md. N and the rows' length K are constants, and not 0.
struct QuantizedProduct {
  /// Of each input.
  enum Position : std::uint8_t {
    kXCodes,   ///< int8 [M, K]
    kXScales,  ///< float32 [M, blocks]
    kXSums,    ///< int32 [M, sub-blocks]: the sum of each sub-block's codes
    kCodes,    ///< the weights, as core/quantization.h lays them out
    kScales,
    kExperts,  ///< int32 [M], all in range and none negative; absent unless the weights are stacked
  };

  quantization::Format format;

  static constexpr Role kRole = Role::Anchor;
  auto attributes() { return std::tie(format); }
  static std::string name() { return "quantized_matmul"; }
  [[nodiscard]] bool fits(const Site& site) const;
  /// The loops over a tile.
  static int cost(std::size_t /*inputs*/) { return 200; }
  friend bool operator==(const QuantizedProduct&, const QuantizedProduct&) = default;
};

/// Attention as docs/numerics.md defines it, in the dtype of the queries.
///
///                 dense                               paged
///     Queries     [batch, heads, queries, size]       [tokens, heads, size], like the result
///     Keys        [batch, key heads, keys, size]      [pages, page, key heads, size]
///     Values      as the keys, with a size of their own
struct Attention {
  /// The inputs, of which it has the first three and some of the others, in this order.
  enum class Operand : std::uint8_t {
    Queries,
    Keys,
    Values,
    Mask,       ///< bool or float [batch, heads, queries, keys]
    PageTable,  ///< int32 [sequences, pages of a sequence]; the rest are int32 [sequences]
    Lengths,
    QueryEnds,  ///< the running sum of the sequences' queries; without it they have equal shares
    Starts,     ///< in place of `start`
  };
  static constexpr std::size_t kOperands = 8;
  static constexpr int kLargestSize = 256;
  /// Kernels count keys and rows in 32 bits.
  static constexpr std::int64_t kMostPositions = 1 << 30;

  struct Sizes {
    int heads = 1;
    int key_heads = 1;
    int key = 1;
    int value = 1;
    /// The slots of a page, or 0 in the dense form.
    int page = 0;

    friend bool operator==(const Sizes&, const Sizes&) = default;
  };

  Sizes sizes{};
  std::array<bool, kOperands> has_operand{};
  bool is_causal = false;
  bool has_softcap = false;
  /// 0 for none.
  Expr window{};
  /// The absolute position of the first key.
  Expr start{};
  Number scale = Number::real(1);
  Number softcap = Number::real(1);
  /// Whether one kernel sums the segments and another merges them, which changes no bit.
  bool is_split = false;

  [[nodiscard]] bool is_paged() const { return sizes.page != 0; }
  [[nodiscard]] std::optional<std::size_t> position_of(Operand operand) const;
  /// The most keys that a sequence can have.
  [[nodiscard]] Expr capacity(const Site& site) const;
  // The definition's factors. A logit is a score, or with a softcap a tanh of one, in units of `unit()`.
  [[nodiscard]] const Number& unit() const { return has_softcap ? softcap : scale; }
  [[nodiscard]] Number score_to_tanh() const;
  [[nodiscard]] Number bias_to_logit() const;
  [[nodiscard]] Number logit_to_base_2() const;

  static constexpr Role kRole = Role::Stored;
  auto attributes() {
    return std::tie(sizes, has_operand, is_causal, has_softcap, window, start, scale, softcap, is_split);
  }
  static std::string name() { return "attention"; }
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Attention&, const Attention&) = default;
};

/// Inclusive running sums along the last axis, on the dtypes of Reduce. The axis is cut into tiles of
/// `kScanRun` runs of `kScanRun` elements, and an element's result is `tiles + (runs + elements)`: the result
/// at the end of the tile before, the tile's inner sum `runs + elements` at the end of the run before, and
/// the left-to-right sum of its own run. A term with nothing before it is left out.
struct Scan {
  /// Lowering may move the sums to the axis that has this many after it.
  int later_axes = 0;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(later_axes); }
  static std::string name() { return "cumulative_sum"; }
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Scan&, const Scan&) = default;
};

inline constexpr int kScanRun = 32;

/// How the stable sort of each row begins, along the last axis, which the node may have shorter than its
/// input. -0 equals +0, and NaNs equal each other and exceed all numbers. Neither array is empty, and the
/// input has fewer than 2^31 elements. Before fusion, sorting/ replaces the node with kernels that suit the
/// target.
struct Sort {
  bool is_descending = false;
  /// Whether the node holds the elements' int32 positions, and not the elements.
  bool gives_positions = false;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(is_descending, gives_positions); }
  [[nodiscard]] std::string name() const { return gives_positions ? "argsort" : "sort"; }
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Sort&, const Sort&) = default;
};

/// Runs a hand-written kernel on its inputs. The node has no elements itself: each output is a Result.
struct Call {
  std::shared_ptr<const kernel::CustomKernel> kernel;
  std::vector<std::pair<DType, Exprs>> outputs;
  std::vector<std::pair<DType, Number>> parameters;
  Expr groups;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(kernel, outputs, parameters, groups); }
  static std::string name() { return "custom kernel"; }
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Call&, const Call&) = default;
};

/// Its inputs are the carries and then the invariants. Each step gives them to the body, whose outputs are
/// the next carries. Like a Call it has no elements itself: the last value of each carry is a Result.
struct Loop {
  std::shared_ptr<const Graph> body;
  /// Without a count, it runs while its first carry, a bool scalar, is true.
  std::optional<Expr> count;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(body, count); }
  static std::string name() { return "loop"; }
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Loop&, const Loop&) = default;
};

/// (call or loop): its output number `index`.
struct Result {
  int index = 0;

  static constexpr Role kRole = Role::Stored;
  auto attributes() { return std::tie(index); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool fits(const Site& site) const;
  friend bool operator==(const Result&, const Result&) = default;
};

template <class T, Role... kRoles>
concept HasRole = ((T::kRole == kRoles) || ...);

template <class T>
concept NodeKind = std::equality_comparable<T> && requires(T mutable_kind, const T kind, const Site& site) {
  { T::kRole } -> std::convertible_to<Role>;
  // References to its members, through which passes hash them and rewrite their sizes.
  mutable_kind.attributes();
  // As a user knows it.
  { kind.name() } -> std::same_as<std::string>;
  // Whether the dtypes and ranks of the node and its inputs are ones that it can have.
  { kind.fits(site) } -> std::same_as<bool>;
  // For a view, the index of the input's element that lies at this index of its own.
  requires !HasRole<T, Role::View> || requires(const Exprs& index) { kind.source_index(index, site); };
  // For what a kernel computes, roughly the instructions for an element, given the number of inputs.
  requires !HasRole<T, Role::Computed, Role::Reduction, Role::Anchor> ||
               requires { kind.cost(std::size_t{}); };
};

template <NodeKind... Kinds>
using OneOf = std::variant<Kinds...>;

using Operation =
    OneOf<Input, Constant, Parameter, Iota, Elementwise, Reshape, Permute, Broadcast, Slice, Update, Scatter,
          Concat, Gather, Reduce, Product, QuantizedProduct, Attention, Scan, Sort, Call, Loop, Result>;

}  // namespace samebits::graph
