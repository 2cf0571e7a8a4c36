#include "bundle/captures.h"

#include <algorithm>
#include <numeric>

#include "array/donation.h"
#include "core/digest.h"
#include "graph/rewrite.h"
#include "samebits/detail/binding.h"
#include "stored/specialise.h"

namespace samebits::bundle {
namespace {

using detail::Access;

std::span<const std::byte> bytes_of(const Array& array, std::vector<std::byte>& buffer) {
  const detail::ArrayData& data = Access::data(array);
  array::check_not_overwritten(data);
  if (data.device->backend().is_host() && array.is_contiguous())
    return {data.first(), data.geometry->byte_count()};
  buffer.resize(data.geometry->byte_count());
  array.copy_to(buffer);
  return buffer;
}

/// An array without its repetitions, with its axes in the order of memory.
struct Compact {
  explicit Compact(const Array& view) : array(view) {
    const array::Geometry& geometry = *Access::data(view).geometry;
    std::vector<int> order(geometry.extents.size());
    std::iota(order.begin(), order.end(), 0);
    permute.axes = order;
    broadcast.repeats.resize(order.size());
    unrepeated.assign(geometry.extents.begin(), geometry.extents.end());
    if (geometry.is_contiguous || geometry.count == 0) return;

    std::ranges::stable_sort(order, std::greater<>(),
                             [&](int axis) { return std::abs(geometry.strides[axis]); });
    array::Extents extents;
    array::Extents strides;
    for (const int axis : order) {
      permute.axes[axis] = static_cast<int>(extents.size());
      broadcast.repeats[axis] = geometry.strides[axis] == 0;
      unrepeated[axis] = extents.emplace_back(broadcast.repeats[axis] ? 1 : geometry.extents[axis]);
      strides.push_back(geometry.strides[axis]);
    }
    detail::ArrayData data = Access::data(view);
    data.geometry = array::Geometry::make(geometry.dtype, extents, strides);
    array = Access::array(std::move(data));
  }

  Array array;
  // From that to the view.
  graph::Permute permute;
  symbolic::Exprs unrepeated;
  graph::Broadcast broadcast;
};

}  // namespace

std::string Captures::name_of(const Array& array) {
  const detail::ArrayData& data = Access::data(array);
  const std::string type = cat(array.dtype(), array.shape());
  const std::string place = cat(type, reinterpret_cast<std::uintptr_t>(data.storage.get()), ' ',
                                data.storage->generation, ' ', data.offset, ' ', join(array.strides()));
  if (const auto known = by_place_.find(place); known != by_place_.end()) return known->second.first;
  std::vector<std::byte> buffer;
  const std::string& name =
      by_content_.try_emplace(type + digest_of(bytes_of(array, buffer)), cat("array.", arrays_.size()))
          .first->second;
  arrays_.emplace(name, array);
  by_place_.emplace(place, std::pair(name, array));
  return name;
}

void Captures::add(const trace::Recording& recording, stored::Branch& branch) {
  const auto arguments =
      static_cast<int>(std::ranges::count_if(recording.arguments.arguments, [](const auto& each) {
        return std::holds_alternative<ArgumentConvention::ArrayArgument>(each);
      }));
  const auto store = [&](graph::Graph& graph, graph::Node node, graph::NodeId /*original*/) {
    const auto* input = node.as<graph::Input>();
    if (input == nullptr || input->index < arguments) return graph.add(std::move(node));
    const Array& view = recording.captures[input->index - arguments];
    const Compact compact(view);
    const array::Extents& extents = Access::data(compact.array).geometry->extents;
    const graph::Input own{arguments + static_cast<int>(branch.arrays.size())};
    branch.arrays.push_back(name_of(compact.array));
    const graph::NodeId id = graph.add({own, node.dtype, {extents.begin(), extents.end()}});
    if (detail::is_same_array(view, compact.array)) return id;
    const graph::NodeId permuted = graph.add({compact.permute, node.dtype, compact.unrepeated, {id}});
    return graph.add({compact.broadcast, node.dtype, node.shape, {permuted}});
  };
  branch.graph = graph::rewrite(stored::without_derived_inputs(recording.graph), store);
}

std::vector<stored::Entry> Captures::entries() const {
  std::vector<stored::Entry> entries;
  std::map<std::string_view, std::string> contents;
  for (const auto& [content, name] : by_content_) contents[name] = content;
  for (const auto& [name, array] : arrays_) {
    const auto read = [array = array, content = contents.at(name)](std::vector<std::byte>& buffer) {
      const std::span<const std::byte> bytes = bytes_of(array, buffer);
      // It may also stand for other arrays that were equal to it.
      if (!content.ends_with(digest_of(bytes)))
        fail<ValueError>("a captured array of ", array.dtype(), array.shape(),
                         " has changed since it was added");
      return bytes;
    };
    entries.push_back({name, array.dtype(), Access::data(array).geometry->extents, read});
  }
  return entries;
}

}  // namespace samebits::bundle
