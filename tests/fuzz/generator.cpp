#include "fuzz/generator.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "samebits/ops.h"
#include "support/devices.h"

namespace samebits::fuzz {
namespace {

constexpr std::int64_t kMostElements = 400'000;

std::int64_t broadcast_size(const Shape& a, const Shape& b) {
  std::int64_t size = 1;
  for (std::size_t back = 1; back <= std::max(a.size(), b.size()); ++back) {
    const std::int64_t left = back <= a.size() ? a[a.size() - back].value() : 1;
    const std::int64_t right = back <= b.size() ? b[b.size() - back].value() : 1;
    if (left != right && left != 1 && right != 1) return INT64_MAX;
    size *= left == 1 ? right : left;
  }
  return size;
}

}  // namespace

Generator::Generator(std::uint64_t seed, std::vector<DType> dtypes)
    : random_(test::Random(seed).next()), dtypes_(std::move(dtypes)) {
  program_.is_shapeless = random_.percent(40);
  program_.calls.push_back(random_setting());
  for (int more = program_.is_shapeless ? 2 : 1; more > 0; --more)
    program_.calls.push_back(setting_near(program_.calls.front()));

  Input first{.dtype = random_dtype()};
  for (int symbol = kSymbolCount - random_.pick({0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3}); symbol < kSymbolCount;
       ++symbol) {
    first.axes.push_back({.symbol = symbol});
  }
  add_input(first);
}

Program Generator::finish() {
  const int length = random_.percent(8) ? random_.between(20, 50) : random_.between(2, 14);
  for (int attempt = 0; attempt < 4 * length && std::ssize(values_) <= length; ++attempt) try_step();

  std::vector<bool> is_used(values_.size());
  for (const auto& value : program_.values) {
    if (const auto* step = std::get_if<Step>(&value)) {
      for (const int operand : step->operands) is_used[operand] = true;
    }
  }
  const int last = static_cast<int>(values_.size()) - 1;
  for (int id = 0; id < last; ++id) {
    if (random_.percent(is_used[id] ? 7 : 70)) program_.outputs.push_back(id);
  }
  program_.outputs.push_back(last);
  if (random_.percent(3)) program_.outputs.push_back(random_.pick(program_.outputs));
  return pruned(program_);
}

Setting Generator::random_setting() {
  Setting setting{.real = random_.bell(), .integer = random_.between(0, 4)};
  for (int& size : setting.sizes)
    size = random_.percent(2) ? 0 : random_.pick({1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16});
  const int scale = random_.between(0, 99);
  const int longest = random_.pick({0, 1, 2, 2, 2});
  if (scale < 35) {
    setting.sizes.at(longest) = random_.pick({15, 17, 24, 31, 32, 33, 63, 64, 65, 100, 128, 130, 256, 257});
  } else if (scale < 43) {
    setting.sizes = {random_.between(1, 3), random_.pick({31, 32, 40, 64, 70}),
                     random_.pick({32, 33, 48, 64, 129})};
  } else if (scale < 57) {
    for (int& size : setting.sizes) size = std::min(size, 5);
    setting.sizes.at(longest) =
        random_.pick({511, 512, 1000, 1023, 1024, 1025, 2048, 2049, 3100, 4096, 4100});
  } else if (scale < 60) {
    setting.sizes = {1, random_.between(1, 2), 2};
    setting.sizes.at(longest) = random_.pick({8192, 9000, 16384, 16385, 33000, 70001});
  }
  return setting;
}

Setting Generator::setting_near(const Setting& setting) {
  Setting other = setting;
  other.real =
      random_.percent(15) ? random_.pick({0.0, -0.0, 1.0, inf, -inf, nan, 1e30}) : 3 * random_.bell();
  other.integer = random_.between(0, 9);
  other.data_seed = random_.next();
  for (int& size : other.sizes) {
    if (!program_.is_shapeless || random_.percent(30)) continue;
    size = random_.percent(8) ? random_.between(0, 1) : random_.between(size / 2 + 1, size + size / 2 + 3);
  }
  return other;
}

DType Generator::random_dtype() {
  if (random_.percent(45)) return random_.pick(dtypes_);
  return random_.pick(
      {DType::Float32, DType::Float32, DType::Float32, DType::BFloat16, DType::Float16, DType::Int32});
}

int Generator::add_input(Input input) {
  input.seed = random_.next();
  input.mix =
      random_.pick({test::Mix::Ordinary, test::Mix::Ordinary, test::Mix::FewSpecial, test::Mix::Wild});
  if (random_.percent(30)) {
    input.is_column_major = random_.percent(35);
    for (Axis& axis : input.axes) {
      axis.offset = random_.pick({0, 0, 1, 3});
      axis.step = random_.pick({1, 1, 1, 1, -1, 2, -2, 0});
    }
  }
  const bool changes_size =
      program_.is_shapeless &&
      std::any_of(input.axes.begin(), input.axes.end(), [](const Axis& axis) { return axis.symbol; });
  if (random_.percent(20)) {
    input.role = Input::Role::Donated;
  } else if (!values_.empty() && !changes_size && random_.percent(15)) {
    input.role = Input::Role::Captured;
  }
  values_.push_back(make_input(input, program_.calls.front(), test::reference_device()));
  program_.values.emplace_back(std::move(input));
  return static_cast<int>(values_.size()) - 1;
}

int Generator::add(std::string text, std::vector<int> operands, std::function<Array(const Scope&)> apply) {
  Scope scope{{}, program_.calls.front().real, program_.calls.front().integer};
  for (const int operand : operands) scope.operands.push_back(values_[operand]);
  const Array result = apply(scope);
  if (result.size() > kMostElements || result.ndim() > 6 ||
      std::count(dtypes_.begin(), dtypes_.end(), result.dtype()) == 0) {
    fail<ValueError>("an unwanted step");
  }
  values_.push_back(result);
  program_.values.emplace_back(Step{std::move(text), std::move(operands), std::move(apply)});
  return static_cast<int>(values_.size()) - 1;
}

int Generator::partner(int x, bool has_same_shape) {
  const Array array = values_[x];
  std::vector<int> fitting;
  for (int id = 0; id < std::ssize(values_); ++id) {
    const Shape& shape = values_[id].shape();
    const bool fits =
        has_same_shape ? shape == array.shape() : broadcast_size(shape, array.shape()) <= kMostElements;
    if (fits && (id != x || random_.percent(15))) fitting.push_back(id);
  }
  if (!fitting.empty() && random_.percent(65)) return random_.pick(fitting);

  Input input = input_like(array, program_.calls.front());
  if (random_.percent(25)) input.dtype = random_dtype();
  if (!has_same_shape && random_.percent(45)) {
    input.axes.erase(input.axes.begin(),
                     input.axes.begin() + random_.between(0, std::max(array.ndim() - 1, 0)));
    for (Axis& axis : input.axes) {
      if (random_.percent(30)) axis = {};
    }
  }
  return add_input(input);
}

int Generator::random_axis(int x) {
  const int rank = values_[x].ndim();
  return rank == 0 || random_.percent(45) ? -1 : random_.between(0, rank - 1);
}

void Generator::try_step() {
  struct Kind {
    int weight;
    void (Generator::*add_step)(int);
  };
  static constexpr Kind kKinds[] = {
      {9, &Generator::unary},           {13, &Generator::binary},         {8, &Generator::with_scalar},
      {5, &Generator::ternary},         {8, &Generator::convert},         {2, &Generator::positions},
      {14, &Generator::reduce},         {5, &Generator::along_rows},      {9, &Generator::rearrange},
      {4, &Generator::enlarge},         {8, &Generator::window},          {4, &Generator::join_arrays},
      {3, &Generator::gather},          {4, &Generator::index_by_arrays}, {2, &Generator::quantized_product},
      {2, &Generator::shuffle_records},
  };
  const int count = static_cast<int>(values_.size());
  const int x = random_.percent(70) ? count - 1 : random_.between(0, count - 1);
  int roll = random_.between(0, 99);
  const Kind* kind = std::find_if(std::begin(kKinds), std::end(kKinds) - 1,
                                  [&](const Kind& k) { return (roll -= k.weight) < 0; });
  try {
    (this->*kind->add_step)(x);
  } catch (const Error&) {
    values_.erase(values_.begin() + count, values_.end());
    program_.values.resize(count);
  }
}

Program generate(std::uint64_t seed, const std::vector<DType>& dtypes) {
  return Generator(seed, dtypes).finish();
}

}  // namespace samebits::fuzz
