// One sweep from the outputs back to the inputs. When it reaches a node, every group that needs the node has
// said at which index, and the node is either expanded inside those groups or written to memory for them to
// load.
//
// Steps are made in the reverse of the order they run in, so a step runs before all those with a lower
// number.

#include "fusion/fuse.h"

#include <algorithm>
#include <deque>
#include <map>

#include "core/text.h"
#include "fusion/expand.h"
#include "fusion/survey.h"
#include "graph/indexing.h"
#include "language/custom_kernel.h"

namespace samebits::fusion {
namespace {

using graph::Node;
using graph::NodeId;

/// Up to this cost, working a value out again is cheaper than a trip through memory.
constexpr int kCheapToRecompute = 4;
/// A GPU does this much while it waits for the one load that it would need in any case.
constexpr int kHiddenByGpuLoad = 24;
// These bound the work for each node, and so keep fusion linear.
constexpr std::size_t kMaxCopiesOfComputation = 4;
constexpr std::size_t kMaxCopiesOfView = 64;
constexpr std::size_t kMaxFusedParts = 4;
constexpr int kMaxIndexDepth = 3;

/// A duty to put a node's elements somewhere.
struct Write {
  Placement placement;
  std::string reason;
  /// Only a step with this number or a higher one runs early enough.
  int deadline = 0;
  /// An Update will overwrite part of it, so nothing else may load the node from there.
  bool is_transient = false;
};

struct Pending {
  std::vector<Demand> demands;
  std::vector<Write> writes;
  /// The node reads memory that is then updated in place, so only a step from this number on may work it out.
  int deadline = 0;
};

struct OpenStep {
  std::optional<GroupBuilder> group;
  Step step;
};

bool is_view(const Node& node) {
  return node.is<graph::Reshape, graph::Permute, graph::Broadcast, graph::Slice>();
}
bool is_generated(const Node& node) { return node.is<graph::Constant, graph::Parameter, graph::Iota>(); }

Layout dense_layout(const Exprs& shape) { return {0, graph::dense_strides(shape)}; }

Layout window_layout(const Layout& layout, const graph::Window& window) {
  Layout result{layout.address(window.starts), layout.strides};
  for (std::size_t axis = 0; axis < result.strides.size(); ++axis) {
    result.strides[axis] = result.strides[axis] * window.steps[axis];
  }
  return result;
}

class Fuser {
 public:
  Fuser(const graph::Graph& graph, const Boundary& boundary, const graph::Assumptions& assumptions,
        const Target& target)
      : graph_(graph),
        boundary_(boundary),
        assumptions_(assumptions),
        max_buffers_(target.max_buffers),
        free_cost_(target.is_gpu() ? kHiddenByGpuLoad : kCheapToRecompute),
        facts_(survey(graph, boundary)),
        pending_(graph.nodes.size()),
        input_places_(boundary.inputs.size()) {}

  Plan run() {
    place_externals();
    for (id_ = graph_.size() - 1; id_ >= 0; --id_) {
      visit();
      pending_[id_] = {};
    }
    for (auto& [builder, step] : steps_) {
      if (builder) step.work = builder->finish();
      std::ranges::reverse(step.operations);
      plan_.steps.push_back(std::move(step));
    }
    std::ranges::reverse(plan_.steps);
    return std::move(plan_);
  }

 private:
  // Buffers

  Placement add_buffer(Buffer::Kind kind, int index, const Node& of, const External& external = {}) {
    plan_.buffers.push_back({kind, index, of.dtype, external.buffer_size.value_or(graph::product(of.shape))});
    return {static_cast<BufferId>(plan_.buffers.size()) - 1,
            {external.offset, external.strides.empty() ? graph::dense_strides(of.shape) : external.strides}};
  }

  void place_externals() {
    for (const Node& each : graph_.nodes) {
      if (const auto* input = each.as<graph::Input>()) {
        input_places_[input->index] =
            add_buffer(Buffer::Kind::Input, input->index, each, boundary_.inputs[input->index]);
      }
    }
    for (int i = 0; i < std::ssize(graph_.outputs); ++i) {
      const NodeId id = graph_.outputs[i];
      std::optional<Placement> place = boundary_.outputs.empty() ? place_in_inputs(id) : std::nullopt;
      if (!place) {
        place = boundary_.outputs.empty()
                    ? add_buffer(Buffer::Kind::Fresh, 0, graph_[id])
                    : add_buffer(Buffer::Kind::Output, i, graph_[id], boundary_.outputs[i]);
        pending_[id].writes.push_back({*place, cat("it is result ", i)});
      }
      plan_.outputs.push_back({graph_[id].dtype, graph_[id].shape, place->buffer});
    }
  }

  [[nodiscard]] std::optional<Placement> place_in_inputs(NodeId id) const {
    if (const auto* input = graph_[id].as<graph::Input>()) return input_places_[input->index];
    return facts_[id].donor ? std::optional(input_places_[*facts_[id].donor]) : std::nullopt;
  }

  [[nodiscard]] bool is_dense(const Write& write, const Node& of) const {
    return !write.is_transient && write.placement.layout == dense_layout(of.shape);
  }

  /// Has the node written where all steps made so far can load it.
  Placement write_for_loading(NodeId id, const std::string& reason, int deadline,
                              bool must_be_dense = false) {
    const Node& of = graph_[id];
    std::vector<Write>& writes = pending_[id].writes;
    auto write = std::ranges::find_if(
        writes, [&](const Write& w) { return must_be_dense ? is_dense(w, of) : !w.is_transient; });
    if (write == writes.end()) write = writes.insert(write, {add_buffer(Buffer::Kind::Fresh, 0, of), reason});
    write->deadline = std::max(write->deadline, deadline);
    return write->placement;
  }

  /// For a step that takes whole arrays, and is about to be made.
  BufferId dense_buffer(NodeId id) {
    const auto place = place_in_inputs(id);
    if (place && place->layout == dense_layout(graph_[id].shape)) return place->buffer;
    return write_for_loading(id, cat(name_of(node()), " takes whole arrays"), step_count() + 1, true).buffer;
  }

  // Groups

  [[nodiscard]] const Node& node() const { return graph_[id_]; }
  [[nodiscard]] int step_count() const { return static_cast<int>(steps_.size()); }
  GroupBuilder& group(int step) { return *steps_[step].group; }

  /// How many more buffers the group could come to need by expanding the node.
  int new_buffers(int step) {
    const auto is_new = [&](NodeId input) {
      return !is_generated(graph_[input]) && !group(step).awaits(input);
    };
    return static_cast<int>(std::ranges::count_if(node().inputs, is_new));
  }

  /// An element of a value of this shape in a group that runs in time: the newest if its loops fit, as they
  /// do for results side by side, or else a new one.
  Demand open_element(const Exprs& shape, int deadline) {
    const int newest = step_count() - 1;
    if (newest >= deadline && steps_[newest].group &&
        group(newest).has_room(cost_of(node()), new_buffers(newest) + 2, max_buffers_)) {
      auto index = group(newest).index_over(shape, false);
      if (!index && facts_[id_].row_length) index = group(newest).index_over(shape, true);
      if (index && (!node().is<graph::Reduce>() || accepts_reduction(newest, *index))) {
        return {newest, std::move(*index), kNoTerm, group(newest).reserve()};
      }
    }
    GroupBuilder& fresh = *steps_.emplace_back(OpenStep{GroupBuilder(shape, assumptions_), {}}).group;
    Demand demand{newest + 1, *fresh.index_over(shape, false), kNoTerm, fresh.reserve()};
    if (node().is<graph::Reduce>()) accepts_reduction(demand.step, demand.index);
    return demand;
  }

  bool accepts_reduction(int step, const Exprs& index) {
    return group(step).accept_reduction(index, node().shape, graph_[node().inputs[0]].shape.back());
  }

  void add_demand(NodeId id, Demand demand) {
    GroupBuilder& builder = group(demand.step);
    std::vector<Demand>& demands = pending_[id].demands;
    // Twins arrive close together, and a node that thousands need must not cost a search through them all.
    const auto recent = std::span(demands).last(std::min(demands.size(), kMaxCopiesOfView));
    const auto twin = std::ranges::find_if(recent, [&](const Demand& other) {
      return other.step == demand.step && other.mask == demand.mask && other.index == demand.index;
    });
    if (twin != recent.end()) return builder.alias(demand.term, twin->term);
    if (!is_generated(graph_[id])) builder.await(id);
    builder.add_magnitude(graph::product(graph_[id].shape));
    demands.push_back(std::move(demand));
  }

  void fuse_into(const Demand& demand) {
    GroupBuilder& builder = group(demand.step);
    builder.spend(cost_of(node()));
    if (!is_view(node()) && !node().is<graph::Constant, graph::Parameter>()) {
      steps_[demand.step].step.operations.push_back(name_of(node()));
    }
    for (InputDemand& needed : expand(graph_, node(), demand, builder))
      add_demand(needed.node, std::move(needed.demand));
  }

  void load(const Demand& demand, const Placement& place) {
    GroupBuilder& builder = group(demand.step);
    builder.await(id_);
    builder.add_magnitude(plan_.buffers[place.buffer].size);
    builder.define(demand.term, {.kind = Term::Kind::Load,
                                 .dtype = node().dtype,
                                 .mask = demand.mask,
                                 .buffer = place.buffer,
                                 .index = place.layout.address(demand.index)});
  }

  void store(const Demand& demand, const Write& write) {
    group(demand.step).add_store(demand.term, write.placement, demand.index);
    group(demand.step).add_magnitude(plan_.buffers[write.placement.buffer].size);
    note_boundary(steps_[demand.step].step, write.reason);
  }

  void note_boundary(Step& step, const std::string& reason) const {
    step.boundaries.push_back(cat(type_of(node()), " from ", name_of(node()), ": ", reason));
  }

  // Deciding

  /// Why the demand's group cannot work the node out itself, or null if it can.
  const char* obstacle(const Demand& demand, bool is_shared) {
    if (is_generated(node())) return nullptr;
    GroupBuilder& builder = group(demand.step);
    const bool is_costly =
        !is_view(node()) && (facts_[id_].recompute_cost > kCheapToRecompute || node().is<graph::Reduce>());
    const std::size_t max_copies = is_view(node()) ? kMaxCopiesOfView : kMaxCopiesOfComputation;
    if (demand.step < pending_[id_].deadline) return "it reads an array that is then updated in place";
    if (pending_[id_].demands.size() > max_copies) return "it is needed at many different indices";
    const bool is_free = !node().is<graph::Reduce>() && facts_[id_].full_loads <= 1 &&
                         facts_[id_].recompute_cost <= free_cost_;
    if (is_shared && is_costly && !is_free) return "more than one kernel needs it";
    if (node().is<graph::Concat>() && node().inputs.size() > kMaxFusedParts) return "it has many parts";
    if (std::ranges::any_of(demand.index, [](const Expr& e) { return e.depth() > kMaxIndexDepth; })) {
      return "the index arithmetic would grow too deep";
    }
    // Views get past a full group, since they cost it nothing.
    if (!is_view(node()) && !builder.has_room(cost_of(node()), new_buffers(demand.step), max_buffers_)) {
      return "the kernel that needs it is at its limit of size or of buffers";
    }
    if (node().is<graph::Reduce>() &&
        (demand.mask != kNoTerm || !accepts_reduction(demand.step, demand.index))) {
      return "its rows are not those of the kernel that needs it";
    }
    if (is_costly && builder.repeats_across_rows(demand.index)) return "every row of a reduction needs it";
    return nullptr;
  }

  /// The one demand whose group can write the node while it uses it: the first to run must hold just that
  /// one.
  const Demand* find_host() {
    const auto& [demands, writes, deadline] = pending_[id_];
    if (demands.empty()) return nullptr;
    const Demand& first = *std::ranges::max_element(demands, {}, &Demand::step);
    const auto is_late = [&](const Write& write) { return first.step < write.deadline; };
    const int buffers = new_buffers(first.step) + static_cast<int>(std::max<std::size_t>(writes.size(), 1));
    const bool can_host =
        first.mask == kNoTerm && std::ranges::count(demands, first.step, &Demand::step) == 1 &&
        std::ranges::none_of(writes, is_late) && group(first.step).has_room(0, buffers, max_buffers_) &&
        obstacle(first, false) == nullptr &&
        group(first.step).accept_store(first.index, node().shape, facts_[id_].row_length);
    return can_host ? &first : nullptr;
  }

  void visit() {
    if (node().is<graph::Input>()) return visit_input();
    if (node().is<graph::Update>()) return visit_update();
    if (node().is<graph::Scan>()) return visit_scan();
    if (node().is<graph::Result>()) return visit_result();
    if (node().is<graph::Call>()) return visit_call();
    visit_fusable();
  }

  void visit_fusable() {
    auto& [demands, writes, deadline] = pending_[id_];
    if (node().is<graph::Reshape>()) forward_writes_through_reshape();
    const bool is_shared =
        std::ranges::any_of(demands, [&](const Demand& d) { return d.step != demands[0].step; });
    const char* reason = nullptr;
    for (std::size_t i = 0; i < demands.size() && reason == nullptr; ++i)
      reason = obstacle(demands[i], is_shared);
    for (const Demand& demand : demands) group(demand.step).stop_awaiting(id_);

    const Demand* host = reason != nullptr || !writes.empty() ? find_host() : nullptr;
    // A value that is written anyway is loaded from there, unless it is cheap or only its host needs it.
    const bool is_cheap = is_view(node()) || facts_[id_].recompute_cost <= kCheapToRecompute;
    if (reason == nullptr && !writes.empty() && (!is_cheap || node().is<graph::Reduce>()))
      reason = "it is written anyway";
    for (const Demand& demand : demands) {
      if (&demand == host) continue;
      if (reason == nullptr) {
        fuse_into(demand);
      } else {
        load(demand, write_for_loading(id_, reason, demand.step + 1));
      }
    }

    if (host != nullptr) {
      for (const Write& write : writes) store(*host, write);
      return fuse_into(*host);
    }
    if (node().is<graph::Concat>() && is_written_in_parts()) return forward_writes_to_parts();
    // Each write may cost a group, but only a result that is returned many times over has many.
    while (!writes.empty()) {
      const auto batch = std::span(writes).last(std::min<std::size_t>(writes.size(), 2));
      const int due = std::max(deadline, std::ranges::max(batch, {}, &Write::deadline).deadline);
      const Demand root = open_element(node().shape, due);
      for (const Write& write : batch) store(root, write);
      writes.resize(writes.size() - batch.size());
      fuse_into(root);
    }
  }

  /// A group whose loops follow the shape before the reshape is the likelier to fuse with what is there.
  void forward_writes_through_reshape() {
    const NodeId input = node().inputs[0];
    std::erase_if(pending_[id_].writes, [&](const Write& write) {
      if (write.placement.layout.strides != graph::dense_strides(node().shape)) return false;
      Write& forwarded = pending_[input].writes.emplace_back(write);
      forwarded.placement.layout.strides = graph::dense_strides(graph_[input].shape);
      return true;
    });
  }

  /// Parts of one shape can share a group, which then needs no masks.
  [[nodiscard]] bool is_written_in_parts() const {
    const int axis = node().as<graph::Concat>()->axis;
    const Expr& first = graph_[node().inputs[0]].shape[axis];
    return node().inputs.size() > kMaxFusedParts || std::ranges::all_of(node().inputs, [&](NodeId part) {
             return assumptions_.known_equal(graph_[part].shape[axis], first);
           });
  }

  void forward_writes_to_parts() {
    const int axis = node().as<graph::Concat>()->axis;
    for (Write write : pending_[id_].writes) {
      write.reason = cat("it is part of a concat, and ", write.reason);
      Layout& layout = write.placement.layout;
      for (const NodeId part : node().inputs) {
        pending_[part].writes.push_back(write);
        layout.offset = layout.offset + layout.strides[axis] * graph_[part].shape[axis];
      }
    }
  }

  // Nodes that always live in memory

  /// Takes over one of the node's writes as its home, or makes a buffer for it.
  Write choose_home(bool must_be_dense) {
    auto& [demands, writes, deadline] = pending_[id_];
    const bool has_no_other_reader = demands.empty() && writes.size() == 1;
    const auto found = std::ranges::find_if(writes, [&](const Write& write) {
      return must_be_dense ? is_dense(write, node()) : !write.is_transient || has_no_other_reader;
    });
    if (found == writes.end())
      return {add_buffer(Buffer::Kind::Fresh, 0, node()), "it is made as a whole array"};
    Write home = std::move(*found);
    writes.erase(found);
    return home;
  }

  /// Meets every demand and write with loads, and returns the deadline for filling `home`.
  int serve_all(const Placement& home) {
    int deadline = pending_[id_].deadline;
    for (const Write& write : pending_[id_].writes) {
      const Demand copy = open_element(node().shape, std::max(write.deadline, pending_[id_].deadline));
      store(copy, write);
      pending_[id_].demands.push_back(copy);
    }
    for (const Demand& demand : pending_[id_].demands) {
      load(demand, home);
      deadline = std::max(deadline, demand.step + 1);
    }
    return deadline;
  }

  void visit_input() { serve_all(*place_in_inputs(id_)); }

  void visit_update() {
    const NodeId base = node().inputs[0];
    const NodeId patch = node().inputs[1];
    const auto donated = place_in_inputs(id_);
    const Write home = donated ? Write{*donated, "it is updated in place"} : choose_home(false);
    const int deadline = std::max(serve_all(home.placement), home.deadline);
    const Demand root = open_element(graph_[patch].shape, deadline);
    const Layout window = window_layout(home.placement.layout, node().as<graph::Update>()->window);
    store(root, {{home.placement.buffer, window}, home.reason});
    steps_[root.step].step.operations.push_back(name_of(node()));
    add_demand(patch, root);
    // The base must be whole before the patch lands on it, and not be read in its old state afterwards.
    if (!donated) {
      pending_[base].writes.push_back(
          {home.placement, "it is the base of a slice_update", root.step + 1, true});
      return;
    }
    for (const NodeId reader : facts_[base].earlier_readers) {
      pending_[reader].deadline = std::max(pending_[reader].deadline, root.step + 1);
    }
    pending_[base].deadline = std::max(pending_[base].deadline, root.step + 1);
  }

  void visit_scan() {
    const Write home = choose_home(true);
    serve_all(home.placement);
    const Expr rows = graph::product(std::span(node().shape).first(node().shape.size() - 1));
    const ScanStep scan{dense_buffer(node().inputs[0]), home.placement.buffer, rows, node().shape.back()};
    note_boundary(steps_.emplace_back(OpenStep{{}, {scan, {name_of(node())}}}).step, home.reason);
  }

  void visit_result() {
    const Write home = choose_home(true);
    serve_all(home.placement);
    results_[{node().inputs[0], node().as<graph::Result>()->index}] = home.placement.buffer;
  }

  void visit_call() {
    CallStep step{*node().as<graph::Call>()};
    for (const NodeId input : node().inputs) step.inputs.push_back(dense_buffer(input));
    for (const auto& [dtype, shape] : step.call.outputs) {
      const auto used = results_.find({id_, static_cast<int>(step.outputs.size())});
      step.outputs.push_back(
          used != results_.end()
              ? used->second
              : add_buffer(Buffer::Kind::Fresh, 0, {graph::Result{}, dtype, shape}).buffer);
    }
    steps_.push_back({{}, {step, {step.call.kernel->name}, {"its outputs: it is hand-written"}}});
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const auto clearing = graph::clearing_call(step.call, i);
      if (!clearing) continue;
      steps_.push_back({{},
                        {CallStep{*clearing, {}, {step.outputs[i]}},
                         {"zeros"},
                         {"an output that the next kernel adds to"}}});
    }
  }

  const graph::Graph& graph_;
  const Boundary& boundary_;
  const graph::Assumptions& assumptions_;
  int max_buffers_;
  int free_cost_;
  std::vector<NodeFacts> facts_;
  std::vector<Pending> pending_;
  std::vector<Placement> input_places_;
  std::map<std::pair<NodeId, int>, BufferId> results_;
  std::deque<OpenStep> steps_;
  Plan plan_;
  NodeId id_ = 0;  // the node being visited
};

}  // namespace

Plan fuse(const graph::Graph& graph, const Boundary& boundary, const graph::Assumptions& assumptions,
          const Target& target) {
  return Fuser(graph, boundary, assumptions, target).run();
}

}  // namespace samebits::fusion
