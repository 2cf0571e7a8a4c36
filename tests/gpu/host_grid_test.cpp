// The host-run GPUs catch the mistakes that a real one hides most of the time.
#include <gmock/gmock.h>

#include "gpu/samples.h"
#include "samebits/error.h"
#include "support/host_gpus.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

class HostGpu : public testing::Test {
 protected:
  void SetUp() override {
    try {
      backend = open_cuda_on_host();
    } catch (const DeviceError& error) {
      skip_for_lack_of("cuda-on-host", error.what());
    }
  }

  /// Runs two groups of 64 threads, and gives the 127 elements of `out`.
  Bits run(const std::string& body, int cluster_size = 1) {
    const Source source{
        "extern \"C\" __global__ void samebits_kernel(i32* out) {\n"
        "extern __shared__ u32x4 shared_memory[]; i32* shared = (i32*)shared_memory;\n"
        "const i32 thread = threadIdx.x;\n" +
            body + "\n}",
        {.buffers = {{}}, .group_size = 64, .cluster_size = cluster_size, .shared_bytes = 256}};
    const auto out = upload(*backend, Bits(127, 0), DType::Int32);
    backend->load(backend->compile(source), source.signature)
        ->launch({.buffers = std::array{out.get()}, .groups = 2});
    return download(*backend, *out, DType::Int32);
  }

  void expect_caught(const std::string& body, const char* problem, int cluster_size = 1) {
    EXPECT_THAT([&] { run(body, cluster_size); },
                testing::ThrowsMessage<KernelError>(testing::HasSubstr(problem)));
  }

  std::unique_ptr<device::Backend> backend;
};

TEST_F(HostGpu, AMissingBarrierShowsWhicheverThreadWrites) {
  for (const std::string writer : {"0", "63"}) {
    const std::string write = "if (thread == " + writer + ") shared[0] = 5;";
    const std::string read = "out[blockIdx.x * 63 + thread] = shared[0];";
    EXPECT_EQ(run(write + "__syncthreads();" + read), Bits(127, 5));
    EXPECT_NE(run(write + read), Bits(127, 5));
  }
}

TEST_F(HostGpu, CatchesThreadsThatDoNotMeetAndThenStillWorks) {
  expect_caught("if (thread < 40) __syncthreads();", "never reached a barrier");
  expect_caught("if (thread != 3) __shfl_xor_sync(~0u, 1, 1);", "never reached a barrier");
  EXPECT_EQ(run("out[0] = __shfl_sync(~0u, thread % 32, 9);")[0], 9);
}

TEST_F(HostGpu, CatchesUndefinedBehaviour) {
  expect_caught("out[0] = 2147483647 + thread;", "signed addition overflowed");
  expect_caught("out[0] = 1u << thread;", "shift was undefined");
  expect_caught("out[0] = i32(1e9f * thread);", "did not fit");
  expect_caught("out[127] = 0;", "past the end");
}

TEST_F(HostGpu, CatchesAMisusedMailbox) {
  const std::string open = "u64 box[1]; open_mailbox(box, 256);";
  const std::string start = open + "cluster_barrier();";
  const std::string send = "cluster_store(shared + thread, 7, 1 - blockIdx.x, box);";
  const std::string wait = "cluster_wait(box); out[0] = shared[63];";
  EXPECT_EQ(run(start + send + wait, 2)[0], 7);
  expect_caught(open + send + wait, "might not have started", 2);
  expect_caught(start + send, "could end before", 2);
  expect_caught(start + "if (thread != 5)" + send + wait, "would hang", 2);
  expect_caught(start + "cluster_store(shared, 1, 2, box);", "outside the cluster", 2);
}

}  // namespace
}  // namespace samebits::test
