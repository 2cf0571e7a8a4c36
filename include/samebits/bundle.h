// Functions in a file, which run with the same bits on any device. docs/export.md is the guide.
#pragma once

#include <array>
#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/export.h"
#include "samebits/function.h"
#include "samebits/tree.h"

namespace samebits {

/// `bounds` and `donate` count the leaves of the arguments, depth first.
struct ExportOptions {
  /// The sizes and integers that vary. Every branch that the function takes within them is exported.
  std::vector<Bounds> bounds{};
  /// Leaves all other sizes free too, as far as the branches taken for the example allow.
  bool shapeless = false;
  /// The arrays that a call may overwrite.
  std::vector<int> donate{};
  /// How many of the last parameters can be given only by name.
  int keyword_only = 0;
};

/// Collects traced functions, and writes them to one file. Arrays that they capture are stored once.
class SAMEBITS_API Exporter {
 public:
  /// Takes a dict of the traced arguments.
  using Body = std::function<Tree(const Tree& arguments)>;

  Exporter();
  ~Exporter();
  Exporter(Exporter&&) noexcept;
  Exporter& operator=(Exporter&&) noexcept;

  /// Traces `body` now. `example` is a dict with an argument for each parameter; a call may differ from it in
  /// the elements of arrays, in integers and reals, and as the options say. Adding a name again gives that
  /// function another signature. Writing fails if a captured array has changed since.
  void add(const std::string& name, const Body& body, const Tree& example, const ExportOptions& options = {});

  /// Any UTF-8 text without NUL, for whoever loads the file.
  void set_metadata(const std::string& key, const std::string& value);

  /// Replaces the file in one step, or throws and leaves it as it was. It also carries compiled kernels for
  /// each of the `targets`: "cpu" for this machine's processor, or such as "cuda:sm_90" or "hip:gfx942",
  /// which need a compiler but no GPU.
  void write(const std::filesystem::path& path, const std::vector<std::string>& targets = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A function of a Bundle, which it keeps alive. Any number of threads may call at once, and it may be called
/// inside `compile`.
class SAMEBITS_API LoadedFunction {
 public:
  /// The last arguments go with `names`, and those before them by position. A tuple or a list may stand for
  /// any container with as many items. Throws TypeError, ShapeError or ValueError for a call that was not
  /// exported.
  [[nodiscard]] Tree call(std::span<const Tree> arguments, std::span<const std::string> names = {}) const;

  template <std::convertible_to<Tree>... Arguments>
  Tree operator()(const Arguments&... arguments) const {
    return call(std::array<Tree, sizeof...(Arguments)>{Tree(arguments)...});
  }

  /// Compiles and loads now what any call within the exported bounds needs; see Function::prepare.
  void prepare() const;

  [[nodiscard]] const std::string& name() const;
  /// Kernels that came with the file count as `disk_hits`.
  [[nodiscard]] Stats stats() const;

 private:
  friend class Bundle;
  struct State;
  explicit LoadedFunction(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

struct LoadOptions {
  /// A Device's name; empty for the default one.
  std::string device{};
  /// Trusts the file as one would a shared library: its compiled kernels run if they fit the device, and its
  /// hand-written ones get no added bounds checks. "cuda" then opens without NVRTC too.
  bool run_native_code = false;
  /// Reads the file into memory in place of mapping it, so that anything may then happen to the file.
  bool copies = false;
};

/// An exported file, loaded on a device; copying one copies a handle.
class SAMEBITS_API Bundle {
 public:
  /// Verifies the file, and maps its arrays or copies them to the GPU. It must not be written to or truncated
  /// while it is mapped, but may be replaced. Throws FileError.
  static Bundle load(const std::filesystem::path& path, const LoadOptions& options = {});

  /// Verifies the file, and gives its signatures, sizes and targets, for people.
  static std::string describe(const std::filesystem::path& path);

  /// Without a name, the only function. Throws ValueError if there is no such one.
  [[nodiscard]] LoadedFunction function(std::optional<std::string_view> name = {}) const;
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const;
  [[nodiscard]] Device device() const;

 private:
  struct State;
  explicit Bundle(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace samebits
