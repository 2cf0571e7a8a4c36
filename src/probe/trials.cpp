#include "probe/trials.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/float_mode.h"
#include "emit/emit.h"
#include "host/scalar.h"
#include "host/tensor.h"
#include "kernel/builder.h"
#include "probe/deviation.h"
#include "probe/samples.h"
#include "samebits/error.h"

namespace samebits::probe {
namespace {

using Bits = std::uint64_t;

// Each dtype has one buffer, a table of columns: the operands first, then one for each trial that yields it.
constexpr int kOperandColumns = 4;

struct Layout {
  std::map<DType, int> column_counts;
  std::vector<int> result_columns;

  explicit Layout(std::span<const Trial> trials) {
    for (const Trial& trial : trials) {
      column_counts.emplace(trial.operand, kOperandColumns);
      result_columns.push_back(column_counts.emplace(trial.result, kOperandColumns).first->second++);
    }
  }
};

int arity(const Trial& trial) {
  return trial.is_dot_product ? 4 : trial.packed_dot ? 3 : info(trial.op).arity;
}

// Keeps the first operand's bytes within a Dot's bound, which is one less than a power of two.
std::uint32_t byte_mask(int largest) {
  return largest == kernel::kSignedBytes ? ~0U : 0x0101'0101U * largest;
}

kernel::Value packed_dot(kernel::Builder& builder, int largest, std::span<const kernel::Value> x) {
  const kernel::Value a =
      builder.apply(Op::And, {x[0], builder.constant({DType::UInt32}, byte_mask(largest))});
  return builder.dot(a, x[1], builder.bitcast(x[2], DType::Int32), largest);
}

Bits packed_dot(int largest, std::span<const Bits> x) {
  const auto word = [&](int i) { return static_cast<std::uint32_t>(x[i]); };
  return host::packed_dot(word(0) & byte_mask(largest), largest == kernel::kSignedBytes, word(1), word(2));
}

// The trial, on kernel values or on bits.
template <class T, class Apply>
T compute(const Trial& trial, std::span<const T> x, const Apply& apply) {
  if (!trial.is_dot_product) return apply(trial.op, x);
  const std::array products{apply(Op::Multiply, x.first(2)), apply(Op::Multiply, x.last(2))};
  return apply(Op::Add, std::span<const T>(products));
}

kernel::Kernel kernel_for(std::span<const Trial> trials, std::size_t rows) {
  using kernel::Value;
  const Layout layout(trials);
  kernel::Builder builder;
  std::map<DType, kernel::MemoryId> buffers;
  for (const auto& [dtype, count] : layout.column_counts) buffers[dtype] = builder.declare({.dtype = dtype});
  const Value row = builder.position(kernel::Position::Group);
  const auto at = [&](int column) {
    return builder.apply(Op::Add,
                         {row, builder.integer({DType::Int32}, column * static_cast<std::int64_t>(rows))});
  };

  std::map<DType, std::vector<Value>> loaded;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const Trial& trial = trials[i];
    std::vector<Value>& operands = loaded[trial.operand];
    while (std::ssize(operands) < arity(trial)) {
      operands.push_back(builder.load(buffers[trial.operand], at(static_cast<int>(operands.size()))));
    }
    const auto apply = [&](Op op, std::span<const Value> x) {
      return names_its_result(op) ? builder.convert(op, x[0], trial.result)
                                  : builder.apply(op, {x.begin(), x.end()});
    };
    const Value result = trial.packed_dot
                             ? packed_dot(builder, *trial.packed_dot, operands)
                             : compute<Value>(trial, std::span(operands).first(arity(trial)), apply);
    builder.store(buffers[trial.result], at(layout.result_columns[i]), result);
  }
  return builder.finish();
}

using Tables = std::map<DType, std::vector<Bits>>;

// The last rows pair up the bytes at which an instruction could saturate, or lose a sign.
void add_extreme_bytes(std::vector<Bits>& table, std::size_t rows) {
  constexpr std::array<Bits, 4> kWords{0x8080'8080, 0x7F7F'7F7F, 0xFFFF'FFFF, 0x807F'01FF};
  std::size_t row = rows;
  for (const Bits a : kWords) {
    for (const Bits b : kWords) {
      table[--row] = a;
      table[rows + row] = b;
    }
  }
}

Tables sample_tables(const Layout& layout, std::size_t rows) {
  Tables tables;
  for (const auto& [dtype, count] : layout.column_counts) {
    std::vector<Bits>& table = tables[dtype];
    table.resize(count * rows);
    for (int column = 0; column < kOperandColumns; ++column) {
      std::ranges::copy(sample_column(dtype, rows, column), &table[column * rows]);
    }
    if (dtype == DType::UInt32) add_extreme_bytes(table, rows);
  }
  return tables;
}

Tables launch(device::Backend& backend, const device::Executable& executable, Tables tables,
              std::size_t rows) {
  std::vector<host::Tensor> tensors;
  std::vector<std::shared_ptr<device::Storage>> owners;
  std::vector<device::Storage*> buffers;
  for (const auto& [dtype, table] : tables) {
    host::Tensor& tensor =
        tensors.emplace_back(host::allocate(dtype, std::array{std::int64_t(table.size())}));
    host::store(table, tensor, 0);
    buffers.push_back(owners.emplace_back(backend.allocate(tensor.bytes.size())).get());
    backend.upload(tensor.bytes, *buffers.back());
  }
  executable.launch({.buffers = buffers, .groups = static_cast<std::int64_t>(rows)});
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    backend.download(*buffers[i], 0, tensors[i].bytes);
    host::load(tensors[i], 0, tables[tensors[i].dtype]);
  }
  return tables;
}

Verdict judge(const Trial& trial, std::span<const Bits> operands, std::span<const Bits> results) {
  const StandardFloatMode mode;
  const std::vector<std::string> flushes{deviation_name(Deviation::FlushedSubnormals, trial.operand),
                                         deviation_name(Deviation::FlushedComparisons, trial.operand)};
  const auto exact = [&](Op op, std::span<const Bits> x) {
    return host::evaluate(op, trial.operand, trial.result, x);
  };
  Verdict verdict = Verdict::Right;
  for (std::size_t row = 0; row < results.size(); ++row) {
    std::array<Bits, kOperandColumns> all{};
    for (int column = 0; column < kOperandColumns; ++column)
      all[column] = operands[column * results.size() + row];
    const std::span<const Bits> x = std::span(all).first(arity(trial));
    if (trial.packed_dot) {
      if (packed_dot(*trial.packed_dot, x) != results[row]) return Verdict::Wrong;
      continue;
    }
    if (is_same_value(trial.result, compute(trial, x, exact), results[row])) continue;

    bool is_tolerated = false;
    compute(trial, x, [&](Op op, std::span<const Bits> arguments) {
      is_tolerated |= !deviation_behind(flushes, op, trial.operand, trial.result, arguments).empty();
      return exact(op, arguments);
    });
    if (!is_tolerated) return Verdict::Wrong;
    verdict = Verdict::Flushes;
  }
  return verdict;
}

}  // namespace

TrialBatch::TrialBatch(std::vector<Trial> trials, Target target, std::size_t rows)
    : target_(std::move(target)), rows_(rows) {
  for (std::span<const Trial> left = trials; !left.empty();) {
    std::size_t count = left.size();
    while (count > 1 && std::ssize(Layout(left.first(count)).column_counts) > target_.max_buffers) --count;
    parts_.push_back(part_of(left.first(count)));
    left = left.subspan(count);
  }
}

TrialBatch::Part TrialBatch::part_of(std::span<const Trial> trials) const {
  return {{trials.begin(), trials.end()}, emit::source(kernel_for(trials, rows_), target_)};
}

std::string TrialBatch::text() const {
  std::string text;
  for (const Part& part : parts_) text += part.source.text;
  return text;
}

std::vector<Verdict> TrialBatch::run(device::Backend& backend) const {
  std::vector<Verdict> verdicts;
  for (const Part& part : parts_) run(backend, part, verdicts);
  return verdicts;
}

std::vector<Source> TrialBatch::sources() const {
  std::vector<Source> all(parts_.size());
  std::ranges::transform(parts_, all.begin(), &Part::source);
  return all;
}

void TrialBatch::run(device::Backend& backend, const Part& part, std::vector<Verdict>& verdicts) const {
  const std::span<const Trial> trials = part.trials;
  std::shared_ptr<device::Executable> executable;
  try {
    executable = backend.build(part.source);
  } catch (const KernelError&) {
    // Nothing is left to fall back on, so the compiler's log is the best account.
    if (trials.size() == 1 && trials[0].operand == DType::Int32) throw;
    if (trials.size() == 1) return verdicts.push_back(Verdict::Rejected);
    run(backend, part_of(trials.first(trials.size() / 2)), verdicts);
    return run(backend, part_of(trials.subspan(trials.size() / 2)), verdicts);
  }

  const Layout layout(trials);
  const Tables before = sample_tables(layout, rows_);
  const Tables after = launch(backend, *executable, before, rows_);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const auto results =
        std::span(after.at(trials[i].result)).subspan(layout.result_columns[i] * rows_, rows_);
    verdicts.push_back(judge(trials[i], before.at(trials[i].operand), results));
  }
}

}  // namespace samebits::probe
