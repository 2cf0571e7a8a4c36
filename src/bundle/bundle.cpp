#include "samebits/bundle.h"

#include <deque>

#include "bundle/describe.h"
#include "bundle/native_code.h"
#include "stored/encoding.h"
#include "trace/trace.h"

namespace samebits {
namespace bundle {

/// A verified file, with its arrays mapped on the host.
struct Contents {
  Contents(const std::filesystem::path& path, const LoadOptions& options)
      : container(path, options.copies),
        program(stored::decode(container.text(stored::kProgram), options.run_native_code)) {
    if (program.functions.empty()) stored::damaged("it has no function");
    for (const stored::Overload& overload : program.functions) {
      for (const stored::Branch& branch : overload.branches) {
        for (const std::string& name : branch.arrays) map(name);
      }
      bundle::verify(overload, arrays);
    }
    for (const stored::Binaries& binaries : program.binaries) {
      for (const auto& [key, name] : binaries.kernels) std::ignore = container[name];
    }
  }

  void map(const std::string& name) {
    if (arrays.contains(name)) return;
    const auto& [dtype, shape, bytes] = container[name];
    arrays.emplace(name,
                   Array::wrap(const_cast<std::byte*>(bytes.data()), dtype, {shape.begin(), shape.end()}, {},
                               Device(), container.file(), /*read_only=*/true));
  }

  stored::Container container;
  stored::Program program;
  bundle::NamedArrays arrays;
};

}  // namespace bundle

namespace {

using bundle::Contents;

Contents open(const std::filesystem::path& path, const LoadOptions& options) try {
  return {path, options};
} catch (const FileError& error) {
  throw FileError(cat("cannot load ", path.string(), ": ", error.what()), error.code);
} catch (const ValueError& error) {
  fail<FileError>("cannot load ", path.string(), ": it is damaged: ", error.what());
}

/// Runs `work`, and adds the function's name to an error about the call.
template <class Work>
auto blaming(const std::string& name, const Work& work) try {
  return work();
} catch (const ShapeError& error) {
  fail<ShapeError>(name, ": ", error.what());
} catch (const ValueError& error) {
  fail<ValueError>(name, ": ", error.what());
} catch (const TypeError& error) {
  fail<TypeError>(name, ": ", error.what());
}

}  // namespace

struct LoadedFunction::State {
  std::string name;
  std::deque<bundle::Replay> overloads{};
};

struct Bundle::State {
  State(Contents loaded, Device place) : contents(std::move(loaded)), device(place) {}

  Contents contents;
  Device device;
  bundle::Offer offer;
  std::map<std::string, LoadedFunction::State, std::less<>> functions;
};

Bundle Bundle::load(const std::filesystem::path& path, const LoadOptions& options) {
  const trace::Trace::Pause pause;
  Contents contents = open(path, options);
  const bool may_lack_compiler = options.run_native_code && !contents.program.binaries.empty();
  const Device device = options.device.empty() ? Device()
                        : may_lack_compiler    ? registry::open_for_precompiled(options.device)
                                               : Device(options.device);
  auto state = std::make_shared<State>(std::move(contents), device);
  auto& [container, program, arrays] = state->contents;
  if (options.run_native_code) state->offer = bundle::offer_binaries(program, container, device);
  for (auto& [name, array] : arrays) array = array.to(device);
  for (const stored::Overload& overload : program.functions) {
    LoadedFunction::State& function =
        state->functions.try_emplace(overload.name, LoadedFunction::State{overload.name}).first->second;
    function.overloads.emplace_back(overload, arrays, device, state->offer.target);
  }
  return Bundle(std::move(state));
}

std::string Bundle::describe(const std::filesystem::path& path) {
  const trace::Trace::Pause pause;
  const Contents contents = open(path, {});
  return bundle::describe(contents.program, contents.container);
}

LoadedFunction Bundle::function(std::optional<std::string_view> name) const {
  const auto& functions = state_->functions;
  if (!name && functions.size() > 1)
    fail<ValueError>("the file has several functions, so name one: ", join(names()));
  const auto found = name ? functions.find(*name) : functions.begin();
  if (name && found == functions.end())
    fail<ValueError>("the file has no function '", *name, "', only ", join(names()));
  return LoadedFunction({state_, &found->second});
}

std::vector<std::string> Bundle::names() const {
  std::vector<std::string> names;
  for (const auto& [name, function] : state_->functions) names.push_back(name);
  return names;
}

const std::map<std::string, std::string>& Bundle::metadata() const {
  return state_->contents.program.metadata;
}
Device Bundle::device() const { return state_->device; }

Tree LoadedFunction::call(std::span<const Tree> arguments, std::span<const std::string> names) const {
  if (names.size() > arguments.size()) fail<ValueError>(name(), ": there are more names than arguments");
  const std::deque<bundle::Replay>& overloads = state_->overloads;
  return blaming(name(), [&] {
    // A lone signature's guards are checked by the cache of traces.
    if (overloads.size() == 1)
      return overloads.front().run(overloads.front().accept(arguments, names, false));
    std::string reasons;
    for (const bundle::Replay& overload : overloads) {
      std::vector<Operand> operands;
      try {
        operands = overload.accept(arguments, names, true);
      } catch (const DeviceError&) {
        throw;
      } catch (const Error& error) {
        reasons += cat("\n  ", error.what());
        continue;
      }
      return overload.run(operands);
    }
    fail<ValueError>("the call fits none of its ", overloads.size(), " signatures:", reasons);
  });
}

void LoadedFunction::prepare() const {
  if (is_tracing()) fail<TraceError>("a function cannot be prepared inside a compiled function");
  for (const bundle::Replay& overload : state_->overloads) overload.prepare();
}

const std::string& LoadedFunction::name() const { return state_->name; }

Stats LoadedFunction::stats() const {
  Stats all;
  for (const bundle::Replay& overload : state_->overloads) {
    const Stats own = overload.stats();
    all.traces += own.traces;
    all.compiles += own.compiles;
    all.disk_hits += own.disk_hits;
  }
  return all;
}

}  // namespace samebits
