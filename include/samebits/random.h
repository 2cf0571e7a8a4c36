#pragma once

#include <optional>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Random numbers
///
/// Pure functions of a key, from Philox4x32-10. They are ordinary array code, so they fuse and give the same
/// bits on every device. Use a key once, and derive new ones with `split` or `fold_in`.
/// @param key A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the
///   result too, and each key gives what it would give alone.
namespace samebits::random {

/// ## Keys

/// The key for a 64-bit integer, which may be symbolic, or one key for each integer in an array. A negative
/// seed gives the key of the unsigned one with the same bits.
/// >>> sb.random.key(7).shape, sb.random.key(sb.arange(3)).shape
/// ((2,), (3, 2))
SAMEBITS_API Array key(const Operand& seed, std::optional<Device> device = {});

/// New keys, in an array of shape `(count, 2)`.
/// @python split(key, /, count=2)
/// >>> first, second = sb.random.split(sb.random.key(0))
SAMEBITS_API Array split(const Array& key, const Dim& count = 2);

/// A new key for each integer, such as a step or a request's number.
/// @param data An integer or an array of them, which broadcasts with the batch of keys.
/// >>> sb.random.fold_in(sb.random.key(0), sb.arange(4)).shape
/// (4, 2)
SAMEBITS_API Array fold_in(const Array& key, const Operand& data);

/// ## Draws

/// Uniform bits, as an unsigned integer dtype.
/// @python bits(key, /, shape=(), *, dtype=samebits.uint32)
SAMEBITS_API Array bits(const Array& key, const Shape& shape = {}, DType dtype = DType::UInt32);

/// Floats that are uniform from `low` up to, but not including, `high`. Both must fit in the dtype.
/// @python uniform(key, /, shape=(), *, dtype=samebits.float32, low=0, high=1)
/// >>> keys = sb.random.split(sb.random.key(0), 3)
/// >>> sb.random.uniform(keys, (5,), low=-1).shape
/// (3, 5)
SAMEBITS_API Array uniform(const Array& key, const Shape& shape = {}, DType dtype = DType::Float32,
                           const Scalar& low = 0, const Scalar& high = 1);

/// Floats that are normally distributed, with mean 0 and standard deviation 1.
/// @python normal(key, /, shape=(), *, dtype=samebits.float32)
SAMEBITS_API Array normal(const Array& key, const Shape& shape = {}, DType dtype = DType::Float32);

/// For each row of `logits`, an int64 index into its last axis, drawn with probability `softmax(logits)`. A
/// row whose greatest logit is not finite gets its `argmax`.
/// @param key One key, or a batch whose axes are the leading axes of `logits`.
/// >>> sb.random.categorical(sb.random.key(0), sb.asarray([-sb.inf, 0.0])).item()
/// 1
SAMEBITS_API Array categorical(const Array& key, const Array& logits);

/// Integers that are uniform from `low` up to, but not including, `high`. Every dtype gets the same values.
/// @python randint(key, /, shape, low, high, *, dtype=samebits.int64)
/// >>> dice = sb.random.randint(sb.random.key(0), (100,), 1, 7)
/// >>> dice.min().item(), dice.max().item()
/// (1, 6)
SAMEBITS_API Array randint(const Array& key, const Shape& shape, const Dim& low, const Dim& high,
                           DType dtype = DType::Int64);

/// `x` in a random order along `axis`.
/// @param x An array, or a count, which stands for its `arange`.
/// >>> sorted(sb.random.permutation(sb.random.key(0), 4).tolist())
/// [0, 1, 2, 3]
SAMEBITS_API Array permutation(const Array& key, const Operand& x, int axis = 0);

}  // namespace samebits::random
