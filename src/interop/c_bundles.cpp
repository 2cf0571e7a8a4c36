// The C API's loaded files.

#include <cstddef>

#include "core/overloaded.h"
#include "interop/boundary.h"
#include "samebits/bundle.h"

using namespace samebits;
using namespace samebits::interop;

struct samebits_bundle {
  Bundle bundle;
};

namespace {

Tree tree_of(const Value& value) {
  const Overloaded convert{
      [](std::monostate) { return Tree(); },
      [](const Value::List& list) {
        std::vector<Tree> items(list.size());
        std::ranges::transform(list, items.begin(), tree_of);
        return Tree::list(std::move(items));
      },
      [](const Value::Dict& dict) {
        std::vector<std::pair<std::string, Tree>> pairs;
        for (const Value& item : dict.items) pairs.emplace_back(dict.keys[pairs.size()], tree_of(item));
        return Tree::dict(std::move(pairs));
      },
      [](const auto& leaf) { return Tree(leaf); },
  };
  return std::visit(convert, value.held);
}

Value value_of(const Tree& tree) {
  switch (tree.kind()) {
    case Tree::Kind::None: return {};
    case Tree::Kind::Array: return {tree.array()};
    case Tree::Kind::Weights: return {tree.weights()};
    case Tree::Kind::Number: return {tree.number()};
    case Tree::Kind::Text: return {tree.text()};
    default: break;
  }
  Value::List items;
  items.reserve(tree.items().size());
  for (const Tree& item : tree.items()) items.push_back(value_of(item));
  if (tree.kind() != Tree::Kind::Dict) return {std::move(items)};
  return {Value::Dict{{tree.keys().begin(), tree.keys().end()}, std::move(items)}};
}

const Bundle& bundle_from(const samebits_bundle* handle) { return given(handle, "the bundle").bundle; }

LoadedFunction function_of(const samebits_bundle* handle, const char* name) {
  return bundle_from(handle).function(name != nullptr ? std::optional<std::string_view>(name) : std::nullopt);
}

}  // namespace

samebits_status samebits_load(const char* path, const samebits_load_options* options,
                              samebits_bundle** bundle) {
  return give(bundle, [&] {
    const samebits_load_options chosen =
        options != nullptr
            ? options_of_caller(*options, sizeof(samebits_load_options), "samebits_load_options")
            : samebits_load_options{};
    return new samebits_bundle{
        Bundle::load(&given(path, "the path"),
                     {chosen.device != nullptr ? chosen.device : "", chosen.run_native_code, chosen.copies})};
  });
}

void samebits_release_bundle(samebits_bundle* bundle) { delete bundle; }

samebits_status samebits_describe(const char* path, Value** text) {
  return give_value(text, [&] { return Bundle::describe(&given(path, "the path")); });
}

samebits_status samebits_bundle_names(const samebits_bundle* bundle, Value** names) {
  return give_value(names, [&] { return to_list(bundle_from(bundle).names()); });
}

samebits_status samebits_bundle_metadata(const samebits_bundle* bundle, Value** metadata) {
  return give_value(metadata, [&] {
    Value::Dict dict;
    for (const auto& [key, text] : bundle_from(bundle).metadata()) {
      dict.keys.push_back(key);
      dict.items.push_back({text});
    }
    return dict;
  });
}

samebits_status samebits_bundle_call(const samebits_bundle* bundle, const char* function,
                                     const Value* arguments, const Value* named, Value** result) {
  return give_value(result, [&] {
    std::vector<Tree> trees;
    if (arguments != nullptr)
      std::ranges::transform(held<Value::List>(arguments), std::back_inserter(trees), tree_of);
    if (named == nullptr) return value_of(function_of(bundle, function).call(trees));
    const auto& [keys, items] = held<Value::Dict>(named);
    std::ranges::transform(items, std::back_inserter(trees), tree_of);
    return value_of(function_of(bundle, function).call(trees, keys));
  });
}

samebits_status samebits_bundle_prepare(const samebits_bundle* bundle, const char* function) {
  return guarded([&] { function_of(bundle, function).prepare(); });
}

samebits_status samebits_bundle_stats(const samebits_bundle* bundle, const char* function,
                                      samebits_stats* stats) {
  return guarded([&] { give_stats(function_of(bundle, function).stats(), stats); });
}
