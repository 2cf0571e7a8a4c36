#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "core/dtypes.h"
#include "core/fail.h"
#include "fuzz/generator.h"
#include "samebits/attention.h"
#include "samebits/ops.h"

namespace samebits::fuzz {
namespace {

/// Whatever views made `x`, attention then reads through them.
Array as_heads(const Array& x) { return reshape(x, {1, -1, x.shape(-2), x.shape(-1)}); }

struct Reducer {
  std::string_view name;
  Array (*apply)(const Array&, const Axes&, bool);
};

constexpr Reducer kSum{"sum", [](const Array& x, const Axes& axes, bool keep) { return sum(x, axes, keep); }};
constexpr Reducer kReducers[] = {
    kSum,
    kSum,
    kSum,
    kSum,
    {"prod", [](const Array& x, const Axes& axes, bool keep) { return prod(x, axes, keep); }},
    {"var", [](const Array& x, const Axes& axes, bool keep) { return var(x, axes, keep); }},
    {"max", max},
    {"max", max},
    {"min", min},
    {"mean", mean},
    {"any", any},
    {"all", all},
    {"count_nonzero", count_nonzero},
    {"logsumexp", logsumexp},
};

/// One index item, which may depend on the argument `k` and on the size of its axis.
struct Item {
  std::string text;
  std::function<Index(const Dim& k, const Dim& size)> make;
};

Item random_item(test::Random& random) {
  const int step = random.pick({1, 1, 1, -1, -1, 2, -2, 3});
  const int low = random.pick({0, 1, 1, 2, 4, -3});
  const int high = random.pick({-1, -1, -2, 5, 40, 1024});
  switch (random.between(0, 11)) {
    case 0: return {cat(low), [=](const Dim&, const Dim&) { return Dim(low); }};
    case 1: return {"k % n", [](const Dim& k, const Dim& size) { return size == 0 ? k : k % size; }};
    case 2: return {"k:k+2", [](const Dim& k, const Dim&) { return Slice{k, k + 2}; }};
    case 3: return {":n/2", [](const Dim&, const Dim& size) { return Slice{.stop = size / 2}; }};
    case 4: return {"n/2:", [](const Dim&, const Dim& size) { return Slice{.start = size / 2}; }};
    case 5:
    case 6: return {cat("::", step), [=](const Dim&, const Dim&) { return Slice{.step = step}; }};
    case 7:
    case 8: {
      const int start = step > 0 ? low : high;
      const int stop = step > 0 ? high : low;
      return {cat(start, ':', stop, ':', step),
              [=](const Dim&, const Dim&) { return Slice{start, stop, step}; }};
    }
    default: return {":", [](const Dim&, const Dim&) { return Slice{}; }};
  }
}

Shape merged_at(Shape shape, int axis) {
  if (axis + 1 >= std::ssize(shape)) return {-1};
  shape[axis] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  return shape;
}

Shape split_last(Shape shape, int factor, bool is_outer) {
  if (shape.empty()) return {1};
  shape.back() = shape.back() / factor;
  shape.insert(shape.end() - (is_outer ? 1 : 0), factor);
  return shape;
}

/// Any values as indices in [-size, size).
Array to_indices(const Array& values, const Dim& size, DType dtype) {
  const Array integers =
      astype(is_float(values.dtype()) ? astype(values, DType::Float32) * 100 : values, dtype);
  return integers % (2 * size) - size;
}

}  // namespace

void Generator::reduce(int x) {
  std::vector<int> axes{random_axis(x)};
  if (random_.percent(25)) {
    axes.resize(values_[x].ndim());
    std::iota(axes.begin(), axes.end(), 0);
    std::erase_if(axes, [&](int) { return random_.percent(30); });
  }
  const bool keep = random_.percent(70);
  const Reducer reducer = random_.pick(kReducers);
  const int reduced = add(cat(reducer.name, "($0, {", join(axes), keep ? "}, true)" : "})"), {x},
                          [=](const Scope& s) { return reducer.apply(s[0], axes, keep); });
  // What follows a reduction in a norm or a softmax.
  if (keep && random_.percent(45)) add("$0 - $1", {x, reduced}, [](const Scope& s) { return s[0] - s[1]; });
}

void Generator::along_rows(int x) {
  const int axis = random_axis(x);
  const auto call = [&](std::string_view name) { return cat(name, "($0, ", axis, ")"); };
  switch (random_.between(0, 8)) {
    case 0: add(call("softmax"), {x}, [=](const Scope& s) { return softmax(s[0], axis); }); break;
    case 1: add(call("log_softmax"), {x}, [=](const Scope& s) { return log_softmax(s[0], axis); }); break;
    case 2: add(call("argmax"), {x}, [=](const Scope& s) { return argmax(s[0], axis); }); break;
    case 3: add("argmin($0, {}, true)", {x}, [](const Scope& s) { return argmin(s[0], {}, true); }); break;
    case 4:
      if (values_[x].size() * values_[x].shape(-2) > 200'000) fail<ValueError>("too slow for the reference");
      add("matmul($0, matrix_transpose($1))", {x, partner(x, true)},
          [](const Scope& s) { return matmul(s[0], matrix_transpose(s[1])); });
      break;
    case 5: {
      if (values_[x].size() * values_[x].shape(-2) > 200'000) fail<ValueError>("too slow for the reference");
      const AttentionOptions options{.causal = random_.percent(50), .start = random_.between(0, 127)};
      const std::string text =
          cat("attention(as_heads($0), as_heads($1), as_heads($0), {.causal = ", options.causal,
              ", .start = ", options.start.scalar(), "})");
      add(text, {x, partner(x, true)},
          [=](const Scope& s) { return attention(as_heads(s[0]), as_heads(s[1]), as_heads(s[0]), options); });
      break;
    }
    default: add(call("cumulative_sum"), {x}, [=](const Scope& s) { return cumulative_sum(s[0], axis); });
  }
}

void Generator::rearrange(int x) {
  const int axis = random_axis(x);
  const int small = random_.between(2, 4);
  const bool is_outer = random_.percent(50);
  std::vector<int> order;
  for (int i = 0; i < values_[x].ndim(); ++i) order.insert(order.begin() + random_.between(0, i), i);
  switch (random_.between(0, 9)) {
    case 0: add(cat("flip($0, ", axis, ")"), {x}, [=](const Scope& s) { return flip(s[0], axis); }); break;
    case 1:
      add(cat("roll($0, k - 2, ", axis, ")"), {x},
          [=](const Scope& s) { return roll(s[0], s.k.to_dim() - 2, axis); });
      break;
    case 2:
      add(cat("expand_dims($0, ", axis, ")"), {x}, [=](const Scope& s) { return expand_dims(s[0], axis); });
      break;
    case 3:
      add("reshape($0, its shape reversed)", {x},
          [](const Scope& s) { return reshape(s[0], {s[0].shape().rbegin(), s[0].shape().rend()}); });
      break;
    case 4:
    case 5:
      add(cat("reshape($0, merging axis ", std::max(axis, 0), " with the next)"), {x},
          [=](const Scope& s) { return reshape(s[0], merged_at(s[0].shape(), std::max(axis, 0))); });
      break;
    case 6:
      add(cat("reshape($0, splitting the last axis into ",
              is_outer ? cat('(', small, ", -1))") : cat("(-1, ", small, "))")),
          {x}, [=](const Scope& s) { return reshape(s[0], split_last(s[0].shape(), small, is_outer)); });
      break;
    default:
      add(cat("permute_dims($0, {", join(order), "})"), {x},
          [=](const Scope& s) { return permute_dims(s[0], order); });
  }
}

void Generator::enlarge(int x) {
  const int axis = random_axis(x);
  const int count = random_.between(2, 3);
  switch (random_.between(0, 4)) {
    case 0:
      add(cat("repeat($0, ", count, ", ", axis, ")"), {x},
          [=](const Scope& s) { return repeat(s[0], count, axis); });
      break;
    case 1:
      add(cat("tile($0, {", count, "})"), {x}, [=](const Scope& s) { return tile(s[0], {count}); });
      break;
    case 2:
      add("broadcast_arrays({$0, $1})[0]", {x, partner(x)},
          [](const Scope& s) { return broadcast_arrays(s.operands)[0]; });
      break;
    case 3: add("pad($0, {{1, 0}})", {x}, [](const Scope& s) { return pad(s[0], {{1, 0}}); }); break;
    default:
      add(cat("pad($0, {", count, ", k} along axis ", axis, ", 1)"), {x}, [=](const Scope& s) {
        if (axis >= s[0].ndim() || s[0].ndim() == 0) fail<ShapeError>("no such axis");
        std::vector<Padding> widths(s[0].ndim());
        (axis < 0 ? widths.back() : widths[axis]) = Padding{count, s.k.to_dim()};
        return pad(s[0], widths, 1);
      });
  }
}

void Generator::window(int x) {
  const bool updates = random_.percent(40);
  // Only an input can be donated, and so updated in place.
  if (updates && random_.percent(50)) x = 0;
  std::vector<Item> items;
  std::vector<std::string> texts;
  texts.reserve(values_[x].ndim());
  for (int axis = 0; axis < values_[x].ndim(); ++axis)
    texts.push_back(items.emplace_back(random_item(random_)).text);
  const auto indices = [items](const Scope& s) {
    std::vector<Index> made;
    made.reserve(items.size());
    for (const Item& item : items)
      made.push_back(item.make(s.k.to_dim(), s[0].shape(static_cast<int>(made.size()))));
    return made;
  };
  const std::string brackets = cat('[', join(texts), ']');

  if (!updates) {
    add("$0" + brackets, {x}, [=](const Scope& s) { return slice(s[0], indices(s)); });
  } else if (random_.percent(15)) {
    add(cat("slice_update($0, ", brackets, ", k)"), {x},
        [=](const Scope& s) { return slice_update(s[0], indices(s), s.k); });
  } else {
    int patch = add("$0" + brackets, {x}, [=](const Scope& s) { return slice(s[0], indices(s)); });
    // A patch that reads other positions of its base is the hazard of updating in place.
    patch = random_.percent(30) ? add("flip($0)", {patch}, [](const Scope& s) { return flip(s[0]); })
                                : partner(patch);
    add(cat("slice_update($0, ", brackets, ", $1)"), {x, patch},
        [=](const Scope& s) { return slice_update(s[0], indices(s), s[1]); });
  }
}

void Generator::join_arrays(int x) {
  const int axis = random_axis(x);
  std::vector<int> parts{x, partner(x, true)};
  if (random_.percent(25)) parts.push_back(partner(x, true));
  const std::string arguments = cat(parts.size() == 2 ? "({$0, $1}, " : "({$0, $1, $2}, ", axis, ")");
  if (random_.percent(30)) {
    add("stack" + arguments, parts, [=](const Scope& s) { return stack(s.operands, axis); });
  } else {
    add("concat" + arguments, parts, [=](const Scope& s) { return concat(s.operands, axis); });
  }
}

void Generator::shuffle_records(int x) {
  const int stride = random_.between(2, 4);
  const int start = random_.pick({0, 0, 0, 1, 4});
  std::vector<int> fields(random_.between(2, 4));
  for (int& field : fields) field = random_.between(0, stride - 1);
  const int stacked = add(cat("stack(the fields {", join(fields), "} of the records of ", stride,
                              " in $0[..., ", start, ":], -1)"),
                          {x}, [=](const Scope& s) {
                            const Dim end = start + (s[0].shape(-1) - start) / stride * stride;
                            std::vector<Array> parts;
                            parts.reserve(fields.size());
                            for (const int field : fields)
                              parts.push_back(slice(s[0], {ellipsis, Slice{start + field, end, stride}}));
                            return stack(parts, -1);
                          });
  if (random_.percent(30)) return;
  add("reshape($0, merging the last two axes)", {stacked},
      [](const Scope& s) { return reshape(s[0], merged_at(s[0].shape(), s[0].ndim() - 2)); });
}

void Generator::gather(int x) {
  const int axis = random_axis(x);
  const bool has_int64 = std::count(dtypes_.begin(), dtypes_.end(), DType::Int64) != 0;
  const DType dtype = has_int64 && random_.percent(40) ? DType::Int64 : DType::Int32;
  const std::string arguments = cat("($0, $1 wrapped into ", dtype, " indices, ", axis, ")");
  if (random_.percent(50)) {
    add("take_along_axis" + arguments, {x, partner(x)}, [=](const Scope& s) {
      return take_along_axis(s[0], to_indices(s[1], s[0].shape(axis), dtype), axis);
    });
    return;
  }
  Input indices{.dtype = DType::Int32};
  for (int rank = random_.between(0, 2); rank > 0; --rank)
    indices.axes.push_back({.size = random_.between(1, 5)});
  add("take" + arguments, {x, add_input(indices)},
      [=](const Scope& s) { return take(s[0], to_indices(s[1], s[0].shape(axis), dtype), axis); });
}

void Generator::index_by_arrays(int x) {
  // Only an input can be donated, and so updated in place.
  if (random_.percent(40)) x = 0;
  // A long list of updates is sorted, and a very long one is summed in runs.
  Input list{.dtype = DType::Int32, .axes = {{.size = random_.pick({1, 2, 3, 5, 9, 40, 40, 300, 2100})}}};
  if (random_.percent(20)) list.axes.push_back({.size = 2});
  if (random_.percent(20)) list.axes.front() = {.symbol = 0};
  const int source = add_input(list);

  std::vector<std::optional<Item>> items;  // none for an array
  std::vector<std::string> texts;
  for (int axis = 0; axis < values_[x].ndim(); ++axis) {
    items.push_back(random_.percent(55) ? std::nullopt : std::optional(random_item(random_)));
    texts.push_back(items.back() ? items.back()->text : cat("$1 >> ", axis, " wrapped into indices"));
  }
  const auto indices = [items](const Scope& s) {
    std::vector<Index> made;
    for (int axis = 0; axis < std::ssize(items); ++axis) {
      const Dim& size = s[0].shape(axis);
      if (size == 0) fail<ValueError>("no index is in range");
      made.push_back(items[axis] ? items[axis]->make(s.k.to_dim(), size)
                                 : to_indices(s[1] >> axis, size, DType::Int32));
    }
    return made;
  };
  const std::string brackets = cat('[', join(texts), ']');
  const int picked =
      add("$0" + brackets, {x, source}, [=](const Scope& s) { return slice(s[0], indices(s)); });
  if (random_.percent(15)) return;

  using Update = std::pair<std::string_view, decltype(&scatter)>;
  const Update update = random_.pick<Update>({{"scatter", scatter},
                                              {"scatter", scatter},
                                              {"scatter_add", scatter_add},
                                              {"scatter_add", scatter_add},
                                              {"scatter_min", scatter_min},
                                              {"scatter_max", scatter_max}});
  // Values that read other positions of their base are the hazard of updating in place.
  const int values = random_.percent(30)
                         ? add("flip($0)", {picked}, [](const Scope& s) { return flip(s[0]); })
                         : partner(picked);
  add(cat(update.first, "($0, ", brackets, ", $2)"), {x, source, values},
      [=](const Scope& s) { return update.second(s[0], indices(s), s[2]); });
}

}  // namespace samebits::fuzz
