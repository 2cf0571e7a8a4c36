// The tutorial's transpose against the same algorithm in plain CUDA, side by side on one stream.
// Usage: transpose [rows columns]

#include "kernels/transpose.h"

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <samebits/samebits.hpp>
#include <stdexcept>
#include <string>

namespace sb = samebits;

namespace {

constexpr int kRounds = 15;
constexpr int kCallsPerRound = 20;

constexpr const char* kPlainCuda = R"(
extern "C" __global__ void __launch_bounds__(256)
transpose(const float* __restrict__ matrix, float* __restrict__ result, int rows, int columns) {
  __shared__ float tile[32][33];
  const int top = blockIdx.y * 32, left = blockIdx.x * 32, x = threadIdx.x;
#pragma unroll
  for (int step = 0; step < 32; step += 8) {
    const int y = threadIdx.y + step;
    if (top + y < rows && left + x < columns) tile[y][x] = matrix[(top + y) * columns + left + x];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < 32; step += 8) {
    const int y = threadIdx.y + step;
    if (left + y < columns && top + x < rows) result[(left + y) * rows + top + x] = tile[x][y];
  }
})";

void check(CUresult status) {
  if (status != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(status));
}

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(status));
}

CUfunction load_plain_cuda(CUdevice gpu) {
  int major = 0;
  int minor = 0;
  check(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu));
  check(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu));
  const std::string architecture = "-arch=sm_" + std::to_string(10 * major + minor);
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, kPlainCuda, "transpose.cu", 0, nullptr, nullptr));
  check(nvrtcCompileProgram(program, 1, std::array{architecture.c_str()}.data()));
  std::size_t size = 0;
  check(nvrtcGetCUBINSize(program, &size));
  std::string binary(size, '\0');
  check(nvrtcGetCUBIN(program, binary.data()));
  check(nvrtcDestroyProgram(&program));
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, binary.data()));
  check(cuModuleGetFunction(&function, module, "transpose"));
  return function;
}

double microseconds_per_call(CUstream stream, const std::function<void()>& call) {
  std::array<CUevent, 2> events{};
  for (CUevent& event : events) check(cuEventCreate(&event, CU_EVENT_DEFAULT));
  call();  // keeps the GPU busy while the timed calls are queued
  check(cuEventRecord(events[0], stream));
  for (int i = 0; i < kCallsPerRound; ++i) call();
  check(cuEventRecord(events[1], stream));
  check(cuEventSynchronize(events[1]));
  float milliseconds = 0;
  check(cuEventElapsedTime(&milliseconds, events[0], events[1]));
  for (CUevent event : events) check(cuEventDestroy(event));
  return 1000.0 * milliseconds / kCallsPerRound;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  int rows = argc > 2 ? std::stoi(argv[1]) : 16384;
  int columns = argc > 2 ? std::stoi(argv[2]) : 4096;
  const sb::Device device("cuda");
  CUdevice gpu = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuDeviceGet(&gpu, 0));
  check(cuDevicePrimaryCtxRetain(&context, gpu));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  const sb::StreamScope scope(device, stream);

  const sb::Array matrix = sb::reshape(
      sb::bitcast(sb::arange(sb::Dim(rows) * columns, sb::DType::Int32, device), sb::DType::Float32),
      {rows, columns});
  const sb::Array theirs =
      sb::Array::from(std::vector<float>(matrix.size().value()), {columns, rows}, device);
  void* source = matrix.data();
  void* destination = theirs.data();
  std::array<void*, 4> arguments{&source, &destination, &rows, &columns};
  CUfunction function = load_plain_cuda(gpu);
  const auto plain = [&] {
    check(cuLaunchKernel(function, (columns + 31) / 32, (rows + 31) / 32, 1, 32, 8, 1, 0, stream,
                         arguments.data(), nullptr));
  };
  const auto ours = [&] { return tutorial::transpose<float>(matrix); };

  plain();
  const auto bits = [](const sb::Array& x) {
    return sb::bitcast(x, sb::DType::Int32).to_vector<std::int32_t>();
  };
  if (bits(ours()) != bits(theirs)) throw std::runtime_error("the two results differ");

  std::vector<double> our_times;
  std::vector<double> plain_times;
  for (int round = 0; round < kRounds; ++round) {
    our_times.push_back(microseconds_per_call(stream, ours));
    plain_times.push_back(microseconds_per_call(stream, plain));
  }
  std::printf("%s\nfloat32 [%d, %d], median of %d rounds of %d calls\n", device.description().c_str(), rows,
              columns, kRounds, kCallsPerRound);
  std::printf("samebits %.1f us, plain CUDA %.1f us, ratio %.3f\n", median(our_times), median(plain_times),
              median(our_times) / median(plain_times));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
