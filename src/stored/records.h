#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fail.h"
#include "graph/graph.h"
#include "module/convention.h"
#include "samebits/function.h"
#include "samebits/tree.h"
#include "symbolic/cover.h"

/// What an exported file holds, as plain data. docs/export-format.md says how it is spelled.
namespace samebits::stored {

inline constexpr int kVersion = 1;

/// Whoever catches it adds the file's name.
template <class... Pieces>
[[noreturn]] void damaged(const Pieces&... pieces) {
  fail<FileError>("it is damaged: ", pieces...);
}

enum class SymbolKind : std::uint8_t { Size, Integer, Real };

/// How the arguments or the results nest, and what their leaves are.
struct Form {
  Tree::Kind kind = Tree::Kind::None;
  std::vector<Form> items{};
  std::vector<std::string> keys{};

  // An array. The results' arrays are the graph's outputs in order, and so need neither.
  DType dtype = DType::Float32;
  symbolic::Exprs shape{};
  bool is_donated = false;

  /// A number is one of these. In the arguments, a formula is a symbol.
  std::optional<bool> boolean{};
  std::optional<symbolic::Number> formula{};

  /// A text, or the format and shape of weights, whose arrays are its `items`.
  std::string text{};
};

/// What the function does for the calls that pass some guards.
struct Branch {
  std::vector<symbolic::Condition> guards{};
  /// The symbols' values in one such call.
  std::vector<std::int64_t> example{};
  /// The graph's inputs after the arguments' arrays, by their names in the file.
  std::vector<std::string> arrays{};
  graph::Graph graph{};
  Form results{};
};

/// One signature of a function.
struct Overload {
  std::string name{};
  /// They are numbered in the order in which they occur in the arguments, once each.
  std::vector<SymbolKind> symbols{};
  /// A dict of the parameters.
  Form arguments{};
  int keyword_only = 0;
  std::vector<symbolic::Cover::Variable> bounds{};
  std::vector<Branch> branches{};
};

/// The compiled kernels for one kind of machine.
struct Binaries {
  std::string target{};
  /// See `registry::machine_of`.
  std::string machine{};
  /// The tensor for the digest of each kernel's source.
  std::map<std::string, std::string> kernels{};
};

struct Program {
  std::map<std::string, std::string> metadata{};
  std::vector<Overload> functions{};
  std::vector<Binaries> binaries{};
};

/// An overload's arguments as the flat call that they stand for.
struct FlatSignature {
  /// Throws FileError unless the form has the symbols in order.
  explicit FlatSignature(const Overload& overload);

  ArgumentConvention convention;
  /// Of each symbol, such as "x.shape[0]".
  std::vector<std::string> names;
  std::vector<int> donated;
  std::vector<Bounds> bounds;
  bool has_free_sizes = false;

 private:
  void add(const Overload& overload, const Form& form, const std::string& path);
  int add_symbol(const Overload& overload, SymbolKind kind, std::optional<int> axis, std::string name);
};

/// Such as `state['keys']` or `state[0]`; for a parameter, whose parent has no path, its name.
std::string path_of_item(const Form& parent, std::size_t item, const std::string& path);

/// The text with each symbol, such as "s0", replaced by its name.
std::string with_names(std::string_view text, const std::vector<std::string>& names);

/// The same for a guard, turned so that it reads as `n > 2` and not as `-1*n < -2`.
std::string with_names(const symbolic::Condition& guard, const std::vector<std::string>& names);

}  // namespace samebits::stored
