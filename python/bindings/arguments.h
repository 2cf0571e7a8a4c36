#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "samebits/array.h"
#include "statics.h"
#include "tree.h"

namespace samebits::python {

/// Whether a leaf is an array or a number, and so may change from call to call under one trace.
bool is_operand(nb::handle leaf);

/// A call's arguments, split into their operands and a text that is equal for calls that are equal in all the
/// rest.
class Arguments {
 public:
  /// A container or a leaf. The nodes of a container's items follow it.
  struct Node {
    enum class Kind : std::uint8_t {
      Operand,
      Weights,
      Static,
      Container,  ///< of `number` items
      Alias,      ///< the container that is node `number`, once more
    };
    Kind kind;
    nb::object object;
    /// In its container. For an argument itself, its position or name.
    nb::object key;
    std::size_t number = 0;
    /// For an Operand: whether it is the very object of the earlier node `number`; see
    /// `tell_repeated_arrays`.
    bool is_repeated = false;
  };

  /// A static value that is more than its spelling, and the node of the argument in which it stands.
  struct Static {
    nb::object object;
    std::shared_ptr<StaticValues::Entry> entry;
    std::size_t argument;
  };

  /// Without `statics`, no variant is made and an Array stands for itself, as in a call inside a trace.
  /// NumPy's scalars are arrays, unless they go `by_value`.
  Arguments(StaticValues* statics, bool by_value) : numbers_(statics), by_value_(by_value) {}

  void add(nb::handle position_or_name, nb::handle argument);
  /// Adds to the variant how the tree nests.
  void add_form(nb::handle tree);
  /// Makes an Array object that is passed twice one stand-in, in a variant of its own. Only a function that
  /// assigns to its arguments can tell, so the others are spared the search and the trace.
  void tell_repeated_arrays();
  /// Whether that would change anything.
  [[nodiscard]] bool has_untold_arrays() const;

  /// For each node, what a trace sees in its place.
  [[nodiscard]] std::vector<nb::object> stand_ins(std::span<const Operand> traced) const;
  /// The items of a container's stand-in, as they were made.
  [[nodiscard]] Items items_among(std::span<const nb::object> stand_ins, std::size_t container) const;
  /// The node after this one and all within it.
  [[nodiscard]] std::size_t end_of(std::size_t node) const;

  /// How a static value's number is spelled in the variant.
  static std::string spelling_of(std::uint64_t number);

  std::vector<Node> nodes;
  std::vector<Static> statics;
  std::vector<Operand> operands;
  std::string variant;
  bool has_numpy_scalars = false;

 private:
  void add_tree(nb::handle key, nb::handle tree);
  void add_container(nb::handle key, nb::handle container);
  void add_static(nb::handle value);

  StaticValues* numbers_;
  bool by_value_;
  bool tells_repeated_arrays_ = false;
  std::size_t argument_ = 0;
  std::unordered_map<PyObject*, std::size_t> containers_;  // those that a function can change, once added
};

}  // namespace samebits::python
