#include "device/cpu/executable.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "core/fail.h"
#include "core/float_mode.h"
#include "device/cpu/linker.h"
#include "device/cpu/parallel.h"
#include "device/host_memory.h"
#include "samebits/device.h"

namespace samebits::device::cpu {
namespace {

constexpr std::size_t kMaxArrays = 256;
constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kStackWorkspace = std::size_t{32} << 10;
/// Several microseconds of vector code: less would not pay for handing it to another thread.
constexpr std::int64_t kWorkPerTask = 150'000;

using FaultRecord = std::array<std::int32_t, kFaultSlotCount>;

/// The function that `print_llvm` defines. It runs the groups from `first` up to `end`, at least one.
using Entry = void (*)(std::byte* const* buffers, const std::uint64_t* parameters, std::byte* const* scratch,
                       std::byte* shared, std::int32_t* fault, std::int64_t first, std::int64_t end,
                       std::int64_t group_count);

std::size_t whole_lines(std::size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const std::string& object, Signature signature)
      : code_(object), signature_(std::move(signature)) {
    if (std::max(signature_.buffers.size(), signature_.scratch.size()) > kMaxArrays) {
      fail<KernelError>("a CPU kernel has at most ", kMaxArrays, " buffers and as many scratch arrays");
    }
  }

  void launch(const Launch& launch) const override {
    std::array<std::byte*, kMaxArrays> buffers;
    std::ranges::transform(launch.buffers, buffers.begin(), &Storage::address);
    const bool is_shared_out = launch.work >= 2 * kWorkPerTask && launch.groups > 1 && thread_count() > 1;
    const FaultRecord fault = is_shared_out ? run_in_parallel(launch, buffers.data())
                                            : run(launch, buffers.data(), 0, launch.groups);
    if (fault[kFaultFlag] != 0) throw_fault(fault);
  }

 private:
  [[nodiscard]] static std::size_t scratch_bytes(const Launch& launch, DType dtype) {
    return whole_lines(static_cast<std::size_t>(launch.scratch_elements) * item_size(dtype));
  }

  FaultRecord run(const Launch& launch, std::byte* const* buffers, std::int64_t first,
                  std::int64_t end) const {
    const std::size_t shared_bytes = whole_lines(signature_.shared_bytes);
    std::size_t bytes = shared_bytes;
    for (const DType dtype : signature_.scratch) bytes += scratch_bytes(launch, dtype);
    alignas(kCacheLine) std::array<std::byte, kStackWorkspace> on_stack;
    const std::shared_ptr<Storage> on_heap = bytes > on_stack.size() ? allocate_on_host(bytes) : nullptr;
    std::byte* const workspace = on_heap ? on_heap->address : on_stack.data();

    std::array<std::byte*, kMaxArrays> scratch;
    std::byte* next = workspace + shared_bytes;
    for (std::size_t i = 0; i < signature_.scratch.size(); ++i) {
      scratch[i] = std::exchange(next, next + scratch_bytes(launch, signature_.scratch[i]));
    }

    FaultRecord fault{};
    const StandardFloatMode mode;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the JIT gives addresses as numbers
    reinterpret_cast<Entry>(code_.entry())(buffers, launch.parameters.data(), scratch.data(), workspace,
                                           fault.data(), first, end, launch.groups);
    return fault;
  }

  FaultRecord run_in_parallel(const Launch& launch, std::byte* const* buffers) const {
    FaultRecord reported{};
    std::atomic_flag has_reported;
    const std::int64_t tasks = launch.work / kWorkPerTask;
    const std::int64_t grain = (launch.groups + tasks - 1) / tasks;
    parallel_for(launch.groups, grain, thread_count(), [&](std::int64_t first, std::int64_t end) {
      const FaultRecord fault = run(launch, buffers, first, end);
      if (fault[kFaultFlag] != 0 && !has_reported.test_and_set()) reported = fault;
    });
    return reported;
  }

  LinkedCode code_;
  Signature signature_;
};

}  // namespace

std::shared_ptr<Executable> load_executable(const std::string& object, const Signature& signature) {
  return std::make_shared<CpuExecutable>(object, signature);
}

}  // namespace samebits::device::cpu
