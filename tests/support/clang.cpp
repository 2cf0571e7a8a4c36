#include "support/clang.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "core/fail.h"

namespace samebits::test {
namespace {

constexpr std::string_view kStandIns = SAMEBITS_TEST_SOURCE_DIR "/support/stand_in";

constexpr std::string_view kHostFlags =
    "-c -DSAMEBITS_HOST_KERNEL -O0 -ffp-contract=off -fsigned-char -fno-math-errno -fno-exceptions -fno-rtti "
    "-fno-asynchronous-unwind-tables -fvisibility=hidden -fPIC -nostdinc -w -fsanitize-minimal-runtime "
    "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow ";

// Asked to link as well, clang would start itself twice, and starting is most of its time. No libraries are
// named: the few functions that kernels call are in the test's process already.
#ifdef __APPLE__
constexpr std::string_view kLinker = "cc -shared -undefined dynamic_lookup";
#else
constexpr std::string_view kLinker = "ld -shared";
#endif

std::string read_all(std::FILE* file) {
  std::string text;
  std::array<char, 1 << 14> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file))
    text.append(chunk.data(), count);
  return text;
}

std::string read_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) fail<DeviceError>("cannot read ", path);
  std::string text = read_all(file);
  std::fclose(file);
  return text;
}

class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view contents) {
    // The count keeps the loader from mistaking a file for an earlier one of the same name.
    static std::atomic<int> count = 0;
    const char* folder = std::getenv("TMPDIR");
    path_ = cat(folder != nullptr ? folder : "/tmp", "/samebits-", ++count, "-XXXXXX");
    const int file = mkstemp(path_.data());
    const bool is_written =
        file >= 0 && write(file, contents.data(), contents.size()) == std::ssize(contents);
    close(file);
    if (!is_written) fail<DeviceError>("cannot write ", path_);
  }
  ~TemporaryFile() { unlink(path_.c_str()); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

struct Outcome {
  bool is_success;
  std::string messages;
};

Outcome run(const std::string& command) {
  std::FILE* pipe = popen(cat("exec ", command, " 2>&1").c_str(), "r");
  if (pipe == nullptr) fail<DeviceError>("cannot run ", command);
  std::string messages = read_all(pipe);
  return {pclose(pipe) == 0, std::move(messages)};
}

struct Clang {
  std::string command;
  std::string version;
};

const Clang& clang() {
  static const Clang* const found = [] {
    for (const char* command : {"clang++-19", "clang++-20", "clang++-21", "clang++-18", "clang++"}) {
      if (Outcome outcome = run(cat(command, " --version")); outcome.is_success) {
        return new Clang{command, std::move(outcome.messages)};
      }
    }
    fail<DeviceError>("clang++ is not installed");
  }();
  return *found;
}

/// Runs a tool that takes an input file and `-o`.
std::string transform(std::string_view command, std::string_view contents) {
  const TemporaryFile input(contents);
  const TemporaryFile output("");
  const Outcome outcome = run(cat(command, " '", input.path(), "' -o '", output.path(), '\''));
  if (!outcome.is_success) fail<KernelError>("the kernel did not compile:\n", outcome.messages);
  return read_file(output.path());
}

}  // namespace

std::string run_clang(std::string_view source, std::string_view flags) {
  return transform(cat(clang().command, " '-I", kStandIns, "' ", flags), source);
}

const std::string& host_fingerprint() {
  static const std::string* const fingerprint = [] {
    std::string text = cat(clang().version, kHostFlags);
    for (const char* file : {"host.h", "metal_stdlib", "hip_builtins", "cuda_builtins"}) {
      text += read_file(cat(kStandIns, '/', file));
    }
    return new std::string(cat(std::hash<std::string>{}(text)));
  }();
  return *fingerprint;
}

std::string compile_for_host(std::string_view source, std::string_view call, std::string_view flags) {
  const std::string object =
      run_clang(cat(source,
                    "\n#pragma GCC visibility push(default)\n"
                    "extern \"C\" void samebits_thread(HostLaunch* launch) { host = launch; ",
                    call, "; }\n"),
                cat(kHostFlags, flags, " -x c++"));
  return transform(kLinker, object);
}

HostLibrary::HostLibrary(const std::string& binary)
    : handle_(dlopen(TemporaryFile(binary).path().c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail<KernelError>("cannot load the kernel: ", dlerror());
}

HostLibrary::~HostLibrary() { dlclose(handle_); }

void* HostLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

}  // namespace samebits::test
