#include "probe/warp_trial.h"

#include <array>

#include "emit/emit.h"
#include "kernel/staged.h"
#include "samebits/error.h"

namespace samebits::probe {
namespace {

constexpr int kThreads = 128;

/// Each thread stores 1 if all that it received is right.
kernel::Kernel warp_kernel() {
  using Index = kernel::Staged<std::int32_t>;
  constexpr int kWarp = kernel::kVirtualWarpSize;
  kernel::Builder builder;
  const kernel::Staging staging(builder);
  builder.kernel().group_size = kThreads;
  const kernel::MemoryId verdicts = builder.declare({kernel::Space::Buffer, DType::Int32});
  const Index thread(builder.position(kernel::Position::Thread));

  const Index place = (thread * 5 + 3) & (kWarp - 1);
  auto is_right = Index(builder.warp_shuffle(thread.value(), place.value())) == ((thread & -kWarp) | place);
  for (int distance = 1; distance < kWarp; distance *= 2)
    is_right = is_right & (Index(builder.warp_shuffle_xor(thread.value(), distance)) == (thread ^ distance));
  // In the warp number n, the thread at the place n votes.
  const Index warp = thread >> 5;
  const kernel::Value votes = builder.warp_ballot(((thread & (kWarp - 1)) == warp).value(), kWarp);
  is_right = is_right & (Index(builder.bitcast(votes, DType::Int32)) == Index(1) << warp);
  builder.store(verdicts, thread.value(), convert<std::int32_t>(is_right).value());
  return builder.finish();
}

}  // namespace

WarpTrial::WarpTrial(const Target& target) : source_(emit::source(warp_kernel(), target)) {}

bool WarpTrial::passes(device::Backend& backend) const {
  std::shared_ptr<device::Executable> executable;
  try {
    executable = backend.build(source_);
  } catch (const KernelError&) {
    return false;
  }
  std::array<std::int32_t, kThreads> verdicts{};
  const std::shared_ptr<device::Storage> storage = backend.allocate(sizeof verdicts);
  executable->launch({.buffers = std::array{storage.get()}, .groups = 1});
  backend.download(*storage, 0, std::as_writable_bytes(std::span(verdicts)));
  return std::ranges::count(verdicts, 1) == kThreads;
}

}  // namespace samebits::probe
