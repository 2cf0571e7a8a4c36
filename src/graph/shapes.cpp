#include "graph/shapes.h"

#include <algorithm>
#include <set>

#include "core/dtypes.h"
#include "core/integers.h"

namespace samebits::graph {
namespace {

class SizeRules {
 public:
  SizeRules(const Site& site, symbolic::Assumptions& assumptions)
      : site_(site), shape_(site.shape()), assume_(assumptions) {}

  bool operator()(const Input& /*input*/) const { return true; }
  bool operator()(const Iota& /*iota*/) const { return true; }
  bool operator()(const Parameter& /*parameter*/) const { return true; }
  bool operator()(const Constant& constant) const {
    return constant.bits <= (site_.dtype() == DType::Bool ? 1 : bit_mask(site_.dtype()));
  }

  bool operator()(const Elementwise& /*elementwise*/) const {
    for (std::size_t i = 0; i < site_.arity(); ++i) {
      if (!same(input(i), shape_)) return false;
    }
    return true;
  }

  bool operator()(const Reshape& /*reshape*/) const { return assume_.equal(count(input(0)), count(shape_)); }

  bool operator()(const Permute& permute) const {
    Exprs permuted;
    for (const int axis : permute.axes) permuted.push_back(input(0)[axis]);
    return same(permuted, shape_);
  }

  bool operator()(const Broadcast& broadcast) const { return same(input(0), unrepeated(broadcast)); }
  bool operator()(const Slice& slice) const { return lies_within(slice.window, shape_, input(0)); }
  bool operator()(const Update& update) const {
    return same(input(0), shape_) && lies_within(update.window, input(1), shape_);
  }

  bool operator()(const Scatter& scatter) const {
    const Exprs& values = input(Scatter::kValues);
    if (std::ranges::adjacent_find(scatter.axes, std::greater_equal<>()) != scatter.axes.end()) return false;
    Exprs window(values.begin() + 1, values.end());
    for (const int axis : scatter.axes) {
      window.insert(window.begin() + axis, shape_[axis]);
      if (scatter.window.steps[axis] != 1) return false;
    }
    return (!scatter.op || scatter.op == Op::Add || scatter.op == Op::Minimum || scatter.op == Op::Maximum) &&
           same(input(Scatter::kBase), shape_) && same(input(Scatter::kKeys), {values[0]}) &&
           lies_within(scatter.window, window, shape_);
  }

  bool operator()(const Concat& concat) const {
    Expr total = 0;
    for (std::size_t i = 0; i < site_.arity(); ++i) {
      total = total + input(i)[concat.axis];
      if (!same(with(input(i), concat.axis, shape_[concat.axis]), shape_)) return false;
    }
    return assume_.equal(total, shape_[concat.axis]);
  }

  bool operator()(const Gather& gather) const {
    return same(input(1), shape_) && same(with(input(0), gather.axis, shape_[gather.axis]), shape_) &&
           can_choose_among(input(0)[gather.axis]);
  }

  bool operator()(const Reduce& /*reduce*/) const { return has_rows(input(0), shape_, input(0).back()); }

  bool operator()(const Product& product) const {
    Exprs b = input(1);
    if (site_.arity() > 2) {
      if (!same(input(2), shape_) || !can_choose_among(b.front())) return false;
      b.erase(b.begin());
    }
    return has_rows(input(0), unrepeated(product.a), b.back()) &&
           has_rows(b, unrepeated(product.b), b.back());
  }

  bool operator()(const QuantizedProduct& product) const {
    using enum QuantizedProduct::Position;
    const quantization::Format& format = product.format;
    const DType scales = format.scale_dtype;
    const bool is_affine =
        format.name.starts_with("affine") && (scales == DType::BFloat16 || scales == DType::Float32);
    const Expr& rows = shape_[0];
    const Expr experts = site_.arity() > kExperts ? assume_.value(input(kCodes)[0]) : 1;
    const Expr blocks = assume_.value(input(kCodes)[2]);
    const Expr panels = symbolic::divide_up(shape_[1], quantization::kPanel);
    return (is_affine || format == *quantization::find_format(format.name)) && shape_[1].constant() > 0 &&
           assume_.less(0, blocks) && assume_.less(0, experts) &&
           same(input(kXCodes), {rows, blocks * format.block}) && same(input(kXScales), {rows, blocks}) &&
           same(input(kXSums), {rows, blocks * format.sub_blocks()}) &&
           same(input(kCodes), {experts, panels, blocks, format.words(), quantization::kPanel}) &&
           same(input(kScales), {experts, panels, blocks, format.scale_count(), quantization::kPanel}) &&
           (site_.arity() == kExperts || same(input(kExperts), {rows}));
  }

  bool operator()(const Attention& attention) const {
    const auto& [heads, key_heads, key, value, page] = attention.sizes;
    const auto has = [&](Attention::Operand operand) { return attention.position_of(operand).has_value(); };
    const auto is_narrow_enough = [&](int i) {
      return is_float(site_.input(i).dtype) && site_.input(i).dtype != DType::Float64;
    };
    using enum Attention::Operand;
    const bool is_well_formed = has(Queries) && has(Keys) && has(Values) &&
                                std::ranges::all_of(std::array{0, 1, 2}, is_narrow_enough) &&
                                !is_float8(site_.dtype()) && std::min({heads, key_heads, key, value}) > 0 &&
                                heads % key_heads == 0 && std::max(key, value) <= Attention::kLargestSize &&
                                page >= 0 && has(PageTable) == attention.is_paged() &&
                                has(Lengths) == attention.is_paged() &&
                                !has(attention.is_paged() ? Mask : QueryEnds);
    if (!is_well_formed) return false;

    const Expr& sequences = input(attention.position_of(PageTable).value_or(0))[0];
    for (const Attention::Operand list : {Lengths, QueryEnds, Starts}) {
      if (const auto i = attention.position_of(list); i && !same(input(*i), {sequences})) return false;
    }
    const Expr& queries = shape_[attention.is_paged() ? 0 : 2];
    const Expr capacity = attention.capacity(site_);
    return is_between(1, capacity, Attention::kMostPositions) &&
           is_between(0, queries * heads, Attention::kMostPositions) &&
           (attention.window == 0 || is_between(1, attention.window, Attention::kMostPositions)) &&
           (attention.is_paged() ? is_paged(attention, sequences) : is_dense(attention));
  }

  bool operator()(const Scan& /*scan*/) const { return same(input(0), shape_); }

  bool operator()(const Sort& /*sort*/) const {
    const int last = static_cast<int>(shape_.size()) - 1;
    return same(with(input(0), last, shape_.back()), shape_) &&
           is_between(1, shape_.back(), input(0).back()) && is_between(1, count(input(0)), INT32_MAX);
  }

  bool operator()(const Call& call) const {
    using Source = kernel::CustomKernel::Parameter::Source;
    const kernel::CustomKernel& kernel = *call.kernel;
    // Each input and each output is one buffer.
    std::set<int> inputs;
    std::set<int> outputs;
    for (const kernel::CustomKernel::Buffer& buffer : kernel.buffers) {
      if (!(buffer.is_output ? outputs : inputs).insert(buffer.position).second) return false;
      if (buffer.start && !(inputs.insert(*buffer.start).second &&
                            same(input(*buffer.start), call.outputs[buffer.position].second)))
        return false;
    }
    if (inputs.size() != site_.arity() || outputs.size() != call.outputs.size() ||
        call.parameters.size() != kernel.parameters.size())
      return false;
    for (std::size_t i = 0; i < call.parameters.size(); ++i) {
      const auto& [dtype, number] = call.parameters[i];
      const auto [source, index] = kernel.parameters[i];
      const DType wanted = kernel.code.parameters[i];
      const bool has_its_bits = dtype == wanted || (dtype == DType::Int64 && wanted == DType::UInt64);
      if (!has_its_bits || (!is_float(dtype) && number.integer() == nullptr)) return false;
      if (source == Source::Argument) continue;
      const kernel::CustomKernel::Buffer& buffer = kernel.buffers[index];
      const Expr size =
          count(buffer.is_output ? call.outputs[buffer.position].second : input(buffer.position));
      const bool saturates = source == Source::BufferSize && assume_.less(INT32_MAX, size);
      if (!assume_.equal(*number.integer(), saturates ? INT32_MAX : size)) return false;
    }
    return is_between(0, call.groups, INT32_MAX / kernel.code.group_size);
  }

  bool operator()(const Loop& loop) const {
    const Graph& body = *loop.body;
    for (const Node& node : body.nodes) {
      const auto* own = node.as<Input>();
      if (own != nullptr &&
          (std::cmp_greater_equal(own->index, site_.arity()) || node.dtype != site_.input(own->index).dtype ||
           !same(node.shape, input(own->index))))
        return false;
    }
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      if (!same(body[body.outputs[i]].shape, input(i))) return false;
    }
    return true;
  }

  bool operator()(const Result& result) const {
    const Node& source = site_.input(0);
    if (const auto* call = source.as<Call>()) return same(call->outputs[result.index].second, shape_);
    const Graph& body = *source.as<Loop>()->body;
    return same(body[body.outputs[result.index]].shape, shape_);
  }

 private:
  [[nodiscard]] const Exprs& input(std::size_t i) const { return site_.input(i).shape; }
  static Expr count(const Exprs& shape) { return symbolic::product(shape); }

  static Exprs with(Exprs shape, int axis, const Expr& size) {
    shape[axis] = size;
    return shape;
  }
  [[nodiscard]] Exprs unrepeated(const Broadcast& broadcast) const {
    Exprs shape = shape_;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (broadcast.repeats[axis]) shape[axis] = 1;
    }
    return shape;
  }

  [[nodiscard]] bool same(const Exprs& a, const Exprs& b) const {
    return std::ranges::equal(a, b, [&](const Expr& x, const Expr& y) { return assume_.equal(x, y); });
  }
  [[nodiscard]] bool is_between(const Expr& low, const Expr& x, const Expr& high) const {
    return assume_.at_most(low, x) && assume_.at_most(x, high);
  }
  /// A bad index stands for the first, which must then exist.
  [[nodiscard]] bool can_choose_among(const Expr& extent) const {
    return assume_.less(0, extent) || assume_.equal(count(shape_), 0);
  }
  [[nodiscard]] bool has_rows(const Exprs& shape, Exprs rows, const Expr& length) const {
    rows.push_back(length);
    return same(shape, rows) && assume_.less(0, length);
  }

  [[nodiscard]] bool lies_within(const Window& window, const Exprs& part, const Exprs& whole) const {
    for (std::size_t axis = 0; axis < part.size(); ++axis) {
      const std::int64_t step = window.steps[axis];
      if (step == 0) return false;
      const Expr last = window.starts[axis] + (part[axis] - 1) * step;
      const Expr& lowest = step > 0 ? window.starts[axis] : last;
      const Expr& highest = step > 0 ? last : window.starts[axis];
      if (!(assume_.at_most(0, lowest) && assume_.less(highest, whole[axis])) &&
          !assume_.equal(count(part), 0))
        return false;
    }
    return true;
  }

  [[nodiscard]] bool is_dense(const Attention& attention) const {
    const auto& [heads, key_heads, key, value, page] = attention.sizes;
    const Expr& batch = shape_[0];
    const Expr& queries = shape_[2];
    const Expr& keys = input(1)[2];
    if (const auto mask = attention.position_of(Attention::Operand::Mask)) {
      const DType dtype = site_.input(*mask).dtype;
      if (is_integer(dtype) || dtype == DType::Float64 || !same(input(*mask), {batch, heads, queries, keys}))
        return false;
    }
    return same(shape_, {batch, heads, queries, value}) && same(input(0), {batch, heads, queries, key}) &&
           same(input(1), {batch, key_heads, keys, key}) && same(input(2), {batch, key_heads, keys, value});
  }

  [[nodiscard]] bool is_paged(const Attention& attention, const Expr& sequences) const {
    const auto& [heads, key_heads, key, value, page] = attention.sizes;
    const Expr& tokens = shape_[0];
    const Expr& pages = input(1)[0];
    return same(shape_, {tokens, heads, value}) && same(input(0), {tokens, heads, key}) &&
           same(input(1), {pages, page, key_heads, key}) && same(input(2), {pages, page, key_heads, value}) &&
           assume_.less(0, pages) && assume_.less(0, sequences) &&
           (attention.position_of(Attention::Operand::QueryEnds) || assume_.equal(tokens % sequences, 0));
  }

  const Site& site_;
  const Exprs& shape_;
  symbolic::Assumptions& assume_;
};

}  // namespace

bool has_sound_sizes(const Site& site, const Operation& operation, symbolic::Assumptions& assumptions) {
  return std::visit(SizeRules(site, assumptions), operation);
}

}  // namespace samebits::graph
