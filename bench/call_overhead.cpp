// Prints the host's microseconds for one cached call on 256 elements. `./dev bench overhead` runs it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "samebits/samebits.hpp"

namespace sb = samebits;

int main(int argc, char** argv) {
  constexpr int kSamples = 51;
  constexpr int kCalls = 200;  // few enough that a GPU's queue never fills
  const sb::Device device = argc > 1 ? sb::Device(argv[1]) : sb::Device();
  const sb::Array a = sb::asarray(std::vector<float>(256, 1), device);
  const sb::Array b = sb::asarray(std::vector<float>(256, 2), device);
  const auto smaller = sb::compile([](const sb::Array& x, const sb::Array& y) { return where(x < y, x, y); });

  std::vector<double> samples;
  for (int sample = 0; sample < kSamples; ++sample) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) static_cast<void>(smaller(a, b));
    const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    samples.push_back(elapsed.count() / kCalls);
    device.synchronize();
  }
  std::ranges::sort(samples);
  std::printf("%.3f\n", samples[kSamples / 2]);
}
