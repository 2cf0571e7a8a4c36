// Quantised products. operations_test.cpp holds every format to its recorded hash.

#include <gmock/gmock.h>

#include "conformance/suite.h"
#include "core/quantization.h"
#include "samebits/audit.h"
#include "samebits/compile.h"
#include "support/weights.h"

namespace samebits::test {
namespace {

using enum DType;
using testing::HasSubstr;

/// Between them, these have every way of coding and scaling a weight.
std::vector<std::string_view> formats_for(Device device) {
  if (is_sampled(device)) return {"Q5_K", "int8_128"};
  std::vector<std::string_view> names;
  names.reserve(quantization::kFormats.size());
  for (const quantization::Format& format : quantization::kFormats) names.push_back(format.name);
  return names;
}

Body times(const Quantized& w) {
  return [w](Inputs in) { return Outputs{{std::string(w.format()), quantized_matmul(in[0], w)}}; };
}

Array silu_of(const Array& x) { return x * sigmoid(x); }

TEST_P(Conformance, QuantizedProductsOfManyRows) {
  for (const std::string_view format : formats_for(device())) {
    const Quantized w = random_weights(format, {37, 1280}, 0, Mix::FewSpecial);
    Subject(device(), times(w)).expect_compiled({random_array(Float32, {70, 1280}, Mix::FewSpecial, 0)});
  }
}

TEST_P(Conformance, QuantizedProductsOfTinyAndHugeScales) {
  // With a block to a row, one wild scale spoils no other.
  for (const auto& [format, length] : {std::pair{"MXFP4", 32}, {"affine8_128", 128}}) {
    const Array magnitudes = random_array(Float32, {40, 1}, Mix::Wild, 1);
    const Array x = random_array(Float32, {40, length}, Mix::Ordinary, 2) * magnitudes;
    const Quantized w = random_weights(format, {60, length}, 3, Mix::Wild);
    // No subnormal decides a bit, so a device that flushes them must agree too.
    EXPECT_TRUE(same_bits(quantized_matmul(x.to(device()), w), quantized_matmul(x, w))) << format;
  }
}

TEST_P(Conformance, AQuantizedRowHasTheSameBitsInAnyBatch) {
  constexpr int kMostRows = 300;
  const Array x = random_array(BFloat16, {kMostRows, 1280}, Mix::Ordinary, 0);
  const Quantized w = random_weights("Q4_K", {21, 1280});
  const Array expected = quantized_matmul(x, w);
  const Array moved = x.to(device());
  const Quantized weights = w.to(device());
  const auto first = [](const Array& rows, int count) { return slice(rows, {Slice{.stop = count}}); };
  for (int rows = 1; rows <= kMostRows; rows = is_sampled(device()) ? 4 * rows + 1 : rows + 1) {
    ASSERT_TRUE(same_bits(quantized_matmul(first(moved, rows), weights), first(expected, rows))) << rows;
  }
}

TEST_P(Conformance, QuantizedExperts) {
  const Quantized gate = random_weights("Q4_0", {5, 19, 1056}, 1);
  const Quantized up = random_weights("Q4_0", {5, 19, 1056}, 2);
  const auto body = [&](Inputs in) {
    const Array experts = in[1] % 10 - 5;
    return Outputs{{"gated", quantized_matmul(in[0], gate, experts) * quantized_matmul(in[0], up, experts)}};
  };
  const Subject subject(device(), body, {.shapeless = true});
  for (const int tokens : {2, 40}) {
    subject.expect_compiled({values(Float16, {tokens, 1, 1056}), values(Int32, {tokens, 2})});
  }
}

TEST_P(Conformance, AnExpertOutOfRangeIsAnError) {
  const Quantized w = random_weights("Q8_0", {3, 4, 32});
  const Array x = values(Float32, {2, 32});
  EXPECT_THAT([&] { bits_of(quantized_matmul(x, w, asarray({0, 3}, device()))); },
              testing::ThrowsMessage<IndexError>(HasSubstr("index 3 is out of range")));
}

TEST_P(Conformance, QuantizedEpilogues) {
  const Quantized gate = random_weights("Q8_0", {24, 64}, 1);
  const Quantized up = random_weights("Q8_0", {24, 64}, 2);
  // x, a bias, a residual, and an index for each row.
  const Body body = [&](Inputs in) {
    const Array g = quantized_matmul(in[0], gate);
    const Array y = silu_of(g + take(in[1], in[3] % 4, 0)) * quantized_matmul(in[0], up) + in[2];
    return Outputs{{"gate", g}, {"heads", permute_dims(reshape(y, {2, -1, 3, 8}), {0, 2, 1, 3})}};
  };
  for (const int length : {1, 21}) {
    Subject(device(), body)
        .expect_compiled({values(BFloat16, {2, length, 64}), values(BFloat16, {4, 24}),
                          values(BFloat16, {2, length, 24}), values(Int32, {2, length})});
  }
}

TEST_P(Conformance, QuantizingAndLookingUpRows) {
  const auto body = [](Inputs in) {
    return Outputs{{"rows", dequantize(quantize(in[0], "Q4_0"), in[1] % 19)}};
  };
  Subject(device(), body).expect_compiled({values(BFloat16, {19, 64}), values(Int32, {2, 3})});
}

// Faults reported against other libraries.

Quantized one_block(std::string_view format, std::vector<std::uint8_t> scales, int code_bytes, int code) {
  scales.insert(scales.end(), code_bytes, code);
  return Quantized::from_gguf(Array::from(scales, {1, scales.size()}), format);
}

TEST_P(Conformance, AWeightOfMinus128DoesNotOverflow) {
  const Quantized w = one_block("Q8_0", {0x00, 0x3C}, 32, 0x80).to(device());  // d = 1
  for (const int rows : {1, 40}) {
    const Array x = full({rows, 32}, -127, Float32, reference_device()).to(device());
    EXPECT_EQ(quantized_matmul(x, w).to_vector<float>(), std::vector<float>(rows, 520'192));
  }
}

TEST_P(Conformance, ABlockSumIsNotHeldInFloat16) {
  const Quantized w = one_block("Q4_1", {0, 0, 0x00, 0x38}, 16, 0x5A).to(device());  // d = 0, m = 0.5
  const Array x = full({32}, 4064, Float32, reference_device()).to(device());
  EXPECT_EQ(quantized_matmul(x, w).to_vector<float>(), std::vector<float>{65'024});
}

TEST_P(Conformance, ANaNOrInfinitySpoilsOnlyItsOwnQuantizedRow) {
  const Quantized w = random_weights("Q4_K", {21, 1280}).to(device());
  const Array x = random_array(BFloat16, {5, 1280}, Mix::Ordinary, 0);
  const Array clean = quantized_matmul(x.to(device()), w).to(reference_device());
  for (const double special : {nan, inf, -inf}) {
    const Array y =
        quantized_matmul(slice_update(x, {1, 1030}, special).to(device()), w).to(reference_device());
    EXPECT_FALSE(any(isfinite(slice(y, {1}))));
    EXPECT_TRUE(same_bits(slice_update(y, {1}, 0), slice_update(clean, {1}, 0)));
  }
}

// Fusion, which is the same for every device.

class QuantizedFusion : public testing::Test {
 protected:
  /// Expects the reference's bits, and returns the explanation.
  static std::string explain(const std::function<std::vector<Array>(const Array&)>& function) {
    const Subject subject(Device(), [&](Inputs in) {
      Outputs outputs;
      for (const Array& result : function(in[0])) outputs.push_back({"result", result});
      return outputs;
    });
    const Operands x{random_array(BFloat16, {2, 3, 64}, Mix::Ordinary, 0)};
    subject.expect_compiled(x);
    return subject.explain(x);
  }
  static Array linear(const Array& x, int seed = 0, int n = 64, std::string_view format = "Q8_0") {
    return quantized_matmul(x, random_weights(format, {n, x.shape(-1)}, seed));
  }
};

TEST_F(QuantizedFusion, OneKernelRoundsAndOneMultipliesWithItsEpilogue) {
  const std::vector<std::function<Array(const Array&)>> layers = {
      [](const Array& x) { return linear(tanh(x)); },
      [](const Array& x) { return astype(silu_of(linear(x) + slice(x, {0, 0})) + x, Float32); },
      [](const Array& x) { return silu_of(linear(x, 1)) * linear(x, 2); },
      [](const Array& x) { return permute_dims(reshape(linear(x), {2, 3, 4, 16}), {0, 2, 1, 3}); },
      [](const Array& x) { return permute_dims(linear(x), {2, 1, 0}); },
      [](const Array& x) { return reshape(linear(x), {-1}); },
  };
  for (const auto& layer : layers) {
    EXPECT_THAT(explain([&](const Array& x) { return std::vector{layer(x)}; }), HasSubstr(": 2 kernels"));
  }
}

TEST_P(Conformance, SumsThatNoScheduleReadsAreNotMade) {
  const Subject subject(device(), times(random_weights("Q4_K", {16, 256})));
  EXPECT_THAT(subject.explain({values(Float32, {3, 256})}),
              HasSubstr(device().name().starts_with("cuda") ? ": 2 kernels" : ": 3 kernels"));
}

TEST_F(QuantizedFusion, ProductsOfOneXShareItsRounding) {
  const auto qkv = [](const Array& x) {
    return std::vector{linear(x, 1), linear(x, 2, 16), linear(x, 3, 16)};
  };
  EXPECT_THAT(explain(qkv), HasSubstr(": 3 kernels"));
}

TEST_F(QuantizedFusion, ExplainSaysWhyAProductIsWritten) {
  const std::vector<std::pair<std::function<Array(const Array&)>, std::string>> cases = {
      {[](const Array& x) { return softmax(linear(x)); }, "the kernel that needs it reduces"},
      {[](const Array& x) { return linear(x) + linear(-x); }, "has a product of other operands or sizes"},
      {[](const Array& x) { return linear(x) * linear(x, 0, 64, "Q4_0"); }, "other operands or sizes"},
      {[](const Array& x) { return linear(x, 1) * linear(x, 2) * linear(x, 3); }, "has two products already"},
      {[](const Array& x) { return slice(linear(x), {0}) + 1; },
       "does not visit its rows and columns once each"},
      {[](const Array& x) { return linear(x, 0, 1) * x; }, "does not visit its rows and columns once each"},
      {[](const Array& x) { return pad(linear(x), {{1, 0}}); }, "quantized_matmul: "},
      {[](const Array& x) {
         const Array y = astype(linear(astype(slice(x, {0}), Float32), 0, 3), Float32);
         return y + matrix_transpose(y);
       },
       "it is needed at more than one index"},
      {[](const Array& x) { return linear(silu_of(linear(x, 1)) * linear(x, 2)); }, "it joins two products"},
  };
  for (const auto& [layer, reason] : cases) {
    EXPECT_THAT(explain([&, &layer = layer](const Array& x) { return std::vector{layer(x)}; }),
                HasSubstr(reason));
  }
}

TEST(QuantizedArguments, TakeOnePositionEach) {
  const auto step = [](const std::vector<Quantized>& layers, const Quantized& head, const Array& cache,
                       Array x, const Dim& position) {
    for (const Quantized& layer : layers) x = quantized_matmul(x, layer);
    return slice_update(cache, {position}, quantized_matmul(x, head));
  };
  const auto compiled = compile(step, {.shapeless = true, .donate = {3}});
  const Array x = random_array(Float32, {32}, Mix::Ordinary, 0, Device());
  for (int call = 0; call < 2; ++call) {
    const std::vector layers{random_weights("Q8_0", {64, 32}, call), random_weights("Q4_0", {32, 64}, call)};
    const Quantized head = random_weights("Q8_0", {5, 32}, call);
    const Array cache = random_array(Float32, {3 + call, 5}, Mix::Ordinary, 1, Device());
    const void* const memory = cache.data();
    const Array expected = step(layers, head, cache.to(reference_device()), x.to(reference_device()), call);
    if (call == 0) {
      EXPECT_TRUE(audit(compiled, layers, head, cache, x, call).ok);
    }
    const Array updated = compiled(layers, head, cache, x, call);
    EXPECT_TRUE(same_bits(updated, expected));
    EXPECT_EQ(updated.data(), memory);
  }
  EXPECT_EQ(compiled.stats().traces, 1);
}

}  // namespace
}  // namespace samebits::test
