#pragma once

#include <cstddef>

namespace samebits::test {

/// Memory between two pages that fault, so that a kernel which strays is caught.
class GuardedMemory {
 public:
  /// `data()` is as near to the end as the alignment allows. Throws OutOfMemoryError.
  explicit GuardedMemory(std::size_t size, std::size_t alignment = 64);
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Fills it with a pattern that is a large number in every type, so that reading what was never written
  /// shows.
  void poison() const;
  /// Whether the bytes between the end and the guard page still hold the pattern.
  [[nodiscard]] bool is_padding_intact() const;

 private:
  std::size_t size_;
  std::size_t padded_size_;
  std::size_t mapped_size_;
  std::byte* mapping_;
  std::byte* data_;
};

}  // namespace samebits::test
