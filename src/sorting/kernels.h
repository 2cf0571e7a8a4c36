#pragma once

#include <cstdint>

#include "core/dtypes.h"

/// The bodies of the sorting kernels, in the kernel language. Each declares its own parameters, and is a
/// template on the unsigned `Word` of 32 or 64 bits in which it holds an element.
///
/// Short rows are sorted by comparing all pairs, and the others by a radix sort, lowest digit first.
namespace samebits::sorting {

/// What is asked for.
struct Order {
  DType dtype = DType::Float32;
  bool is_descending = false;
  bool gives_positions = false;
};

/// How a radix sort uses a device.
struct Radix {
  int digit_bits = 8;
  /// In a workgroup: 1 on a CPU, and one for each digit on a GPU.
  int threads = 1;
  /// The elements that a workgroup takes at once.
  int tile = 1;

  [[nodiscard]] int digits() const { return 1 << digit_bits; }
};

inline constexpr int kLongestShortRow = 256;

/// (elements, length, count) -> the first `count` results of each row. A workgroup takes as many rows as fit
/// in `kLongestShortRow` elements, and a thread ranks `kLanes` elements at once.
template <class Word, int kLanes>
void sort_short_rows(const Order& order);

inline constexpr int kMostInserted = 64;

/// The same for a `count` up to `kMostInserted`, on a CPU. A workgroup is one thread, and takes one row.
template <class Word>
void select_by_insertion(const Order& order);

/// The kernels of a radix sort, which CPUs and GPUs each have.
///
/// A row that is longer than a tile takes two launches for each digit. It is cut into chunks of whole tiles,
/// with a workgroup for each, and no workgroup ever waits for another.
struct RadixKernels {
  /// (elements, length, count) -> the first `count` results of each row, which is one workgroup's one tile.
  void (*sort_tiles)(const Order&, const Radix&);
  /// (elements, length, tiles in a chunk, shift) -> int32 [rows, chunks, digits]: how often each digit
  /// occurs.
  void (*count_digits)(const Order&, const Radix&);
  /// (elements, counts[, positions], length, tiles in a chunk, shift) -> (elements[, positions]), in the
  /// stable order of that digit. The first pass makes the positions itself.
  void (*move_by_digit)(const Order&, const Radix&, bool is_first);
};

RadixKernels cpu_radix_kernels(DType dtype);
RadixKernels gpu_radix_kernels(DType dtype);

}  // namespace samebits::sorting
