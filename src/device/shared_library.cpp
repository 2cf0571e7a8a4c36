#include "device/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"

namespace samebits::device {
namespace {

/// That of the library or program that holds samebits.
std::string own_folder() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_folder), &info) == 0 || info.dli_fname == nullptr) return ".";
  const std::string_view path = info.dli_fname;
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, slash));
}

}  // namespace

SharedLibrary::SharedLibrary(std::string_view what, const std::vector<std::string>& candidates,
                             std::string_view advice, const Objection& objection) {
  std::string reason = "no file was found";
  std::vector<std::string> objections;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      path_ = candidate;
      const std::string flaw = objection ? objection(*this) : "";
      if (flaw.empty()) return;
      if (std::ranges::count(objections, flaw) == 0) objections.push_back(flaw);
      continue;
    }
    // A file that is there and will not load says more than a name that was not found.
    const char* error = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
    const bool is_path = candidate.find('/') != std::string::npos;
    if (error != nullptr && (is_path || &candidate == candidates.data())) reason = error;
  }
  fail<DeviceError>("cannot load ", what, " (", objections.empty() ? reason : join(objections, "; "), "); ",
                    advice);
}

bool SharedLibrary::has(const char* symbol) const { return dlsym(handle_, symbol) != nullptr; }

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>(path_, " is too old: it has no ", symbol);
  return address;
}

std::vector<std::string> matching_files(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> files;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only expanding a tilde is unsafe
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    files.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::reverse(files.begin(), files.end());
  return files;
}

std::vector<std::string> under_variables(std::initializer_list<const char*> variables,
                                         std::string_view suffix) {
  std::vector<std::string> paths;
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): samebits sets none
    if (value != nullptr && *value != '\0') paths.push_back(cat(value, suffix));
  }
  return paths;
}

std::vector<std::string> among_python_packages(std::string_view path) {
  std::vector<std::string> patterns{cat(own_folder(), "/../", path), cat(own_folder(), "/../../", path)};
  for (std::string& pattern :
       under_variables({"VIRTUAL_ENV", "CONDA_PREFIX"}, cat("/lib/python3*/site-packages/", path)))
    patterns.push_back(std::move(pattern));
  return patterns;
}

}  // namespace samebits::device
