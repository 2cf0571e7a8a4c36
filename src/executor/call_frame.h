#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

#include "fusion/fuse.h"
#include "trace/trace.h"

namespace samebits::executor {

/// What must match exactly for a call to use a cached trace or program.
using Key = std::pmr::vector<std::int64_t>;

/// One call, taken apart into keys and the values of its symbols. Each `bind` has a twin that builds the
/// symbolic side of the same symbols, for when a cache misses. A typical call's frame never touches the heap.
class CallFrame {
 public:
  /// Binds the sizes and the scalar arguments.
  CallFrame(const Function::Call& call, const CompileOptions& options);
  CallFrame(const CallFrame&) = delete;
  CallFrame& operator=(const CallFrame&) = delete;

  std::vector<Operand> traced_arguments(trace::Trace& trace) const;

  /// Brings the inputs to `device`, and binds their offsets and strides, and those of the caller's outputs.
  void bind_layouts(std::span<const Array> captures, detail::DeviceState* device);
  [[nodiscard]] fusion::Boundary boundary() const;

  [[nodiscard]] const Key& trace_key() const { return trace_key_; }
  [[nodiscard]] const Key& layout_key() const { return layout_key_; }
  [[nodiscard]] symbolic::Bindings bindings() const { return bindings_; }
  /// Null if no argument is placed.
  [[nodiscard]] detail::DeviceState* device() const { return device_; }
  [[nodiscard]] std::span<const Array* const> inputs() const { return inputs_; }
  [[nodiscard]] std::span<const Array> outputs() const { return call_.outputs; }
  std::pmr::memory_resource* memory() { return &memory_; }

 private:
  void bind_array(const Array& array);
  void bind_scalar(const Scalar& scalar);
  void bind_layout(const Array& array, bool is_donated);
  void accept_outputs();
  void accept_donations();
  [[nodiscard]] bool is_donated(std::size_t input) const;
  void replace_input(std::size_t input, Array array);

  const Function::Call& call_;
  const CompileOptions& options_;
  detail::DeviceState* device_ = nullptr;
  int layout_symbols_start_ = 0;

  std::array<std::byte, 2048> arena_;  // left unset on purpose
  std::pmr::monotonic_buffer_resource memory_{arena_.data(), arena_.size()};
  Key trace_key_{&memory_};
  Key layout_key_{&memory_};
  std::pmr::vector<std::int64_t> bindings_{&memory_};
  std::pmr::vector<const Array*> inputs_{&memory_};
  std::pmr::vector<std::size_t> donated_{&memory_};  // sorted
  std::vector<std::unique_ptr<const Array>> replacements_;
};

}  // namespace samebits::executor
