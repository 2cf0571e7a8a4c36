// A Gpu's command lists.
#include <memory>
#include <vector>

#include "device/driver/gpu.h"
#include "device/driver/graph.h"
#include "samebits/error.h"

namespace samebits::device::driver {

class Gpu::Commands final : public CommandList {
 public:
  Commands(Gpu& gpu, std::span<const Command> commands)
      : gpu_(gpu), commands_(commands.begin(), commands.end()) {}
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  ~Commands() override {
    if (!gpu_.context_.is_forked()) gpu_.graphs_.erase(*this);
  }

  std::shared_ptr<Replay> replay_for(std::span<const std::uint64_t> words, Recording recording) override {
    const Context::Current current(gpu_.context_);
    // A caller's graph must have the kernels themselves, with arguments that no later call changes.
    if (gpu_.is_capturing()) return nullptr;
    GraphCache::Variant variant{&gpu_.current_queue()};
    for (int i = 0; i < std::ssize(commands_); ++i) {
      if (words[commands_[i].elements] == 0) variant.skipped.push_back(i);
    }
    const std::size_t nodes = commands_.size() - variant.skipped.size();
    if (nodes == 0) return nullptr;
    return gpu_.graphs_.find(*this, variant, recording, {nodes, [&] { return record(words); }});
  }

 private:
  /// A graph only saves time. If something is really wrong, the launches one by one report it.
  [[nodiscard]] std::shared_ptr<Replay> record(std::span<const std::uint64_t> words) const {
    try {
      return std::make_shared<Graph>(gpu_, commands_, words);
    } catch (const Error&) {
      return nullptr;
    }
  }

  Gpu& gpu_;
  const std::vector<Command> commands_;
};

std::unique_ptr<CommandList> Gpu::command_list(std::span<const Command> commands) {
  return std::make_unique<Commands>(*this, commands);
}

}  // namespace samebits::device::driver
