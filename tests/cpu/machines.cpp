#include "cpu/machines.h"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>

#include "core/dtypes.h"
#include "core/fail.h"
#include "cpu/aarch64.h"
#include "emit/emit.h"
#include "host/scalar.h"
#include "kernel/structure.h"
#include "reference/kernel_interpreter.h"
#include "support/missing.h"
#include "support/values.h"

namespace samebits::test {
namespace {

std::uint64_t element(const Bytes& bytes, DType dtype, std::size_t i) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[i * item_size(dtype)], item_size(dtype));
  return bits;
}

/// The store that fills a memory and the instruction that feeds it, to name a wrong result.
std::string origin(const kernel::Kernel& kernel, std::size_t memory) {
  for (const kernel::Instruction& instruction : kernel.instructions) {
    if (kernel::writes_memory(instruction.kind) &&
        instruction.memory.id == static_cast<std::int32_t>(memory)) {
      return to_string(kernel, instruction.operands[0]);
    }
  }
  return "an input";
}

}  // namespace

kernel::MemoryId KernelCase::input(DType dtype, const std::vector<std::uint64_t>& elements) {
  const kernel::MemoryId memory = output(dtype, elements.size());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    std::memcpy(&buffers.back()[i * item_size(dtype)], &elements[i], item_size(dtype));
  }
  return memory;
}

kernel::MemoryId KernelCase::output(DType dtype, std::size_t count) {
  buffers.emplace_back(count * item_size(dtype), std::byte{0x5A});
  return builder.declare({kernel::Space::Buffer, dtype});
}

std::vector<std::uint64_t> sample_bits(DType dtype, std::size_t count, unsigned seed) {
  std::vector<std::uint64_t> edges{0,
                                   1,
                                   bit_mask(dtype),
                                   lowest_bits(dtype),
                                   highest_bits(dtype),
                                   highest_bits(dtype) - 1,
                                   bit_mask(dtype) / 2,
                                   bit_mask(dtype) / 2 + 1};
  for (const double number : {1.0, -1.0, 2.0, 0.5, -2.5, 7.0, 31.0, 64.0, -128.0, 255.5, 257.0, 65520.0,
                              0x1p31, -0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1.0100000001p0, 0x1.0100000001p30}) {
    edges.push_back(host::cast(std::bit_cast<std::uint64_t>(number), DType::Float64, dtype));
  }
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> samples(count);
  for (std::size_t i = 0; i < count; ++i) {
    // Two samples with an odd and an even seed meet in every pair of edge cases.
    const std::size_t edge = seed % 2 == 0 ? i % edges.size() : i / edges.size();
    samples[i] = i < edges.size() * edges.size() ? edges[edge] : random() & bit_mask(dtype);
  }
  return samples;
}

std::unique_ptr<device::Backend> open_machine(const std::string& name) {
  if (name.starts_with("aarch64")) return open_emulated_aarch64(name == "aarch64_dotprod");
  struct Restore {
    ~Restore() { unsetenv("SAMEBITS_CPU_FEATURES"); }
  } const restore;
  setenv("SAMEBITS_CPU_FEATURES", name == "host" ? "" : name.c_str(), 1);
  return device::open_cpu();
}

device::Backend& machine_named(const std::string& name) {
  static auto* const machines = new std::map<std::string, std::unique_ptr<device::Backend>>;
  std::unique_ptr<device::Backend>& machine = (*machines)[name];
  if (!machine) machine = open_machine(name);
  return *machine;
}

void OnEachMachine::SetUp() {
  try {
    backend_ = &machine_named(GetParam());
  } catch (const DeviceError& error) {
    skip_for_lack_of(GetParam(), error.what());
  }
}

void OnEachMachine::expect_reference_bits(KernelCase& test_case) {
  const kernel::Kernel kernel = test_case.builder.finish();
  const Source source = emit::source(kernel, backend_->claimed_target());

  std::vector<Bytes> expected = test_case.buffers;
  const std::vector<std::span<std::byte>> views(expected.begin(), expected.end());
  reference::run_kernel(kernel, views, test_case.parameters, test_case.groups);

  std::vector<std::shared_ptr<device::Storage>> storages;
  std::vector<device::Storage*> buffers;
  for (const Bytes& bytes : test_case.buffers) {
    buffers.push_back(storages.emplace_back(backend_->allocate(bytes.size())).get());
    backend_->upload(bytes, *buffers.back());
  }
  backend_->load(backend_->compile(source), source.signature)
      ->launch({buffers, test_case.parameters, test_case.groups});

  std::size_t buffer = 0;
  for (std::size_t memory = 0; memory < kernel.memories.size(); ++memory) {
    if (kernel.memories[memory].space != kernel::Space::Buffer) continue;
    const DType dtype = kernel.memories[memory].dtype;
    Bytes actual(expected[buffer].size());
    backend_->download(*buffers[buffer], 0, actual);
    for (std::size_t i = 0; i < actual.size() / item_size(dtype); ++i) {
      const std::uint64_t got = element(actual, dtype, i);
      const std::uint64_t wanted = element(expected[buffer], dtype, i);
      if (got == wanted || (is_nan(got, dtype) && is_nan(wanted, dtype))) continue;
      ADD_FAILURE() << "element " << i << " of " << origin(kernel, memory) << " is " << std::hex << got
                    << ", not " << wanted;
      break;
    }
    ++buffer;
  }
}

INSTANTIATE_TEST_SUITE_P(, OnEachMachine, testing::Values("host", "sse2", "aarch64"),
                         [](const auto& machine) { return machine.param; });

}  // namespace samebits::test
