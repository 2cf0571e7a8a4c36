#include "kernel/matrix.h"

#include "kernel/staged.h"

namespace samebits::kernel {

Value tile_dot_by_warp(Builder& builder, MemoryId memory, Value index, std::span<const int> offsets,
                       int columns, Value a, Value c) {
  using Index = Staged<std::int32_t>;
  const Staging staging(builder);
  const Index thread(builder.position(Position::Thread));
  const Index row = thread >> 2 & 7;
  const Index first = Index(builder.cast(index, DType::Int32)) + row * kTileWords + (thread & 3);
  std::vector<Value> parts;
  for (int column = 0; column < columns; column += kMatrixColumns) {
    Value sums = c ? builder.slice(c, column / kMatrixColumns * kMatrixSums, kMatrixSums)
                   : builder.integer({DType::Int32, kMatrixSums}, 0);
    for (int chunk = 0; chunk < std::ssize(offsets); ++chunk) {
      const auto load = [&](int word) {
        // With the constant last, all the loads of one place in a row share their address.
        const int place = offsets[chunk] % kTileWords;
        const Index swizzled = first + (row * 4 ^ (place + word));
        return builder.load(memory, (swizzled + (offsets[chunk] - place + column * kTileWords)).value());
      };
      sums = builder.matrix_dot(builder.slice(a, chunk * kMatrixWordsOfA, kMatrixWordsOfA),
                                builder.concat({load(0), load(4)}), sums);
    }
    parts.push_back(sums);
  }
  return builder.concat(std::move(parts));
}

}  // namespace samebits::kernel
