#pragma once

#include <optional>
#include <string>

#include "gil.h"

namespace samebits::python {

/// What could be reached from an object through attributes and containers, for noticing that it has changed.
///
/// It refers to none of those containers and objects, and to a function or a tensor only weakly, so that it
/// does not keep the object itself alive.
class Snapshot {
 public:
  /// Past this many values, the rest of an object is left out.
  static constexpr std::size_t kMostValues = 50'000;

  /// `names` is a set of the attributes to follow, or None for all.
  Snapshot(nb::handle object, nb::object names);

  /// The path to the first part that differs, such as ".layers[2].weight".
  [[nodiscard]] std::optional<std::string> difference(nb::handle object) const;

  [[nodiscard]] nb::handle names() const { return names_; }
  [[nodiscard]] bool is_complete() const { return is_complete_; }
  /// Whether it met an array or a number of a trace.
  [[nodiscard]] bool holds_traced_values() const;
  /// For the garbage collector.
  [[nodiscard]] nb::handle references() const { return values_; }

 private:
  nb::object names_;
  nb::list values_;
  bool is_complete_ = true;
};

/// Whether a snapshot of the object would look inside it.
bool has_parts(nb::handle object);

/// While it lives, notes which Python code this thread runs, and so which attributes that may read.
class AttributeLog {
 public:
  AttributeLog();
  ~AttributeLog();
  AttributeLog(const AttributeLog&) = delete;
  AttributeLog& operator=(const AttributeLog&) = delete;

  /// A set of their names, or None if it may be any.
  nb::object finish();

 private:
  void stop();

  nb::set codes_;
  // The profiler whose place this takes.
  Py_tracefunc outer_function_;
  nb::object outer_argument_;
  bool is_running_ = true;
};

}  // namespace samebits::python
