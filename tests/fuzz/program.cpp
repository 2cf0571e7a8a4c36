#include "fuzz/program.h"

#include <algorithm>
#include <cstdlib>

#include "core/text.h"
#include "samebits/ops.h"
#include "support/arrays.h"

namespace samebits::fuzz {
namespace {

std::string symbol_name(int symbol) { return {static_cast<char>('a' + symbol)}; }

std::string describe(const Input& input) {
  std::vector<std::string> axes;
  axes.reserve(input.axes.size());
  for (const Axis& axis : input.axes) {
    axes.push_back(cat(axis.symbol ? symbol_name(*axis.symbol) : cat(axis.size),
                       axis.offset != 0 ? cat(" from ", axis.offset) : "",
                       axis.step != 1 ? cat(" by ", axis.step) : ""));
  }
  constexpr std::array kRoles{"argument", "donated", "captured"};
  constexpr std::array kMixes{"ordinary", "few special", "wild"};
  return cat(kRoles.at(static_cast<int>(input.role)), ' ', input.dtype, '[', join(axes), ']',
             input.is_column_major ? ", column-major" : "", ", ", kMixes.at(static_cast<int>(input.mix)),
             " values");
}

std::string describe(const Step& step) {
  std::string text;
  for (std::size_t i = 0; i < step.text.size(); ++i) {
    text += step.text[i] == '$' ? cat('v', step.operands[step.text[++i] - '0']) : cat(step.text[i]);
  }
  return text;
}

}  // namespace

Array make_input(const Input& input, const Setting& setting, Device device) {
  Shape shape;
  Shape stored;
  std::vector<Index> window;
  std::vector<int> reversed;
  for (const Axis& axis : input.axes) {
    const int size = axis.symbol ? setting.sizes.at(*axis.symbol) : axis.size;
    const int span = axis.step == 0 ? 1 : size * std::abs(axis.step);
    shape.emplace_back(size);
    stored.emplace_back(axis.offset + span);
    window.emplace_back(
        Slice{axis.step < 0 ? -1 - axis.offset : axis.offset, {}, axis.step == 0 ? 1 : axis.step});
    reversed.insert(reversed.begin(), static_cast<int>(reversed.size()));
  }
  if (input.is_column_major) std::reverse(stored.begin(), stored.end());
  Array memory = test::random_array(input.dtype, stored, input.mix, input.seed + setting.data_seed, device);
  if (!input.is_column_major && std::all_of(input.axes.begin(), input.axes.end(), [](const Axis& axis) {
        return axis.offset == 0 && axis.step == 1;
      })) {
    return memory;
  }
  return broadcast_to(slice(input.is_column_major ? permute_dims(memory, reversed) : memory, window), shape);
}

Input input_like(const Array& array, const Setting& setting) {
  Input input{.dtype = array.dtype()};
  for (const Dim& size : array.shape()) {
    Axis& axis = input.axes.emplace_back(Axis{.size = static_cast<int>(size.value())});
    const auto* const symbol = std::find(setting.sizes.begin(), setting.sizes.end(), axis.size);
    if (symbol != setting.sizes.end()) axis.symbol = static_cast<int>(symbol - setting.sizes.begin());
  }
  return input;
}

std::vector<Array> make_inputs(const Program& program, const Setting& setting, Device device) {
  std::vector<Array> inputs;
  for (const auto& value : program.values) {
    if (const auto* input = std::get_if<Input>(&value)) {
      inputs.push_back(
          make_input(*input, input->role == Input::Role::Captured ? program.calls.front() : setting, device));
    }
  }
  return inputs;
}

std::vector<Array> run(const Program& program, std::span<const Array> inputs, const Scalar& r,
                       const Scalar& k) {
  std::vector<Array> values;
  auto input = inputs.begin();
  for (const auto& value : program.values) {
    if (const auto* step = std::get_if<Step>(&value)) {
      Scope scope{{}, r, k};
      for (const int operand : step->operands) scope.operands.push_back(values[operand]);
      values.push_back(step->apply(scope));
    } else {
      values.push_back(*input++);
    }
  }
  return values;
}

Program pruned(const Program& program) {
  std::vector<bool> is_needed(program.values.size());
  for (const int output : program.outputs) is_needed[output] = true;
  for (auto id = std::ssize(program.values) - 1; id >= 0; --id) {
    const auto* step = std::get_if<Step>(&program.values[id]);
    if (!is_needed[id] || step == nullptr) continue;
    for (const int operand : step->operands) is_needed[operand] = true;
  }

  Program result{.outputs = program.outputs,
                 .calls = program.calls,
                 .is_shapeless = program.is_shapeless,
                 .transform = program.transform};
  std::vector<int> renamed(program.values.size());
  for (std::size_t id = 0; id < program.values.size(); ++id) {
    if (!is_needed[id]) continue;
    renamed[id] = static_cast<int>(result.values.size());
    if (auto* step = std::get_if<Step>(&result.values.emplace_back(program.values[id]))) {
      for (int& operand : step->operands) operand = renamed[operand];
    }
  }
  for (int& output : result.outputs) output = renamed[output];
  return result;
}

std::string to_string(const Program& program) {
  std::string text;
  for (std::size_t id = 0; id < program.values.size(); ++id) {
    text += cat("  v", id, " = ",
                std::visit([](const auto& value) { return describe(value); }, program.values[id]), '\n');
  }
  constexpr std::array kTransforms{"", " under vjp", " under jvp", " under vmap", " under scan"};
  text += cat("  return v", join(program.outputs, ", v"), kTransforms.at(static_cast<int>(program.transform)),
              '\n');
  for (const Setting& call : program.calls) {
    text += cat(program.is_shapeless ? "  shapeless call" : "  call", " with (a, b, c) = (", join(call.sizes),
                "), r = ", Scalar(call.real), ", k = ", call.integer, '\n');
  }
  return text;
}

}  // namespace samebits::fuzz
