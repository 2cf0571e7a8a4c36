#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "snapshot.h"

namespace samebits::python {

/// Numbers the static values that a function has met. Equal values of one type get one number, until a part
/// that a trace may have read changes. It keeps the newest ones alive and never reuses a number, so that no
/// trace is found by the address of a dead object.
class StaticValues {
 public:
  struct Entry {
    std::uint64_t number = 0;
    /// As its traces saw it; null before the first.
    std::shared_ptr<const Snapshot> snapshot{};
    /// The path to a part that the function itself changed, and so must change again in the next call.
    std::optional<std::string> changed_by_function{};
    int changes = 0;
    std::string latest_change{};
  };

  /// Throws TypeError if the value cannot be hashed.
  std::shared_ptr<Entry> find(nb::handle value);
  /// The numbers that have gone out of use since the last time.
  std::vector<std::uint64_t> take_retired() { return std::exchange(retired_, {}); }
  /// For the garbage collector.
  int traverse(visitproc visit, void* arg) const;

 private:
  void evict_oldest();
  void renumber_if_changed(Entry& entry, nb::handle value);

  nb::dict ids_;                                                       // by type and value
  std::unordered_map<std::uint64_t, std::shared_ptr<Entry>> entries_;  // by id, which is their first number
  std::vector<std::uint64_t> retired_;
  std::uint64_t next_ = 0;
};

}  // namespace samebits::python
