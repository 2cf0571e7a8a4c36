#include <algorithm>
#include <utility>

#include "bundle/scratch_file.h"
#include "core/text.h"
#include "fuzz/program.h"
#include "samebits/bundle.h"
#include "samebits/function.h"
#include "schedule/schedule.h"
#include "support/arrays.h"

namespace samebits::fuzz {
namespace {

using Arrays = std::vector<Array>;

std::vector<Input::Role> roles_of(const Program& program) {
  std::vector<Input::Role> roles;
  for (const auto& value : program.values) {
    if (const auto* input = std::get_if<Input>(&value)) roles.push_back(input->role);
  }
  return roles;
}

/// Takes `r`, `k`, and then the inputs that are not captured.
Function compile_program(const Program& program, Device device) {
  const std::vector<Input::Role> roles = roles_of(program);
  CompileOptions options{.shapeless = program.is_shapeless};
  int position = 2;
  for (const Input::Role role : roles) {
    if (role == Input::Role::Donated) options.donate.push_back(position);
    if (role != Input::Role::Captured) ++position;
  }
  const auto body = [&program, roles, captured = make_inputs(program, program.calls.front(), device)](
                        std::span<const Operand> arguments) {
    Arrays inputs = captured;
    auto argument = arguments.begin() + 2;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (roles[i] != Input::Role::Captured) inputs[i] = (argument++)->array();
    }
    return Function::Results{outputs_of(program, inputs, arguments[0].scalar(), arguments[1].scalar())};
  };
  return Function(body, std::move(options));
}

std::vector<Operand> arguments_of(const Program& program, const Arrays& inputs, const Setting& setting) {
  const std::vector<Input::Role> roles = roles_of(program);
  std::vector<Operand> arguments{setting.real, setting.integer};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (roles[i] != Input::Role::Captured) arguments.emplace_back(inputs[i]);
  }
  return arguments;
}

/// Exports the program for this call, loads it and calls it.
Arrays call_through_file(const Program& program, const Arrays& inputs, const Setting& setting,
                         Device device) {
  const auto arrays_of = [](const Tree& list) {
    Arrays arrays;
    for (const Tree& item : list.items()) arrays.push_back(item.array());
    return arrays;
  };
  const auto body = [&](const Tree& in) -> Tree {
    return outputs_of(program, arrays_of(in["inputs"]), in["r"].number(), in["k"].number());
  };
  const test::ScratchFile file;
  Exporter exporter;
  exporter.add("program", body, Tree::dict({{"inputs", inputs}, {"r", setting.real}, {"k", setting.integer}}),
               {.shapeless = program.is_shapeless});
  exporter.write(file.path);
  return arrays_of(
      Bundle::load(file.path, {.device = device.name()}).function()(inputs, setting.real, setting.integer));
}

/// `expected` is absent if the reference refused the call.
std::string compare(const std::function<Arrays()>& compute, const std::optional<Arrays>& expected) {
  try {
    const Arrays actual = compute();
    if (!expected) return "gave a result where the reference throws";
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const testing::AssertionResult same = test::same_bits(actual[i], expected->at(i));
      if (!same) return cat("output ", i, ": ", same.message());
    }
  } catch (const std::exception& error) {
    if (expected || dynamic_cast<const Error*>(&error) == nullptr) return cat("threw: ", error.what());
  }
  return {};
}

}  // namespace

Verdict check(const Program& program, Device device, bool also_eagerly,
              std::optional<std::uint64_t> schedule_seed) {
  const Function function = compile_program(program, device);
  const std::vector<Input::Role> roles = roles_of(program);
  std::vector<schedule::Config> forced;
  const auto pick_at_random = [&](const schedule::Task& task) {
    // Every kernel has the same seed, so that it keeps its configuration while the program shrinks around it.
    return forced.emplace_back(schedule::random_candidate(task, schedule_seed.value()));
  };
  Verdict verdict;
  for (std::size_t number = 0; number < program.calls.size(); ++number) {
    const Setting& setting = program.calls[number];
    const Arrays originals = make_inputs(program, setting, test::reference_device());
    std::optional<Arrays> expected;
    try {
      expected = outputs_of(program, originals, setting.real, setting.integer, /*is_oracle=*/true);
      ++verdict.compared_calls;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the shapes do not fit at these sizes
    }

    const Arrays inputs = make_inputs(program, setting, device);
    const auto report = [&](std::string_view way, const std::string& failure) {
      if (verdict.failure.empty() && !failure.empty())
        verdict.failure = cat("call ", number, ", ", way, ", ", failure);
    };
    if (also_eagerly) {
      report("eager",
             compare([&] { return outputs_of(program, inputs, setting.real, setting.integer); }, expected));
    }
    if (program.is_exported)
      report("exported",
             compare([&] { return call_through_file(program, inputs, setting, device); }, expected));
    const std::vector<Operand> arguments = arguments_of(program, inputs, setting);
    const auto call = [&] {
      std::optional<schedule::ScopedPicker> picker;
      if (schedule_seed) picker.emplace(pick_at_random);
      return function({.arguments = arguments}).arrays;
    };
    const std::string failure = compare(call, expected);
    report(forced.empty() ? "compiled" : cat("compiled as {", join(forced, "; "), '}'), failure);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (roles[i] != Input::Role::Donated && !test::same_bits(inputs[i], originals[i]))
        report("an input changed", cat("number ", i));
    }
    if (!verdict.failure.empty()) break;
  }
  return verdict;
}

}  // namespace samebits::fuzz
