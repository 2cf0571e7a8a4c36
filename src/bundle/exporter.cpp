#include <set>

#include "bundle/captures.h"
#include "bundle/forms.h"
#include "bundle/native_code.h"
#include "dispatch/preparation.h"
#include "samebits/bundle.h"
#include "stored/encoding.h"

namespace samebits {

namespace {

/// Equal for two signatures only if they serve the same calls.
std::string calls_served_by(stored::Overload overload) {
  for (stored::Branch& branch : overload.branches) branch = {.guards = std::move(branch.guards)};
  stored::Program program;
  program.functions.push_back(std::move(overload));
  return stored::encode(std::move(program));
}

}  // namespace

struct Exporter::State {
  std::set<std::string> served;
  stored::Program program;
  bundle::Captures captures;
};

Exporter::Exporter() : state_(std::make_unique<State>()) {}
Exporter::~Exporter() = default;
Exporter::Exporter(Exporter&&) noexcept = default;
Exporter& Exporter::operator=(Exporter&&) noexcept = default;

void Exporter::add(const std::string& name, const Body& body, const Tree& example,
                   const ExportOptions& options) {
  if (is_tracing()) fail<TraceError>("a function cannot be exported inside a compiled function");
  if (name.empty() || name.find('\0') != std::string::npos)
    fail<ValueError>("an exported function needs a name, without NUL");
  auto [overload, operands] = bundle::Example(name, example, options);
  stored::FlatSignature signature(overload);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (auto* array = std::get_if<ArgumentConvention::ArrayArgument>(&signature.convention.arguments[i]))
      array->is_placed = detail::Access::data(operands[i].array()).is_placed;
  }

  const auto flat_body = [&](std::span<const Operand> traced) {
    Function::Results results;
    const Tree returned = body(bundle::with_operands(example, traced));
    results.context = std::make_shared<const stored::Form>(bundle::form_of_results(returned, results.arrays));
    return results;
  };
  detail::FunctionState function(flat_body, {.shapeless = signature.has_free_sizes, .name = name},
                                 dispatch::Preparation::kMaxTraces, {&signature.convention});
  const Function::Call call{.arguments = operands};
  const dispatch::CallFamily family(dispatch::concrete(call), signature.bounds, function);
  bundle::Captures captures = state_->captures;  // so that a failure adds nothing
  for (const auto& traced : dispatch::Preparation::traces(function, family)) {
    const symbolic::Assumptions& assumptions = traced->recording.assumptions;
    stored::Branch& branch = overload.branches.emplace_back(
        stored::Branch{.guards = assumptions.guards().list(),
                       .example = {assumptions.bindings().begin(), assumptions.bindings().end()},
                       .results = *static_cast<const stored::Form*>(traced->context.get())});
    captures.add(traced->recording, branch);
  }
  if (!state_->served.insert(calls_served_by(overload)).second)
    fail<ValueError>("a function of this name has been added for the same calls, and would get them all");
  state_->program.functions.push_back(std::move(overload));
  state_->captures = std::move(captures);
}

void Exporter::set_metadata(const std::string& key, const std::string& value) {
  if ((key + value).find('\0') != std::string::npos) fail<ValueError>("metadata cannot hold NUL");
  state_->program.metadata[key] = value;
}

void Exporter::write(const std::filesystem::path& path, const std::vector<std::string>& targets) const try {
  if (is_tracing()) fail<TraceError>("a file cannot be exported inside a compiled function");
  if (state_->program.functions.empty()) fail<ValueError>("there is no function to export");
  // Reading it back shows that it will load, and gives the very graphs for which a loader will want kernels.
  stored::Program program = stored::decode(stored::encode(state_->program), true);
  bundle::NamedArrays stand_ins;
  for (const auto& [name, array] : state_->captures.arrays())
    stand_ins.emplace(name, bundle::stand_in(array.dtype(), array::extents_of(array.shape()), Device()));
  for (const stored::Overload& overload : program.functions) bundle::verify(overload, stand_ins);

  std::vector<stored::Entry> entries = state_->captures.entries();
  std::vector<stored::Binaries> binaries;
  for (const std::string& target : std::set(targets.begin(), targets.end()))
    binaries.push_back(bundle::precompile(program.functions, stand_ins, target, entries));
  program = state_->program;
  program.binaries = std::move(binaries);
  entries.push_back(stored::entry_of_text(stored::kProgram, stored::encode(std::move(program))));
  stored::write_container(path, entries);
} catch (const FileError& error) {
  throw FileError(cat("cannot write ", path.string(), ": ", error.what()), error.code);
}

}  // namespace samebits
