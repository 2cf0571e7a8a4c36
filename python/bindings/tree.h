#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "gil.h"
#include "samebits/array.h"

// Arguments and results are trees: tuples, named tuples, lists and dicts, with anything else as a leaf.
namespace samebits::python {

/// The same containers around new leaves, which are visited in order.
nb::object map_leaves(nb::handle tree, const std::function<nb::object(nb::handle)>& replace);

/// Whether a leaf is an array or a number, and so may change from call to call under one trace.
bool is_operand(nb::handle leaf);

/// Numbers the static values that a function has met; equal values of one type get one number. It keeps the
/// newest ones alive and never reuses a number, so that no trace is found by the address of a dead object.
class StaticValues {
 public:
  std::uint64_t number(nb::handle value);
  [[nodiscard]] nb::handle table() const { return numbers_; }

 private:
  nb::dict numbers_;
  std::uint64_t next_ = 0;
};

/// Splits trees into their operands, and a text that is equal for trees that are equal in all the rest.
class Flattener {
 public:
  explicit Flattener(StaticValues& statics) : statics_(statics) {}

  void add(nb::handle tree);
  void add_static(nb::handle value);

  std::vector<Operand> operands;
  std::string variant;

 private:
  void add_container(nb::handle tree);
  void add_tagged(char tag, std::uint64_t number);

  StaticValues& statics_;
};

}  // namespace samebits::python
