#pragma once

#include <samebits/kernel.h>

namespace tutorial {

namespace sb = samebits;
using namespace samebits::lang;

constexpr int kTile = 32;
constexpr int kTileRowsAtOnce = 8;

template <class T>
void transpose_tile(In<T> matrix, Out<T> result, Int rows, Int columns) {
  constexpr int kPitch = kTile + 1;  // puts the elements of a column in different banks
  const Shared<T> tile(kTile * kPitch);
  const Int tiles_across = (columns + kTile - 1) / kTile;
  const Int top = group_index() / tiles_across * kTile;
  const Int left = group_index() % tiles_across * kTile;
  const Int x = thread_index() % kTile;

  for (int step = 0; step < kTile; step += kTileRowsAtOnce) {
    const Int y = thread_index() / kTile + step;
    if_((top + y < rows) & (left + x < columns),
        [&] { tile[y * kPitch + x] = matrix[(top + y) * columns + left + x]; });
  }
  barrier();
  for (int step = 0; step < kTile; step += kTileRowsAtOnce) {
    const Int y = thread_index() / kTile + step;
    if_((left + y < columns) & (top + x < rows),
        [&] { result[(left + y) * rows + top + x] = tile[x * kPitch + y]; });
  }
}

template <class T>
const Kernel& transpose_kernel() {
  static const Kernel kernel(transpose_tile<T>, {.group_size = kTile * kTileRowsAtOnce, .name = "transpose"});
  return kernel;
}

template <class T>
sb::Array transpose(const sb::Array& matrix) {
  if (matrix.ndim() != 2) throw sb::ShapeError("transpose needs a matrix");
  const sb::Dim& rows = matrix.shape(0);
  const sb::Dim& columns = matrix.shape(1);
  const sb::Dim tiles = ((rows + kTile - 1) / kTile) * ((columns + kTile - 1) / kTile);
  return transpose_kernel<T>()({.outputs = {{columns, rows}}, .groups = tiles}, matrix, rows, columns)[0];
}

}  // namespace tutorial
