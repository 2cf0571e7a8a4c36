#include "state.h"

#include "convert.h"

namespace samebits::python {

InstalledState::InstalledState(const Arguments& arguments, std::size_t end,
                               std::vector<nb::object>& stand_ins) {
  using Kind = Arguments::Node::Kind;
  // Those that the trace must find as the caller's own, since the function holds them.
  const auto is_mutable = [](const Arguments::Node& node) {
    return (node.kind == Kind::Container || node.kind == Kind::Alias) && !PyTuple_Check(node.object.ptr());
  };
  for (std::size_t i = 0; i < end; ++i) {
    const Arguments::Node& node = arguments.nodes[i];
    if (as_array(node.object) != nullptr && !node.is_repeated) {
      Array& own = *nb::inst_ptr<Array>(node.object);
      arrays_.emplace_back(node.object, std::exchange(own, *as_array(stand_ins[i])));
    }
    if (as_array(node.object) != nullptr || is_mutable(node)) stand_ins[i] = node.object;
  }
  // An argument may be a part of the state, or hold one.
  for (std::size_t i = stand_ins.size(); i-- > 0;) {
    const Arguments::Node& node = arguments.nodes[i];
    if ((node.kind == Kind::Alias || node.is_repeated) && node.number < end) stand_ins[i] = node.object;
    if (node.kind != Kind::Container) continue;
    const Items items = arguments.items_among(stand_ins, i);
    if (!is_mutable(node)) {
      stand_ins[i] = make_container(node.object.type(), items);
      continue;
    }
    if (i < end) containers_.emplace_back(node.object, items_of(node.object));
    refill(stand_ins[i], items);
  }
}

InstalledState::~InstalledState() {
  for (auto& [object, array] : arrays_) std::swap(*nb::inst_ptr<Array>(object), array);
  for (const auto& [container, items] : containers_) {
    try {
      refill(container, items);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(container);
    }
  }
}

bool has_untraced_arrays(nb::handle state) {
  bool has_any = false;
  map_leaves(state, [&](nb::handle leaf) {
    has_any |= as_array(leaf) != nullptr && !as_array(leaf)->is_traced();
    return nb::borrow(leaf);
  });
  return has_any;
}

}  // namespace samebits::python
