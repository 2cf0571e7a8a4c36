#include "recorder/recorder.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "core/fail.h"
#include "kernel/bounds.h"
#include "kernel/staged.h"
#include "trace/trace.h"

namespace samebits::lang {
namespace {

using kernel::CustomKernel;
using kernel::MemoryId;
using kernel::Space;
using recording::Handle;
using recording::Role;
using Index = kernel::Staged<std::int32_t>;

static_assert(kWarpSize == kernel::kVirtualWarpSize);

bool checks_all_kernels() {
  const char* setting = std::getenv("SAMEBITS_CHECK_KERNELS");
  return setting != nullptr && std::string_view(setting) == "1";
}

Op op_named(std::string_view name) {
  const auto row = std::ranges::find(all_ops(), name, &OpInfo::name);
  if (row == all_ops().end() || row->op_class == OpClass::Machine)
    fail<KernelError>("there is no operation '", name, "'");
  return row->op;
}

/// While it lives, it is what this thread's `recording` calls add to.
class Recorder {
 public:
  explicit Recorder(const KernelOptions& options)
      : outer_(std::exchange(innermost, this)), is_checked_(options.checked || checks_all_kernels()) {
    result_.name = options.name;
    builder.kernel().group_size = options.group_size;
  }
  ~Recorder() { innermost = outer_; }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  static Recorder& current() {
    if (innermost == nullptr) fail<KernelError>("the kernel language works only inside the body of a Kernel");
    return *innermost;
  }

  CustomKernel finish() {
    if (std::ranges::none_of(result_.buffers, &CustomKernel::Buffer::is_output)) {
      fail<KernelError>("it has no Out or Zeroed parameter, nor an InOut, and so no effect");
    }
    for (const Sizes& sizes : sizes_) {
      if (!sizes.buffer) continue;
      CustomKernel::Buffer& buffer = result_.buffers[*sizes.buffer];
      buffer.may_be_large = sizes.long_parameter && !sizes.is_read;
    }
    if (open_regions_.size() > 1)
      fail<KernelError>("the body left an if_ or a loop before its end; leave a loop with break_if");
    result_.code = builder.finish();
    verify(result_.code);
    return std::move(result_);
  }

  Handle wrap(kernel::Value value) {
    if (value.id >= std::ssize(region_of_)) region_of_.resize(value.id + 1, open_regions_.back());
    return {serial_, value.id};
  }

  [[nodiscard]] kernel::Value value(Handle handle) const {
    check_owner(handle);
    if (std::ranges::count(open_regions_, region_of_.at(handle.id)) == 0) {
      fail<KernelError>("a value is used after the if_ or loop that computed it; carry it out in a Var");
    }
    return {handle.id};
  }

  [[nodiscard]] MemoryId memory(Handle handle) const {
    check_owner(handle);
    return {handle.id};
  }

  void open_region() {
    region_of_.resize(builder.kernel().instructions.size(), open_regions_.back());
    open_regions_.push_back(++region_count_);
  }

  void close_region() {
    if (open_regions_.size() == 1) fail<KernelError>("there is no region to close");
    region_of_.resize(builder.kernel().instructions.size(), open_regions_.back());
    open_regions_.pop_back();
  }

  kernel::Value scalar_argument(DType dtype) {
    result_.parameters.push_back(
        {CustomKernel::Parameter::Source::Argument, static_cast<int>(result_.arguments.size())});
    result_.arguments.push_back({dtype, false});
    return builder.parameter(dtype);
  }

  Handle declare(Role role, DType dtype, int size) {
    const bool is_buffer = role != Role::Shared && role != Role::Local;
    const Space space = is_buffer ? Space::Buffer : role == Role::Shared ? Space::Shared : Space::Private;
    const MemoryId id = builder.declare({space, dtype, size});
    sizes_.resize(id.id + 1);
    if (!is_buffer) return {serial_, id.id};
    const bool is_output = role != Role::Input;
    const auto position = std::ranges::count(result_.buffers, is_output, &CustomKernel::Buffer::is_output);
    CustomKernel::Buffer buffer{dtype, is_output, role == Role::ZeroedOutput, static_cast<int>(position)};
    if (role == Role::Updated) buffer.start = input_count_;
    if (role == Role::Input) buffer.position = input_count_;
    if (role == Role::Input || role == Role::Updated) {
      result_.arguments.push_back({dtype, true});
      ++input_count_;
    }
    const auto number = static_cast<int>(result_.buffers.size());
    result_.parameters.push_back({CustomKernel::Parameter::Source::BufferSize, number});
    result_.buffers.push_back(buffer);
    sizes_[id.id] = {number, builder.parameter(DType::Int32)};
    return {serial_, id.id};
  }

  /// For the body to read.
  kernel::Value read_size(MemoryId id, DType dtype) {
    sizes_.at(id.id).is_read |= dtype == DType::Int32;
    return size_of(id, dtype);
  }

  /// The element at which the vector number `index` starts, and in checked mode the mask of its access.
  std::pair<kernel::Value, kernel::Value> locate(MemoryId id, kernel::Value index, int lanes) {
    const kernel::Type type = builder.type(index);
    if (type != kernel::Type{DType::Int32} && type != kernel::Type{DType::Int64})
      fail<KernelError>("an index is an int32 or an int64, not ", type, "; convert it with a cast");
    const kernel::Value size = size_of(id, type.dtype);
    const kernel::Value first = builder.apply(Op::Multiply, {index, builder.integer(type, lanes)});
    if (!is_checked_) return {first, {}};
    if (!fault_) fault_ = builder.declare({Space::Fault, DType::Int32});
    return {first, kernel::check_bounds(builder, *fault_, index, size, lanes)};
  }

  void require_whole_warps() {
    const int size = builder.kernel().group_size;
    if (size % kWarpSize != 0) {
      fail<KernelError>("warp operations need a group size that is a multiple of ", kWarpSize, ", not ",
                        size);
    }
  }

  kernel::Builder builder;

 private:
  /// What the body has asked about the size of a memory.
  struct Sizes {
    /// Its number, if it is a buffer.
    std::optional<int> buffer{};
    kernel::Value size{};
    /// Declared when it is first needed, since some devices have no int64.
    std::optional<std::size_t> long_parameter{};
    /// Whether the body takes the size as an int32.
    bool is_read = false;
  };

  kernel::Value size_of(MemoryId id, DType dtype) {
    Sizes& sizes = sizes_.at(id.id);
    if (!sizes.buffer) return builder.integer({dtype}, builder.kernel()[id].size);
    if (dtype == DType::Int32) return sizes.size;
    if (!sizes.long_parameter) {
      sizes.long_parameter = result_.parameters.size();
      result_.parameters.push_back({CustomKernel::Parameter::Source::LongBufferSize, *sizes.buffer});
      builder.parameter(dtype);
    }
    return builder.append(
        {.kind = kernel::Kind::Parameter, .type = {dtype}, .immediate = *sizes.long_parameter});
  }

  void check_owner(Handle handle) const {
    if (handle.kernel != serial_) fail<KernelError>("a value of another kernel is used");
  }

  static inline thread_local Recorder* innermost = nullptr;
  static inline std::atomic<std::uint32_t> recorded_count = 0;

  kernel::Staging staging_{builder};
  Recorder* outer_;
  bool is_checked_;
  std::uint32_t serial_ = ++recorded_count;
  CustomKernel result_;
  std::vector<Sizes> sizes_;
  int input_count_ = 0;
  std::optional<MemoryId> fault_;
  // The verifier knows these rules too, but cannot put them in the language's terms.
  std::vector<int> region_of_;
  std::vector<int> open_regions_{0};
  int region_count_ = 0;
};

kernel::Builder& builder() { return Recorder::current().builder; }
Handle wrap(kernel::Value value) { return Recorder::current().wrap(value); }
kernel::Value unwrap(Handle handle) { return Recorder::current().value(handle); }

std::vector<kernel::Value> unwrap(std::span<const Handle> handles) {
  std::vector<kernel::Value> values;
  for (const Handle handle : handles) values.push_back(unwrap(handle));
  return values;
}

}  // namespace

CustomKernel record_kernel(const KernelOptions& options, const std::function<void()>& body) {
  try {
    Recorder recorder(options);
    body();
    return recorder.finish();
  } catch (const KernelError& error) {
    fail<KernelError>(options.name, ": ", error.what());
  }
}

namespace recording {

Handle constant(DType dtype, const Scalar& number) {
  return wrap(builder().constant({dtype}, trace::bits_of(number, dtype)));
}

Handle scalar_argument(DType dtype) { return wrap(Recorder::current().scalar_argument(dtype)); }

DType dtype_of_value(Handle value) { return builder().type(unwrap(value)).dtype; }
int lanes_of(Handle value) { return builder().type(unwrap(value)).lanes; }

Handle apply(std::string_view operation, std::initializer_list<Handle> operands) {
  return apply_all(operation, operands);
}

Handle apply_all(std::string_view operation, std::span<const Handle> operands) {
  const Op op = op_named(operation);
  const kernel::Value result = builder().apply(op, unwrap(operands));
  const DType dtype = builder().type(unwrap(*std::rbegin(operands))).dtype;
  if (!accepts(op, dtype)) fail<KernelError>(op, " does not take ", dtype, "; convert it with a cast");
  return wrap(result);
}

Handle convert(std::string_view operation, Handle value, DType dtype) {
  return wrap(builder().convert(op_named(operation), unwrap(value), dtype));
}

Handle packed_dot(Handle a, bool is_signed, Handle b, Handle accumulator) {
  return wrap(
      builder().dot(unwrap(a), unwrap(b), unwrap(accumulator), is_signed ? kernel::kSignedBytes : 255));
}

Handle splat(Handle scalar, int lanes) { return wrap(builder().splat(unwrap(scalar), lanes)); }
Handle concat(std::span<const Handle> parts) { return wrap(builder().concat(unwrap(parts))); }
Handle extract(Handle vector, int lane) { return wrap(builder().extract(unwrap(vector), lane)); }

Handle declare(Role role, DType dtype, int size) { return Recorder::current().declare(role, dtype, size); }

Handle size_of(Handle memory) {
  Recorder& recorder = Recorder::current();
  return wrap(recorder.read_size(recorder.memory(memory), DType::Int32));
}

Handle long_size_of(Handle memory) {
  Recorder& recorder = Recorder::current();
  return wrap(recorder.read_size(recorder.memory(memory), DType::Int64));
}

Handle load(Handle memory, Handle index, int lanes) {
  Recorder& recorder = Recorder::current();
  const MemoryId id = recorder.memory(memory);
  const auto [first, mask] = recorder.locate(id, unwrap(index), lanes);
  return wrap(builder().load(id, first, lanes, mask));
}

void store(Handle memory, Handle index, Handle value) {
  Recorder& recorder = Recorder::current();
  const MemoryId id = recorder.memory(memory);
  const auto [first, mask] = recorder.locate(id, unwrap(index), lanes_of(value));
  builder().store(id, first, unwrap(value), mask);
}

Handle atomic(std::string_view operation, Handle memory, Handle index, Handle value) {
  Recorder& recorder = Recorder::current();
  const MemoryId id = recorder.memory(memory);
  const auto update = [&] { return builder().atomic(op_named(operation), id, unwrap(index), unwrap(value)); };
  const kernel::Value is_inside = recorder.locate(id, unwrap(index), 1).second;
  if (!is_inside) return wrap(update());
  const kernel::Value old = builder().variable(builder().constant(builder().type(unwrap(value)), 0));
  builder().when(is_inside, [&] { builder().write(old, update()); });
  return wrap(builder().read(old));
}

Handle variable(Handle initial) { return wrap(builder().variable(unwrap(initial))); }
Handle read(Handle variable) { return wrap(builder().read(unwrap(variable))); }
void write(Handle variable, Handle value) { builder().write(unwrap(variable), unwrap(value)); }

void begin_if(Handle condition) {
  const kernel::Value holds = unwrap(condition);
  Recorder::current().open_region();
  builder().begin_if(holds);
}

void begin_else() {
  Recorder::current().close_region();
  Recorder::current().open_region();
  builder().begin_else();
}

Handle begin_for(Handle begin, Handle end, Handle step) {
  Recorder::current().open_region();
  return wrap(builder().begin_for(unwrap(begin), unwrap(end), unwrap(step)));
}

void begin_loop() {
  Recorder::current().open_region();
  builder().begin_loop();
}

void break_if(Handle condition) { builder().break_if(unwrap(condition)); }

void end() {
  Recorder::current().close_region();
  builder().end();
}

Handle thread_index() { return wrap(builder().position(kernel::Position::Thread)); }
Handle group_index() { return wrap(builder().position(kernel::Position::Group)); }
Handle group_count() { return wrap(builder().position(kernel::Position::GroupCount)); }
int group_size() { return builder().kernel().group_size; }
void barrier() { builder().barrier(); }

Handle shuffle(Handle value, Handle lane) {
  Recorder::current().require_whole_warps();
  return wrap(builder().warp_shuffle(unwrap(value), (Index(unwrap(lane)) & (kWarpSize - 1)).value()));
}

Handle shuffle_xor(Handle value, int bits) {
  Recorder::current().require_whole_warps();
  if (bits < 0 || bits >= kWarpSize)
    fail<KernelError>("shuffle_xor takes bits in [0, ", kWarpSize, "), not ", bits);
  return wrap(builder().warp_shuffle_xor(unwrap(value), bits));
}

Handle ballot(Handle condition) {
  Recorder::current().require_whole_warps();
  return wrap(builder().warp_ballot(unwrap(condition), kWarpSize));
}

Handle matrix_dot(Handle a, Handle b, Handle c) {
  Recorder::current().require_whole_warps();
  return wrap(builder().matrix_dot(unwrap(a), unwrap(b), unwrap(c)));
}

}  // namespace recording
}  // namespace samebits::lang
