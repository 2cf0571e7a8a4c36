#include "probe/probe.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "cache/disk_cache.h"
#include "core/fail.h"
#include "core/integers.h"
#include "emit/emit.h"
#include "kernel/ir.h"
#include "probe/deviation.h"
#include "probe/matrix_trial.h"
#include "probe/trials.h"
#include "probe/warp_trial.h"

// Probing goes in rounds. Each failure withdraws a claim, and the failed trials run again on what replaces
// it, so a device that keeps all its claims costs one kernel.
namespace samebits::probe {
namespace {

// A CPU's first call is meant to be quick. A GPU's approximations may be right most of the time.
std::size_t rows_for(const Target& target) { return target.is_gpu() ? 2048 : 96; }

bool has_native_part(const TypeSupport& support) {
  return support.buffer == Support::Native || support.conversion == Support::Native ||
         support.arithmetic == Support::Native;
}

bool is_wide_float(DType dtype) { return is_float(dtype) && !is_narrow_float(dtype); }

// Every trial goes through buffers of its dtypes, and so tests those too.
std::vector<Trial> trials_for(const Target& target) {
  std::vector<Trial> trials;
  for (const DType dtype : kAllDTypes) {
    const TypeSupport& support = target.support(dtype);
    if (!has_native_part(support)) continue;
    if (support.conversion != Support::Native) {
      trials.push_back({Op::Cast, dtype, dtype});  // a copy
    } else if (!is_float(dtype)) {
      trials.push_back({Op::Cast, dtype, dtype == DType::Int32 ? DType::Float32 : DType::Int32});
    } else if (dtype != DType::Float32) {
      trials.push_back({Op::Cast, dtype, DType::Float32});
      trials.push_back({Op::Cast, DType::Float32, dtype});
    }
    if (support.arithmetic != Support::Native || dtype == DType::Bool) continue;
    if (is_float(dtype)) trials.insert(trials.end(), {{Op::Add, dtype}, {Op::Multiply, dtype}});
    trials.push_back({.operand = dtype, .is_dot_product = true});
    if (!is_wide_float(dtype)) continue;
    trials.insert(trials.end(),
                  {{Op::Less, dtype, DType::Bool}, {Op::Fma, dtype}, {Op::Divide, dtype}, {Op::Sqrt, dtype}});
  }
  if (target.dot_instruction == DotInstruction::None) return trials;
  // Each of these may be an instruction of its own.
  for (const int largest : {kernel::kSignedBytes, 127, 255})
    trials.push_back({.operand = DType::UInt32, .result = DType::Int32, .packed_dot = largest});
  return trials;
}

// The dtype on trial: of a conversion's two, the less basic one.
DType subject_of(const Trial& trial) {
  return trial.op == Op::Cast && trial.operand == DType::Float32 ? trial.result : trial.operand;
}

struct Replaceable {
  bool Target::* is_exact;
  Deviation deviation;
};

std::optional<Replaceable> replaceable(Op op) {
  switch (op) {
    case Op::Fma: return Replaceable{&Target::has_exact_fma, Deviation::UnfusedFma};
    case Op::Divide: return Replaceable{&Target::has_exact_divide, Deviation::InexactDivide};
    case Op::Sqrt: return Replaceable{&Target::has_exact_sqrt, Deviation::InexactSqrt};
    default: return {};
  }
}

// Turns one round's verdicts into a weaker target.
class Round {
 public:
  Round(Target& target, const device::Backend& backend)
      : target_(target), before_(target), backend_(backend) {}

  // Returns whether the trial must run again. Verdicts come in the order of `trials_for`.
  bool weigh(const Trial& trial, Verdict verdict) {
    const DType dtype = subject_of(trial);
    if (verdict == Verdict::Right) return false;
    if (weakened_.contains(dtype)) return true;
    if (trial.packed_dot && before_.dot_instruction != DotInstruction::None) {
      target_.dot_instruction = DotInstruction::None;
      return true;
    }
    if (is_wide_float(dtype) && verdict != Verdict::Rejected && withdraws_trust(trial, verdict)) {
      weakened_.insert(dtype);
      return true;
    }
    if (verdict == Verdict::Flushes && tolerates_flush(trial)) return false;

    if (const auto operation = replaceable(trial.op)) {
      target_.*operation->is_exact = false;
      if (before_.*operation->is_exact) return true;
      if (verdict != Verdict::Rejected) {
        declare(operation->deviation, dtype);
        return false;
      }
    }
    if (trial.is_dot_product && is_wide_float(dtype) && verdict == Verdict::Wrong) {
      declare(Deviation::Contraction, dtype);
      return false;
    }
    weaken(dtype);
    return true;
  }

 private:
  [[nodiscard]] bool is_declared(Deviation deviation, DType dtype) const {
    return std::ranges::count(target_.deviations, deviation_name(deviation, dtype)) > 0;
  }

  void declare(Deviation deviation, DType dtype) {
    if (!is_declared(deviation, dtype)) target_.deviations.push_back(deviation_name(deviation, dtype));
  }

  // Turns on the legalisation that should cure this failure. Returns false if that was on already.
  bool withdraws_trust(const Trial& trial, Verdict verdict) {
    if (verdict == Verdict::Wrong) {
      const bool is_chain = trial.is_dot_product || trial.op == Op::Fma;
      return is_chain && std::exchange(target_.keeps_fma_chains, false);
    }
    if (trial.op == Op::Less) return std::exchange(target_.has_exact_comparisons, false);
    bool& flushes = subject_of(trial) == DType::Float64 ? target_.flushes_float64 : target_.flushes_float32;
    return !std::exchange(flushes, true);
  }

  // For flushing that legalisation did not cure. Only the basic operations of float32 and float64 may do it:
  // whatever else does can be built from them.
  bool tolerates_flush(const Trial& trial) {
    const DType dtype = subject_of(trial);
    if (is_wide_float(dtype) && !replaceable(trial.op)) {
      const bool is_arithmetic = trial.op == Op::Add || trial.op == Op::Multiply;
      declare(is_arithmetic ? Deviation::FlushedSubnormals : Deviation::FlushedComparisons, trial.operand);
      return true;
    }
    if (trial.op == Op::Cast) return false;
    const bool is_emulated = target_.support(dtype).arithmetic == Support::Emulated;
    return (is_wide_float(dtype) || is_emulated) && is_declared(Deviation::FlushedSubnormals, dtype);
  }

  // One step from native towards absent. Only the types below 32 bits can be emulated.
  void weaken(DType dtype) {
    if (item_size(dtype) == 4) {
      fail<DeviceError>(backend_.description(), " cannot be used: it failed a test of ", dtype);
    }
    weakened_.insert(dtype);
    TypeSupport& support = target_.support(dtype);
    if (item_size(dtype) == 8 || !has_native_part(support)) {
      support = {};
    } else if (support.arithmetic == Support::Native) {
      support.arithmetic = Support::Emulated;
    } else if (support.conversion == Support::Native) {
      support.conversion = Support::Emulated;
    } else {
      support.buffer = Support::Emulated;
    }
  }

  Target& target_;
  const Target before_;
  const device::Backend& backend_;
  std::set<DType> weakened_;
};

Target probe(device::Backend& backend, Target target, std::vector<Trial> trials, TrialBatch batch) {
  while (!trials.empty()) {
    const std::vector<Verdict> verdicts = batch.run(backend);
    Round round(target, backend);
    std::vector<Trial> again;
    for (std::size_t i = 0; i < trials.size(); ++i) {
      if (round.weigh(trials[i], verdicts[i])) again.push_back(trials[i]);
    }
    std::erase_if(again, [&](const Trial& trial) {
      return target.support(subject_of(trial)).buffer == Support::Absent;
    });
    trials = std::move(again);
    batch = TrialBatch(trials, target, rows_for(target));
  }
  return target;
}

// Calls `visit` on each field that probing may change, besides the deviations.
template <class Visit>
void for_each_finding(Target& target, const Visit& visit) {
  for (TypeSupport& support : target.types) {
    for (Support* aspect : {&support.buffer, &support.conversion, &support.arithmetic}) visit(*aspect);
  }
  for (bool* flag :
       {&target.has_exact_fma, &target.has_exact_divide, &target.has_exact_sqrt,
        &target.has_exact_comparisons, &target.keeps_fma_chains, &target.flushes_float32,
        &target.flushes_float64, &target.has_warp_operations, &target.has_matrix_dot, &target.has_tile_dot})
    visit(*flag);
  visit(target.dot_instruction);
  visit(target.subgroup_size);
  visit(target.max_cluster_size);
}

// A character for each finding, then a line for each deviation.
std::string save(Target target) {
  std::string text;
  for_each_finding(target, [&](auto finding) { text += static_cast<char>('0' + static_cast<int>(finding)); });
  for (const std::string& deviation : target.deviations) text += deviation + '\n';
  return text;
}

Target restore(Target target, const std::string& text) {
  std::size_t at = 0;
  for_each_finding(target, [&]<class T>(T& finding) { finding = static_cast<T>(text.at(at++) - '0'); });
  target.deviations.clear();
  for (std::size_t end = 0; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
    target.deviations.push_back(text.substr(at, end - at));
  }
  return target;
}

// For the driver to size clusters by.
Source empty_source(const Target& target) {
  kernel::Kernel kernel;
  kernel.group_size = target.max_group_size;
  return emit::source(kernel, target);
}

// Integers are exact in any order. No instruction for floats keeps the contract's order and rounding.
Target with_dot_products(Target target) {
  for (const DType dtype : kAllDTypes) {
    TypeSupport& support = target.support(dtype);
    const bool is_possible = support.arithmetic != Support::Absent && dtype != DType::Bool;
    support.dot_product = is_possible ? Support::Emulated : Support::Absent;
  }
  if (target.dot_instruction != DotInstruction::None)
    target.support(DType::Int8).dot_product = Support::Native;
  return target;
}

}  // namespace

std::vector<Source> first_sources(const Target& claimed) {
  std::vector<Source> sources = TrialBatch(trials_for(claimed), claimed, rows_for(claimed)).sources();
  if (claimed.has_matrix_dot) sources.push_back(MatrixTrial(claimed, false).source());
  if (claimed.has_tile_dot) sources.push_back(MatrixTrial(claimed, true).source());
  if (claimed.max_cluster_size > 1) sources.push_back(empty_source(claimed));
  return sources;
}

Target probed_target(device::Backend& backend) {
  const Target claimed = backend.claimed_target();
  std::vector<Trial> trials = trials_for(claimed);
  TrialBatch batch(trials, claimed, rows_for(claimed));

  std::optional<MatrixTrial> matrix_dot;
  std::optional<MatrixTrial> tile_dot;
  std::optional<WarpTrial> warps;
  if (claimed.subgroup_size > 1) warps.emplace(claimed);
  if (claimed.has_matrix_dot) matrix_dot.emplace(claimed, false);
  if (claimed.has_tile_dot) tile_dot.emplace(claimed, true);

  const std::string key =
      cat("probe\n", backend.fingerprint(), '\n', save(claimed), '\n', batch.text(),
          matrix_dot ? matrix_dot->text() : "", tile_dot ? tile_dot->text() : "", warps ? warps->text() : "");
  if (const auto findings = cache::disk_cache_read(key))
    return with_dot_products(restore(claimed, *findings));
  Target found = probe(backend, claimed, std::move(trials), std::move(batch));
  found.has_matrix_dot = matrix_dot && matrix_dot->passes(backend);
  found.has_tile_dot = found.has_matrix_dot && tile_dot && tile_dot->passes(backend);
  if (warps && !warps->passes(backend)) {
    found.has_warp_operations = false;
    found.subgroup_size = 1;
  }
  if (claimed.max_cluster_size > 1) {
    const int largest = backend.largest_cluster(*backend.build(empty_source(claimed)));
    found.max_cluster_size = power_of_two_below(std::clamp(largest, 1, claimed.max_cluster_size));
  }
  cache::disk_cache_write(key, save(found));
  return with_dot_products(found);
}

}  // namespace samebits::probe
