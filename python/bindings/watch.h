#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "snapshot.h"

namespace samebits::python {

class FlatCall;

/// Watches, while a function is traced, the objects that the trace takes for constants: the static arguments,
/// and the instance of a method. Afterwards it keeps snapshots of them, against which later calls are held.
class Watch {
 public:
  explicit Watch(const FlatCall& call);

  /// Warns of what later calls cannot do as an eager one would.
  void finish();

 private:
  std::shared_ptr<const Snapshot> after(nb::handle object, const std::shared_ptr<const Snapshot>& earlier,
                                        const std::string& name) const;
  void finish_argument(std::size_t number);
  void finish_instance();

  const FlatCall& call_;
  std::vector<Snapshot> arguments_before_;
  std::optional<Snapshot> instance_before_;
  std::optional<AttributeLog> log_;
  nb::object names_ = nb::none();
};

/// Warns, once, if the instance of a method has changed since the method was traced.
void check_instance(const FlatCall& call);

}  // namespace samebits::python
