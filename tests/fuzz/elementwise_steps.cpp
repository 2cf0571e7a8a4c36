#include <algorithm>

#include "core/dtypes.h"
#include "core/text.h"
#include "fuzz/generator.h"
#include "samebits/ops.h"
#include "support/operations.h"

namespace samebits::fuzz {
namespace {

/// Mostly cheap operations: the conformance suite covers each function, and here they only slow compiling.
template <class Operation>
Operation pick_operation(std::span<const Operation> operations, test::Random& random) {
  const Operation operation = random.pick(operations);
  return operation.is_elementary && random.percent(50) ? random.pick(operations) : operation;
}

/// Arithmetic keeps the most information about its operands, so it best exposes a wrong one.
test::BinaryOperation pick_binary(test::Random& random) {
  if (random.percent(40)) return pick_operation(test::binary_operations(), random);
  return random.pick<test::BinaryOperation>(
      {{"add", add}, {"add", add}, {"subtract", subtract}, {"multiply", multiply}, {"divide", divide}});
}

}  // namespace

void Generator::unary(int x) {
  const test::UnaryOperation operation = pick_operation(test::unary_operations(), random_);
  add(cat(operation.name, "($0)"), {x}, [=](const Scope& s) { return operation.apply(s[0]); });
}

void Generator::binary(int x) {
  const test::BinaryOperation operation = pick_binary(random_);
  std::vector<int> operands{x, partner(x)};
  if (random_.percent(50)) std::reverse(operands.begin(), operands.end());
  add(cat(operation.name, "($0, $1)"), operands, [=](const Scope& s) { return operation.apply(s[0], s[1]); });
}

void Generator::with_scalar(int x) {
  using Make = std::function<Scalar(const Scope&)>;
  const auto literal = [](const Scalar& value) {
    return std::pair<std::string, Make>(to_string(value), [=](const Scope&) { return value; });
  };
  std::vector<std::pair<std::string, Make>> choices{
      {"r", [](const Scope& s) { return s.r; }},
      {"k", [](const Scope& s) { return s.k; }},
      {"r * k + 1", [](const Scope& s) { return s.r * s.k + 1; }},
      literal(random_.pick({0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, 0.1, 448.0, inf, -inf, nan})),
      literal(random_.pick({0, 1, 1, 2, 3, 4, 7, 8, 31, 32, 64, -1, -2, -8})),
  };
  if (bit_width(values_[x].dtype()) >= 32)
    choices.emplace_back("$0.size()", [](const Scope& s) { return Scalar(s[0].size()); });
  const auto choice = random_.pick(choices);
  const Make make = choice.second;
  const test::BinaryOperation operation = pick_binary(random_);
  if (random_.percent(70)) {
    add(cat(operation.name, "($0, ", choice.first, ")"), {x},
        [=](const Scope& s) { return operation.apply(s[0], make(s)); });
  } else {
    add(cat(operation.name, "(", choice.first, ", $0)"), {x},
        [=](const Scope& s) { return operation.apply(make(s), s[0]); });
  }
}

void Generator::ternary(int x) {
  const std::vector<int> operands{x, partner(x), partner(x, true)};
  switch (random_.between(0, 4)) {
    case 0: add("fma($0, $1, $2)", operands, [](const Scope& s) { return fma(s[0], s[1], s[2]); }); break;
    case 1: add("clip($0, $1, $2)", operands, [](const Scope& s) { return clip(s[0], s[1], s[2]); }); break;
    case 2: add("where($0, $1, $2)", operands, [](const Scope& s) { return where(s[0], s[1], s[2]); }); break;
    default:
      add("where($0 < $1, $2, $0)", operands, [](const Scope& s) { return where(s[0] < s[1], s[2], s[0]); });
  }
}

void Generator::convert(int x) {
  if (random_.percent(15)) {
    std::vector<DType> twins = dtypes_;
    std::erase_if(twins, [&](DType dtype) { return item_size(dtype) != item_size(values_[x].dtype()); });
    const DType dtype = random_.pick(twins);
    // The bits of a computed NaN are unspecified.
    add(cat("bitcast(where(isnan($0), 1, $0), ", dtype, ")"), {x},
        [=](const Scope& s) { return bitcast(where(isnan(s[0]), 1, s[0]), dtype); });
    return;
  }
  const DType dtype = random_dtype();
  const bool saturate = random_.percent(20);
  add(cat("astype($0, ", dtype, saturate ? ", true)" : ")"), {x},
      [=](const Scope& s) { return astype(s[0], dtype, saturate); });
}

void Generator::positions(int x) {
  const int axis = random_axis(x);
  const int k = random_.between(-2, 2);
  switch (random_.between(0, 3)) {
    case 0: add(cat("tril($0, ", k, ")"), {x}, [=](const Scope& s) { return tril(s[0], k); }); break;
    case 1: add("full_like($0, k)", {x}, [](const Scope& s) { return full_like(s[0], s.k); }); break;
    default:
      add(cat("arange(k, k + $0.shape(", axis, "), 1, int32)"), {x}, [=](const Scope& s) {
        return arange(s.k, s.k + s[0].shape(axis), 1, DType::Int32, s[0].device());
      });
  }
}

}  // namespace samebits::fuzz
