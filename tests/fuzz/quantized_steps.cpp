#include "core/dtypes.h"
#include "core/quantization.h"
#include "core/text.h"
#include "fuzz/generator.h"
#include "samebits/ops.h"
#include "support/weights.h"

namespace samebits::fuzz {
namespace {

/// The last axis, repeated or cut to this length, in a dtype that a product takes.
Array rows_of_length(const Array& x, int length) {
  const bool is_taken = x.dtype() == DType::Float16 || x.dtype() == DType::BFloat16;
  const Array floats = is_taken ? x : astype(x, DType::Float32);
  return take(floats, arange(length, DType::Int32) % x.shape(-1), -1);
}

}  // namespace

/// One product, or two of the same rows, for the steps that follow to put an epilogue on.
void Generator::quantized_product(int x) {
  const quantization::Format format = random_.pick(quantization::kFormats);
  const int length = format.block * random_.pick({1, 1, 2, 5, quantization::kSegment / format.block + 1});
  const int rows = add(cat("rows_of_length($0, ", length, ")"), {x},
                       [=](const Scope& s) { return rows_of_length(s[0], length); });
  // Sometimes the result has the shape of x, so that older values can join it.
  const int n = random_.percent(50) && values_[x].shape(-1) <= 130
                    ? static_cast<int>(values_[x].shape(-1).value())
                    : random_.pick({1, 5, 16, 17, 48});
  const bool is_stacked = random_.percent(25);
  const Shape shape = is_stacked ? Shape{3, n, length} : Shape{n, length};

  std::vector<int> operands{rows};
  if (is_stacked) {
    operands.push_back(add("arange(the rows of $0) % 3", {rows}, [](const Scope& s) {
      const Shape batch(s[0].shape().begin(), s[0].shape().end() - 1);
      return reshape(arange(s[0].size() / s[0].shape(-1), DType::Int32) % 3, batch);
    }));
  }
  const auto multiply = [&] {
    const int seed = random_.between(0, 999);
    const Quantized w = test::random_weights(format.name, shape, seed);
    const std::string text = cat("quantized_matmul($0, random_weights(\"", format.name, "\", ", shape, ", ",
                                 seed, is_stacked ? "), $1)" : "))");
    return add(text, operands, [=](const Scope& s) {
      return quantized_matmul(s[0], w, is_stacked ? std::optional(s[1]) : std::nullopt);
    });
  };
  const int first = multiply();
  if (random_.percent(35)) add("$0 * $1", {first, multiply()}, [](const Scope& s) { return s[0] * s[1]; });
}

}  // namespace samebits::fuzz
