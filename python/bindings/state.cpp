#include "state.h"

#include <algorithm>

#include "convert.h"

namespace samebits::python {
namespace {

thread_local std::vector<nb::handle> declared_states;
thread_local FrozenState* innermost_frozen = nullptr;

/// A registered class may wrap its children in a new container whenever it is flattened.
bool holds(nb::handle container, const Items& items) {
  return std::ranges::equal(items_of(container), items, [](const Item& now, const Item& before) {
    return now.value.is(before.value) || (is_container(now.value) && is_container(before.value) &&
                                          holds(now.value, items_of(before.value)));
  });
}

void put_back(const std::vector<std::pair<nb::object, Items>>& containers, bool only_changed) {
  for (const auto& [container, items] : containers) {
    try {
      if (!PyTuple_Check(container.ptr()) && !(only_changed && holds(container, items)))
        refill(container, items);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(container);
    }
  }
}

}  // namespace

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
  put_back(containers_, /*only_changed=*/false);
}

DeclaredState::DeclaredState(nb::handle state) {
  if (innermost_frozen != nullptr) innermost_frozen->add(state);
  declared_states.push_back(state);
}

DeclaredState::~DeclaredState() { declared_states.pop_back(); }

FrozenState::FrozenState() : outer_(innermost_frozen) {
  for (const nb::handle state : declared_states) add(state);
  innermost_frozen = this;
}

FrozenState::~FrozenState() {
  innermost_frozen = outer_;
  std::ranges::reverse(containers_);  // of two records of one container, the earlier must win
  put_back(containers_, /*only_changed=*/true);
}

void FrozenState::add(nb::handle tree) {
  if (!is_container(tree)) return;
  const Nested nested;
  const Items items = items_of(tree);
  containers_.emplace_back(nb::borrow(tree), items);
  for (const Item& item : items) add(item.value);
}

void FrozenState::refuse_changes() const {
  if (std::ranges::all_of(containers_, [](const auto& each) { return holds(each.first, each.second); }))
    return;
  throw TraceError(
      "a transformed function or a loop's body changes declared state; change it outside, or return or carry "
      "the new values");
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
