// Runs the kernels of docs/custom-kernels.md on the device named by the argument, or on the CPU.

#include <samebits/samebits.hpp>

#include <cstdio>

#include "kernels/histogram.h"
#include "kernels/quantized_matvec.h"
#include "kernels/transpose.h"
#include "kernels/vector_add.h"

namespace sb = samebits;

int main(int argc, char** argv) try {
  const sb::Device device = argc > 1 ? sb::Device(argv[1]) : sb::Device();
  const auto show = [](const sb::Array& array) { std::puts(sb::to_string(array).c_str()); };

  const sb::Array matrix = sb::Array::from<float>({1, 2, 3, 4, 5, 6}, {2, 3}, device);
  show(tutorial::vector_add(matrix, matrix));
  show(tutorial::transpose<float>(matrix));
  show(tutorial::histogram(sb::asarray<std::uint8_t>({0, 2, 2, 255, 1, 2}, device)));

  // Inside `compile`, the operations before and after a kernel fuse around it.
  const auto layer = sb::compile([](const sb::Array& words, const sb::Array& scales, const sb::Array& x) {
    return sb::tanh(tutorial::quantized_matvec(words, scales, sb::astype(x * 0.5, sb::DType::BFloat16)));
  });
  const sb::Array words = sb::Array::from(std::vector<std::uint32_t>(8, 0x9999'9999), {2, 4}, device);
  const sb::Array scales =
      sb::astype(sb::Array::from<float>({0.125, -0.0625}, {2, 1}, device), sb::DType::Float16);
  show(layer(words, scales, sb::asarray(std::vector<float>(32, 1), device)));
} catch (const sb::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
