#include "schedule/interleaving.h"

#include <algorithm>
#include <cstdlib>

#include "core/integers.h"

namespace samebits::schedule {
namespace {

/// Consecutive elements that move as one vector, counted from the start of the first record.
struct Stretch {
  int start = 0;
  int width = 1;
};

/// Covers the elements from `begin` up to `end`, and no others. A GPU's vectors must be aligned, so they
/// narrow towards an edge that is not. A CPU's last one moves back to end with the rest.
std::vector<Stretch> cover(const Writer& w, const Interleaving& layout, int begin, int end) {
  std::vector<Stretch> stretches;
  for (int next = begin; next < end; next = stretches.back().start + stretches.back().width) {
    if (!w.target().is_gpu()) {
      stretches.push_back({std::min(next, end - layout.lanes), layout.lanes});
      continue;
    }
    int width = power_of_two_below(end - next);
    while (!(layout.first + next).is_multiple_of(width)) width /= 2;
    stretches.push_back({next, width});
  }
  return stretches;
}

/// The vector whose lanes are `vector`'s lanes `lane_of(element)`, for the elements of the stretch.
template <class LaneOf>
Value arrange(Writer& w, Value vector, const Stretch& stretch, const LaneOf& lane_of) {
  std::vector<int> selection(stretch.width);
  for (int i = 0; i < stretch.width; ++i) selection[i] = lane_of(stretch.start + i);
  return w.permute(vector, std::move(selection));
}

/// Each element is on if its record is.
Value mask_for(Writer& w, Value mask, const Interleaving& layout, const Stretch& stretch) {
  if (!mask || w.type(mask).lanes == 1) return mask;
  return arrange(w, mask, stretch, [&](int element) { return element / layout.stride; });
}

/// The same where only the fields from `first` to `last` are known to lie inside the buffer. A gap does too
/// if the records on both its sides are on.
Value mask_with_gaps(Writer& w, Value mask, const Interleaving& layout, const Stretch& stretch, int first,
                     int last) {
  const auto record_before = [&](int element) { return (element - first) / layout.stride; };
  const auto record_after = [&](int element) { return (element - last + layout.stride - 1) / layout.stride; };
  return w.both(arrange(w, mask, stretch, record_before), arrange(w, mask, stretch, record_after));
}

}  // namespace

std::optional<Interleaving> interleaving_of(const Writer& w, const Expr& address) {
  const int lanes = w.lanes_of(address);
  if (lanes == 1) return std::nullopt;
  const auto step = address.stride_in(Writer::lane(lanes).variables().front());
  const std::int64_t stride = step.value_or(0).constant().value_or(0);
  if (stride < 2 || stride > kMostFields) return std::nullopt;
  const std::optional<Expr> first = w.first_lane(address, lanes, stride);
  // Where nothing is aligned, a GPU would move the gaps one by one as well.
  if (!first || (w.target().is_gpu() && !first->without_constant_term().is_multiple_of(2)))
    return std::nullopt;
  return Interleaving{*first, static_cast<int>(stride), lanes};
}

Record record_around(const fusion::Fusion& fusion, const fusion::Term& load, int stride,
                     const Expr& buffer_size) {
  const std::int64_t constant = load.index.constant_term();
  const auto own = static_cast<int>(constant - divide_down(constant, stride) * stride);
  const Expr start = load.index - own;
  Record record{.own_field = own, .first_safe = own, .last_safe = own};
  for (fusion::TermId id = 0; id < std::ssize(fusion.terms); ++id) {
    const fusion::Term& other = fusion.terms[id];
    if (other.kind != fusion::Term::Kind::Load || other.buffer != load.buffer || other.mask != load.mask)
      continue;
    const std::int64_t offset = (other.index - start).constant().value_or(-1);
    if (offset < 0 || offset >= stride) continue;
    const auto field = static_cast<int>(offset);
    record.loads.emplace_back(id, field);
    record.first_safe = std::min(record.first_safe, field);
    record.last_safe = std::max(record.last_safe, field);
  }
  if (start.is_non_negative()) record.first_safe = 0;
  if ((buffer_size - start - stride).is_non_negative()) record.last_safe = stride - 1;
  return record;
}

std::vector<std::vector<fusion::Store>> interleaved_stores(std::span<const fusion::Store> stores) {
  std::vector<std::vector<fusion::Store>> groups;
  for (const fusion::Store& store : stores) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<fusion::Store>& others) {
      if (store.buffer != others.front().buffer) return false;
      return std::abs((store.index - others.front().index).constant().value_or(kMostFields)) < kMostFields;
    });
    group == groups.end() ? groups.push_back({store}) : group->push_back(store);
  }
  std::vector<std::vector<fusion::Store>> runs;
  for (std::vector<fusion::Store>& group : groups) {
    std::ranges::stable_sort(group, {},
                             [](const fusion::Store& store) { return store.index.constant_term(); });
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (i == 0 || group[i].index != group[i - 1].index + 1) runs.emplace_back();
      runs.back().push_back(group[i]);
    }
  }
  return runs;
}

std::vector<Value> load_fields(Writer& w, MemoryId memory, const Interleaving& layout, int first, int last,
                               Value mask) {
  const bool masks_gaps = mask && w.type(mask).lanes > 1 && last - first + 1 < layout.stride;
  if (masks_gaps && w.target().is_gpu()) return {};
  std::vector<Value> vectors;
  std::vector<int> lane_of(static_cast<std::size_t>(layout.lanes) * layout.stride);  // in all the vectors
  int count = 0;
  for (const Stretch& stretch : cover(w, layout, first, (layout.lanes - 1) * layout.stride + last + 1)) {
    const Value is_on = masks_gaps ? mask_with_gaps(w, mask, layout, stretch, first, last)
                                   : mask_for(w, mask, layout, stretch);
    vectors.push_back(w.load(memory, w.index(layout.first + stretch.start), stretch.width, is_on));
    for (int i = 0; i < stretch.width; ++i) lane_of[stretch.start + i] = count++;
  }
  const Value all = w.concat(std::move(vectors));
  std::vector<Value> fields(layout.stride);
  for (int field = first; field <= last; ++field) {
    fields[field] =
        arrange(w, all, {0, layout.lanes}, [&](int lane) { return lane_of[lane * layout.stride + field]; });
  }
  return fields;
}

void store_fields(Writer& w, MemoryId memory, const Interleaving& layout, std::vector<Value> fields,
                  Value mask, bool may_stream) {
  const Value all = w.concat(std::move(fields));
  const auto lane_of = [&](int element) {
    return element % layout.stride * layout.lanes + element / layout.stride;
  };
  for (const Stretch& stretch : cover(w, layout, 0, layout.lanes * layout.stride)) {
    const Expr address = layout.first + stretch.start;
    const bool streams = may_stream && address.is_multiple_of(stretch.width);
    w.store(memory, w.index(address), arrange(w, all, stretch, lane_of), mask_for(w, mask, layout, stretch),
            streams ? kernel::StoreHint::Streaming : kernel::StoreHint::None);
  }
}

}  // namespace samebits::schedule
