#include "cpu/aarch64.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>

#include "core/fail.h"
#include "core/targets.h"
#include "device/host.h"

namespace samebits::test {
namespace {

constexpr const char* kTriple = "aarch64-unknown-linux-gnu";

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& contents = {}) {
    close(mkstemp(path.data()));
    std::ofstream(path, std::ios::binary) << contents;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path.c_str()); }

  [[nodiscard]] std::string read() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::string path = testing::TempDir() + "samebits_aarch64_XXXXXX";
};

void run(const std::string& command) {
  if (std::system(command.c_str()) != 0) fail<KernelError>("this command failed: ", command);
}

/// The launch as aarch64_driver.c reads it.
class Image {
 public:
  struct Header {
    std::int64_t size, groups, pointer_count, pointers, scratch, parameters, shared, fault;
  };

  std::int64_t add(std::size_t size, const void* contents = nullptr) {
    const std::size_t offset = (bytes.size() + 63) / 64 * 64;
    bytes.resize(offset + size);
    if (contents != nullptr && size > 0) std::memcpy(&bytes[offset], contents, size);
    return static_cast<std::int64_t>(offset);
  }

  std::string bytes = std::string(sizeof(Header), '\0');
};

class EmulatedExecutable final : public device::Executable {
 public:
  EmulatedExecutable(const std::string& program, Signature signature)
      : program_(program), signature_(std::move(signature)) {
    chmod(program_.path.c_str(), S_IRWXU);
  }

  void launch(const device::Launch& launch) const override {
    Image image;
    std::vector<std::int64_t> offsets;
    for (const device::Storage* buffer : launch.buffers)
      offsets.push_back(image.add(buffer->size, buffer->address));
    for (const DType dtype : signature_.scratch)
      offsets.push_back(image.add(launch.scratch_elements * item_size(dtype)));
    std::array<std::int32_t, kFaultSlotCount> fault{};
    Image::Header header{};
    header.groups = launch.groups;
    header.pointer_count = std::ssize(offsets);
    header.pointers = image.add(8 * offsets.size(), offsets.data());
    header.scratch = header.pointers + 8 * std::ssize(launch.buffers);
    header.parameters = image.add(launch.parameters.size_bytes(), launch.parameters.data());
    header.shared = image.add(signature_.shared_bytes);
    header.fault = image.add(sizeof fault);
    header.size = std::ssize(image.bytes);
    std::memcpy(image.bytes.data(), &header, sizeof header);

    const TemporaryFile before(image.bytes);
    const TemporaryFile after;
    run(cat(SAMEBITS_QEMU_AARCH64, ' ', program_.path, " < ", before.path, " > ", after.path));
    const std::string result = after.read();
    for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
      if (signature_.buffers[i].is_written)
        std::memcpy(launch.buffers[i]->address, &result[offsets[i]], launch.buffers[i]->size);
    }
    std::memcpy(fault.data(), &result[header.fault], sizeof fault);
    if (fault[kFaultFlag] != 0) device::throw_fault(fault);
  }

 private:
  TemporaryFile program_;
  Signature signature_;
};

class EmulatedBackend final : public device::HostBackend {
 public:
  explicit EmulatedBackend(bool has_dot_product) : has_dot_product_(has_dot_product) {
    const TemporaryFile object;
    run(cat(SAMEBITS_CLANG, " --target=", kTriple, " -O1 -ffreestanding -c " SAMEBITS_AARCH64_DRIVER " -o ",
            object.path));
    driver_ = object.read();
  }

  [[nodiscard]] std::string description() const override { return "AArch64 under qemu-user"; }
  [[nodiscard]] std::string fingerprint() const override {
    return cat(description(), SAMEBITS_CLANG, driver_);
  }
  [[nodiscard]] Target claimed_target() const override {
    Target target = llvm_target(kTriple);
    if (has_dot_product_) target.dot_instruction = DotInstruction::Signed;
    return target;
  }

  std::string compile(const Source& source) override {
    const TemporaryFile text(source.text);
    const TemporaryFile driver(driver_);
    const TemporaryFile object;
    const TemporaryFile program;
    run(cat(SAMEBITS_CLANG, " --target=", kTriple, has_dot_product_ ? " -march=armv8.2-a+dotprod" : "",
            " -O1 -Xclang -disable-llvm-passes -ffp-contract=off -c -x ir ", text.path, " -o ", object.path));
    run(cat(SAMEBITS_LLD, ' ', driver.path, ' ', object.path, " -o ", program.path));
    return program.read();
  }

  std::shared_ptr<device::Executable> load(const std::string& binary, const Signature& signature) override {
    return std::make_shared<EmulatedExecutable>(binary, signature);
  }

 private:
  bool has_dot_product_;
  std::string driver_;
};

}  // namespace

std::unique_ptr<device::Backend> open_emulated_aarch64(bool has_dot_product) {
  for (const char* tool : {SAMEBITS_CLANG, SAMEBITS_LLD, SAMEBITS_QEMU_AARCH64}) {
    if (access(tool, X_OK) != 0)
      fail<DeviceError>("running AArch64 code needs clang 15 or later, ld.lld and qemu-aarch64: ", tool);
  }
  return std::make_unique<EmulatedBackend>(has_dot_product);
}

}  // namespace samebits::test
