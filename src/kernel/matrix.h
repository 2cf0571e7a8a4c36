#pragma once

#include <span>

#include "kernel/builder.h"

/// The shapes of the integer matrix instructions, which compute `C + A * transpose(B)` from signed bytes into
/// int32. Sums wrap, so they are exact in any order.
///
/// For a MatrixDot, A is 16 x 32, B is 8 x 32 and C is 16 x 8, spread over 32 threads. A word is four bytes
/// of a row, lowest first. The thread at place `4 * row + word` holds:
///
///     lane   of A                 of B             of C
///     0      row,     word        row, word        row,     column 2 * word
///     1      row + 8, word        row, word + 4    row,     column 2 * word + 1
///     2      row,     word + 4                     row + 8, column 2 * word
///     3      row + 8, word + 4                     row + 8, column 2 * word + 1
///
/// A TileDot is many of those, with B in shared memory. Its A has four lanes for each chunk of 32 bytes along
/// the rows, and its C has four for each eight rows of B. Word w of chunk c of row r of B is element
///
///     index + kTileWords * r + ((selection[c] + w) ^ 4 * (r % 8))
///
/// of the kernel's first shared array. The XOR puts the same word of eight rows in different banks.
namespace samebits::kernel {

inline constexpr int kMatrixColumns = 8;
// A thread's lanes of each operand of a MatrixDot.
inline constexpr int kMatrixWordsOfA = 4;
inline constexpr int kMatrixWordsOfB = 2;
inline constexpr int kMatrixSums = 4;

/// From one row of a tile to the next. `index` is a multiple of eight rows, and so is each entry of
/// `selection` but for the chunk's place in its row.
inline constexpr int kTileWords = 32;
/// The columns of C are a power of two, up to this.
inline constexpr int kMostTileColumns = 128;
/// So many warps, starting at a multiple of it, run a TileDot together and on the same B.
inline constexpr int kTileWarps = 4;

/// `Builder::tile_dot` from loads and MatrixDots, which one warp can run alone.
Value tile_dot_by_warp(Builder& builder, MemoryId memory, Value index, std::span<const int> offsets,
                       int columns, Value a, Value c);

}  // namespace samebits::kernel
