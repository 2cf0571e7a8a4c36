#include "executor/replayer.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "device/memory_pool.h"
#include "executor/launches.h"
#include "samebits/error.h"

namespace samebits::executor {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

/// A temporary that outgrows its room moves those after it, and all their kernels must be told. So a small
/// one gets plenty.
std::size_t room_for(std::size_t bytes) {
  constexpr std::size_t kLeast = 16384;
  return bytes <= kMiB ? std::bit_ceil(std::max(bytes, kLeast)) : device::size_class(bytes);
}

struct HashOfParameter {
  std::size_t operator()(const Module::Parameter& parameter) const {
    const symbolic::Expr* integer = parameter.number.integer();
    return integer != nullptr ? integer->hash() : std::hash<std::string>()(to_string(parameter.number));
  }
};

}  // namespace

Replayer::Replayer(const Module& module, std::span<const std::shared_ptr<const device::Executable>> kernels,
                   device::Backend& backend)
    : module_(module) {
  using Source = Module::Buffer::Source;
  // Buffers that share a slot get one number, from which the device sees that their launches conflict.
  std::map<std::pair<Source, int>, int> numbers;
  for (const Module::Launch& launch : module.launches) {
    for (const int id : launch.buffers) numbers[{module.buffers[id].source, module.buffers[id].index}] = -1;
  }
  for (auto& [buffer, number] : numbers) {
    const auto [source, index] = buffer;
    if (source == Source::Arena && module.arena[index].last_launch < std::ssize(module.launches)) {
      temporaries_.push_back(index);
    } else {
      number = static_cast<int>(operands_.size());
      operands_.push_back({source, index});
    }
  }
  for (std::size_t i = 0; i < temporaries_.size(); ++i)
    numbers[{Source::Arena, temporaries_[i]}] = static_cast<int>(operands_.size() + i);

  std::unordered_map<Module::Parameter, int, HashOfParameter> positions;
  const auto word = [&](const Module::Parameter& parameter) {
    const auto [entry, is_new] = positions.try_emplace(parameter, static_cast<int>(words_.size()));
    if (is_new) words_.push_back(parameter);
    return entry->second;
  };
  std::vector<device::Command> commands;
  commands.reserve(module.launches.size());
  for (const Module::Launch& launch : module.launches) {
    device::Command command{.kernel = kernels[launch.kernel],
                            .groups = word({DType::Int64, launch.groups, true}),
                            .elements = word({DType::Int64, launch.elements, true})};
    for (const int id : launch.buffers)
      command.buffers.push_back(numbers[{module.buffers[id].source, module.buffers[id].index}]);
    for (const Module::Parameter& parameter : launch.arguments) command.parameters.push_back(word(parameter));
    commands.push_back(std::move(command));
  }
  commands_ = backend.command_list(commands);
}

bool Replayer::lay_out_workspace(Call& call, symbolic::Bindings bindings) const {
  // Beyond any device, and so small that no sum below overflows.
  constexpr std::int64_t kTooLarge = std::int64_t{1} << 40;
  constexpr std::size_t kAlwaysAffordable = 32 * kMiB;

  std::pmr::vector<std::int64_t> growth(module_.launches.size() + 1, call.offsets.get_allocator());
  call.offsets.reserve(temporaries_.size());
  for (const int number : temporaries_) {
    const Module::Slot& slot = module_.arena[number];
    const std::int64_t bytes = bytes_of(slot, bindings);
    if (bytes >= kTooLarge) return false;
    call.offsets.push_back(call.workspace_bytes);
    call.workspace_bytes += room_for(bytes);
    growth[slot.first_launch] += bytes;
    growth[slot.last_launch + 1] -= bytes;
  }
  std::partial_sum(growth.begin(), growth.end(), growth.begin());
  return call.workspace_bytes <= kAlwaysAffordable + 2 * static_cast<std::size_t>(std::ranges::max(growth));
}

std::optional<Replayer::Call> Replayer::plan(symbolic::Bindings bindings,
                                             device::CommandList::Recording recording,
                                             std::pmr::memory_resource* memory) const {
  Call call{.words = std::pmr::vector<std::uint64_t>(words_.size(), memory),
            .offsets = std::pmr::vector<std::size_t>(memory)};
  try {
    std::ranges::transform(words_, call.words.begin(),
                           [&](const Module::Parameter& word) { return value_of(word, bindings); });
    if (!lay_out_workspace(call, bindings)) return std::nullopt;
  } catch (const ValueError&) {
    return std::nullopt;  // a number that does not fit is an error only if its launch is not skipped
  }
  call.replay = commands_->replay_for(call.words, recording);
  return call.replay ? std::optional(std::move(call)) : std::nullopt;
}

}  // namespace samebits::executor
