#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cache/bounded_cache.h"
#include "graph/graph.h"
#include "samebits/array.h"
#include "symbolic/guards.h"

namespace samebits::executor {
class Program;
}

namespace samebits::dispatch {

/// A finished trace, which serves every call that has its key and passes its guards.
struct Traced {
  static constexpr std::size_t kProgramCapacity = 64;

  std::string variant{};
  std::vector<std::int64_t> key{};
  symbolic::Assumptions assumptions;

  /// As it was recorded: the reference interpreter runs it with no rewrite at all.
  graph::Graph graph;
  std::vector<Array> captures{};
  detail::DeviceState* device;
  std::vector<bool> placed_outputs;
  std::shared_ptr<const void> context{};

  /// One for each layout of the arguments and class of sizes.
  cache::BoundedCache<const executor::Program> programs{kProgramCapacity};
};

}  // namespace samebits::dispatch
