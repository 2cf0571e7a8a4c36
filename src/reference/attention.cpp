// One query at a time, and one key at a time.

#include "reference/attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "core/fail.h"
#include "host/scalar.h"
#include "math/attention.h"
#include "math/hyperbolic.h"
#include "math/scalar.h"

namespace samebits::reference {
namespace {

using math::attention::kChain;
using math::attention::kHidden;
using math::attention::kScoreBlock;
using math::attention::kSegment;
using Real = math::Scalar<float>;
using Reals = std::vector<Real>;

Real as_real(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

Real real_at(const host::Tensor& tensor, std::int64_t position) {
  return as_real(host::cast(bits_at(tensor, position), tensor.dtype, DType::Float32));
}

Reals flushed_elements(const host::Tensor& tensor) {
  Reals elements(host::element_count(tensor.shape));
  for (std::int64_t i = 0; i < std::ssize(elements); ++i)
    elements[i] = math::attention::flushed(real_at(tensor, i));
  return elements;
}

std::int64_t within(std::int64_t value, std::int64_t extent) {
  if (value < 0 || value >= extent)
    fail<IndexError>("index ", value, " is out of range for an axis of size ", extent);
  return value;
}

class Attender {
  using Operand = graph::Attention::Operand;

 public:
  Attender(const graph::Attention& node, std::span<const host::Tensor* const> inputs,
           symbolic::Bindings bindings)
      : node_(node),
        inputs_(inputs),
        bindings_(bindings),
        queries_(flushed_elements(input(Operand::Queries))),
        keys_(flushed_elements(input(Operand::Keys))),
        values_(flushed_elements(input(Operand::Values))),
        window_(node.window.evaluate(bindings)),
        to_tanh_(real(node.score_to_tanh())),
        bias_to_logit_(real(node.bias_to_logit())),
        to_base_2_(real(node.logit_to_base_2())) {}

  /// Rows of a paged form that belong to no sequence stay 0.
  void fill(host::Tensor& result) const {
    const std::int64_t sequences = input(node_.is_paged() ? Operand::Lengths : Operand::Queries).shape[0];
    std::int64_t first_token = 0;
    for (std::int64_t number = 0; number < sequences; ++number) {
      const Sequence sequence = describe(number, sequences, first_token);
      for (std::int64_t query = 0; query < sequence.queries; ++query) {
        for (int head = 0; head < node_.sizes.heads; ++head) {
          const std::int64_t row = node_.is_paged()
                                       ? (first_token + query) * node_.sizes.heads + head
                                       : (number * node_.sizes.heads + head) * sequence.queries + query;
          std::int64_t position = row * node_.sizes.value;
          for (const Real x : attend({sequence, head, query, row})) {
            const std::uint64_t bits =
                host::cast(std::bit_cast<std::uint32_t>(x.value()), DType::Float32, result.dtype);
            host::store({&bits, 1}, result, position++);
          }
        }
      }
      first_token += sequence.queries;
    }
  }

 private:
  struct Sequence {
    std::int64_t number;
    std::int64_t queries;
    std::int64_t keys;
    /// The place of its first key in a segment.
    std::int64_t phase;
  };
  struct Query {
    const Sequence& sequence;
    int head;
    std::int64_t number;
    /// Among the rows of the queries, the mask and the result.
    std::int64_t row;
  };
  struct Sums {
    Real exponent = math::attention::kLowestExponent;
    Real weights{};
    Reals values{};
  };

  [[nodiscard]] const host::Tensor& input(Operand role) const {
    return *inputs_[node_.position_of(role).value()];
  }
  [[nodiscard]] bool has(Operand role) const { return node_.position_of(role).has_value(); }
  [[nodiscard]] bool has_bias() const {
    return has(Operand::Mask) && input(Operand::Mask).dtype != DType::Bool;
  }
  [[nodiscard]] std::int64_t integer(Operand role, std::int64_t position) const {
    return static_cast<std::int32_t>(bits_at(input(role), position));
  }
  [[nodiscard]] Real real(const symbolic::Number& number) const {
    return as_real(host::bits_of(number, bindings_, DType::Float32));
  }

  [[nodiscard]] Sequence describe(std::int64_t number, std::int64_t sequences,
                                  std::int64_t first_token) const {
    const std::int64_t start =
        has(Operand::Starts) ? integer(Operand::Starts, number) : node_.start.evaluate(bindings_);
    const std::int64_t phase = start & (kSegment - 1);
    if (!node_.is_paged())
      return {number, input(Operand::Queries).shape[2], input(Operand::Keys).shape[2], phase};
    const std::int64_t tokens = input(Operand::Queries).shape[0];
    const std::int64_t queries =
        has(Operand::QueryEnds)
            ? within(integer(Operand::QueryEnds, number) - first_token, tokens - first_token + 1)
            : tokens / sequences;
    const std::int64_t capacity = input(Operand::PageTable).shape[1] * node_.sizes.page;
    const std::int64_t length = within(integer(Operand::Lengths, number), capacity + 1);
    if (node_.is_causal && length > 0) within(queries, length + 1);
    return {number, queries, length, phase};
  }

  /// Among the rows of the keys and the values.
  [[nodiscard]] std::int64_t row_of_key(const Query& query, std::int64_t key) const {
    const auto& [heads, key_heads, size, value_size, page_size] = node_.sizes;
    const std::int64_t head = query.head / (heads / key_heads);
    if (!node_.is_paged()) return (query.sequence.number * key_heads + head) * query.sequence.keys + key;
    const std::int64_t entry = query.sequence.number * input(Operand::PageTable).shape[1] + key / page_size;
    const std::int64_t page = within(integer(Operand::PageTable, entry), input(Operand::Keys).shape[0]);
    return (page * page_size + key % page_size) * key_heads + head;
  }

  [[nodiscard]] bool may_see(const Query& query, std::int64_t key) const {
    const std::int64_t own = query.sequence.keys - query.sequence.queries + query.number;
    if (key < 0 || key >= query.sequence.keys || (node_.is_causal && key > own)) return false;
    if (window_ != 0 && std::abs(key - own) >= window_) return false;
    if (!has(Operand::Mask)) return true;
    const float mask = real_at(input(Operand::Mask), query.row * query.sequence.keys + key).value();
    return mask != (has_bias() ? kHidden : 0);
  }

  [[nodiscard]] Real logit(const Query& query, std::int64_t key) const {
    const int size = node_.sizes.key;
    const Real* const q = &queries_[query.row * size];
    const Real* const k = &keys_[row_of_key(query, key) * size];
    Real x;
    for (int start = 0; start < size; start += kScoreBlock) {
      Real block;
      for (int first = start; first < start + kScoreBlock; first += kChain) {
        Real chain;
        for (int i = first; i < std::min(first + kChain, size); ++i) chain = fma(q[i], k[i], chain);
        block = block + chain;
      }
      x = x + block;
    }
    if (node_.has_softcap) x = math::tanh(math::attention::flushed(x * to_tanh_));
    if (!has_bias()) return x;
    const Real bias = real_at(input(Operand::Mask), query.row * query.sequence.keys + key);
    return fma(math::attention::flushed(bias), bias_to_logit_, x);
  }

  [[nodiscard]] Sums sum_segment(const Query& query, std::int64_t first_key) const {
    Sums sums{.values = Reals(node_.sizes.value)};
    std::array<Real, kSegment> logits{};
    std::array<Real, kSegment> exponents{};
    for (int i = 0; i < kSegment; ++i) {
      exponents[i] = kHidden;
      if (!may_see(query, first_key + i)) continue;
      logits[i] = logit(query, first_key + i);
      exponents[i] = math::attention::exponent_of(logits[i], to_base_2_);
      sums.exponent = maximum(sums.exponent, exponents[i]);
    }

    std::array<Real, kSegment> weights{};
    for (int first = 0; first < kSegment; first += kChain) {
      Reals chain(sums.values.size());
      for (int i = first; i < first + kChain; ++i) {
        if (exponents[i].value() == kHidden) continue;
        weights[i] = math::attention::weight_of(logits[i], to_base_2_, exponents[i], sums.exponent);
        if (weights[i].value() == 0) continue;
        const Real* const v = &values_[row_of_key(query, first_key + i) * node_.sizes.value];
        for (std::size_t j = 0; j < chain.size(); ++j) chain[j] = fma(weights[i], v[j], chain[j]);
      }
      for (std::size_t j = 0; j < chain.size(); ++j) sums.values[j] = sums.values[j] + chain[j];
    }
    for (int half = kSegment / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) weights[i] = weights[i] + weights[i + half];
    }
    sums.weights = weights[0];
    return sums;
  }

  [[nodiscard]] Reals attend(const Query& query) const {
    Sums total{.values = Reals(node_.sizes.value)};
    for (std::int64_t first = -query.sequence.phase; first < query.sequence.keys; first += kSegment) {
      const Sums segment = sum_segment(query, first);
      const math::attention::Merge merge(total.exponent, segment.exponent);
      total.exponent = merge.exponent();
      total.weights = merge(total.weights, segment.weights);
      std::ranges::transform(total.values, segment.values, total.values.begin(), merge);
    }
    if (total.weights.value() != 0) {
      for (Real& value : total.values) value = value / total.weights;
    }
    return total.values;
  }

  const graph::Attention& node_;
  std::span<const host::Tensor* const> inputs_;
  symbolic::Bindings bindings_;
  Reals queries_;
  Reals keys_;
  Reals values_;
  std::int64_t window_;
  Real to_tanh_;
  Real bias_to_logit_;
  Real to_base_2_;
};

}  // namespace

host::Tensor attention(const graph::Attention& node, const host::Sizes& shape,
                       std::span<const host::Tensor* const> inputs, symbolic::Bindings bindings) {
  host::Tensor result = host::allocate(inputs.front()->dtype, shape);
  Attender(node, inputs, bindings).fill(result);
  return result;
}

}  // namespace samebits::reference
