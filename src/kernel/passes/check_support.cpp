#include <bit>

#include "core/fail.h"
#include "kernel/passes/passes.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

// A CPU has no groups of its own: it runs a group's threads in loops, with their shared memory on the heap.
constexpr int kMaxEmulatedGroupSize = 1024;
constexpr int kMaxEmulatedSharedBytes = 256 << 20;
// A GPU's driver reserves this for every thread that can be resident.
constexpr int kMaxGpuPrivateBytes = 256 << 10;

std::string_view device_name(const Target& target) {
  switch (target.language) {
    case Language::Llvm: return "the CPU";
    case Language::Cuda: return "this CUDA device";
    case Language::Hip: return "this HIP device";
    case Language::Metal: return "Metal";
    case Language::Wgsl: return "WebGPU";
  }
  return "this device";
}

void check_dtype(DType dtype, const Target& target) {
  if (target.support(dtype).buffer == Support::Absent) {
    fail<TypeError>(device_name(target), " has no ", dtype,
                    "; cast to a narrower type or use another device");
  }
}

void check_limit(std::string_view what, std::int64_t needed, std::int64_t limit, const Target& target) {
  if (needed > limit) {
    fail<KernelError>("the kernel needs ", needed, ' ', what, ", and ", device_name(target), " allows ",
                      limit);
  }
}

void check_gpu_instruction(const Kernel& kernel, const Instruction& instruction, const Target& target) {
  if (instruction.kind == Kind::Position && instruction.type.dtype != DType::Int32) {
    fail<KernelError>("positions on a GPU are int32");
  }
  if (instruction.kind == Kind::WarpBallot && bit_width(instruction.type.dtype) != target.warp_size) {
    fail<KernelError>("a ballot of ", instruction.type, " does not fit warps of ", target.warp_size);
  }
  if (instruction.kind != Kind::Load && instruction.kind != Kind::Store) return;
  const int lanes =
      (instruction.kind == Kind::Load ? instruction : kernel[instruction.operands[0]]).type.lanes;
  if (kernel[index_of(instruction)].type.lanes == 1 && !std::has_single_bit(static_cast<unsigned>(lanes))) {
    fail<KernelError>("a GPU accesses consecutive lanes in powers of two, not ", lanes);
  }
}

}  // namespace

void check_support(const Kernel& kernel, const Target& target) {
  for (const DType dtype : kernel.parameters) check_dtype(dtype, target);
  std::int64_t private_bytes = 0;
  for (const Memory& memory : kernel.memories) {
    if (memory.space == Space::Private) private_bytes += padded_bytes(memory);
    check_dtype(memory.dtype, target);
    if (memory.space == Space::Scratch && target.is_gpu()) fail<KernelError>("only a CPU has scratch arrays");
  }
  for (const Instruction& instruction : kernel.instructions) {
    check_dtype(instruction.type.dtype, target);
    if (instruction.kind >= Kind::ClusterBarrier &&
        (target.max_cluster_size == 1 || kernel.cluster_size == 1)) {
      fail<KernelError>(target.max_cluster_size == 1 ? device_name(target) : "the kernel",
                        " has no clusters");
    }
    if (target.is_gpu()) check_gpu_instruction(kernel, instruction, target);
  }
  const Signature signature = signature_of(kernel);
  check_limit("buffers", std::ssize(signature.buffers), target.max_buffers, target);
  check_limit("groups in a cluster", kernel.cluster_size, target.max_cluster_size, target);
  check_limit("threads in a group", kernel.group_size,
              target.is_gpu() ? target.max_group_size : kMaxEmulatedGroupSize, target);
  check_limit("bytes of shared memory", signature.shared_bytes,
              target.is_gpu() ? target.max_shared_bytes : kMaxEmulatedSharedBytes, target);
  check_limit("bytes of private arrays", private_bytes,
              target.is_gpu() ? kMaxGpuPrivateBytes : kMaxEmulatedSharedBytes, target);
}

}  // namespace samebits::kernel
