#include "bundle/replay.h"

#include <algorithm>
#include <bit>

#include "bundle/forms.h"
#include "core/float_mode.h"
#include "dispatch/preparation.h"
#include "stored/specialise.h"
#include "trace/trace.h"

namespace samebits::bundle {
namespace {

using detail::Access;
using stored::Branch;
using stored::Specialiser;
using stored::SymbolKind;
using symbolic::Expr;
using symbolic::Number;

constexpr std::size_t kTraceCapacity = 256;

/// Each stands for itself.
std::vector<Number> own_symbols(const stored::Overload& overload) {
  std::vector<Number> symbols;
  for (const SymbolKind kind : overload.symbols) {
    const auto id = static_cast<int>(symbols.size());
    if (kind == SymbolKind::Real) {
      symbols.push_back(Number::real_symbol(id));
    } else {
      symbols.emplace_back(kind == SymbolKind::Size ? Expr::size_symbol(id) : Expr::integer_symbol(id));
    }
  }
  return symbols;
}

graph::Node input_for(const Array& array) {
  return {graph::Input{}, array.dtype(), trace::exprs_of(array.shape())};
}

std::size_t count_arrays(const stored::Form& form) {
  if (form.kind == Tree::Kind::Weights) stored::damaged("a function returns weights");
  std::size_t count = form.kind == Tree::Kind::Array ? 1 : 0;
  for (const stored::Form& item : form.items) count += count_arrays(item);
  return count;
}

/// The values of a call, for a message.
std::string legend(const symbolic::Condition& guard, std::span<const Number> values,
                   const std::vector<std::string>& names) {
  std::set<int> ids;
  guard.left.collect_symbols(ids);
  guard.right.collect_symbols(ids);
  std::vector<std::string> parts;
  parts.reserve(ids.size());
  for (const int id : ids) parts.push_back(cat(names[id], " is ", trace::scalar_of(values[id])));
  return join(parts, " and ");
}

}  // namespace

Array stand_in(DType dtype, array::Extents extents, Device device) {
  return Access::array({.geometry = array::Geometry::make(dtype, std::move(extents)),
                        .device = Access::state(device),
                        .storage = std::make_shared<device::Storage>()});
}

void verify(const stored::Overload& overload, const NamedArrays& arrays) try {
  const StandardFloatMode mode;
  const stored::FlatSignature signature(overload);
  const std::vector<Number> symbols = own_symbols(overload);
  std::vector<graph::Node> inputs;
  for (const auto& argument : signature.convention.arguments) {
    if (const auto* array = std::get_if<ArgumentConvention::ArrayArgument>(&argument))
      inputs.push_back({graph::Input{}, array->dtype, array->shape});
  }
  const auto argument_count = std::ssize(inputs);
  if (overload.branches.empty()) stored::damaged(overload.name, " has no graph");

  for (const Branch& branch : overload.branches) {
    if (branch.example.size() != symbols.size() ||
        count_arrays(branch.results) != branch.graph.outputs.size())
      stored::damaged("a branch of ", overload.name, " does not fit its arguments or its results");
    inputs.erase(inputs.begin() + argument_count, inputs.end());
    for (const std::string& name : branch.arrays) {
      if (!arrays.contains(name)) stored::damaged("it lacks the array '", name, "'");
      inputs.push_back(input_for(arrays.at(name)));
    }
    symbolic::Assumptions assumptions(branch.example);
    const Specialiser specialiser(symbols, assumptions);
    if (specialiser.first_failure(branch.guards) != nullptr)
      stored::damaged("a guard of ", overload.name, " fails for its own example");
    std::ignore = specialiser.graph(branch.graph, inputs);
  }
} catch (const ValueError& error) {
  stored::damaged(error.what());
}

Replay::Replay(const stored::Overload& overload, const NamedArrays& arrays, Device device,
               std::optional<Target> target)
    : overload_(overload),
      arrays_(arrays),
      device_(device),
      signature_(overload),
      function_([this](std::span<const Operand> operands) { return replay(operands); },
                {.shapeless = signature_.has_free_sizes, .donate = signature_.donated, .name = overload.name},
                kTraceCapacity, {&signature_.convention, std::move(target)}) {}

std::vector<Operand> Replay::accept(std::span<const Tree> arguments, std::span<const std::string> names,
                                    bool checks_guards) const {
  const stored::Form& parameters = overload_.arguments;
  const std::size_t positional = arguments.size() - names.size();
  const std::size_t most = parameters.items.size() - overload_.keyword_only;
  if (positional > most)
    fail<TypeError>("it takes ", most, " arguments by position, but got ", positional,
                    "; its parameters are (", join(parameters.keys), ')');
  for (const std::string& name : names) {
    if (std::count(parameters.keys.begin() + static_cast<std::ptrdiff_t>(positional), parameters.keys.end(),
                   name) != std::ranges::count(names, name))
      fail<TypeError>("'", name, "' is given twice, or is not among the parameters that the example gave (",
                      join(parameters.keys), ')');
  }

  std::vector<Operand> operands;
  operands.reserve(signature_.convention.arguments.size());
  for (std::size_t i = 0; i < parameters.items.size(); ++i) {
    const std::string& name = parameters.keys[i];
    const std::size_t given =
        i < positional ? i : positional + (std::ranges::find(names, name) - names.begin());
    if (given == arguments.size()) fail<TypeError>("the argument '", name, "' is missing");
    match(parameters.items[i], arguments[given], [&] { return name; }, operands);
  }
  for (Operand& operand : operands) {
    if (!operand.is_array() || operand.array().is_traced()) continue;
    if (!Access::data(operand.array()).is_placed) operand = operand.array().to(device_);
    if (operand.array().device() != device_)
      fail<DeviceError>("it was loaded on '", device_.name(), "', but an argument is on '",
                        operand.array().device().name(), "'");
  }

  const auto value_of = [&](int symbol) {
    const auto& [argument, axis] = signature_.convention.symbols[symbol];
    return axis ? operands[argument].array().shape(*axis) : operands[argument].scalar().to_dim();
  };
  for (const auto& [low, high, symbols] : overload_.bounds) {
    const Dim first = value_of(symbols.front());
    const std::string& name = signature_.names[symbols.front()];
    if (first < low || first > high)
      fail<ValueError>(name, " was exported from ", low, " to ", high, ", but is ", first);
    for (const int other : symbols) {
      if (value_of(other) != first)
        fail<ValueError>(signature_.names[other], " must equal ", name, ", but they are ", value_of(other),
                         " and ", first);
    }
  }
  if (checks_guards) std::ignore = choose_branch(operands);
  return operands;
}

std::vector<Number> Replay::symbols_of(std::span<const Operand> operands) const {
  std::vector<Number> symbols;
  symbols.reserve(overload_.symbols.size());
  for (const auto& [argument, axis] : signature_.convention.symbols) {
    const Operand& operand = operands[argument];
    if (overload_.symbols[symbols.size()] == SymbolKind::Real) {
      symbols.push_back(trace::number_of(operand.scalar()));
    } else {
      symbols.emplace_back(trace::expr_of(axis ? operand.array().shape(*axis) : operand.scalar().to_dim()));
    }
  }
  return symbols;
}

/// Within a trace, the guards that decide it become that trace's.
const Branch& Replay::choose_branch(std::span<const Operand> operands) const {
  constexpr std::size_t kMostShown = 3;
  const StandardFloatMode mode;
  const std::vector<Number> symbols = symbols_of(operands);
  symbolic::Assumptions outside({});
  const Specialiser specialiser(symbols, is_tracing() ? trace::Trace::current()->assumptions() : outside);
  std::vector<std::string> failures;
  for (const Branch& branch : overload_.branches) {
    const symbolic::Condition* guard = specialiser.first_failure(branch.guards);
    if (guard == nullptr) return branch;
    const std::string failure = cat(stored::with_names(*guard, signature_.names), ", but ",
                                    legend(*guard, symbols, signature_.names));
    if (failures.size() < kMostShown && std::ranges::count(failures, failure) == 0)
      failures.push_back(failure);
  }
  fail<ValueError>("it was exported for ", join(failures, "; or for "));
}

Function::Results Replay::replay(std::span<const Operand> operands) const {
  const Branch& branch = choose_branch(operands);
  std::vector<Array> inputs;
  for (const Operand& operand : operands) {
    if (operand.is_array()) inputs.push_back(operand.array());
  }
  for (const std::string& name : branch.arrays) inputs.push_back(arrays_.at(name));
  std::vector<graph::Node> types;
  std::ranges::transform(inputs, std::back_inserter(types), input_for);

  trace::Trace& trace = *trace::Trace::current();
  const StandardFloatMode mode;
  const graph::Graph graph =
      Specialiser(symbols_of(operands), trace.assumptions()).graph(branch.graph, types);
  std::vector<Array> values;
  values.reserve(graph.nodes.size());
  for (const graph::Node& node : graph.nodes) {
    std::vector<Array> used;
    used.reserve(node.inputs.size());
    for (const graph::NodeId id : node.inputs) used.push_back(values[id]);
    const auto* input = node.as<graph::Input>();
    values.push_back(input != nullptr
                         ? inputs[input->index]
                         : trace.add(node.operation, node.dtype, trace::dims_of(node.shape), used));
  }
  // The context is only borrowed, from the overload.
  Function::Results results{.context = {std::shared_ptr<void>(), &branch}};
  for (const graph::NodeId id : graph.outputs) results.arrays.push_back(trace.place(values[id], device_));
  return results;
}

Tree Replay::run(std::span<const Operand> operands) const {
  // The file has neither stop_gradient nor custom rules, so a derivative could silently be another.
  if (trace::is_transforming())
    fail<TraceError>(
        "a loaded function cannot be transformed, or be the body of a loop; export the transformed function");
  const Function::Results results = is_tracing() ? replay(operands) : function_.run({.arguments = operands});
  std::span<const Array> arrays = results.arrays;
  return results_of(static_cast<const Branch*>(results.context.get())->results, arrays, symbols_of(operands));
}

std::vector<Operand> Replay::example() const {
  const std::vector<std::int64_t>& values = overload_.branches.front().example;
  std::vector<Operand> operands;
  for (const auto& argument : signature_.convention.arguments) {
    if (const auto* array = std::get_if<ArgumentConvention::ArrayArgument>(&argument)) {
      operands.emplace_back(stand_in(array->dtype, symbolic::evaluate(array->shape, values), device_));
    } else {
      const auto [is_real, id] = std::get<ArgumentConvention::NumberArgument>(argument);
      operands.emplace_back(is_real ? Scalar(std::bit_cast<double>(values[id])) : Scalar(values[id]));
    }
  }
  return operands;
}

void Replay::prepare() const {
  const std::vector<Operand> operands = example();
  const Function::Call call{.arguments = operands};
  dispatch::Preparation::run(function_, dispatch::CallFamily(call, signature_.bounds, function_));
}

std::vector<Source> Replay::sources() const {
  const std::vector<Operand> operands = example();
  const Function::Call call{.arguments = operands};
  return dispatch::Preparation::sources(function_, dispatch::CallFamily(call, signature_.bounds, function_));
}

}  // namespace samebits::bundle
