// Builds a TileDot from loads and MatrixDots, and a MatrixDot from shuffles and packed dots, where a target
// lacks them. Without asynchronous copies there is nothing to wait for.

#include "kernel/matrix.h"
#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"

namespace samebits::kernel {
namespace {

using Index = Staged<std::int32_t>;

Value matrix_dot_by_shuffles(Builder& builder, Value a, Value b, Value c, const Target& target) {
  const Index thread(builder.position(Position::Thread));
  // A hardware warp of 64 holds two matrices.
  const Index first = thread & (target.warp_size == 64 ? kVirtualWarpSize : 0);
  const Index own_row = first + (thread & 28);
  const Index own_column = first + (thread & 3) * 8;
  const Value sums = builder.variable(c);
  builder.repeat(Index(0).value(), Index(4).value(), Index(1).value(), [&](Value word) {
    const auto from = [&](Value operand, Index place) {
      return builder.warp_shuffle(operand, (place + Index(word)).value());
    };
    const Value rows = from(a, own_row);
    const Value columns = builder.concat({from(b, own_column), from(b, own_column + 4)});
    Value total = builder.read(sums);
    for (const int half : {0, 1}) {
      total = builder.dot(builder.permute(rows, {2 * half, 2 * half, 2 * half + 1, 2 * half + 1}),
                          builder.permute(columns, {half, half + 2, half, half + 2}), total, kSignedBytes);
    }
    builder.write(sums, total);
  });
  return builder.read(sums);
}

Value tile_dot_by_matrix_dots(Builder& builder, const Instruction& dot) {
  return tile_dot_by_warp(builder, dot.memory, dot.operands[0], dot.selection,
                          dot.type.lanes / kMatrixSums * kMatrixColumns, dot.operands[1],
                          dot.operands.size() > 2 ? dot.operands[2] : Value());
}

}  // namespace

Kernel lower_matrix_operations(Kernel kernel, const Target& target) {
  if (!target.has_tile_dot) {
    kernel = rewrite(
        kernel, [](const Instruction& each) { return each.kind == Kind::TileDot; }, tile_dot_by_matrix_dots);
  }
  if (target.has_matrix_dot) return kernel;
  const auto is_missing = [](const Instruction& each) {
    return each.kind == Kind::MatrixDot || each.kind == Kind::CopyCommit || each.kind == Kind::CopyWait ||
           (each.kind == Kind::Store && static_cast<StoreHint>(each.immediate) == StoreHint::Asynchronous);
  };
  return rewrite(kernel, is_missing, [&](Builder& builder, const Instruction& each) {
    const std::vector<Value>& operands = each.operands;
    if (each.kind == Kind::MatrixDot)
      return matrix_dot_by_shuffles(builder, operands[0], operands[1], operands[2], target);
    if (each.kind == Kind::Store) builder.store(each.memory, operands[1], operands[0]);
    return Value();
  });
}

}  // namespace samebits::kernel
