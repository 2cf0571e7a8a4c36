#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace samebits::device {

/// A library loaded at run time. It is never unloaded.
class SharedLibrary {
 public:
  /// Why a library that has loaded will not do; empty if it will.
  using Objection = std::function<std::string(const SharedLibrary&)>;

  /// Loads the first candidate that will do: a path, or a name for the system's search. If there is none,
  /// throws a DeviceError that names `what` and ends with `advice`.
  SharedLibrary(std::string_view what, const std::vector<std::string>& candidates, std::string_view advice,
                const Objection& objection = {});

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool has(const char* symbol) const;

  /// Throws DeviceError if the library lacks the function.
  template <class Function>
  void bind(Function*& entry, const char* symbol) const {
    entry = reinterpret_cast<Function*>(find(symbol));
  }

 private:
  [[nodiscard]] void* find(const char* symbol) const;

  void* handle_ = nullptr;
  std::string path_;
};

/// The files that match a shell pattern, the last in alphabetical order first.
std::vector<std::string> matching_files(const std::string& pattern);

/// `suffix` after the value of each of these environment variables that is set.
std::vector<std::string> under_variables(std::initializer_list<const char*> variables,
                                         std::string_view suffix);

/// Patterns for this path inside Python's packages: beside our own, and in the active environment.
std::vector<std::string> among_python_packages(std::string_view path);

}  // namespace samebits::device
