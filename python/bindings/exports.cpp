// Exporting and loading: between Python's objects and the library's trees.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_map>

#include "assignment.h"
#include "convert.h"
#include "function.h"
#include "messages.h"
#include "module.h"
#include "samebits/bundle.h"
#include "symbol.h"

namespace samebits::python {
namespace {

using Kind = Tree::Kind;

std::string utf8_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

/// A frozen dataclass too, which `compile` would take as one static value.
bool has_items(nb::handle object) {
  return is_container(object) ||
         (is_plain_object(object) && nb::hasattr(object.type(), "__dataclass_fields__"));
}

bool is_marker(nb::handle object, const char* type) {
  return is_plain_object(object) &&
         nb::isinstance(object, nb::module_::import_("samebits._bounds").attr(type));
}

bool is_text_or_number_subclass(nb::handle object) {
  PyObject* pointer = object.ptr();
  return (PyUnicode_Check(pointer) && !PyUnicode_CheckExact(pointer)) ||
         (PyLong_Check(pointer) && !PyLong_CheckExact(pointer) && !PyBool_Check(pointer));
}

class TreeMaker {
 public:
  /// With `options`, it takes Bounds and Varying, and notes there where they stand.
  explicit TreeMaker(ExportOptions* options = nullptr) : options_(options) {}

  static Tree of_results(nb::handle results) {
    TreeMaker maker;
    maker.names_fields_ = false;
    return maker.make(results);
  }

  Tree make(nb::handle object) {
    if (const Array* array = as_array(object)) return leaf(*array);
    if (has_items(object)) return container(object);
    if (object.is_none()) return leaf({});
    // The function would be traced with the plain value, and might take another branch.
    if (options_ != nullptr && is_text_or_number_subclass(object))
      refuse(object, "a plain str or int, which is all that a file can hold of it");
    if (PyUnicode_Check(object.ptr())) return leaf(utf8_of(object));
    if (const Quantized* weights = as_quantized(object)) return leaf(*weights);
    if (options_ != nullptr && is_marker(object, "Bounds")) {
      bounds_of(object).places.push_back({leaves_});
      return make(nb::object(object.attr("low")));
    }
    if (options_ != nullptr && is_marker(object, "Varying")) {
      const nb::object outer = std::exchange(axes_, object.attr("axes"));
      Tree tree = make(nb::object(object.attr("example")));
      axes_ = outer;
      return tree;
    }
    const std::optional<Operand> operand = as_operand(object);
    if (!operand)
      refuse(object, "what a file can hold: arrays, weights, numbers, strings, None, or containers of them");
    return operand->is_array() ? leaf(operand->array()) : leaf(operand->scalar());
  }

  bool donates = false;

 private:
  Tree leaf(Tree tree) {
    if (donates && tree.kind() == Kind::Array) options_->donate.push_back(leaves_);
    if (axes_.is_valid()) {
      if (tree.kind() != Kind::Array) throw TypeError("the example of a Varying must hold only arrays");
      for (const auto [axis, bounds] : nb::cast<nb::dict>(axes_))
        bounds_of(bounds).places.push_back({leaves_, from_python<int>(axis)});
    }
    ++leaves_;
    return tree;
  }

  Tree container(nb::handle object) {
    const Nested nested;
    const Items items = items_of(object);
    if (PyDict_Check(object.ptr()) || is_plain_object(object)) {
      std::vector<std::pair<std::string, Tree>> pairs;
      for (const auto& [key, value] : items) {
        if (!key.is_valid() || !PyUnicode_Check(key.ptr()))
          refuse(object, "a container whose keys are strings");
        pairs.emplace_back(utf8_of(key), make(value));
      }
      return Tree::dict(std::move(pairs));
    }
    if (names_fields_ && PyTuple_Check(object.ptr()) && nb::hasattr(object, "_fields")) {
      std::vector<std::pair<std::string, Tree>> pairs;
      for (const nb::handle field : object.attr("_fields"))
        pairs.emplace_back(utf8_of(field), make(items.at(pairs.size()).value));
      return Tree::dict(std::move(pairs));
    }
    std::vector<Tree> trees;
    for (const auto& [key, value] : items) {
      // The auxiliary data of a registered class must be the same in every call, and so goes as text.
      if (key.is_valid() && !nb::cast<bool>(tracing_support("is_plain_data")(key)))
        refuse(key, "auxiliary data that a file can hold: numbers, strings, None, or tuples of them");
      trees.push_back(make(key.is_valid() ? nb::object(nb::repr(key)) : value));
    }
    return PyList_Check(object.ptr()) ? Tree::list(std::move(trees)) : Tree::tuple(std::move(trees));
  }

  Bounds& bounds_of(nb::handle marker) {
    std::vector<Bounds>& all = options_->bounds;
    const auto [entry, is_new] = numbers_.try_emplace(marker.ptr(), all.size());
    if (is_new)
      all.push_back(
          {nb::cast<std::int64_t>(marker.attr("low")), nb::cast<std::int64_t>(marker.attr("high"))});
    return all[entry->second];
  }

  ExportOptions* options_;
  /// Whether a named tuple counts as a dict, so that a call cannot confuse its fields.
  bool names_fields_ = true;
  int leaves_ = 0;
  nb::object axes_;
  std::unordered_map<PyObject*, std::size_t> numbers_;
};

nb::object object_of(const Tree& tree) {
  switch (tree.kind()) {
    case Kind::None: return nb::none();
    case Kind::Array: return nb::cast(tree.array(), nb::rv_policy::copy);
    case Kind::Weights: return nb::cast(tree.weights(), nb::rv_policy::copy);
    case Kind::Number: return to_python(tree.number());
    case Kind::Text: return nb::str(tree.text().data(), tree.text().size());
    default: break;
  }
  Items items;
  for (const Tree& item : tree.items())
    items.push_back(
        {tree.keys().empty() ? nb::object() : object_of(tree.keys()[items.size()]), object_of(item)});
  PyTypeObject* type = tree.kind() == Kind::Dict   ? &PyDict_Type
                       : tree.kind() == Kind::List ? &PyList_Type
                                                   : &PyTuple_Type;
  return make_container(type, items);
}

/// The example's own classes around traced leaves.
class StandIns {
 public:
  nb::object make(nb::handle example, const Tree& traced) {
    if (is_marker(example, "Varying")) return make(nb::object(example.attr("example")), traced);
    if (!has_items(example)) return leaves_.emplace_back(object_of(traced));
    Items items = items_of(example);
    for (std::size_t i = 0; i < items.size(); ++i) items[i].value = make(items[i].value, traced[i]);
    nb::object made = make_container(example.type(), items);
    containers_.emplace_back(made, items_of(made));
    return made;
  }

  [[nodiscard]] bool were_changed() const {
    const auto is_changed = [](const auto& container) {
      return !std::ranges::equal(items_of(container.first), container.second,
                                 [](const Item& a, const Item& b) { return a.value.is(b.value); });
    };
    return std::ranges::any_of(leaves_, was_assigned) || std::ranges::any_of(containers_, is_changed);
  }

 private:
  std::vector<nb::object> leaves_;
  std::vector<std::pair<nb::object, Items>> containers_;
};

/// `function` takes the dict of arguments.
Tree trace(nb::handle function, nb::handle example, const Tree& traced) {
  const AcquiredGil gil;
  const AssignmentLog assignments;
  Tree results;
  try {
    StandIns stand_ins;
    results = TreeMaker::of_results(
        call_python(function, nb::make_tuple(stand_ins.make(example, traced)), nb::dict()));
    if (stand_ins.were_changed())
      throw TraceError("it changes one of its arguments, which a file cannot repeat; return the new values");
  } catch (const nb::python_error& error) {
    rethrow_refusal(error);
  }
  assignments.refuse_captured();
  return results;
}

void add(Exporter& exporter, const std::string& name, nb::handle function, const nb::dict& example,
         nb::handle donated, bool shapeless, int keyword_only) {
  ExportOptions options{.shapeless = shapeless, .keyword_only = keyword_only};
  TreeMaker maker(&options);
  std::vector<std::pair<std::string, Tree>> arguments;
  for (const auto [parameter, value] : example) {
    maker.donates = PySequence_Contains(donated.ptr(), parameter.ptr()) == 1;
    try {
      arguments.emplace_back(utf8_of(parameter), maker.make(value));
    } catch (const std::exception&) {
      rethrow_with_prefix(name + ": argument '" + printable(nb::str(parameter)) + "': ");
    }
  }
  try {
    const auto body = [&](const Tree& traced) { return trace(function, example, traced); };
    without_gil([&] { exporter.add(name, body, Tree::dict(std::move(arguments)), options); });
  } catch (const Refusal& refusal) {
    refusal.rethrow_nested();
  } catch (const std::exception&) {
    rethrow_with_prefix(name + ": ");
  }
}

nb::object call_loaded(const LoadedFunction& function, const nb::args& args, const nb::kwargs& kwargs) {
  std::vector<Tree> arguments;
  std::vector<std::string> names;
  try {
    for (const nb::handle argument : args) arguments.push_back(TreeMaker().make(argument));
    for (const auto [name, argument] : kwargs) {
      names.push_back(utf8_of(name));
      arguments.push_back(TreeMaker().make(argument));
    }
  } catch (const std::exception&) {
    rethrow_with_prefix(function.name() + ": ");
  }
  return object_of(without_gil([&] { return function.call(arguments, names); }));
}

}  // namespace

void bind_exports(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  nb::class_<Exporter>(module, "_Exporter")
      .def(nb::init<>())
      .def("add", add)
      .def("set_metadata", &Exporter::set_metadata)
      .def("write", &Exporter::write, released);
  nb::class_<LoadedFunction>(module, "_LoadedFunction")
      .def("__call__", call_loaded,
           nb::sig("def __call__(self, *args: object, **kwargs: object) -> typing.Any"))
      .def("prepare", &LoadedFunction::prepare, released)
      .def("stats", &LoadedFunction::stats)
      .def("name", &LoadedFunction::name);
  nb::class_<Bundle>(module, "_Bundle")
      .def_static(
          "load",
          [](const std::filesystem::path& path, const std::string& device, bool run_native_code) {
            return Bundle::load(path, {device, run_native_code});
          },
          released)
      .def("function", &Bundle::function, nb::arg().none())
      .def("names", &Bundle::names)
      .def("metadata", &Bundle::metadata)
      .def("device", &Bundle::device);
}

}  // namespace samebits::python
