#include "watch.h"

#include <algorithm>
#include <utility>

#include "function.h"

namespace samebits::python {
namespace {

constexpr const char* kRemedy =
    "; pass what changes as an argument, alone or in a list, a dict or a dataclass";

}  // namespace

Watch::Watch(const FlatCall& call) : call_(call) {
  const std::vector<Arguments::Static>& statics = call.arguments().statics;
  arguments_before_.reserve(statics.size());
  for (const Arguments::Static& each : statics) arguments_before_.emplace_back(each.object, nb::none());
  if (call.instance().is_valid()) instance_before_.emplace(call.instance(), nb::none());
  // An attribute that no traced code names may change freely, as a counter does.
  if (instance_before_ || std::ranges::any_of(statics, has_parts, &Arguments::Static::object)) log_.emplace();
}

void Watch::finish() {
  if (log_) names_ = log_->finish();
  for (std::size_t i = 0; i < arguments_before_.size(); ++i) finish_argument(i);
  if (instance_before_) finish_instance();
}

std::shared_ptr<const Snapshot> Watch::after(nb::handle object,
                                             const std::shared_ptr<const Snapshot>& earlier,
                                             const std::string& name) const {
  nb::object names = names_;
  if (earlier && !names.is_none()) names = earlier->names().is_none() ? nb::none() : names | earlier->names();
  auto snapshot = std::make_shared<const Snapshot>(object, std::move(names));
  if (!snapshot->is_complete() && !earlier)
    call_.warn(name + " is too large to be checked for changes on each call" + kRemedy);
  return snapshot;
}

void Watch::finish_argument(std::size_t number) {
  constexpr int kTolerableChanges = 16;
  const Arguments::Static& each = call_.arguments().statics[number];
  StaticValues::Entry& entry = *each.entry;
  const std::string name = call_.name_of(each.argument);
  entry.snapshot = after(each.object, entry.snapshot, name);
  if (std::optional<std::string> path = arguments_before_[number].difference(each.object)) {
    call_.cache().changes_objects = true;
    if (entry.snapshot->holds_traced_values()) {
      call_.warn_of_difference("it stores a traced value at " + *path + " of " + name +
                               ", which happens only when it is traced" + kRemedy);
    } else {
      entry.changed_by_function = std::move(path);
    }
  }
  if (entry.changes == kTolerableChanges)
    call_.warn(name + " keeps changing at " + entry.latest_change + ", and each change costs a trace" +
               kRemedy);
}

void Watch::finish_instance() {
  FunctionCache& cache = call_.cache();
  cache.instance = after(call_.instance(), cache.instance, "self");
  if (const std::optional<std::string> path = instance_before_->difference(call_.instance())) {
    cache.changes_objects = true;
    call_.warn_of_difference("it changes self" + *path + ", which happens only when it is traced" + kRemedy);
  }
}

void check_instance(const FlatCall& call) {
  const std::shared_ptr<const Snapshot> snapshot = call.cache().instance;
  if (!snapshot || !call.instance().is_valid()) return;
  if (const std::optional<std::string> path = snapshot->difference(call.instance())) {
    call.warn_of_difference("self" + *path + " has changed, but is fixed as it was when traced" + kRemedy);
    call.cache().instance.reset();
  }
}

}  // namespace samebits::python
