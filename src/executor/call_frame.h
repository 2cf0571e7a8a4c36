#pragma once

#include <array>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "array/array_data.h"
#include "module/convention.h"
#include "samebits/function.h"

namespace samebits::executor {

/// One call: its arrays, and the values of its symbols. A typical call's frame never touches the heap.
class CallFrame {
 public:
  using Copy = Array (*)(const Array&);

  /// Throws if the arguments are on different devices. None of them is traced. If the call is known to fit a
  /// `convention`, that is what `describe_arguments` gives.
  CallFrame(const Function::Call& call, const CompileOptions& options,
            const ArgumentConvention* convention = nullptr);
  CallFrame(const CallFrame&) = delete;
  CallFrame& operator=(const CallFrame&) = delete;

  /// If the arguments fit the convention, gives its symbols their values.
  bool bind(const ArgumentConvention& convention);
  /// Adds the constants to the inputs, brings all of them to `device`, and decides which donations to accept.
  /// An input that overlaps an output is replaced by a `copy`.
  void gather_inputs(std::span<const Array> constants, detail::DeviceState* device, Copy copy);
  /// After both of those: if the inputs and outputs fit the convention, gives its symbols their values.
  bool bind(const LayoutConvention& convention);

  // For code that is yet to be made: each binds to the convention that suits this call, and returns it.
  ArgumentConvention describe_arguments();
  LayoutConvention describe_layouts();

  /// The same for all calls for which `describe_arguments` is.
  [[nodiscard]] std::size_t hash() const { return hash_; }
  [[nodiscard]] symbolic::Bindings bindings() const { return bindings_; }
  /// Null if no argument is placed.
  [[nodiscard]] detail::DeviceState* device() const { return device_; }
  [[nodiscard]] std::span<const Array* const> inputs() const { return inputs_; }
  [[nodiscard]] std::span<const Array> outputs() const { return call_.outputs; }
  std::pmr::memory_resource* memory() { return &memory_; }

  /// Throws unless the caller's output number `i` can take a result of this dtype and shape.
  void check_output(std::size_t i, DType dtype, std::span<const symbolic::Expr> shape) const;
  void check_output_count(std::size_t results) const;

 private:
  /// Counts the inputs, and then the outputs.
  [[nodiscard]] const detail::ArrayData& array(std::size_t number) const;
  void accept_outputs(Copy copy);
  void accept_donations();
  [[nodiscard]] bool is_donated(std::size_t input) const;
  void replace_input(std::size_t input, Array array);

  const Function::Call& call_;
  const CompileOptions& options_;
  const ArgumentConvention* convention_;
  detail::DeviceState* device_ = nullptr;
  std::size_t hash_ = 0;
  std::size_t argument_symbols_ = 0;

  std::array<std::byte, 2048> room_;  // left unset on purpose
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<std::int64_t> bindings_{&memory_};
  std::pmr::vector<const Array*> inputs_{&memory_};
  std::pmr::vector<std::size_t> donated_{&memory_};  // sorted
  std::vector<std::unique_ptr<const Array>> replacements_;
};

}  // namespace samebits::executor
