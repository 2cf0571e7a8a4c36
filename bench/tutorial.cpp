// Times the kernels of docs/custom-kernels.md, each beside the built-in operation that does the like.
//   tutorial [DEVICE]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <samebits/samebits.hpp>

#include "../examples/kernels/histogram.h"
#include "../examples/kernels/quantized_matvec.h"
#include "../examples/kernels/transpose.h"
#include "../examples/kernels/vector_add.h"

namespace sb = samebits;

namespace {

double least_microseconds(const std::function<sb::Array()>& work) {
  double least = 1e18;
  for (int round = 0; round < 30; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work().device().synchronize();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    least = std::min(least, time.count());
  }
  return least;
}

void report(const char* name, const std::function<sb::Array()>& own,
            const std::function<sb::Array()>& built_in) {
  std::printf("%-22s %12.0f %12.0f\n", name, least_microseconds(own), least_microseconds(built_in));
}

}  // namespace

int main(int argc, char** argv) try {
  using enum sb::DType;
  const sb::Device device(argc > 1 ? argv[1] : "cpu");
  const auto numbers = [&](const sb::Shape& shape, sb::DType dtype) {
    const sb::Array all = sb::arange(shape[0] * (shape.size() > 1 ? shape[1] : 1), Int32, device);
    return sb::reshape(sb::astype(all * 40503 >> 8 & 255, dtype), shape);
  };
  const sb::Array matrix = numbers({2048, 2048}, Float32);
  const sb::Array bytes = numbers({1 << 22}, UInt8);
  const sb::Array words = numbers({14336, 512}, UInt32);
  const sb::Array scales = numbers({14336, 128}, Float16);
  const sb::Array x = numbers({4096}, BFloat16);
  const sb::Quantized weights = sb::quantize(numbers({14336, 4096}, Float16), "Q4_0");

  std::printf("%-22s %12s %12s\n", "least microseconds", "hand-written", "built in");
  report("vector_add", [&] { return tutorial::vector_add(matrix, matrix); }, [&] { return matrix + matrix; });
  report(
      "transpose", [&] { return tutorial::transpose<float>(matrix); },
      [&] { return sb::matrix_transpose(matrix).copy(); });
  report(
      "histogram", [&] { return tutorial::histogram(bytes); },
      [&] { return sb::scatter_add(sb::zeros({256}, Int32, device), {bytes}, 1); });
  report(
      "quantized_matvec", [&] { return tutorial::quantized_matvec(words, scales, x); },
      [&] { return sb::quantized_matmul(x, weights); });
  return 0;
} catch (const sb::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
