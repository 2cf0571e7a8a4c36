#include "conformance/sweeps.h"

#include <algorithm>
#include <numeric>

#include "core/quantization.h"
#include "samebits/attention.h"
#include "samebits/random.h"
#include "samebits/sampling.h"
#include "support/operations.h"
#include "support/weights.h"

namespace samebits::test {
namespace {

class Collector {
 public:
  explicit Collector(Device device) : device_(device) {}

  /// Leaves out an operation that refuses its dtype. The table of hashes shows which those are.
  void add(std::string_view name, const std::function<Array()>& compute) {
    try {
      const Array result = compute();
      if (has_dtype(device_, result.dtype())) outputs_.push_back({std::string(name), result});
    } catch (const TypeError&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  Outputs take() { return std::move(outputs_); }

 private:
  Device device_;
  Outputs outputs_;
};

void append(Bits& bits, const Bits& more) { bits.insert(bits.end(), more.begin(), more.end()); }

/// Every value of an 8- or 16-bit dtype; otherwise special and random ones.
Array single_values(DType dtype) {
  Bits bits = special_values(dtype);
  if (dtype != DType::Bool && bit_width(dtype) <= 16) {
    Bits all(bit_mask(dtype) + 1);
    std::iota(all.begin(), all.end(), 0);
    append(bits, all);
  } else {
    Random random(1);
    append(bits, random_values(dtype, 4001, Mix::Wild, random));
  }
  return from_bits(bits, dtype);
}

/// Three arrays, of which the first two hold every pair of special values.
Operands paired_values(DType dtype) {
  const Bits specials = special_values(dtype);
  std::vector<Bits> columns(3);
  Random random(2);
  for (const std::uint64_t first : specials) {
    append(columns[0], Bits(specials.size(), first));
    append(columns[1], specials);
  }
  const auto count = std::ssize(columns[0]) + 3001;
  Operands operands;
  for (Bits& column : columns) {
    append(column, random_values(dtype, count - std::ssize(column), Mix::Wild, random));
    operands.emplace_back(from_bits(column, dtype));
  }
  return operands;
}

}  // namespace

Sweep attention_sweep(DType dtype, Device /*device*/) {
  const auto body = [dtype](Inputs in) -> Outputs {
    if (dtype != DType::Float32 && dtype != DType::Float16 && dtype != DType::BFloat16) return {};
    const AttentionOptions all{.scale = 0.05, .window = 150, .mask = in[3], .softcap = 5, .start = 100};
    return {{"attention", attention(in[0], in[1], in[2], {.causal = true})},
            {"attention.options", attention(in[0], in[1], in[2], all)}};
  };
  const auto draw = [&](const Shape& shape, int seed) {
    return random_array(dtype, shape, Mix::Ordinary, seed);
  };
  return {{draw({1, 2, 9, 40}, 0), draw({1, 1, 300, 40}, 1), draw({1, 1, 300, 24}, 2), draw({9, 300}, 3)},
          body};
}

Sweep quantized_sweep(DType dtype, Device /*device*/) {
  constexpr int kLength = 2304;  // two segments and a short one
  const auto body = [dtype](Inputs in) {
    Outputs outputs;
    const bool is_narrow = dtype == DType::Float16 || dtype == DType::BFloat16;
    for (const quantization::Format& format : quantization::kFormats) {
      if (dtype != DType::Float32 && !(is_narrow && format.name == "Q4_0")) continue;
      const Quantized w = random_weights(format.name, {19, kLength}, 0, Mix::FewSpecial);
      outputs.push_back({cat("matmul.", format.name), quantized_matmul(in[0], w)});
    }
    return outputs;
  };
  return {{random_array(dtype, {3, kLength}, Mix::Ordinary, 0)}, body};
}

Sweep dequantize_sweep(DType dtype, Device /*device*/) {
  const auto body = [dtype](Inputs in) {
    Outputs outputs;
    for (const quantization::Format& format : quantization::kFormats) {
      if (dtype != DType::Float32) break;
      const Quantized w = random_weights(format.name, {19, 256}, 0, Mix::FewSpecial);
      outputs.push_back({cat("dequantize.", format.name), dequantize(w, in[0])});
    }
    return outputs;
  };
  return {{vector_of({18, 0, 7, -4, 16}, DType::Int32)}, body};
}

Sweep unary_sweep(DType dtype, Device device) {
  const auto body = [=](Inputs in) {
    Collector results(device);
    for (const UnaryOperation& operation : unary_operations()) {
      if (!operation.is_elementary) results.add(operation.name, [&] { return operation.apply(in[0]); });
    }
    for (const DType to : dtypes_of(device)) {
      results.add(cat("astype:", to), [&] { return astype(in[0], to); });
      results.add(cat("saturate:", to), [&] { return astype(in[0], to, true); });
      results.add(cat("bitcast:", to), [&] { return bitcast(in[0], to); });
    }
    return results.take();
  };
  return {{single_values(dtype)}, body};
}

Sweep binary_sweep(DType dtype, Device device) {
  const auto body = [=](Inputs in) {
    Collector results(device);
    for (const BinaryOperation& operation : binary_operations()) {
      const bool is_integer_arithmetic =
          operation.name == "floor_divide" || operation.name == "remainder" || operation.name == "pow";
      if (operation.is_elementary && (is_float(dtype) || !is_integer_arithmetic)) continue;
      results.add(operation.name, [&] { return operation.apply(in[0], in[1]); });
    }
    results.add("fma", [&] { return fma(in[0], in[1], in[2]); });
    results.add("clip", [&] { return clip(in[0], in[1], in[2]); });
    results.add("where", [&] { return where(in[0], in[1], in[2]); });
    return results.take();
  };
  return {paired_values(dtype), body};
}

Sweep function_sweep(DType dtype, Device /*device*/) {
  const auto body = [=](Inputs in) {
    Outputs outputs;
    if (!is_float(dtype)) return outputs;
    for (const UnaryOperation& operation : unary_operations()) {
      if (operation.is_elementary) outputs.push_back({std::string(operation.name), operation.apply(in[3])});
    }
    for (const BinaryOperation& operation : binary_operations()) {
      if (operation.is_elementary)
        outputs.push_back({std::string(operation.name), operation.apply(in[0], in[1])});
    }
    return outputs;
  };
  Operands operands = paired_values(dtype);
  operands.emplace_back(single_values(dtype));
  return {operands, body};
}

Sweep scatter_sweep(DType dtype, Device device) {
  const auto body = [=](Inputs in) {
    Collector results(device);
    results.add("scatter", [&] { return scatter(in[0], {in[1]}, in[2]); });
    results.add("scatter_add", [&] { return scatter_add(in[0], {in[1]}, in[2]); });
    results.add("scatter_min", [&] { return scatter_min(in[0], {in[1]}, in[2]); });
    results.add("scatter_max", [&] { return scatter_max(in[0], {in[1]}, in[2]); });
    return results.take();
  };
  Random random(6);
  std::vector<double> rows(150);
  for (double& row : rows) row = random.between(-40, 39);
  const auto matrix = [&](int height) { return random_array(dtype, {height, 20}, Mix::FewSpecial, height); };
  return {{matrix(40), vector_of(rows, DType::Int32), matrix(150)}, body};
}

Sweep long_scatter_sweep(DType dtype, Device /*device*/) {
  if (dtype != DType::Float32 && dtype != DType::BFloat16) return {{}, [](Inputs) { return Outputs{}; }};
  // Counts on each side of a run's end, so that later runs start at many places in their blocks.
  std::vector<double> rows;
  double row = 0;
  for (const int count : {1024, 1, 1025, 0, 2100}) rows.insert(rows.end(), count, row++);
  Random random(7);
  for (int i = 1; i < std::ssize(rows); ++i) std::swap(rows[i], rows[random.between(0, i)]);
  return {{random_array(dtype, {5, 2}, Mix::Ordinary, 0), vector_of(rows, DType::Int32),
           random_array(dtype, {rows.size(), 2}, Mix::Ordinary, 1)},
          [](Inputs in) { return Outputs{{"scatter_add_in_runs", scatter_add(in[0], {in[1]}, in[2])}}; }};
}

Sweep reduction_sweep(DType dtype, Device device) {
  const auto body = [=](Inputs in) {
    const Array& x = in[0];
    Collector results(device);
    results.add("sum", [&] { return sum(x, -1); });
    // Factors near 1, so that the product stays finite and shows its order.
    results.add("prod", [&] { return prod(is_float(dtype) ? 1 + x / 16 : x | true, -1); });
    results.add("min", [&] { return min(x, -1); });
    results.add("max", [&] { return max(x, -1); });
    results.add("argmin", [&] { return argmin(x, -1); });
    results.add("argmax", [&] { return argmax(x, -1); });
    results.add("any", [&] { return any(x > 5.0, -1); });
    results.add("all", [&] { return all(x, -1); });
    results.add("count_nonzero", [&] { return count_nonzero(x, -1); });
    results.add("cumulative_sum", [&] { return cumulative_sum(x, -1); });
    results.add("vecdot", [&] { return vecdot(x, flip(x, -1)); });
    if (!is_float(dtype)) return results.take();
    results.add("mean", [&] { return mean(x, -1); });
    results.add("var", [&] { return var(x, -1); });
    results.add("std", [&] { return stddev(x, -1, false, 1); });
    results.add("logsumexp", [&] { return logsumexp(x, -1); });
    results.add("softmax", [&] { return softmax(x); });
    results.add("log_softmax", [&] { return log_softmax(x); });
    return results.take();
  };
  constexpr int kLength = 2100;
  Random random(3);
  Bits bits = random_values(dtype, 5 * kLength, Mix::Ordinary, random);
  append(bits, random_values(dtype, kLength, Mix::Wild, random));
  append(bits, Bits(kLength, lowest_bits(dtype)));
  append(bits, Bits(kLength, is_float(dtype) ? lowest_bits(dtype) ^ highest_bits(dtype)
                                             : highest_bits(dtype)));  // -0.0
  return {{from_bits(bits, dtype, {bits.size() / kLength, kLength})}, body};
}

Sweep composite_sweep(DType dtype, Device device) {
  const auto body = [=](Inputs in) {
    const Array& x = in[0];
    Collector results(device);
    results.add("cumulative_prod",
                [&] { return cumulative_prod(is_float(dtype) ? 1 + x / 16 : x | true, -1); });
    results.add("einsum", [&] { return einsum("ij,kj,kl->il", {x, x, x}); });
    if (!is_integer(dtype)) return results.take();
    const Array key = random::key(5, x.device());
    results.add("random.randint", [&] { return random::randint(key, {40}, 3, 120, dtype); });
    results.add("random.permutation", [&] { return random::permutation(key, x, 1); });
    return results.take();
  };
  return {{random_array(dtype, {3, 13}, Mix::Ordinary, 8)}, body};
}

Sweep neural_sweep(DType dtype, Device /*device*/) {
  const auto body = [=](Inputs in) {
    if (!is_float(dtype)) return Outputs{};
    const Array weight = slice(in[1], {0});
    const RopeOptions scaled{.frequencies = in[4], .interleaved = true, .amplitude = 1.25};
    return Outputs{{"silu", silu(in[0])},
                   {"gelu", gelu(in[0])},
                   {"gelu.tanh", gelu(in[0], "tanh")},
                   {"rms_norm", rms_norm(in[1], weight)},
                   {"layer_norm", layer_norm(in[1], weight, slice(in[1], {1}))},
                   {"rope", rope(in[2], 4000)},
                   {"rope.interleaved", rope(in[2], in[3], scaled)}};
  };
  return {{single_values(dtype), random_array(dtype, {4, 1100}, Mix::Ordinary, 4),
           random_array(dtype, {8, 3, 24}, Mix::Ordinary, 5), vector_of({7, 0, 131'071}, DType::Int32),
           vector_of({1, 0.3, 0.01, 1e-3, 2e-6})},
          body};
}

Sweep sampling_sweep(DType dtype, Device /*device*/) {
  const auto body = [=](Inputs in) {
    if (!is_float(dtype) || is_float8(dtype)) return Outputs{};
    const Array& logits = in[0];
    const Array keys = random::key(in[2] + arange(6, DType::Int32));
    const RowSamplingOptions options{
        .temperature = in[1], .top_k = in[2], .top_p = in[3], .min_p = in[1] / 64};
    const Array tokens = sample_rows(keys, logits, options);
    return Outputs{{"sample", tokens},
                   {"log_probability", log_probability(logits, tokens, options)},
                   {"penalize", penalize(logits, in[4] & 3, {1.3, in[1], 0.2})}};
  };
  return {{random_array(dtype, {6, 70}, Mix::Ordinary, 6), vector_of({0, 0.7, 9, 20, 30, 5}),
           vector_of({0, 0, 0, 70, 9, 40}, DType::Int32), vector_of({1, 1, 0.8, 1, 1, 0.9}),
           random_array(DType::Int32, {6, 70}, Mix::Ordinary, 7)},
          body};
}

}  // namespace samebits::test
