#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fusion/analysis.h"
#include "fusion/fusion_builder.h"

namespace samebits::fusion {

/// A duty to put a node's elements somewhere.
struct Write {
  Placement placement;
  std::string reason;
  /// Only a step with this number or a higher one runs early enough.
  int deadline = 0;
  /// An update will overwrite part of it, so nothing else may load the node from there.
  bool is_transient = false;

  /// Whether a step that takes whole arrays could read it.
  [[nodiscard]] bool is_dense(const Exprs& shape) const;
};

/// What the steps made so far need of a node that the sweep has yet to reach.
struct Needs {
  std::vector<Use> uses;
  std::vector<Write> writes;
  /// The node reads memory that is then updated in place, so only a step from this number on may work it out.
  int deadline = 0;
  /// Whether a use has been met from memory.
  bool is_loaded = false;
  /// Of a Call: the buffer for each output that is used.
  std::map<int, BufferId> results;
};

/// Grows a plan backwards, from its outputs to its inputs. Steps are numbered as they are made, so a step
/// runs before all those with a lower number.
class PlanBuilder {
 public:
  /// The stores that `open_element` leaves room for.
  static constexpr int kMaxStoresPerElement = 2;

  /// Starts with the caller's buffers, and a write for each output that is not in one of them already.
  PlanBuilder(const graph::Graph& graph, const LayoutConvention& layouts, symbolic::Assumptions& assumptions,
              int max_buffers);

  [[nodiscard]] const graph::Graph& graph() const { return graph_; }
  [[nodiscard]] symbolic::Assumptions& assumptions() const { return assumptions_; }
  [[nodiscard]] const NodeFacts& facts(graph::NodeId id) const { return facts_[id]; }
  Needs& needs(graph::NodeId id) { return needs_[id]; }
  /// Ends the node's turn, once all its needs are met.
  void close(graph::NodeId id);

  // Memory

  [[nodiscard]] const Buffer& buffer(BufferId id) const { return plan_.buffers[id]; }
  Placement allocate(DType dtype, const Exprs& shape);
  /// Where an input lies, or an Update or Scatter that is made in place.
  [[nodiscard]] std::optional<Placement> place_in_inputs(graph::NodeId id) const;
  /// Has the node written by a step from `deadline` on, to where it can be loaded.
  Placement write_for_loading(graph::NodeId id, const std::string& reason, int deadline,
                              bool must_be_dense = false);
  /// The buffer from which step number `step` reads a whole operand of `user`.
  BufferId dense_operand(graph::NodeId operand, const graph::Node& user, int step);

  // Steps

  [[nodiscard]] int step_count() const { return static_cast<int>(steps_.size()); }
  FusionBuilder& fusion(int step) { return *steps_[step].fusion; }
  /// Adds a step that is not a fusion, and returns its number.
  int add_step(Step step);
  /// For working out the node: an element of a value of this shape in a fusion that runs in time. That is the
  /// newest fusion if its loops fit, as they do for results side by side, or else a new one.
  Use open_element(graph::NodeId id, const Exprs& shape, int deadline);
  /// An element of a value of this shape, in a new fusion.
  Use open_fusion(const Exprs& shape);
  /// Whether the fusion can take this cost, the node's inputs, and some more buffers.
  bool has_room(int step, graph::NodeId id, int cost, int more_buffers);
  bool accept_reduction(graph::NodeId id, int step, const Exprs& index);

  // Uses

  void add_use(graph::NodeId id, Use use);
  /// Meets the use by working the node out in its fusion, which passes uses on to the node's inputs.
  void fuse(graph::NodeId id, const Use& use);
  /// Meets the use from memory.
  void load(graph::NodeId id, const Use& use, const Placement& place);
  /// Has the use's fusion carry out the write.
  void store(graph::NodeId id, const Use& use, const Write& write);

  // For `explain`
  void note_operation(int step, graph::NodeId id);
  void note_boundary(int step, graph::NodeId id, const std::string& reason);

  Plan finish();

 private:
  struct OpenStep {
    std::optional<FusionBuilder> fusion;
    Step step;
  };

  Placement add_buffer(Buffer buffer, const Exprs& shape, const ArrayLayout& layout);
  void place_outputs(const std::vector<ArrayLayout>& given);

  const graph::Graph& graph_;
  symbolic::Assumptions& assumptions_;
  int max_buffers_;
  std::vector<NodeFacts> facts_;
  std::vector<Needs> needs_;
  std::vector<bool> is_returned_;
  std::vector<Placement> input_places_;
  std::deque<OpenStep> steps_;
  Plan plan_;
};

}  // namespace samebits::fusion
