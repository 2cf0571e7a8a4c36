#include "samebits/attention.h"

#include <cmath>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"

namespace samebits {
namespace {

/// Checks one call, and records its node.
class AttentionCall {
 public:
  AttentionCall(std::string_view caller, trace::Trace& trace) : caller_(caller), trace_(trace) {}

  Array dense(const Array& q, const Array& k, const Array& v, const AttentionOptions& options) {
    check_rank("q", q, 4, "(batch, heads, queries, size)");
    for (const Array* array : {&k, &v})
      check_rank(array == &k ? "k" : "v", *array, 4, "(batch, key heads, keys, size)");
    if (q.shape(0) != k.shape(0))
      fail<ShapeError>(caller_, ": q of shape ", q.shape(), " and k of shape ", k.shape(),
                       " differ in their batch");
    set_operands(q, k, v, 1);
    set_options(options, q.shape(0));
    check_count("keys", k.shape(2));
    check_count("queries times heads", q.shape(2) * node_.sizes.heads);
    if (options.mask) set_mask(*options.mask, {q.shape(0), q.shape(1), q.shape(2), k.shape(2)});
    return record({q.shape(0), node_.sizes.heads, q.shape(2), node_.sizes.value}, k.shape(2) == 0);
  }

  Array paged(const Array& q, const Array& k, const Array& v, const Array& table, const Array& lengths,
              const std::optional<Array>& counts, const AttentionOptions& options) {
    check_rank("q", q, 3, "(tokens, heads, size)");
    for (const Array* array : {&k, &v})
      check_rank(array == &k ? "k_pages" : "v_pages", *array, 4, "(pages, page size, key heads, size)");
    check_rank("page_table", table, 2, "(sequences, pages of a sequence)");
    const Dim& sequences = table.shape(0);
    set_operands(q, k, v, 2);
    set_options(options, sequences);
    if (k.shape(0) == 0 || k.shape(1) == 0)
      fail<ShapeError>(caller_, ": a pool of shape ", k.shape(), " has no slot");
    if (table.shape(1) == 0) fail<ShapeError>(caller_, ": page_table has no column");
    check_count("keys of a sequence", table.shape(1) * k.shape(1));
    check_count("tokens times heads", q.shape(0) * node_.sizes.heads);
    node_.sizes.page = static_cast<int>(k.shape(1).value());
    set(Role::PageTable, as_int32("page_table", table));
    set(Role::Lengths, as_int32("lengths", for_each_sequence("lengths", lengths, sequences)));
    if (counts) {
      const Array each = as_int32("query_counts", for_each_sequence("query_counts", *counts, sequences));
      set(Role::QueryEnds, ops::is_always(sequences, 1) ? each : primitive::scan(each));
    } else if (sequences != 0 && q.shape(0) % sequences != 0) {
      fail<ShapeError>(caller_, ": ", sequences, " sequences cannot have equal shares of ", q.shape(0),
                       " tokens; give query_counts");
    }
    return record({q.shape(0), node_.sizes.heads, node_.sizes.value}, sequences == 0);
  }

 private:
  using Role = graph::Attention::Operand;

  static constexpr int kLargestSize = graph::Attention::kLargestSize;
  static constexpr std::int64_t kMostPositions = graph::Attention::kMostPositions;

  void set(Role role, const Array& array) { inputs_[static_cast<int>(role)] = array; }

  void check_rank(std::string_view what, const Array& array, int rank, std::string_view axes) const {
    if (array.ndim() != rank)
      fail<ShapeError>(caller_, ": ", what, " must have the shape ", axes, ", not ", array.shape());
  }
  void check_count(std::string_view what, const Dim& count) const {
    if (count > kMostPositions) fail<ShapeError>(caller_, " takes at most 2^30 ", what, ", not ", count);
  }
  /// Within this range, no factor that is made of it is subnormal or infinite.
  void check_factor(std::string_view what, const Scalar& factor, bool has_sign) const {
    const auto is_in_range = [](const Scalar& x) { return x >= 0x1p-40 && x <= 0x1p40; };
    if (!is_in_range(factor) && !(has_sign && (factor == 0 || is_in_range(-factor))))
      fail<ValueError>(caller_, ": ", what, " must be ", has_sign ? "0, or in magnitude " : "",
                       "between 2^-40 and 2^40, not ", factor);
  }

  [[nodiscard]] Array for_each_sequence(std::string_view what, const Array& array,
                                        const Dim& sequences) const {
    if (array.ndim() != 1 || array.shape(0) != sequences)
      fail<ShapeError>(caller_, ": ", what, " must have one element for each of the ", sequences,
                       " sequences, but has shape ", array.shape());
    return array;
  }
  /// One that saturates stays out of range.
  [[nodiscard]] Array as_int32(std::string_view what, const Array& array,
                               Op cast = Op::SaturatingCast) const {
    if (!is_integer(array.dtype()))
      fail<TypeError>(caller_, ": ", what, " must be integers, not ", array.dtype());
    return array.dtype() == DType::Int32 ? array : primitive::convert(cast, array, DType::Int32);
  }

  void set_operands(const Array& q, const Array& k, const Array& v, int key_head_axis) {
    if (!is_float(q.dtype()) || is_float8(q.dtype()) || q.dtype() == DType::Float64)
      fail<TypeError>(caller_, ": q must be float32, float16 or bfloat16, not ", q.dtype());
    for (const Array* array : {&k, &v}) {
      if (!is_float(array->dtype()) || array->dtype() == DType::Float64)
        fail<TypeError>(caller_, ": keys and values must be float32 or a narrower float, not ",
                        array->dtype());
    }
    if (!std::equal(k.shape().begin(), k.shape().end() - 1, v.shape().begin()))
      fail<ShapeError>(caller_, ": keys of shape ", k.shape(), " do not match values of shape ", v.shape());
    if (q.shape(-1) != k.shape(-1))
      fail<ShapeError>(caller_, ": queries have size ", q.shape(-1), ", but keys have size ", k.shape(-1));
    for (const Dim& size : {k.shape(-1), v.shape(-1)}) {
      if (size < 1 || size > kLargestSize)
        fail<ShapeError>(caller_, ": a head's size must be from 1 to ", kLargestSize, ", not ", size);
    }
    const std::int64_t heads = q.shape(1).value();
    const std::int64_t key_heads = k.shape(key_head_axis).value();
    check_count("heads", heads);
    if (heads == 0 || key_heads == 0 || heads % key_heads != 0)
      fail<ShapeError>(caller_, ": ", heads, " query heads cannot share ", key_heads, " key heads equally");
    node_.sizes = {static_cast<int>(heads), static_cast<int>(key_heads),
                   static_cast<int>(k.shape(-1).value()), static_cast<int>(v.shape(-1).value())};
    set(Role::Queries, q);
    set(Role::Keys, k);
    set(Role::Values, v);
  }

  void set_options(const AttentionOptions& options, const Dim& sequences) {
    if (options.scale) check_factor("scale", *options.scale, true);
    Scalar scale = options.scale.value_or(1 / std::sqrt(node_.sizes.key));
    // A float mask is divided by the scale.
    if (scale == 0) {
      set(Role::Queries, inputs_.front().value() * 0);
      scale = 1;
    }
    node_.scale = trace::number_of(scale);
    node_.is_causal = options.causal;
    if (options.window) {
      if (*options.window < 1)
        fail<ValueError>(caller_, ": a window counts the token itself, so it cannot be ", *options.window);
      if (*options.window < kMostPositions) node_.window = trace::expr_of(*options.window);
    }
    if (options.softcap) {
      check_factor("softcap", *options.softcap, false);
      node_.has_softcap = true;
      node_.softcap = trace::number_of(*options.softcap);
    }
    // Only a start's place in its segment matters, which a cast that wraps keeps.
    if (!options.start.is_array()) {
      node_.start = trace::expr_of(options.start.scalar().to_dim());
    } else if (const Array& start = options.start.array(); start.ndim() == 0) {
      set(Role::Starts, broadcast_to(as_int32("start", start, Op::Cast), {sequences}));
    } else {
      set(Role::Starts, as_int32("start", for_each_sequence("start", start, sequences), Op::Cast));
    }
  }

  void set_mask(const Array& mask, const Shape& shape) {
    if (is_integer(mask.dtype()))
      fail<TypeError>(caller_, ": a mask is bool, or floats to add, but not ", mask.dtype(),
                      "; cast it with astype");
    try {
      set(Role::Mask,
          broadcast_to(mask.dtype() == DType::Float64 ? astype(mask, DType::Float32) : mask, shape));
    } catch (const ShapeError&) {
      fail<ShapeError>(caller_, ": a mask of shape ", mask.shape(), " does not broadcast to ", shape);
    }
  }

  Array record(const Shape& shape, bool has_no_keys) {
    const Array& q = inputs_.front().value();
    if (has_no_keys) return zeros(shape, q.dtype(), primitive::placement(q));
    std::vector<Array> inputs;
    for (std::size_t role = 0; role < inputs_.size(); ++role) {
      node_.has_operand[role] = inputs_[role].has_value();
      if (const std::optional<Array>& input = inputs_[role]) inputs.push_back(*input);
    }
    return trace_.add(node_, q.dtype(), shape, inputs);
  }

  std::string_view caller_;
  trace::Trace& trace_;
  graph::Attention node_;
  std::array<std::optional<Array>, graph::Attention::kOperands> inputs_;
};

/// Calls `record(trace, arrays, options)`, now or in the current trace. `options.mask` stands for whichever
/// array is optional. An eager call's numbers are operands, so that a new value compiles nothing.
template <class Record>
Array dispatch_attention(std::string_view name, std::vector<Operand> operands,
                         const AttentionOptions& options, const Record& record) {
  const std::size_t arrays = operands.size();
  operands.insert(operands.end(),
                  {options.mask ? Operand(*options.mask) : Operand(0), options.scale.value_or(0),
                   options.window.value_or(0), options.softcap.value_or(0), options.start});
  std::string variant(name);
  for (const bool flag :
       {options.causal, options.scale.has_value(), options.window.has_value(), options.softcap.has_value()})
    variant += flag ? '+' : '-';
  return dispatch::dispatch(variant, operands, [&](trace::Trace& trace, std::span<const Operand> traced) {
    const std::span<const Operand> rest = traced.subspan(arrays);
    AttentionOptions given{.causal = options.causal, .start = rest[4]};
    if (options.mask) given.mask = rest[0].array();
    if (options.scale) given.scale = rest[1].scalar();
    if (options.window) given.window = rest[2].scalar().to_dim();
    if (options.softcap) given.softcap = rest[3].scalar();
    return record(AttentionCall(name, trace), traced, given);
  });
}

}  // namespace

Array attention(const Array& q, const Array& k, const Array& v, const AttentionOptions& options) {
  return dispatch_attention("attention", {q, k, v}, options,
                            [](AttentionCall call, auto x, const auto& given) {
                              return call.dense(x[0].array(), x[1].array(), x[2].array(), given);
                            });
}

Array paged_attention(const Array& q, const Array& k_pages, const Array& v_pages, const Array& page_table,
                      const Array& lengths, const PagedAttentionOptions& options) try {
  const AttentionOptions common{options.scale,        options.causal,  options.window,
                                options.query_counts, options.softcap, options.start};
  return dispatch_attention("paged_attention", {q, k_pages, v_pages, page_table, lengths}, common,
                            [](AttentionCall call, auto x, const auto& given) {
                              return call.paged(x[0].array(), x[1].array(), x[2].array(), x[3].array(),
                                                x[4].array(), given.mask, given);
                            });
} catch (const IndexError& error) {
  fail<IndexError>(
      "paged_attention: a page is not in the pool, a length does not fit the table, or the query counts "
      "exceed the tokens or the lengths: ",
      error.what());
}

}  // namespace samebits
