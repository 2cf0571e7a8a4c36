#include "gpu/mock_driver.h"

#include <gtest/gtest.h>

#include <cstring>
#include <utility>

namespace samebits::test {
namespace {

namespace driver = device::driver;
using driver::Address;
using driver::kSuccess;

MockDriver* mock = nullptr;

}  // namespace

MockDriver::MockDriver() { mock = this; }
MockDriver::~MockDriver() { mock = nullptr; }

MockDriver& MockDriver::enter(const char* call, Rule rule) {
  ++mock->calls[call];
  EXPECT_EQ(mock->current_context, mock) << call << " without the context";
  if (rule == Rule::NotInCapture && mock->captures_ > 0) {
    EXPECT_EQ(mock->capture_mode_, driver::kRelaxedCapture) << call << " would end the capture";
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

driver::Api MockDriver::api() {
  driver::Api api;
  api.error_text = [](driver::Status) { return "mock trouble"; };
  api.init = [](unsigned) { return mock->init_status; };
  api.device_count = [](int* count) { return *count = 1, kSuccess; };
  api.device = [](int* device, int ordinal) { return *device = ordinal, kSuccess; };
  api.retain_primary_context = [](Handle* context, int) { return *context = mock, kSuccess; };
  api.current_context = [](Handle* context) { return *context = mock->current_context, kSuccess; };
  api.set_context = [](Handle context) { return mock->current_context = context, kSuccess; };
  api.synchronize = [] {
    EXPECT_EQ(enter("synchronize").captures_, 0) << "waiting for the device would end the capture";
    mock->finish_everything();
    return mock->synchronize_status;
  };

  api.allocate = [](Address* address, std::size_t size) {
    if (size > enter("allocate", Rule::NotInCapture).free_bytes) return driver::kOutOfMemory;
    mock->free_bytes -= size;
    *address = reinterpret_cast<Address>(mock->next_address_);  // NOLINT(performance-no-int-to-ptr)
    mock->next_address_ += size;
    mock->allocations_[*address] = size;
    return kSuccess;
  };
  api.free = [](Address address) {
    EXPECT_EQ(enter("free", Rule::NotInCapture).finished, std::ssize(mock->launches))
        << "freed under queued work";
    mock->free_bytes += mock->allocations_.at(address);
    mock->allocations_.erase(address);
    return kSuccess;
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
  api.exchange_capture_mode = [](int* mode) { return std::swap(*mode, mock->capture_mode_), kSuccess; };
  api.create_user_object = [](Handle*, void* object, void (*destructor)(void*), unsigned, unsigned) {
    return mock->user_object_ = {destructor, object}, kSuccess;
  };
  api.give_to_graph = [](Handle graph, Handle, unsigned, unsigned) {
    return static_cast<Graph*>(graph)->user_objects.push_back(mock->user_object_), kSuccess;
  };

  api.load_module = [](Handle* module, const void*) {
    return *module = &enter("load_module", Rule::NotInCapture), kSuccess;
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
  api.launch = [](Handle, unsigned groups, unsigned, unsigned, unsigned group_size, unsigned, unsigned,
                  unsigned shared_bytes, Handle handle, void** arguments, void**) {
    Stream& stream = enter("launch").stream_of(handle);
    if (stream.capture) return kSuccess;
    std::vector<std::uint64_t> words(mock->argument_count);
    for (std::uint64_t& word : words) std::memcpy(&word, *arguments++, sizeof(word));
    mock->launches.push_back({&stream, stream.before, groups, group_size, shared_bytes, words});
    stream.before.insert(static_cast<int>(mock->launches.size()) - 1);
    return kSuccess;
  };
  api.launch_with_attributes = [](const void* given, Handle function, void** arguments, void** extra) {
    const auto& config = *static_cast<const device::driver::LaunchConfig*>(given);
    for (const device::driver::LaunchAttribute& attribute :
         std::span(config.attributes, config.attribute_count))
      mock->launch_attributes.emplace_back(attribute.id, attribute.value[0]);
    return MockDriver::api().launch(function, config.grid[0], 1, 1, config.block[0], 1, 1,
                                    config.shared_bytes, config.stream, arguments, extra);
  };
  return api;
}

}  // namespace samebits::test
