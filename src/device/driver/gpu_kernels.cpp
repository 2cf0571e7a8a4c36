// A Gpu's kernels.
#include <array>

#include "core/fail.h"
#include "device/driver/gpu.h"

namespace samebits::device::driver {
namespace {

/// As many 8-byte arguments as fit in the 4 KB that every GPU has for them.
constexpr std::size_t kMaxArguments = 512;
constexpr int kPortableClusterSize = 8;

}  // namespace

LoadedKernel::~LoadedKernel() {
  if (module == nullptr || gpu.context_.is_forked()) return;
  const std::scoped_lock lock(gpu.mutex_);
  gpu.dead_modules_.push_back(module);
}

void LoadedKernel::launch(const Launch& launch) const { gpu.launch(*this, launch); }

void LoadedKernel::check_groups(std::int64_t groups) const {
  if (groups > INT32_MAX || groups * signature.group_size > gpu.model_.max_threads) {
    fail<ValueError>(groups, " groups of ", signature.group_size, " threads are more than ",
                     gpu.context_.name(), " can launch at once");
  }
}

std::shared_ptr<Executable> Gpu::load(const std::string& binary, const Signature& signature) {
  const std::size_t arguments = signature.buffers.size() + signature.parameters.size();
  if (arguments >= kMaxArguments) {
    fail<KernelError>("the kernel has ", arguments, " arguments, but ", context_.name(), " takes at most ",
                      kMaxArguments - 1);
  }
  if (signature.shared_bytes > model_.target.max_shared_bytes) {
    fail<KernelError>("the kernel has ", signature.shared_bytes, " bytes of shared memory, but ",
                      context_.name(), " has ", model_.target.max_shared_bytes);
  }

  const Context::Current current(context_);
  const Context::BesideCapture beside(context_);
  auto kernel = std::make_shared<LoadedKernel>(*this, signature);
  Handle handle = nullptr;
  context_.check(context_->load_module(&handle, binary.data()), "load a kernel");
  kernel->module = handle;
  context_.check(context_->module_function(&kernel->function, handle, kEntryPoint), "load a kernel");

  if (const auto set = context_->set_function_attribute) {
    // Needed above 48 KB, which includes the mailboxes that the signature does not count.
    if (signature.shared_bytes > 0) {
      context_.check(set(kernel->function, kMaxDynamicSharedBytes, signature.shared_bytes),
                     "reserve a kernel's shared memory");
    }
    if (signature.cluster_size > kPortableClusterSize) {
      context_.check(set(kernel->function, kNonPortableClusterSize, 1), "allow a kernel's cluster size");
    }
  }
  return kernel;
}

// The multiprocessors of a cluster must lie side by side, and a slice of a GPU may have few that do.
int Gpu::largest_cluster(const Executable& kernel) {
  const auto& loaded = static_cast<const LoadedKernel&>(kernel);
  const Target& target = model_.target;
  const Context::Current current(context_);
  const auto check = [&](Status status) { context_.check(status, "find its largest cluster"); };
  check(context_->set_function_attribute(loaded.function, kMaxDynamicSharedBytes, target.max_shared_bytes));
  check(context_->set_function_attribute(loaded.function, kNonPortableClusterSize, 1));
  const LaunchConfig config{.grid = {static_cast<unsigned>(target.max_cluster_size), 1, 1},
                            .block = {static_cast<unsigned>(loaded.signature.group_size), 1, 1},
                            .shared_bytes = static_cast<unsigned>(target.max_shared_bytes)};
  int size = 0;
  check(context_->largest_cluster(&size, loaded.function, &config));
  return size;
}

void Gpu::launch(const LoadedKernel& kernel, const Launch& launch) {
  const Signature& signature = kernel.signature;
  if (launch.buffers.size() != signature.buffers.size() ||
      launch.parameters.size() != signature.parameters.size()) {
    fail<KernelError>("the launch's arguments do not match the kernel's");
  }
  kernel.check_groups(launch.groups);

  // The driver reads as many bytes as each argument has, and on a little-endian host those are a word's low
  // ones.
  std::array<void*, kMaxArguments>
      arguments;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as needed
  void** next = arguments.data();
  for (Storage* buffer : launch.buffers) *next++ = static_cast<void*>(&buffer->address);
  if (signature.reports_faults) *next++ = static_cast<void*>(&fault_address_);
  for (const std::uint64_t& word : launch.parameters) *next++ = const_cast<std::uint64_t*>(&word);

  const Context::Current current(context_);
  Queue& queue = current_queue();
  // Held over the launch, so that no other thread sees a block's new queue before the work is on it.
  const std::scoped_lock lock(mutex_);
  Capture* const capture = captures_.on(queue.stream());
  if (capture != nullptr) {
    capture->hold(kernel.shared_from_this());
    for (Storage* buffer : launch.buffers) capture->hold_operand(static_cast<Block&>(*buffer));
  } else {
    for (Storage* buffer : launch.buffers) use(static_cast<Block*>(buffer)->region, queue);
    queue.count_work();
  }
  // In a graph this would make a special kind of edge, which older drivers and `capture_info` refuse.
  if (signature.starts_early && capture == nullptr) {
    static constexpr LaunchAttribute kEarlyStart{kProgrammaticSerialization, {1}};
    const LaunchConfig config{.grid = {static_cast<unsigned>(launch.groups), 1, 1},
                              .block = {static_cast<unsigned>(signature.group_size), 1, 1},
                              .shared_bytes = static_cast<unsigned>(signature.shared_bytes),
                              .stream = queue.stream(),
                              .attributes = &kEarlyStart,
                              .attribute_count = 1};
    return context_.check(
        context_->launch_with_attributes(&config, kernel.function, arguments.data(), nullptr),
        "launch a kernel");
  }
  context_.check(
      context_->launch(kernel.function, static_cast<unsigned>(launch.groups), 1, 1, signature.group_size, 1,
                       1, signature.shared_bytes, queue.stream(), arguments.data(), nullptr),
      "launch a kernel");
}

}  // namespace samebits::device::driver
