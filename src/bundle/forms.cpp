#include "bundle/forms.h"

#include <algorithm>
#include <map>
#include <set>

#include "trace/trace.h"

namespace samebits::bundle {
namespace {

using stored::Form;
using stored::SymbolKind;
using symbolic::Expr;
using symbolic::Number;
using Kind = Tree::Kind;

bool is_container(Kind kind) { return kind >= Kind::Tuple; }
bool is_boolean(const Tree& tree) {
  return tree.kind() == Kind::Number && tree.number().kind() == Scalar::Kind::Bool;
}

/// All but the items, and what a leaf holds that can change.
Form outline_of(const Tree& tree) {
  Form form{.kind = tree.kind(), .keys = {tree.keys().begin(), tree.keys().end()}};
  if (tree.kind() == Kind::Text) form.text = tree.text();
  if (is_boolean(tree)) form.boolean = tree.number().value() != 0;
  return form;
}

class Describer {
 public:
  Describer(Example& example, const ExportOptions& options)
      : example_(example), options_(options), donated_(options.donate.begin(), options.donate.end()) {
    for (const Bounds& bounds : options.bounds) {
      if (bounds.low > bounds.high || bounds.places.empty())
        fail<ValueError>("the bounds from ", bounds.low, " to ", bounds.high,
                         " hold no value, or are for no argument");
      for (const Bounds::Place& place : bounds.places)
        places_.emplace(place.argument, std::pair(place.axis, example.overload.bounds.size()));
      example.overload.bounds.push_back({bounds.low, bounds.high});
    }
  }

  Form describe(const Tree& tree) {
    Form form = outline_of(tree);
    for (const Tree& item : tree.items()) form.items.push_back(describe(item));
    if (is_container(tree.kind())) return form;

    if (tree.kind() == Kind::Array) {
      form = describe_array(tree.array(), options_.shapeless, take_bounds(tree.array().ndim()));
      form.is_donated = donated_.erase(leaf_) > 0;
    } else if (tree.kind() == Kind::Weights) {
      std::vector<Operand> parts;
      detail::append_parts(tree.weights(), parts, form.text);
      for (const Operand& part : parts) form.items.push_back(describe_array(part.array(), false, {}));
    } else if (tree.kind() == Kind::Number && !form.boolean) {
      form.formula = describe_number(tree.number());
    }
    ++leaf_;
    return form;
  }

  void finish() const {
    if (!places_.empty())
      fail<ValueError>("leaf ", places_.begin()->first, " has bounds, but is no array or integer");
    if (!donated_.empty()) fail<ValueError>("leaf ", *donated_.begin(), " is donated, but is no array");
  }

 private:
  /// The number of its bounds, for each axis that has some. An integer has the axis 0.
  using BoundsByAxis = std::map<int, std::size_t>;

  BoundsByAxis take_bounds(std::optional<int> rank) {
    BoundsByAxis all;
    for (auto place = places_.extract(leaf_); place; place = places_.extract(leaf_)) {
      const auto [axis, number] = place.mapped();
      if (axis.has_value() != rank.has_value())
        fail<TypeError>("the bounds for leaf ", leaf_, rank ? " need an axis" : " cannot have an axis");
      if (axis && rank && (*axis < -*rank || *axis >= *rank))
        fail<ShapeError>("bounds are given for axis ", *axis, " of an array of rank ", *rank);
      if (!all.emplace(axis && rank ? (*axis + *rank) % *rank : 0, number).second)
        fail<ValueError>("leaf ", leaf_, " has bounds twice");
    }
    return all;
  }

  int add_symbol(SymbolKind kind, const BoundsByAxis& bounds, int axis) {
    const auto id = static_cast<int>(example_.overload.symbols.size());
    example_.overload.symbols.push_back(kind);
    if (bounds.contains(axis)) example_.overload.bounds[bounds.at(axis)].symbols.push_back(id);
    return id;
  }

  Form describe_array(const Array& array, bool is_free, const BoundsByAxis& bounds) {
    Form form{.kind = Kind::Array, .dtype = array.dtype()};
    for (int axis = 0; axis < array.ndim(); ++axis) {
      form.shape.push_back(is_free || bounds.contains(axis)
                               ? Expr::size_symbol(add_symbol(SymbolKind::Size, bounds, axis))
                               : array.shape(axis).value());
    }
    example_.operands.emplace_back(array);
    return form;
  }

  Number describe_number(const Scalar& number) {
    example_.operands.emplace_back(number);
    if (number.kind() == Scalar::Kind::Real) return Number::real_symbol(add_symbol(SymbolKind::Real, {}, 0));
    std::ignore = number.to_dim();  // refuses one beyond int64
    return Expr::integer_symbol(add_symbol(SymbolKind::Integer, take_bounds(std::nullopt), 0));
  }

  Example& example_;
  const ExportOptions& options_;
  std::set<int> donated_;
  std::multimap<int, std::pair<std::optional<int>, std::size_t>> places_;
  int leaf_ = 0;
};

std::string shown(const Tree& leaf) {
  if (leaf.kind() == Kind::Text) return cat('\'', leaf.text(), '\'');
  if (is_boolean(leaf)) return leaf.number().value() != 0 ? "true" : "false";
  return leaf.kind() == Kind::Number ? to_string(leaf.number()) : to_string(leaf.kind());
}

using Path = std::function<std::string()>;

void match_items(const Form& form, const Tree& given, const Path& path, std::vector<Operand>& operands) {
  const bool has_keys = given.kind() == Kind::Dict;
  if (!is_container(given.kind()) || (has_keys && form.kind != Kind::Dict))
    fail<TypeError>(path(), " must be ", form.kind, ", but is ", shown(given));
  if (given.items().size() != form.items.size())
    fail<TypeError>(path(), " must have ", form.items.size(), " items, but has ", given.items().size());
  if (has_keys && !std::ranges::equal(given.keys(), form.keys)) {
    const std::set<std::string_view> keys(given.keys().begin(), given.keys().end());
    for (const std::string& key : form.keys) {
      if (!keys.contains(key)) fail<TypeError>(path(), " lacks the key '", key, "'");
    }
    // The function may have gone through them in order.
    fail<TypeError>(path(), " must have its keys in the order ", join(form.keys));
  }
  for (std::size_t i = 0; i < form.items.size(); ++i) {
    const auto item_path = [&] { return stored::path_of_item(form, i, path()); };
    match(form.items[i], given[i], std::cref(item_path), operands);
  }
}

void match_array(const Form& form, const Array& array, const Path& path, std::vector<Operand>& operands) {
  if (array.dtype() != form.dtype)
    fail<TypeError>(path(), " must be of ", form.dtype, ", but is of ", array.dtype());
  if (array.ndim() != std::ssize(form.shape))
    fail<ShapeError>(path(), " must have ", form.shape.size(), " axes, but has shape ", array.shape());
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (const auto size = form.shape[axis].constant(); size && array.shape(axis) != *size)
      fail<ShapeError>(path(), ".shape[", axis, "] must be ", *size, ", but is ", array.shape(axis));
  }
  operands.emplace_back(array);
}

void match_number(const Form& form, const Tree& given, const Path& path, std::vector<Operand>& operands) {
  if (form.boolean) {
    if (!is_boolean(given) || (given.number().value() != 0) != *form.boolean)
      fail<ValueError>(path(), " was exported as ", shown(*form.boolean), ", but is ", shown(given));
    return;
  }
  // An integer does not stand for a real, since it may give another dtype, and so other bits.
  const bool is_real = form.formula.value().integer() == nullptr;
  if (given.number().kind() != (is_real ? Scalar::Kind::Real : Scalar::Kind::Integer))
    fail<TypeError>(path(), " must be ", is_real ? "a real number, such as 1.0" : "an integer", ", but is ",
                    shown(given));
  operands.emplace_back(is_real ? given.number() : given.number().to_dim());
}

}  // namespace

Tree container_like(Kind kind, std::span<const std::string> keys, std::vector<Tree> items) {
  if (kind != Kind::Dict)
    return kind == Kind::Tuple ? Tree::tuple(std::move(items)) : Tree::list(std::move(items));
  std::vector<std::pair<std::string, Tree>> pairs;
  pairs.reserve(items.size());
  for (Tree& item : items) pairs.emplace_back(keys[pairs.size()], std::move(item));
  return Tree::dict(std::move(pairs));
}

Example::Example(const std::string& name, const Tree& arguments, const ExportOptions& options)
    : overload{.name = name, .keyword_only = options.keyword_only} {
  if (arguments.kind() != Kind::Dict)
    fail<TypeError>("the example must be a dict of arguments, not ", arguments.kind());
  if (options.keyword_only < 0 || options.keyword_only > std::ssize(arguments.items()))
    fail<ValueError>(options.keyword_only, " of ", arguments.items().size(),
                     " parameters cannot be keyword-only");
  Describer describer(*this, options);
  overload.arguments = describer.describe(arguments);
  describer.finish();
}

Tree with_operands(const Tree& example, std::span<const Operand>& rest) {
  const auto next = [&]() -> const Operand& { return std::exchange(rest, rest.subspan(1)).front(); };
  if (example.kind() == Kind::Array) return next().array();
  if (example.kind() == Kind::Weights) return detail::take_parts(example.weights(), rest);
  if (example.kind() == Kind::Number && !is_boolean(example)) return next().scalar();
  if (!is_container(example.kind())) return example;
  std::vector<Tree> items;
  for (const Tree& item : example.items()) items.push_back(with_operands(item, rest));
  return container_like(example.kind(), example.keys(), std::move(items));
}

Form form_of_results(const Tree& results, std::vector<Array>& arrays) {
  Form form = outline_of(results);
  for (const Tree& item : results.items()) form.items.push_back(form_of_results(item, arrays));
  if (results.kind() == Kind::Weights)
    fail<TypeError>("an exported function cannot return quantised weights");
  if (results.kind() == Kind::Array) {
    form.dtype = arrays.emplace_back(results.array()).dtype();
    form.shape = trace::exprs_of(results.array().shape());
  } else if (results.kind() == Kind::Number && !form.boolean) {
    const Scalar& number = results.number();
    form.formula =
        number.kind() == Scalar::Kind::Real ? trace::number_of(number) : trace::expr_of(number.to_dim());
  }
  return form;
}

Tree results_of(const Form& form, std::span<const Array>& arrays, std::span<const Number> symbols) {
  if (form.kind == Kind::Array) return std::exchange(arrays, arrays.subspan(1)).front();
  if (form.kind == Kind::Text) return form.text;
  if (form.boolean) return *form.boolean;
  if (form.formula) return trace::scalar_of(form.formula->substitute(symbols));
  if (!is_container(form.kind)) return {};
  std::vector<Tree> items;
  items.reserve(form.items.size());
  for (const Form& item : form.items) items.push_back(results_of(item, arrays, symbols));
  return container_like(form.kind, form.keys, std::move(items));
}

void match(const Form& form, const Tree& given, const Path& path, std::vector<Operand>& operands) {
  if (is_container(form.kind)) return match_items(form, given, path, operands);
  if (given.kind() != form.kind) fail<TypeError>(path(), " must be ", form.kind, ", but is ", shown(given));
  if (form.kind == Kind::Array) return match_array(form, given.array(), path, operands);
  if (form.kind == Kind::Number) return match_number(form, given, path, operands);
  if (form.kind == Kind::Text && given.text() != form.text)
    fail<ValueError>(path(), " was exported as ", shown(form.text), ", but is ", shown(given));
  if (form.kind != Kind::Weights) return;
  std::vector<Operand> parts;
  std::string spelling;
  detail::append_parts(given.weights(), parts, spelling);
  if (spelling != form.text)
    fail<TypeError>(path(), " must be weights of ", form.text, ", but is of ", spelling);
  for (std::size_t i = 0; i < parts.size(); ++i) match_array(form.items[i], parts[i].array(), path, operands);
}

}  // namespace samebits::bundle
