// The Metal driver of the tests.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "support/clang.h"
#include "support/flushing.h"
#include "support/guarded_memory.h"
#include "support/host_gpus.h"
#include "support/host_grid.h"

namespace samebits::test {
namespace {

namespace metal = device::metal;

constexpr int kSimdWidth = 32;
constexpr int kMaxGroupSize = 1024;
constexpr int kMaxSharedBytes = 32 << 10;

/// What a kernel's attributes ask for. It stands before the library in a binary.
struct Interface {
  std::array<bool, metal::kBindingCount> is_bound{};
  bool has_shared_memory = false;
  int max_group_size = kMaxGroupSize;
};

/// The argument that an attribute such as "buffer(3)" stands for.
std::string bind(std::string_view attribute, Interface& interface) {
  if (attribute == "thread_position_in_threadgroup") return "host->running.index";
  if (attribute == "threadgroup_position_in_grid") return "host->running.group";
  if (attribute == "threadgroups_per_grid") return "host->groups";
  if (attribute == "threadgroup(0)") {
    interface.has_shared_memory = true;
    return "HostBinding{host->running.shared}";
  }
  constexpr std::string_view kBuffer = "buffer(";
  if (!attribute.starts_with(kBuffer)) fail<KernelError>("unknown attribute [[", attribute, "]]");
  const std::size_t index = std::stoul(std::string(attribute.substr(kBuffer.size())));
  if (index >= metal::kBindingCount) fail<KernelError>("[[", attribute, "]] is out of bounds");
  if (std::exchange(interface.is_bound[index], true)) fail<KernelError>("[[", attribute, "]] is taken");
  return cat("HostBinding{host->arguments[", index, "]}");
}

/// Clang ignores Metal's attributes, so they are read from the text.
std::string call_of(std::string_view source, Interface& interface) {
  const std::size_t name = source.find(cat("kernel void ", kEntryPoint, '('));
  if (name == std::string_view::npos) fail<KernelError>("the source has no kernel named ", kEntryPoint);
  constexpr std::string_view kLimit = "[[max_total_threads_per_threadgroup(";
  if (const std::size_t limit = source.rfind(kLimit, name); limit != std::string_view::npos) {
    interface.max_group_size = std::stoi(std::string(source.substr(limit + kLimit.size(), 8)));
  }
  const std::size_t body = source.find('{', name);
  std::vector<std::string> arguments;
  for (std::size_t at = source.find("[[", name); at < body; at = source.find("[[", at + 2)) {
    arguments.push_back(bind(source.substr(at + 2, source.find("]]", at) - at - 2), interface));
  }
  return cat(kEntryPoint, '(', join(arguments), ')');
}

/// To clang, `threadgroup` is an address space and can name no attribute.
std::string without_attributes(std::string source) {
  for (std::size_t at = 0; (at = source.find("[[", at)) != std::string::npos;)
    source.erase(at, source.find("]]", at) + 2 - at);
  return source;
}

/// Metal wants each pointer's address space said, and lets no cast change it. Clang's own casts would.
std::string with_checked_casts(std::string source) {
  for (std::size_t end = source.rfind("*)"); end != std::string::npos; end = source.rfind("*)", end)) {
    const std::size_t begin = source.rfind('(', end);
    const std::string type = source.substr(begin + 1, end - begin);
    const auto is_named = [&](const char* space) { return type.find(space) != std::string::npos; };
    if (std::ranges::none_of(std::array{"device ", "constant ", "threadgroup ", "thread "}, is_named))
      fail<KernelError>("error: the pointer type ", type, " has no address space");
    source.insert(end + 2, cat("(SameSpace<", type, ">)"));
    end = begin;
  }
  return source;
}

struct HostBuffer final : metal::Buffer {
  explicit HostBuffer(std::size_t size) : memory(size) {
    memory.poison();
    contents = memory.data();
  }

  GuardedMemory memory;
};

struct HostPipeline final : metal::Pipeline {
  explicit HostPipeline(const std::string& binary) : library(binary.substr(sizeof(Interface))) {
    std::copy_n(binary.data(), sizeof(Interface), reinterpret_cast<char*>(&interface));
    max_group_size = interface.max_group_size;
    simd_width = kSimdWidth;
  }

  HostLibrary library;
  Interface interface;
};

class HostDriver final : public metal::Driver {
 public:
  [[nodiscard]] metal::Facts facts() const override {
    return {.description = "Metal source on the host",
            .fingerprint = "Metal source on the host " + host_fingerprint(),
            .max_buffer_bytes = std::size_t{8} << 30,
            .working_set_bytes = std::size_t{1} << 30,
            .max_shared_bytes = kMaxSharedBytes};
  }

  std::shared_ptr<metal::Buffer> allocate(std::size_t size) override {
    try {
      return std::make_shared<HostBuffer>(size);
    } catch (const OutOfMemoryError&) {
      return nullptr;
    }
  }

  std::string compile(const std::string& source) override {
    Interface interface;
    // Metal 3.1 is based on C++14.
    const std::string library = compile_for_host(with_checked_casts(without_attributes(source)),
                                                 call_of(source, interface), "-std=c++14");
    return std::string(reinterpret_cast<const char*>(&interface), sizeof(interface)) + library;
  }

  std::shared_ptr<metal::Pipeline> load(const std::string& binary) override {
    return std::make_shared<HostPipeline>(binary);
  }

  void encode(const metal::Dispatch& dispatch) override {
    const Interface& interface = static_cast<HostPipeline&>(*dispatch.pipeline).interface;
    const std::size_t bound = dispatch.buffers.size() + (dispatch.inline_bytes.empty() ? 0 : 1);
    // What Metal's validation layer checks.
    const auto require = [](bool holds, const char* rule) {
      if (!holds) fail<DeviceError>("invalid Metal dispatch: ", rule);
    };
    require(bound <= metal::kBindingCount, "too many bindings");
    require(std::count(interface.is_bound.begin() + bound, interface.is_bound.end(), true) == 0,
            "a buffer is not bound");
    require(dispatch.inline_bytes.size() <= metal::kMaxInlineBytes, "too many inline bytes");
    require(!interface.has_shared_memory || dispatch.shared_bytes > 0, "threadgroup memory is not bound");
    require(dispatch.shared_bytes % 16 == 0 && dispatch.shared_bytes <= kMaxSharedBytes,
            "bad threadgroup length");
    require(dispatch.group_size <= interface.max_group_size, "too many threads in a group");
    open_.push_back({dispatch,
                     {dispatch.buffers.begin(), dispatch.buffers.end()},
                     {dispatch.inline_bytes.begin(), dispatch.inline_bytes.end()}});
  }

  void commit() override {
    if (open_.empty()) fail<DeviceError>("an empty batch was committed");
    committed_.insert(committed_.end(), open_.begin(), open_.end());
    open_.clear();
  }

  [[nodiscard]] bool is_running() override { return !committed_.empty(); }

  // As late as a GPU could run it, so that a backend which forgets to wait reads stale memory.
  void wait() override {
    for (Encoded& encoded : std::exchange(committed_, {})) run(encoded);
  }

 private:
  struct Encoded {
    metal::Dispatch dispatch;
    std::vector<std::shared_ptr<metal::Buffer>> buffers;
    std::vector<std::byte> inline_bytes;
  };

  static void run(Encoded& encoded) {
    std::vector<void*> bindings;
    bindings.reserve(encoded.buffers.size() + 1);
    for (const auto& buffer : encoded.buffers) bindings.push_back(buffer->contents);
    bindings.push_back(encoded.inline_bytes.data());
    const HostLibrary& library = static_cast<HostPipeline&>(*encoded.dispatch.pipeline).library;
    // As Apple's GPUs do. A fiber may have a mode of its own.
    const Flushing flushing;
    static thread_local void (*entry)(HostLaunch*);
    entry = reinterpret_cast<decltype(entry)>(library.symbol("samebits_thread"));
    run_on_host({.thread =
                     [](HostLaunch* launch) {
                       start_flushing();
                       entry(launch);
                     },
                 .arguments = bindings.data(),
                 .groups = encoded.dispatch.groups,
                 .group_size = encoded.dispatch.group_size,
                 .warp_size = kSimdWidth,
                 .shared_bytes = encoded.dispatch.shared_bytes});
  }

  std::vector<Encoded> open_;
  std::vector<Encoded> committed_;
};

}  // namespace

std::unique_ptr<metal::Driver> open_host_metal_driver() { return std::make_unique<HostDriver>(); }

std::unique_ptr<device::Backend> open_metal_on_host() {
  return metal::make_backend(open_host_metal_driver());
}

}  // namespace samebits::test
