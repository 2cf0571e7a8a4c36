#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace samebits::device {

/// A library loaded at run time. It is never unloaded.
class SharedLibrary {
 public:
  /// Loads the first candidate that it can: a path, or a name for the system's search. If there is none,
  /// throws a DeviceError that names `what` and ends with `advice`.
  SharedLibrary(std::string_view what, const std::vector<std::string>& candidates, std::string_view advice);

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

/// The folder of the library or program that holds samebits.
std::string own_folder();

}  // namespace samebits::device
