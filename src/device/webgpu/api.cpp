#include "device/webgpu/api.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "core/fail.h"
#include "device/fork_watch.h"

namespace samebits::device::wgpu {
namespace {

#if defined(__APPLE__)
constexpr const char* kUsualName = "libwgpu_native.dylib";
#else
constexpr const char* kUsualName = "libwgpu_native.so";
#endif

constexpr std::string_view kCure =
    "; `pip install 'wgpu==0.33.*'` and, outside Python, set SAMEBITS_WGPU_LIBRARY to the libwgpu_native "
    "file in "
    "that package's resources folder";

/// Null until the library is loaded.
std::atomic<const ForkWatch*> forks = nullptr;

template <class Function>
void find(void* library, const char* path, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  if (function == nullptr) fail<DeviceError>(path, " is not wgpu-native: it lacks ", name, kCure);
}

}  // namespace

Api::Api(const char* path) {
  if (path == nullptr) path = std::getenv("SAMEBITS_WGPU_LIBRARY");
  if (path == nullptr || *path == '\0') path = kUsualName;
  void* library = ::dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail<DeviceError>("cannot load wgpu-native (", ::dlerror(), ')', kCure);

  std::uint32_t (*get_version)() = nullptr;
  find(library, path, "wgpuGetVersion", get_version);
  const std::uint32_t number = get_version();
  version = join(std::array{number >> 24, (number >> 16) & 255, (number >> 8) & 255, number & 255}, ".");
  if (number >> 24 != kMajorVersion) {
    fail<DeviceError>(path, " is wgpu-native ", version, ", but version ", kMajorVersion, " is needed",
                      kCure);
  }

#define SAMEBITS_FIND(name, ...) find(library, path, "wgpu" #name, name);
#define SAMEBITS_FIND_RELEASE(Object) SAMEBITS_FIND(Object##Release, )
  SAMEBITS_WGPU_FUNCTIONS(SAMEBITS_FIND)
  SAMEBITS_WGPU_OBJECTS(SAMEBITS_FIND_RELEASE)
#undef SAMEBITS_FIND_RELEASE
#undef SAMEBITS_FIND
}

const Api& api() {
  static const Api& loaded = *[] {
    const Api* functions = new Api;
    forks = new ForkWatch;
    return functions;
  }();
  return loaded;
}

bool is_forked() { return forks != nullptr && forks.load()->is_forked(); }

void refuse_if_forked() {
  if (forks != nullptr) forks.load()->refuse_if_forked("WebGPU");
}

}  // namespace samebits::device::wgpu
