#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "device/backend.h"
#include "module/module.h"

namespace samebits::executor {

/// Queues all the launches of a module as one, on a device that can replay them.
///
/// The layers of a model pass their kernels the same few numbers, so each distinct one is worked out once for
/// a call. The temporaries lie side by side in one workspace.
class Replayer {
 public:
  /// The module must outlive this.
  Replayer(const Module& module, std::span<const std::shared_ptr<const device::Executable>> kernels,
           device::Backend& backend);

  /// The buffers that are not temporaries.
  [[nodiscard]] std::span<const Module::Buffer> operands() const { return operands_; }

  /// A call that can be replayed.
  struct Call {
    std::shared_ptr<device::Replay> replay{};
    std::pmr::vector<std::uint64_t> words;
    std::pmr::vector<std::size_t> offsets;
    std::size_t workspace_bytes = 0;

    /// Takes the storage of each operand.
    void launch(std::span<device::Storage* const> storages) const {
      replay->launch({storages, words, offsets, workspace_bytes});
    }
  };

  /// None if the kernels should be launched one by one.
  [[nodiscard]] std::optional<Call> plan(symbolic::Bindings bindings,
                                         device::CommandList::Recording recording,
                                         std::pmr::memory_resource* memory) const;

 private:
  /// Whether the workspace is about as small as the arena would be at its fullest.
  bool lay_out_workspace(Call& call, symbolic::Bindings bindings) const;

  const Module& module_;
  std::vector<Module::Buffer> operands_;
  /// Slots of the arena.
  std::vector<int> temporaries_;
  std::vector<Module::Parameter> words_;
  std::unique_ptr<device::CommandList> commands_;
};

}  // namespace samebits::executor
