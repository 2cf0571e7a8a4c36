#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "schedule/writer.h"

/// Accesses whose lanes lie a small stride apart, such as `x[::2]` and `x[1::2]`. Memory then holds a record
/// for each lane, and each access is one field of the records. They move as consecutive vectors, which
/// permutes take apart or put together.
///
///     memory    a0 b0 a1 b1 a2 b2 a3 b3
///     fields    a0 a1 a2 a3    b0 b1 b2 b3
namespace samebits::schedule {

/// The greatest stride that is worth it.
inline constexpr int kMostFields = 4;

/// Lane i is at `first + i * stride`.
struct Interleaving {
  Expr first;
  int stride = 2;
  int lanes = 2;
};

/// Only for a stride from 2 to `kMostFields`.
std::optional<Interleaving> interleaving_of(const Writer& w, const Expr& address);

/// The record that a load reads from.
struct Record {
  int own_field = 0;
  /// All the loads of it, each with its field.
  std::vector<std::pair<fusion::TermId, int>> loads{};
  /// The fields from one to the other are inside the buffer wherever the load is.
  int first_safe = 0;
  int last_safe = 0;
};
Record record_around(const fusion::Fusion& fusion, const fusion::Term& load, int stride,
                     const Expr& buffer_size);

/// The stores, with those of neighbouring elements in one group, from the lowest address up.
std::vector<std::vector<fusion::Store>> interleaved_stores(std::span<const fusion::Store> stores);

/// Loads the fields from `first` to `last` of the records that begin at `layout.first`, and touches nothing
/// before the first of them or after the last. The result is indexed by field. It is empty on a GPU if there
/// are gaps and a mask for each lane, since the gaps would then be loaded one by one.
std::vector<Value> load_fields(Writer& w, MemoryId memory, const Interleaving& layout, int first, int last,
                               Value mask);

/// Stores whole records.
void store_fields(Writer& w, MemoryId memory, const Interleaving& layout, std::vector<Value> fields,
                  Value mask, bool may_stream);

}  // namespace samebits::schedule
