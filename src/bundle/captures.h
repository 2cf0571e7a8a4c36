#pragma once

#include <map>
#include <string>
#include <vector>

#include "bundle/replay.h"
#include "stored/container.h"
#include "trace/recording.h"

namespace samebits::bundle {

/// The arrays that exported functions captured, each stored once.
class Captures {
 public:
  /// Gives the branch the recording's graph, and the names of the arrays that it reads. A transposed or
  /// broadcast array is stored as it lies in memory, and the graph makes the view.
  void add(const trace::Recording& recording, stored::Branch& branch);

  [[nodiscard]] const NamedArrays& arrays() const { return arrays_; }
  [[nodiscard]] std::vector<stored::Entry> entries() const;

 private:
  std::string name_of(const Array& array);

  NamedArrays arrays_;
  /// Names, by dtype, shape and digest.
  std::map<std::string, std::string> by_content_;
  /// The same by place in memory, which spares reading an array again. It keeps that place taken.
  std::map<std::string, std::pair<std::string, Array>> by_place_;
};

}  // namespace samebits::bundle
