#include "gpu/mock_driver.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

namespace samebits::test {
namespace {

namespace driver = device::driver;
using driver::Address;
using driver::kSuccess;

MockDriver* mock = nullptr;
std::mutex mock_mutex;

/// Nodes are known by their positions, from 1.
driver::Handle handle_of(std::size_t node) {
  return reinterpret_cast<driver::Handle>(node + 1);  // NOLINT(performance-no-int-to-ptr)
}
int node_of(driver::Handle handle) { return static_cast<int>(reinterpret_cast<std::uintptr_t>(handle)) - 1; }

/// Takes the last node that is ready, so that a missing edge shows.
void run_out_of_order(const MockDriver::Nodes& nodes) {
  std::vector<bool> has_run(nodes.size());
  for (std::size_t left = nodes.size(); left > 0; --left) {
    const auto is_over = [&](const auto& edge) { return has_run[edge.first]; };
    std::size_t i = nodes.size() - 1;
    while (has_run[i] || !std::ranges::all_of(nodes[i].after, is_over)) --i;
    if (nodes[i].kernel->run) nodes[i].kernel->run(nodes[i].arguments, nodes[i].groups);
    has_run[i] = true;
  }
}

}  // namespace

MockDriver::MockDriver() : outer_(std::exchange(mock, this)) { current_context = nullptr; }
MockDriver::~MockDriver() { mock = outer_; }

std::string MockDriver::binary_of(Kernel kernel) {
  const std::scoped_lock lock(mock_mutex);
  kernels_.push_back(std::move(kernel));
  return std::to_string(kernels_.size() - 1);
}

std::vector<std::uint64_t> MockDriver::words_of(const Kernel& kernel, void** arguments) const {
  std::vector<std::uint64_t> words(std::max(argument_count, kernel.argument_count));
  for (std::uint64_t& word : words) std::memcpy(&word, *arguments++, sizeof(word));
  return words;
}

void MockDriver::queue(Launch launch) {
  launch.after = launch.stream->before;
  launch.stream->before.insert(static_cast<int>(launches.size()));
  launches.push_back(std::move(launch));
}

driver::Status MockDriver::finish(const Work& work) {
  if (!work.empty()) finished = std::max(finished, *work.rbegin() + 1);
  return synchronize_status;
}

MockDriver& MockDriver::enter(const char* call, Rule rule) {
  ++mock->calls[call];
  EXPECT_EQ(current_context, mock) << call << " without the context";
  if (rule == Rule::NotInCapture && mock->captures_ > 0) {
    EXPECT_EQ(capture_mode_, driver::kRelaxedCapture) << call << " would end the capture";
  }
  return *mock;
}

MockDriver::Stream& MockDriver::stream_of(Handle handle) {
  Stream& stream = handle == nullptr ? legacy : *static_cast<Stream*>(handle);
  EXPECT_FALSE(stream.is_destroyed) << "a destroyed stream was used";
  return stream;
}

void MockDriver::begin_capture(Stream& stream) {
  stream.capture = std::make_unique<Graph>(Graph{.id = ++last_capture_id_});
  ++captures_;
}

std::unique_ptr<MockDriver::Graph> MockDriver::end_capture(Stream& stream) {
  --captures_;
  return std::move(stream.capture);
}

void MockDriver::destroy(const Graph& graph) {
  for (const auto& [destructor, object] : graph.user_objects) destructor(object);
}

void MockDriver::add_graph_calls(driver::Api& api) {
  static constexpr auto kDescribe = [](Node& node, const void* given) {
    const auto& description = *static_cast<const driver::KernelNode*>(given);
    EXPECT_GT(description.grid[0], 0);
    node.kernel = static_cast<const Kernel*>(description.function);
    node.groups = description.grid[0];
    node.arguments = mock->words_of(*node.kernel, description.arguments);
  };
  static constexpr auto kKeep = [](auto& live, const Nodes& nodes) -> Handle {
    auto copy = std::make_unique<Nodes>(nodes);
    Handle handle = copy.get();
    return live.emplace(handle, std::move(copy)).first->first;
  };

  api.create_graph = [](Handle* graph, unsigned) {
    return *graph = kKeep(enter("create_graph", Rule::NotInCapture).graphs, {}), kSuccess;
  };
  api.add_kernel_node = [](Handle* handle, Handle graph, const Handle* after, std::size_t count,
                           const void* given) {
    Nodes& nodes = *enter("add_kernel_node").graphs.at(graph);
    *handle = handle_of(nodes.size());
    kDescribe(nodes.emplace_back(), given);
    for (Handle earlier : std::span(after, count)) nodes.back().after[node_of(earlier)] = false;
    return kSuccess;
  };
  api.add_edges = [](Handle graph, const Handle* from, const Handle* to, const void* edges,
                     std::size_t count) {
    Nodes& nodes = *enter("add_edges").graphs.at(graph);
    for (std::size_t i = 0; i < count; ++i) {
      const bool is_early =
          static_cast<const driver::GraphEdge*>(edges)[i].type == driver::kProgrammaticEdge.type;
      EXPECT_TRUE(nodes.at(node_of(to[i])).after.emplace(node_of(from[i]), is_early).second)
          << "a second edge";
    }
    return kSuccess;
  };
  api.destroy_graph = [](Handle graph) {
    EXPECT_EQ(enter("destroy_graph", Rule::NotInCapture).graphs.erase(graph), 1);
    return kSuccess;
  };
  api.instantiate_graph = [](Handle* instance, Handle graph, std::uint64_t) {
    if (enter("instantiate_graph", Rule::NotInCapture).instantiate_status == kSuccess)
      *instance = kKeep(mock->instances, *mock->graphs.at(graph));
    return mock->instantiate_status;
  };
  api.update_kernel_node = [](Handle instance, Handle node, const void* given) {
    if (enter("update_kernel_node").update_status == kSuccess)
      kDescribe(mock->instances.at(instance)->at(node_of(node)), given);
    return mock->update_status;
  };
  api.upload_graph = [](Handle, Handle stream) {
    EXPECT_FALSE(enter("upload_graph").stream_of(stream).capture);
    return kSuccess;
  };
  api.launch_graph = [](Handle instance, Handle handle) {
    Stream& stream = enter("launch_graph").stream_of(handle);
    EXPECT_FALSE(stream.capture) << "a graph was launched into a capture";
    mock->queue({.stream = &stream});
    mock->last_replayed = *mock->instances.at(instance);
    run_out_of_order(mock->last_replayed);
    return kSuccess;
  };
  api.destroy_instance = [](Handle instance) {
    EXPECT_EQ(enter("destroy_instance", Rule::NotInCapture).instances.erase(instance), 1);
    return kSuccess;
  };
}

template <auto kMember, class... Parameters>
driver::Status MockDriver::locked(Parameters... parameters) {
  static const driver::Api unlocked = unlocked_api();
  const std::scoped_lock lock(mock_mutex);
  return (unlocked.*kMember)(parameters...);
}

driver::Api MockDriver::api() {
  driver::Api api{.error_text = [](driver::Status) { return "mock trouble"; }};
#define ENTRY(member, ...) api.member = locked<&driver::Api::member>;
  ENTRY(set_function_attribute)
  ENTRY(launch_with_attributes)
  ENTRY(largest_cluster)
  ENTRY(add_edges)
#include "device/driver/api.def"
#define ENTRY(member, ...) api.member = locked<&driver::Api::member>;
#include "device/driver/graph_api.def"
  return api;
}

driver::Api MockDriver::unlocked_api() {
  driver::Api api;
  add_graph_calls(api);
  api.init = [](unsigned) { return mock->init_status; };
  api.device_count = [](int* count) { return *count = 1, kSuccess; };
  api.device = [](int* device, int ordinal) { return *device = ordinal, kSuccess; };
  api.retain_primary_context = [](Handle* context, int) { return *context = mock, kSuccess; };
  api.current_context = [](Handle* context) { return *context = current_context, kSuccess; };
  api.set_context = [](Handle context) { return current_context = context, kSuccess; };
  api.synchronize = [] {
    EXPECT_EQ(enter("synchronize").captures_, 0) << "waiting for the device would end the capture";
    mock->finish_everything();
    mock->legacy.before.clear();
    return mock->synchronize_status;
  };

  api.allocate = [](Address* address, std::size_t size) {
    if (size > enter("allocate", Rule::NotInCapture).free_bytes) return driver::kOutOfMemory;
    mock->free_bytes -= size;
    *address = reinterpret_cast<Address>(mock->next_address_);  // NOLINT(performance-no-int-to-ptr)
    if (mock->has_memory) *address = static_cast<Address>(std::aligned_alloc(256, size));
    mock->next_address_ += size;
    mock->allocations_[*address] = size;
    return kSuccess;
  };
  api.free = [](Address address) {
    EXPECT_EQ(enter("free", Rule::NotInCapture).finished, std::ssize(mock->launches))
        << "freed under queued work";
    mock->free_bytes += mock->allocations_.at(address);
    mock->allocations_.erase(address);
    if (mock->has_memory) std::free(address);
    return kSuccess;
  };
  api.copy_to_device = [](Address to, const void* from, std::size_t size, Handle) {
    if (enter("copy_to_device", Rule::NotInCapture).has_memory) std::memcpy(to, from, size);
    return kSuccess;
  };
  api.copy_to_host = [](void* to, Address from, std::size_t size, Handle) {
    if (enter("copy_to_host", Rule::NotInCapture).has_memory) std::memcpy(to, from, size);
    return kSuccess;
  };
  api.synchronize_stream = [](Handle handle) {
    const Stream& stream = enter("synchronize_stream", Rule::NotInCapture).stream_of(handle);
    EXPECT_FALSE(stream.capture) << "waiting for the stream would end its capture";
    return mock->finish(stream.before);
  };
  api.synchronize_event = [](Handle event) {
    return enter("synchronize_event", Rule::NotInCapture).finish(*static_cast<Work*>(event));
  };
  api.largest_cluster = [](int* size, Handle, const void*) {
    return *size = enter("largest_cluster").largest_cluster, kSuccess;
  };
  api.allocate_host = [](void** memory, std::size_t, unsigned) {
    return *memory = enter("allocate_host", Rule::NotInCapture).fault_record, kSuccess;
  };
  api.map_host = [](Address* address, void* memory, unsigned) {
    return *address = Address(memory), kSuccess;
  };

  api.create_event = [](Handle* event, unsigned) {
    return *event = enter("create_event").events_.emplace_back(std::make_unique<Work>()).get(), kSuccess;
  };
  api.record_event = [](Handle event, Handle handle) {
    const Stream& stream = enter("record_event").stream_of(handle);
    EXPECT_FALSE(stream.capture) << "an event was recorded into a graph";
    *static_cast<Work*>(event) = stream.before;
    return kSuccess;
  };
  api.wait_for_event = [](Handle handle, Handle event, unsigned) {
    Stream& stream = enter("wait_for_event").stream_of(handle);
    EXPECT_FALSE(stream.capture) << "a graph waited for work outside it";
    stream.before.insert(static_cast<Work*>(event)->begin(), static_cast<Work*>(event)->end());
    return kSuccess;
  };
  api.query_event = [](Handle event) {
    const Work& work = *static_cast<Work*>(event);
    const int finished = enter("query_event", Rule::NotInCapture).finished;
    return work.empty() || *work.rbegin() < finished ? kSuccess : driver::kNotReady;
  };

  api.capture_info = [](Handle handle, int* status, std::uint64_t* id, Handle* graph, const Handle**,
                        std::size_t*) {
    Graph* capture = enter("capture_info").stream_of(handle).capture.get();
    *status = capture != nullptr ? 1 : driver::kNotCapturing;
    if (capture != nullptr && id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = capture;
    return kSuccess;
  };
  api.exchange_capture_mode = [](int* mode) { return std::swap(*mode, capture_mode_), kSuccess; };
  api.create_user_object = [](Handle*, void* object, void (*destructor)(void*), unsigned, unsigned) {
    return mock->user_object_ = {destructor, object}, kSuccess;
  };
  api.give_to_graph = [](Handle graph, Handle, unsigned, unsigned) {
    return static_cast<Graph*>(graph)->user_objects.push_back(mock->user_object_), kSuccess;
  };

  api.load_module = [](Handle* module, const void* binary) {
    const std::size_t number = std::strtoul(static_cast<const char*>(binary), nullptr, 10);
    return *module = &enter("load_module", Rule::NotInCapture).kernels_.at(number), kSuccess;
  };
  api.module_function = [](Handle* function, Handle module, const char*) {
    return *function = module, kSuccess;
  };
  api.set_function_attribute = [](Handle, int which, int value) {
    return mock->function_attributes[which] = value, kSuccess;
  };
  api.unload_module = [](Handle) {
    EXPECT_EQ(enter("unload_module").finished, std::ssize(mock->launches)) << "unloaded under queued work";
    return kSuccess;
  };
  api.launch = [](Handle function, unsigned groups, unsigned, unsigned, unsigned group_size, unsigned,
                  unsigned, unsigned shared_bytes, Handle handle, void** arguments, void**) {
    Stream& stream = enter("launch").stream_of(handle);
    if (stream.capture) return kSuccess;
    const Kernel& kernel = *static_cast<const Kernel*>(function);
    mock->queue({&stream, {}, groups, group_size, shared_bytes, mock->words_of(kernel, arguments)});
    if (kernel.run) kernel.run(mock->launches.back().arguments, groups);
    return kSuccess;
  };
  api.launch_with_attributes = [](const void* given, Handle function, void** arguments, void** extra) {
    const auto& config = *static_cast<const device::driver::LaunchConfig*>(given);
    for (const device::driver::LaunchAttribute& attribute :
         std::span(config.attributes, config.attribute_count))
      mock->launch_attributes.emplace_back(attribute.id, attribute.value[0]);
    return unlocked_api().launch(function, config.grid[0], 1, 1, config.block[0], 1, 1, config.shared_bytes,
                                 config.stream, arguments, extra);
  };
  return api;
}

}  // namespace samebits::test
