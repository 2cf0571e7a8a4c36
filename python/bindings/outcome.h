#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "arguments.h"
#include "samebits/detail/binding.h"

namespace samebits::python {

/// What a traced function did in Python: how its result nests, and which of its arguments' containers and
/// arrays it changed. Every call that the trace serves does the same with its own arrays and numbers.
///
/// It may be destroyed on any thread, so `objects` owns all that it refers to.
struct Outcome {
  /// Makes one object. The steps that it needs come before it.
  struct Step {
    enum class Kind : std::uint8_t {
      Array,      ///< the call's result `number`
      Weights,    ///< like `object`, from the results from `number` on
      Number,     ///< by formula `number`
      Argument,   ///< the caller's own object at node `number`
      Constant,   ///< `object`
      Copy,       ///< of `object`, which the function made and a caller may change
      Container,  ///< of type `object`, with `items`
      Refill,     ///< gives the caller's container at node `number` these `items`
      Assign,     ///< gives the caller's array at node `number` the elements of its one item
    };
    struct Item {
      nb::handle key;
      std::size_t step;
    };
    Kind kind;
    std::size_t number = 0;
    nb::handle object{};
    std::vector<Item> items{};
  };

  /// Changes the arguments, and returns the result.
  [[nodiscard]] nb::object replay(const Arguments& arguments, std::vector<Array> results) const;

  std::vector<Step> steps;
  std::size_t result = 0;
  /// The nodes of the Assign steps.
  std::vector<std::size_t> assigned;
  /// Whether the results are the outputs of `into`, which a later call may overwrite.
  bool has_outputs = false;
  std::vector<detail::Formula> formulas;
  /// A list; see `share`.
  std::shared_ptr<void> objects;
};

struct Recorded {
  std::shared_ptr<const Outcome> outcome;
  std::vector<Array> arrays;
  /// The node of a container or an array whose change is not repeated, since `outputs` have no room for its
  /// new arrays.
  std::optional<std::size_t> lost_change;
};

/// At the end of a trace. With `outputs`, the tree given to `into`, the arrays are in the order of its
/// leaves. A call that `is_nested` in another's trace keeps what is symbolic, and has an outcome for just
/// that call.
Recorded record_outcome(nb::object result, const Arguments& arguments, std::span<const nb::object> stand_ins,
                        nb::handle outputs, bool is_nested);

}  // namespace samebits::python
