#include <algorithm>
#include <array>
#include <functional>

#include "array/transfer.h"
#include "audit/comparison.h"
#include "core/fail.h"
#include "dispatch/function_state.h"
#include "host/tensor.h"
#include "primitive/primitives.h"
#include "probe/samples.h"
#include "samebits/audit.h"
#include "samebits/ops.h"
#include "trace/trace.h"

namespace samebits {
namespace auditing {
namespace {

constexpr std::int64_t kElementwiseRows = 4096;
// Operations share a function, and so a compile, until their costs add up to this.
constexpr int kBatchCost = 300;

using Step = std::function<void(std::vector<AuditCheck>&)>;

struct Subject {
  Device device;
  DType dtype;
  std::uint64_t seed;

  [[nodiscard]] bool has(DType other) const { return device.support(other).buffer != Support::Absent; }

  [[nodiscard]] Tensor samples(DType of, std::int64_t count, int column) const {
    Tensor tensor = host::allocate(of, {&count, 1});
    host::store(probe::sample_column(of, count, column, seed), tensor, 0);
    return tensor;
  }
};

Array upload(const Tensor& tensor, Device device) {
  return array::from_tensor(tensor, detail::Access::state(device));
}

struct Operation {
  Op op;
  DType result;

  // Its operands among three columns of the dtype and a fourth of bools.
  template <class T>
  [[nodiscard]] std::vector<T> operands(std::span<const T> columns) const {
    if (op == Op::Where) return {columns[3], columns[0], columns[1]};
    return {columns.begin(), columns.begin() + info(op).arity};
  }

  [[nodiscard]] Array apply(std::span<const Operand> columns) const {
    if (names_its_result(op)) return primitive::convert(op, columns[0].array(), result);
    return primitive::elementwise(op, operands(columns));
  }

  [[nodiscard]] std::string name() const { return names_its_result(op) ? cat(op, " to ", result) : cat(op); }
};

std::vector<Operation> elementwise_operations(const Subject& subject) {
  std::vector<Operation> operations;
  for (const OpInfo& row : all_ops()) {
    if (row.op_class == OpClass::Machine || !accepts(row.op, subject.dtype)) continue;
    if (!names_its_result(row.op)) {
      operations.push_back({row.op, result_of(row.op, subject.dtype)});
      continue;
    }
    for (const DType result : kAllDTypes) {
      if (result != subject.dtype && subject.has(result) &&
          fits_signature(row.op, {&subject.dtype, 1}, result)) {
        operations.push_back({row.op, result});
      }
    }
  }
  return operations;
}

void check_elementwise(const Subject& subject, const std::vector<Operation>& operations,
                       std::vector<AuditCheck>& checks) {
  std::vector<Tensor> columns;
  std::vector<Operand> on_device;
  std::vector<Operand> on_reference;
  for (int column = 0; column < 4; ++column) {
    columns.push_back(subject.samples(column < 3 ? subject.dtype : DType::Bool, kElementwiseRows, column));
    on_device.emplace_back(upload(columns.back(), subject.device));
    on_reference.emplace_back(upload(columns.back(), "reference"));
  }
  const Function batch([&](std::span<const Operand> traced) {
    Function::Results results;
    for (const Operation& operation : operations) results.arrays.push_back(operation.apply(traced));
    return results;
  });
  const std::vector<Array> results = detail::Access::state(batch).run({.arguments = on_device}).arrays;

  for (std::size_t i = 0; i < operations.size(); ++i) {
    const Operation& operation = operations[i];
    const graph::Node node{graph::Elementwise{operation.op}, operation.result};
    const std::vector<Tensor> operands = operation.operands<Tensor>(columns);
    const Tensor expected = array::to_tensor(operation.apply(on_reference));
    const Tensor compiled = array::to_tensor(results[i]);
    const Comparison comparison = compare(node, operands, expected, compiled, subject.device.deviations());
    AuditCheck check{operation.name(), subject.dtype, kElementwiseRows, comparison.declared,
                     comparison.undeclared};
    if (comparison.position) {
      const Tensor eager = array::to_tensor(operation.apply(on_device));
      check.difference = describe(node, operands, comparison, {expected, eager, compiled});
    }
    checks.push_back(std::move(check));
  }
}

// The operations that move or reduce elements, on a matrix and a vector of its column numbers.
struct Structural {
  std::string_view name;
  Array (*apply)(const Array& x, const Array& columns);
  /// For a reduction, one run of special values would swamp the rest.
  bool reduces = true;
  bool needs_int64 = false;
};

constexpr std::int64_t kRows = 3;
constexpr std::int64_t kColumns = 1300;  // more than a tile, and not a multiple of any vector

const std::array kStructural = std::to_array<Structural>({
    {"sum", [](const Array& x, const Array&) { return sum(x, 1); }},
    {"sum down columns", [](const Array& x, const Array&) { return sum(x, 0); }},
    {"prod", [](const Array& x, const Array&) { return prod(x, 0); }},
    {"min", [](const Array& x, const Array&) { return min(x, 0); }, false},
    {"max", [](const Array& x, const Array&) { return max(x, 1); }, false},
    {"argmax", [](const Array& x, const Array&) { return argmax(x, 1); }, false, true},
    {"cumulative_sum", [](const Array& x, const Array&) { return cumulative_sum(x, 1); }},
    {"take", [](const Array& x, const Array& columns) { return take(x, columns, 1); }, false},
    {"scatter",
     [](const Array& x, const Array& columns) {
       return scatter(x, {Slice{}, columns % 97}, take(x, columns, 1));
     },
     false},
    {"scatter_add",
     [](const Array& x, const Array& columns) {
       const Array some = slice(columns, {Slice{.step = 2}});
       const Array numbers = x.dtype() == DType::Bool ? astype(x, DType::Int32) : x;
       return scatter_add(numbers, {Slice{}, some % 29}, take(numbers, some, 1));
     }},
    {"views",
     [](const Array& x, const Array&) {
       const Array joined = concat({x, flip(x, 1)}, 1);
       return permute_dims(slice_update(joined, {ellipsis, Slice{.start = 1, .step = 2}}, x), {1, 0});
     },
     false},
});

// The first row has the special values. In a fold's other rows, all but the moderate values give way.
Tensor matrix_for(const Subject& subject, const Structural& operation) {
  Tensor matrix = subject.samples(subject.dtype, kRows * kColumns, 0);
  matrix.shape = {kRows, kColumns};
  if (!operation.reduces) return matrix;
  const std::vector<std::uint64_t> moderate =
      probe::moderate_samples(subject.dtype, (kRows - 1) * kColumns, subject.seed);
  host::store(moderate, matrix, kColumns);
  return matrix;
}

void check_structural(const Subject& subject, const Structural& operation, std::vector<AuditCheck>& checks) {
  std::vector<std::int32_t> columns;
  for (std::int32_t i = -kColumns; i < kColumns; i += 7) columns.push_back(i);
  const Tensor matrix = matrix_for(subject, operation);
  const auto arguments_on = [&](Device device) {
    return std::vector<Operand>{upload(matrix, device), asarray(columns, device)};
  };
  const Function function([&](std::span<const Operand> x) {
    return Function::Results{{operation.apply(x[0].array(), x[1].array())}};
  });
  const auto run = [&](std::span<const Operand> arguments) {
    return array::to_tensor(detail::Access::state(function).run({.arguments = arguments}).arrays[0]);
  };

  const std::vector<Operand> on_device = arguments_on(subject.device);
  const Tensor expected = run(arguments_on("reference"));
  const Tensor compiled = run(on_device);
  const graph::Node node{graph::Input{}, expected.dtype};
  const Comparison comparison = compare(node, {}, expected, compiled, {});
  AuditCheck check{std::string(operation.name), subject.dtype, host::element_count(expected.shape)};
  if (comparison.position) {
    const AuditReport report = audit(function, {.arguments = on_device});
    check.difference = report.difference;
    (report.ok && report.difference ? check.declared : check.undeclared) = comparison.undeclared;
    if (!check.difference) {  // it did not happen again
      check.difference = describe(node, {}, comparison, {expected, expected, compiled});
      check.difference->operation = operation.name;
    }
  }
  checks.push_back(std::move(check));
}

void plan_steps(const Subject& subject, std::vector<Step>& steps) {
  const std::vector<Operation> operations = elementwise_operations(subject);
  for (auto next = operations.begin(); next != operations.end();) {
    std::vector<Operation> batch;
    for (int cost = 0; cost < kBatchCost && next != operations.end(); ++next) {
      cost += 10 + info(batch.emplace_back(*next).op).cost;
    }
    steps.emplace_back([=](std::vector<AuditCheck>& checks) { check_elementwise(subject, batch, checks); });
  }
  for (const Structural& operation : kStructural) {
    const bool needs_int64 = operation.needs_int64 || (operation.reduces && !is_float(subject.dtype));
    if (needs_int64 && !subject.has(DType::Int64)) continue;
    steps.emplace_back(
        [=](std::vector<AuditCheck>& checks) { check_structural(subject, operation, checks); });
  }
}

}  // namespace
}  // namespace auditing

std::vector<AuditCheck> audit_device(Device device, const DeviceAuditOptions& options) {
  if (trace::Trace::current() != nullptr) fail<TraceError>("an audit cannot run inside a compiled function");
  std::vector<auditing::Step> steps;
  for (const DType dtype : kAllDTypes) {
    const auditing::Subject subject{device, dtype, options.seed};
    const bool is_named = std::ranges::count(options.dtypes, dtype) > 0;
    if (is_named && !subject.has(dtype)) fail<TypeError>(device.name(), " has no ", dtype, " to audit");
    if (is_named || (options.dtypes.empty() && subject.has(dtype))) plan_steps(subject, steps);
  }

  std::vector<AuditCheck> checks;
  const int total = static_cast<int>(steps.size());
  for (int done = 0; done <= total; ++done) {
    if (options.progress) options.progress(done, total);
    if (done < total) steps[done](checks);
  }
  return checks;
}

}  // namespace samebits
