#pragma once

#include <optional>

#include "samebits/array.h"
#include "samebits/export.h"

/// # Attention
///
/// A query's result depends only on that query and on the keys that it may see, at their absolute positions.
/// So it has the same bits in any batch, chunk, window or paging. docs/numerics.md defines it.
namespace samebits {

struct AttentionOptions {
  /// Multiplies the scores; by default one over the root of the head size.
  std::optional<Scalar> scale{};
  /// Hides the keys after a query's own. The last query is the token of the last key.
  bool causal = false;
  /// Hides the keys that are this many positions or more from a query's own.
  std::optional<Dim> window{};
  /// Broadcasts to (batch, heads, queries, keys). False hides a key. Floats are added to the scaled and
  /// capped scores, and -inf hides a key.
  std::optional<Array> mask{};
  /// Turns each scaled score `s` into `softcap * tanh(s / softcap)`.
  std::optional<Scalar> softcap{};
  /// The absolute position of the first key: one integer, or an array with one for each sequence. Give it
  /// for a cache whose oldest keys were dropped. With padding on the left, it is negative.
  Operand start = 0;
};

/// `softmax(scale * q @ k.mT) @ v`, computed in float32 and without storing the scores. A query that may see
/// no key gives zeros.
/// @param q Of shape (batch, heads, queries, size), and float32, float16 or bfloat16. The result has its
///   dtype, and its shape but for the last size of `v`. Both sizes are at most 256.
/// @param k Of shape (batch, key heads, keys, size), in any of those dtypes or a float8. Neighbouring heads
///   of `q` share a key head.
/// @param v Like `k`, with a last size of its own.
/// @python attention(q, k, v, *, scale=None, causal=False, window=None, mask=None, softcap=None, start=0)
/// >>> q = k = sb.zeros((1, 1, 3, 8))
/// >>> v = sb.asarray([0.0, 3.0, 6.0]).reshape(1, 1, 3, 1)
/// >>> sb.attention(q, k, v, causal=True).reshape(3).tolist()
/// [0.0, 1.5, 3.0]
SAMEBITS_API Array attention(const Array& q, const Array& k, const Array& v,
                             const AttentionOptions& options = {});

struct PagedAttentionOptions {
  /// The number of queries of each sequence, which may be 0. Tokens beyond their sum give zeros. By default
  /// the sequences have equal shares of the tokens. The other options are those of `attention`.
  std::optional<Array> query_counts{};
  std::optional<Scalar> scale{};
  bool causal = false;
  std::optional<Dim> window{};
  std::optional<Scalar> softcap{};
  Operand start = 0;
};

/// `attention` for sequences of different lengths, whose keys and values are read in place from pools of
/// pages. Slots and entries of the table that no query may see can hold anything. A page, length or count
/// that is out of range is an IndexError.
/// @param q Of shape (tokens, heads, size): the queries of each sequence in turn. So is the result.
/// @param k_pages Of shape (pages, page size, key heads, size), or a view with that shape.
/// @param v_pages The same for the values.
/// @param page_table Integers of shape (sequences, pages of a sequence). Key `i` is in slot `i % page size`
///   of the page in column `i // page size`.
/// @param lengths The number of keys that each sequence has stored, those of its queries included.
/// @python paged_attention(q, k_pages, v_pages, page_table, lengths, *, query_counts=None, scale=None,
///   causal=False, window=None, softcap=None, start=0)
/// >>> pool = sb.arange(8.0).reshape(4, 2, 1, 1)  # four pages of two slots
/// >>> table, lengths = sb.asarray([[3, 0], [1, -1]]), sb.asarray([4, 1])
/// >>> sb.paged_attention(sb.zeros((2, 1, 1)), pool, pool, table, lengths).reshape(2).tolist()
/// [3.5, 2.0]
SAMEBITS_API Array paged_attention(const Array& q, const Array& k_pages, const Array& v_pages,
                                   const Array& page_table, const Array& lengths,
                                   const PagedAttentionOptions& options = {});

}  // namespace samebits
