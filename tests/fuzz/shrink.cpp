#include <algorithm>
#include <utility>

#include "fuzz/program.h"
#include "support/devices.h"

namespace samebits::fuzz {
namespace {

/// Programs that are each one edit simpler than the original, the boldest edits first.
class Simplifications {
 public:
  explicit Simplifications(const Program& original) : original_(original) {
    drop_calls_and_outputs();
    drop_steps();
    simplify_inputs();
    reduce_sizes();
  }

  std::vector<Program> take() { return std::move(candidates_); }

 private:
  Program& add() { return candidates_.emplace_back(original_); }

  void drop_calls_and_outputs() {
    for (std::size_t i = 0; original_.calls.size() > 1 && i < original_.calls.size(); ++i) {
      std::vector<Setting>& calls = add().calls;
      calls.erase(calls.begin() + static_cast<int>(i));
    }
    if (original_.is_shapeless) add().is_shapeless = false;
    for (int id = 0; id < std::ssize(original_.values); ++id) {
      if (original_.outputs != std::vector{id}) add().outputs = {id};
    }
    for (std::size_t i = 0; original_.outputs.size() > 2 && i < original_.outputs.size(); ++i) {
      std::vector<int>& outputs = add().outputs;
      outputs.erase(outputs.begin() + static_cast<int>(i));
    }
  }

  /// Replaces a step by a new input, or by one of its operands.
  void drop_steps() {
    const std::vector<Array> values = reference_values();
    for (int id = static_cast<int>(original_.values.size()) - 1; id >= 0; --id) {
      const auto* step = std::get_if<Step>(&original_.values[id]);
      if (step == nullptr) continue;
      for (const test::Mix mix : {test::Mix::Ordinary, test::Mix::Wild}) {
        if (values.empty()) break;
        Input input = input_like(values[id], original_.calls.front());
        input.mix = mix;
        input.seed = id;
        add().values[id] = input;
      }
      for (const int operand : step->operands) {
        Program& candidate = add();
        std::replace(candidate.outputs.begin(), candidate.outputs.end(), id, operand);
        for (auto& value : candidate.values) {
          if (auto* user = std::get_if<Step>(&value))
            std::replace(user->operands.begin(), user->operands.end(), id, operand);
        }
      }
    }
  }

  void simplify_inputs() {
    for (std::size_t id = 0; id < original_.values.size(); ++id) {
      const auto* input = std::get_if<Input>(&original_.values[id]);
      if (input == nullptr) continue;
      const auto edited = [&]() -> Input& { return std::get<Input>(add().values[id]); };
      if (input->role != Input::Role::Argument) edited().role = Input::Role::Argument;
      if (input->is_column_major) edited().is_column_major = false;
      if (input->mix != test::Mix::Ordinary) edited().mix = test::Mix::Ordinary;
      for (std::size_t axis = 0; axis < input->axes.size(); ++axis) {
        if (input->axes[axis].offset != 0) edited().axes[axis].offset = 0;
        if (input->axes[axis].step != 1) edited().axes[axis].step = 1;
      }
    }
  }

  void reduce_sizes() {
    for (std::size_t call = 0; call < original_.calls.size(); ++call) {
      for (int symbol = 0; symbol < kSymbolCount; ++symbol) {
        const int size = original_.calls[call].sizes.at(symbol);
        for (const int smaller : {2, size / 2, size - size / 8 - 1}) {
          if (smaller > 0 && smaller < size) add().calls[call].sizes.at(symbol) = smaller;
        }
      }
    }
  }

  /// Empty if the first call does not run.
  [[nodiscard]] std::vector<Array> reference_values() const {
    const Setting& setting = original_.calls.front();
    try {
      return run(original_, make_inputs(original_, setting, test::reference_device()), setting.real,
                 setting.integer);
    } catch (const Error&) {
      return {};
    }
  }

  const Program& original_;
  std::vector<Program> candidates_;
};

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& fails) {
  // After an edit that works, the search goes on from the same place: those before it have just been tried.
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    std::vector<Program> candidates = Simplifications(program).take();
    for (std::size_t next = 0; next < candidates.size();) {
      Program candidate = pruned(candidates[next]);
      if (fails(candidate)) {
        program = std::move(candidate);
        candidates = Simplifications(program).take();
        has_shrunk = true;
      } else {
        ++next;
      }
    }
  }
  return program;
}

}  // namespace samebits::fuzz
