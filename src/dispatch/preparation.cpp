#include "dispatch/preparation.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "core/fail.h"

namespace samebits::dispatch {
namespace {

/// Gives all the symbols their values, those of the layouts too.
void bind_to(const Traced& traced, executor::CallFrame& frame) {
  frame.bind(traced.recording.arguments);
  frame.gather_inputs(traced.recording.captures, traced.device, copy_on_device);
  frame.describe_layouts();
}

/// By their identity, with those of the tables and the loops.
void collect_kernels(const Module& module, std::map<std::string, const Source*>& kernels) {
  for (const Source& source : module.kernels) kernels.emplace(identity_of(source), &source);
  for (const Module& table : module.tables) collect_kernels(table, kernels);
  for (const Module& body : module.bodies) collect_kernels(body, kernels);
}

std::vector<Source> copies_of(const std::map<std::string, const Source*>& kernels) {
  std::vector<Source> sources;
  sources.reserve(kernels.size());
  for (const auto& [identity, source] : kernels) sources.push_back(*source);
  return sources;
}

}  // namespace

void Preparation::run(detail::FunctionState& function, const CallFamily& family) {
  Preparation preparation(function, family);
  preparation.trace_all();
  preparation.compile_all();
  preparation.load();
  preparation.keep();
}

std::vector<std::shared_ptr<Traced>> Preparation::traces(detail::FunctionState& function,
                                                         const CallFamily& family) {
  Preparation preparation(function, family);
  preparation.trace_all();
  std::vector<std::shared_ptr<Traced>> all;
  for (const Outcome& outcome : preparation.outcomes_) {
    if (outcome.traced) all.push_back(outcome.traced);
  }
  return all;
}

std::vector<Source> Preparation::sources(detail::FunctionState& function, const CallFamily& family) {
  Preparation preparation(function, family);
  preparation.trace_all();
  preparation.compile_all();
  std::map<std::string, const Source*> distinct;
  for (const Kernels& each : preparation.kernels_) {
    if (each.module) collect_kernels(*each.module, distinct);
  }
  return copies_of(distinct);
}

void Preparation::trace_all() {
  symbolic::Cover::run(family_.variables(), [&](Point point) { return trace_at(point); });
  if (std::ranges::all_of(outcomes_, [](const Outcome& outcome) { return !outcome.traced; }))
    std::rethrow_exception(first_refusal_);
}

void Preparation::compile_all() {
  symbolic::Cover::run(family_.variables(), [&](Point point) { return compile_at(point); });
}

const Preparation::Outcome& Preparation::outcome_at(Point point, Region& region) {
  CallFamily::Member member(family_, point);
  member.frame.describe_arguments();
  const symbolic::Bindings bindings = member.frame.bindings();
  region.bindings.assign(bindings.begin(), bindings.end());
  const auto known =
      std::ranges::find_if(outcomes_, [&](const Outcome& each) { return each.guards.hold(bindings); });
  if (known != outcomes_.end()) return *known;

  if (outcomes_.size() == kMaxTraces) {
    fail<ValueError>(
        function_.options().name, " needs more than ", kMaxTraces,
        " traces for these bounds; it may be reading the value of a size or an integer that varies");
  }
  Outcome outcome{.hash = detail::FunctionState::hash_of(member.call, member.frame)};
  const auto refused = [&] { first_refusal_ = first_refusal_ ? first_refusal_ : std::current_exception(); };
  try {
    outcome.traced = function_.find_or_trace(member.call, member.frame, &outcome.guards);
    outcome.guards = outcome.traced->recording.assumptions.guards();
  } catch (const ValueError&) {
    refused();
  } catch (const IndexError&) {
    refused();
  }
  return outcomes_.emplace_back(std::move(outcome));
}

Preparation::Region Preparation::trace_at(Point point) {
  Region region;
  region.guards = {outcome_at(point, region).guards};
  return region;
}

Preparation::Region Preparation::compile_at(Point point) {
  Region region;
  const Outcome& outcome = outcome_at(point, region);
  region.guards = {outcome.guards};
  const std::shared_ptr<Traced>& traced = outcome.traced;
  if (!traced || (traced->device->is_reference() && !function_.settled().target)) return region;

  CallFamily::Member member(family_, point, traced->device);
  executor::CallFrame& frame = member.frame;
  bind_to(*traced, frame);
  region.bindings.assign(frame.bindings().begin(), frame.bindings().end());
  auto kernels = std::ranges::find_if(kernels_, [&](const Kernels& each) {
    return each.traced == traced && each.guards.hold(region.bindings);
  });
  if (kernels == kernels_.end()) {
    if (kernels_.size() == kMaxPrograms) {
      fail<ValueError>(function_.options().name, " needs more than ", kMaxPrograms,
                       " sets of kernels for these bounds; narrow them");
    }
    Kernels made{
        .traced = traced, .point = {point.begin(), point.end()}, .program = traced->program_for(frame)};
    if (made.program) {
      made.guards = made.program->kernel_guards();
    } else {
      made.guards = made.module.emplace(function_.compile(*traced, frame)).kernel_guards;
    }
    kernels = kernels_.insert(kernels, std::move(made));
  }
  region.guards.push_back(kernels->guards);
  return region;
}

void Preparation::load() {
  // One module differs from the next in few kernels, so only all of them together keep the compilers busy.
  std::map<detail::DeviceState*, std::map<std::string, const Source*>> distinct;
  for (const Kernels& each : kernels_) {
    if (each.module) collect_kernels(*each.module, distinct[each.traced->device]);
  }
  for (const auto& [device, by_identity] : distinct)
    registry::load_kernels(copies_of(by_identity), *device, function_.counters());
  for (Kernels& each : kernels_) {
    if (!each.module) continue;
    each.program = std::make_shared<const executor::Program>(std::move(*each.module), *each.traced->device,
                                                             function_.counters());
  }
}

void Preparation::keep() {
  for (const Outcome& outcome : outcomes_) {
    if (outcome.traced) function_.pin(outcome.hash, outcome.traced);
  }
  for (const Kernels& each : kernels_) {
    each.traced->programs.pin(0, each.program);
    CallFamily::Member member(family_, each.point, each.traced->device);
    bind_to(*each.traced, member.frame);
    each.program->warm_up(member.frame);
  }
}

}  // namespace samebits::dispatch
