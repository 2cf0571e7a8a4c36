#pragma once

#include <optional>

#include "samebits/array.h"
#include "samebits/export.h"

/// Random numbers as pure functions of a key, from Philox4x32-10. They are ordinary array code, so they fuse
/// and give the same bits on every device. Use a key once, and derive new ones with `split` or `fold_in`.
///
/// A key is a uint32 array of shape (2). Leading axes make it a batch of keys; those axes then lead the
/// result too, and each key gives what it would give alone.
namespace samebits::random {

/// The key for an integer in int64's range, which may be symbolic, or one key for each integer in an array.
SAMEBITS_API Array key(const Operand& seed, std::optional<Device> device = {});
/// `count` new keys, of shape (count, 2).
SAMEBITS_API Array split(const Array& key, const Dim& count = 2);
/// A new key for each integer, such as a step or a request's number. `data` broadcasts with the batch of
/// keys.
SAMEBITS_API Array fold_in(const Array& key, const Operand& data);

/// Uniform bits, as an unsigned integer dtype.
SAMEBITS_API Array bits(const Array& key, const Shape& shape = {}, DType dtype = DType::UInt32);
/// Uniform in [low, high).
SAMEBITS_API Array uniform(const Array& key, const Shape& shape = {}, DType dtype = DType::Float32,
                           const Scalar& low = 0, const Scalar& high = 1);
/// Normal with mean 0 and deviation 1.
SAMEBITS_API Array normal(const Array& key, const Shape& shape = {}, DType dtype = DType::Float32);

/// For each row of `logits`, an int64 index into its last axis, drawn with probability `softmax(logits)`. The
/// axes of a batch of keys are the leading axes of `logits`.
SAMEBITS_API Array categorical(const Array& key, const Array& logits);

}  // namespace samebits::random
