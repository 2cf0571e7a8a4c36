#include "sampling/ranking.h"

#include "ops/checks.h"
#include "samebits/ops.h"
#include "sampling/kernels.h"

namespace samebits::sampling {
namespace {

/// The leading elements of each row, in order.
struct Ranked {
  explicit Ranked(const std::vector<Array>& outputs) : keys(outputs[0]), positions(outputs[1]) {}
  Array keys;
  Array positions;
};

template <auto Body>
const Kernel& kernel_of(const char* name) {
  static const auto* const kernel = new Kernel(Body, {.group_size = kGroupSize, .name = name});
  return *kernel;
}

Dim divide_up(const Dim& count, int step) { return (count + step - 1) / step; }

/// Padding comes after every real element, and so is ahead of none.
template <class Key>
Array in_blocks(const Array& keys) {
  const Dim blocks = divide_up(keys.shape(1), kBlock);
  const Padding end{.after = blocks * kBlock - keys.shape(1)};
  return reshape(pad(keys, {Padding{}, end}, std::numeric_limits<Key>::lowest()),
                 {keys.shape(0), blocks, kBlock});
}

template <class Key>
Ranked sorted(const Array& keys) {
  const Dim& rows = keys.shape(0);
  const Dim& length = keys.shape(1);
  const std::vector<Shape> outputs(2, keys.shape());
  const Array blocks = in_blocks<Key>(keys);

  const Kernel& start = kernel_of<sort_runs<Key>>("sort_runs");
  Ranked ranked(start({outputs, start.groups_for(keys.size())}, blocks, length, blocks.shape(1) * kBlock));
  for (std::int64_t run = kRun; run < length; run *= 2) {
    const Kernel& merge = kernel_of<merge_runs<Key>>("merge_runs");
    const Launch launch{outputs, merge.groups_for(rows * divide_up(length, kMergedPerThread))};
    ranked = Ranked(merge(launch, ranked.keys, ranked.positions, rows, length, run));
  }
  return ranked;
}

/// At least the first `k` of each row. A long row is narrowed down by ranking the maxima of its blocks.
template <class Key>
Ranked leading(const Array& keys, const Dim& k) {
  const Dim& rows = keys.shape(0);
  const Dim& length = keys.shape(1);
  if (length <= k * kBlock || length <= kRun || k > kMostRefined) return sorted<Key>(keys);

  const Array blocks = in_blocks<Key>(keys);
  const Ranked maxima = leading<Key>(max(blocks, -1), k);
  const Launch launch{.outputs = {{rows, k}, {rows, k}}, .groups = rows};
  return Ranked(kernel_of<refine<Key>>("refine_top_k")(launch, blocks, maxima.keys, maxima.positions, k,
                                                       blocks.shape(1) * kBlock, maxima.keys.shape(1)));
}

}  // namespace

Array leading_positions(const Array& keys, const Dim& k) {
  const auto rank = keys.dtype() == DType::Int64 ? leading<std::int64_t> : leading<std::int32_t>;
  return ops::narrow_axis(rank(keys, k).positions, 1, 0, k);
}

}  // namespace samebits::sampling
