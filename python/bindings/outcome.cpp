#include "outcome.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "assignment.h"
#include "convert.h"
#include "messages.h"
#include "symbol.h"

namespace samebits::python {
namespace {

using Step = Outcome::Step;
using NodeKind = Arguments::Node::Kind;

nb::object copy_of(nb::handle object) {
  if (nb::object copy = with_own_arrays(object); copy.is_valid()) return copy;
  return nb::module_::import_("copy").attr("copy")(object);
}

/// For an object that only the outcome still holds, and so no other call would return.
bool needs_copying(nb::handle object) {
  if (Py_REFCNT(object.ptr()) > 1 || (is_hashable(object) && !is_plain_object(object))) return false;
  try {
    copy_of(object);
    return true;
  } catch (const nb::python_error&) {
    return false;
  }
}

class Recorder {
 public:
  Recorder(const Arguments& arguments, std::span<const nb::object> stand_ins, bool has_outputs,
           bool is_nested)
      : arguments_(arguments), stand_ins_(stand_ins), has_outputs_(has_outputs), is_nested_(is_nested) {
    outcome_->objects = share(objects_);
    for (std::size_t i = 0; i < stand_ins.size(); ++i) nodes_.emplace(stand_ins[i].ptr(), i);
  }

  void add_result(nb::handle result) { outcome_->result = add(result); }

  /// The keys that lead to each array so far.
  [[nodiscard]] const nb::list& paths() const { return paths_; }

  void add_changes() {
    is_in_argument_ = true;
    const std::size_t results = arrays_.size();
    const std::size_t steps = outcome_->steps.size();
    for (std::size_t node = 0; node < stand_ins_.size(); ++node) {
      if (was_assigned(stand_ins_[node])) add(stand_ins_[node]);
      if (arguments_.nodes[node].kind == NodeKind::Container && is_changed(node))
        push({Step::Kind::Refill, node, {}, add_items(stand_ins_[node])});
      if (!has_outputs_ || arrays_.size() == results) continue;
      lost_change_ = node;
      arrays_.erase(arrays_.begin() + static_cast<std::ptrdiff_t>(results), arrays_.end());
      outcome_->steps.resize(steps);
      return;
    }
  }

  /// Puts array `order[i]` in place i.
  void reorder(const std::vector<std::size_t>& order) {
    std::vector<Array> arrays;
    arrays.reserve(order.size());
    std::vector<std::size_t> places(order.size());
    for (const std::size_t number : order) {
      places[number] = arrays.size();
      arrays.push_back(arrays_[number]);
    }
    arrays_ = std::move(arrays);
    for (Step& step : outcome_->steps) {
      if (step.kind == Step::Kind::Array || step.kind == Step::Kind::Weights)
        step.number = places[step.number];
    }
  }

  Recorded finish() {
    for (Step& step : outcome_->steps) {
      if (step.kind == Step::Kind::Constant && !is_nested_ && needs_copying(step.object))
        step.kind = Step::Kind::Copy;
      if (step.kind == Step::Kind::Assign) outcome_->assigned.push_back(step.number);
    }
    outcome_->has_outputs = has_outputs_;
    return {std::move(outcome_), std::move(arrays_), lost_change_};
  }

 private:
  [[nodiscard]] bool is_changed(std::size_t node) const {
    const auto is_same = [](const Item& a, const Item& b) {
      return a.value.is(b.value) &&
             (a.key.is(b.key) || (a.key.type().is(b.key.type()) && a.key.equal(b.key)));
    };
    return !std::ranges::equal(items_of(stand_ins_[node]), arguments_.items_among(stand_ins_, node), is_same);
  }

  std::size_t push(Step step) {
    outcome_->steps.push_back(std::move(step));
    return outcome_->steps.size() - 1;
  }

  nb::handle keep(nb::handle object) {
    objects_.append(object);
    return object;
  }

  std::size_t add_array(const Array& array) {
    arrays_.push_back(array);
    paths_.append(checked(PyList_AsTuple(path_.ptr())));
    return arrays_.size() - 1;
  }

  std::vector<Step::Item> add_items(nb::handle container) {
    const Nested nested;
    std::vector<Step::Item> items;
    for (const auto& [key, value] : items_of(container)) {
      const nb::handle kept = key.is_valid() ? keep(concrete(key)) : nb::handle();
      if (kept.is_valid()) path_.append(kept);
      items.push_back({kept, add(value)});
      if (kept.is_valid()) path_.attr("pop")();
    }
    return items;
  }

  /// An array that is returned twice is two results, since each may be donated or need an output.
  std::size_t add(nb::handle object) {
    const bool repeats =
        !is_in_argument_ && (as_array(object) != nullptr || (has_outputs_ && is_container(object)));
    if (const auto known = steps_.find(object.ptr()); known != steps_.end() && !repeats) return known->second;
    const auto node = nodes_.find(object.ptr());
    return steps_[object.ptr()] = node == nodes_.end() ? add_new(object) : add_stand_in(object, node->second);
  }

  std::size_t add_stand_in(nb::handle object, std::size_t node) {
    if (was_assigned(object)) return push({Step::Kind::Assign, node, {}, {{{}, add_new(object)}}});
    const NodeKind kind = arguments_.nodes[node].kind;
    const bool is_mutable = kind == NodeKind::Container && !PyTuple_Check(object.ptr());
    const bool is_the_callers = kind == NodeKind::Static || is_mutable || is_in_argument_;
    if (!is_the_callers) return add_new(object);
    // The arrays inside are results all the same: that keeps a donated one from being overwritten.
    if (kind == NodeKind::Container) {
      const bool was_in_argument = std::exchange(is_in_argument_, !has_outputs_ || is_in_argument_);
      add_items(object);
      is_in_argument_ = was_in_argument;
    } else if (const Array* array = as_array(object); array != nullptr && !has_outputs_) {
      add_array(*array);
    }
    return push({Step::Kind::Argument, node});
  }

  std::size_t add_new(nb::handle object) {
    if (const Array* array = as_array(object)) return push({Step::Kind::Array, add_array(*array)});
    if (const Quantized* weights = as_quantized(object)) {
      std::vector<Operand> parts;
      std::string unused;
      detail::append_parts(*weights, parts, unused);
      const std::size_t first = arrays_.size();
      for (const Operand& part : parts) add_array(part.array());
      return push({Step::Kind::Weights, first, keep(object)});
    }
    if (const Symbol* symbol = as_symbol(object); symbol != nullptr && !is_nested_) {
      outcome_->formulas.push_back(detail::formula_of(symbol->scalar));
      return push({Step::Kind::Number, outcome_->formulas.size() - 1});
    }
    const bool is_builtin = is_container(object) && !is_plain_object(object);
    if (!is_builtin && (is_nested_ || !nb::cast<bool>(holds_traced_(object))))
      return push({Step::Kind::Constant, 0, keep(object)});
    if (!is_builtin && !is_plain_object(object)) {
      throw TraceError(std::string("it returns a ") + nb::inst_name(object).c_str() +
                       " that holds traced values; put them in a tuple, a list, a dict or a dataclass");
    }
    return push({Step::Kind::Container, 0, keep(object.type()), add_items(object)});
  }

  const Arguments& arguments_;
  std::span<const nb::object> stand_ins_;
  bool has_outputs_;
  bool is_nested_;
  bool is_in_argument_ = false;
  nb::object holds_traced_ = tracing_support("holds_traced_values");
  std::unordered_map<PyObject*, std::size_t> nodes_;  // by stand-in
  std::unordered_map<PyObject*, std::size_t> steps_;
  nb::list path_;
  nb::list paths_;

  std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  nb::list objects_;
  std::vector<Array> arrays_;
  std::optional<std::size_t> lost_change_;
};

void collect_paths(nb::handle tree, const nb::object& path, nb::list& paths) {
  if (!is_container(tree)) {
    if (!tree.is_none()) paths.append(path);
    return;
  }
  for (const auto& [key, value] : items_of(tree))
    collect_paths(value, key.is_valid() ? path + nb::make_tuple(key) : path, paths);
}

}  // namespace

Recorded record_outcome(nb::object result, const Arguments& arguments, std::span<const nb::object> stand_ins,
                        nb::handle outputs, bool is_nested) {
  Recorder recorder(arguments, stand_ins, outputs.is_valid(), is_nested);
  recorder.add_result(result);
  std::vector<std::size_t> order;
  if (outputs.is_valid()) {
    nb::list paths;
    collect_paths(outputs, nb::tuple(), paths);
    for (const nb::handle number : tracing_support("match_outputs")(paths, recorder.paths()))
      order.push_back(nb::cast<std::size_t>(number));
  }
  recorder.add_changes();
  if (outputs.is_valid()) recorder.reorder(order);
  result.reset();  // so that what the function made is now held by the outcome alone
  return recorder.finish();
}

nb::object Outcome::replay(const Arguments& arguments, std::vector<Array> results) const {
  if (steps.size() == 1 && steps[0].kind == Step::Kind::Array) return nb::cast(std::move(results[0]));
  std::vector<nb::object> made;
  made.reserve(steps.size());
  const auto items_of_step = [&](const Step& step) {
    Items items;
    items.reserve(step.items.size());
    for (const auto& [key, value] : step.items) items.push_back({nb::borrow(key), made[value]});
    return items;
  };
  const auto make = [&](const Step& step) -> nb::object {
    switch (step.kind) {
      case Step::Kind::Array: return nb::cast(std::move(results[step.number]));
      case Step::Kind::Weights: {
        const std::vector<Operand> parts(results.begin() + static_cast<std::ptrdiff_t>(step.number),
                                         results.end());
        std::span<const Operand> rest = parts;
        return nb::cast(detail::take_parts(*as_quantized(step.object), rest));
      }
      case Step::Kind::Number: return concrete(formulas[step.number](arguments.operands));
      case Step::Kind::Argument: return arguments.nodes[step.number].object;
      case Step::Kind::Constant: return nb::borrow(step.object);
      case Step::Kind::Copy: return copy_of(step.object);
      case Step::Kind::Container: return make_container(step.object, items_of_step(step));
      case Step::Kind::Assign: {
        const Array& array = *as_array(made[step.items[0].step]);
        assign(arguments.nodes[step.number].object,
               has_outputs ? without_gil([&] { return array.copy(); }) : array);
        return arguments.nodes[step.number].object;
      }
      case Step::Kind::Refill: refill(arguments.nodes[step.number].object, items_of_step(step)); break;
    }
    return {};
  };
  for (const Step& step : steps) made.push_back(make(step));
  return made[result];
}

}  // namespace samebits::python
