// The tuner, with made-up times.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "registry/devices.h"
#include "samebits/samebits.hpp"
#include "support/arrays.h"
#include "tuner/search.h"

namespace samebits {
namespace {

using schedule::Config;
using test::same_bits;
using testing::HasSubstr;
using testing::Not;
using tuner::Seconds;

/// Launches each candidate once. It is the faster the more it has in common with `goal`.
class FakeStopwatch final : public tuner::Stopwatch {
 public:
  explicit FakeStopwatch(Config goal = {}) : goal_(std::move(goal)) {}

  [[nodiscard]] Seconds now() const override { return time_for_one_trial * timed.size(); }
  Seconds time(const Config& config, const std::function<void()>& launch, device::Backend& backend) override {
    launch();
    backend.synchronize();
    timed.push_back(config);
    double seconds = config.schedule == goal_.schedule ? 1 : 2;
    for (const auto& [name, value] : goal_.settings) seconds *= config.find(name) == value ? win : 1;
    return Seconds(seconds);
  }

  double win = 0.5;
  Seconds time_for_one_trial{};
  std::vector<Config> timed;

 private:
  Config goal_;
  tuner::ScopedStopwatch scope_{*this};
};

/// The CPU, with faults to order. Each is a new device, of which the disk cache knows nothing.
class FaultyCpu final : public device::Backend {
 public:
  static std::pair<Device, FaultyCpu*> open() {
    static int count = 0;
    const std::string name = cat("faulty-cpu-", ++count);
    auto backend = std::make_unique<FaultyCpu>(name);
    FaultyCpu* faults = backend.get();
    return {registry::register_device(name, std::move(backend)), faults};
  }
  explicit FaultyCpu(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] std::string description() const override { return name_; }
  [[nodiscard]] std::string fingerprint() const override { return cpu_->fingerprint(); }
  [[nodiscard]] Target claimed_target() const override { return cpu_->claimed_target(); }
  std::shared_ptr<device::Storage> allocate(std::size_t size) override {
    if (is_full) throw OutOfMemoryError("full");
    return cpu_->allocate(size);
  }
  void upload(std::span<const std::byte> source, device::Storage& destination) override {
    cpu_->upload(source, destination);
  }
  void download(const device::Storage& source, std::size_t offset,
                std::span<std::byte> destination) override {
    cpu_->download(source, offset, destination);
  }
  std::string compile(const Source& source) override {
    if (source.text.find("<2 x float>") == std::string::npos) return cpu_->compile(source);
    if (refuses_two_lanes) throw KernelError("no two lanes");
    Source changed = source;
    if (miscompiles_two_lanes) changed.text.replace(changed.text.find("fmul"), 4, "fadd");
    return cpu_->compile(changed);
  }
  std::shared_ptr<device::Executable> load(const std::string& binary, const Signature& signature) override {
    return cpu_->load(binary, signature);
  }
  void synchronize() override {
    if (is_capturing) throw DeviceError("its stream is being captured");
  }

  bool refuses_two_lanes = false;
  bool miscompiles_two_lanes = false;
  bool is_capturing = false;
  bool is_full = false;

 private:
  std::string name_;
  std::unique_ptr<device::Backend> cpu_ = device::open_cpu();
};

Array tripled(const Array& x) { return x * 3; }

Array floats(const Shape& shape) { return test::random_array(DType::Float32, shape, test::Mix::Ordinary, 1); }

class Tuning : public testing::Test {
 protected:
  Tuning() { std::tie(device_, faults_) = FaultyCpu::open(); }

  /// Compares a call with the reference, and returns its explanation.
  template <class Compiled, class F>
  std::string check(const Compiled& f, const F& body, const Shape& shape) {
    const Array x = floats(shape);
    EXPECT_TRUE(same_bits(f(x.to(device_)), body(x)));
    return f.explain(x.to(device_));
  }
  std::string check_tripled() { return check(compile(tripled, {.tune = true}), tripled, {5000}); }

  Device device_;
  FaultyCpu* faults_ = nullptr;
};

TEST_F(Tuning, FindsTheFastestOnceAndKeepsItOnDisk) {
  const auto body = [](const Array& x) { return sum(x * x, 1); };
  FakeStopwatch stopwatch({"cpu_across_rows", {{"lanes", 4}, {"leaf", 2}}});
  const auto f = compile(body, {.tune = true});
  const std::string plan = check(f, body, {16, 300});
  EXPECT_THAT(plan, testing::ContainsRegex("tuned: cpu_across_rows.* lanes=4 .* leaf=2"));
  EXPECT_EQ(f.stats().tuned, 1);
  std::set<std::string> distinct;
  for (const Config& config : stopwatch.timed) distinct.insert(to_string(config));
  EXPECT_EQ(f.stats().trials, std::ssize(distinct));

  // Another function shares only the disk cache with the first, as another process would.
  stopwatch.timed.clear();
  const auto later = compile(body, {.tune = true});
  EXPECT_EQ(check(later, body, {16, 300}), plan);
  EXPECT_THAT(stopwatch.timed, testing::IsEmpty());
  EXPECT_EQ(later.stats().tuned, 1);
  EXPECT_EQ(later.stats().trials, 0);

  EXPECT_THAT(check(compile(body), body, {16, 300}), Not(HasSubstr("tuned")));
  EXPECT_THAT(stopwatch.timed, testing::IsEmpty());
  device_ = FaultyCpu::open().first;
  check(later, body, {16, 300});
  EXPECT_GT(later.stats().trials, 0) << "another device's result was used";
}

TEST_F(Tuning, KeepsThePickUnlessAnotherClearlyWins) {
  FakeStopwatch stopwatch({"cpu_map", {{"lanes", 2}}});
  stopwatch.win = 0.99;
  EXPECT_THAT(check_tripled(), HasSubstr("tuned: cpu_map lanes=16"));
}

TEST_F(Tuning, StopsWhenItsTimeIsUp) {
  FakeStopwatch stopwatch;
  stopwatch.time_for_one_trial = tuner::kTimeForOneSearch / 2.5;
  EXPECT_THAT(check_tripled(), HasSubstr("tuned"));
  EXPECT_EQ(stopwatch.timed.size(), 3);
}

TEST_F(Tuning, SkipsACandidateThatDoesNotCompile) {
  const FakeStopwatch stopwatch({"cpu_map", {{"lanes", 2}, {"piece", 1024}}});
  faults_->refuses_two_lanes = true;
  EXPECT_THAT(check_tripled(), testing::ContainsRegex("lanes=16.* piece=1024"));
}

TEST_F(Tuning, SkipsACandidateThatIsCompiledWrongly) {
  const FakeStopwatch stopwatch({"cpu_map", {{"lanes", 2}}});
  faults_->miscompiles_two_lanes = true;
  EXPECT_THAT(check_tripled(), HasSubstr("lanes=16"));
  EXPECT_TRUE(
      std::ranges::any_of(stopwatch.timed, [](const Config& each) { return each.find("lanes") == 2; }));
}

TEST_F(Tuning, RefusesToTimeDuringACaptureButUsesWhatItKnows) {
  const FakeStopwatch stopwatch({"cpu_map", {{"lanes", 2}}});
  const Array x = floats({5000}).to(device_);
  const auto f = compile(tripled, {.tune = true});
  compile(tripled)(x);  // the probes wait for the device too
  faults_->is_capturing = true;
  EXPECT_THAT([&] { f(x); }, testing::ThrowsMessage<DeviceError>(HasSubstr("called once before")));
  faults_->is_capturing = false;
  f(x);
  faults_->is_capturing = true;
  EXPECT_THAT(compile(tripled, {.tune = true}).explain(x), HasSubstr("tuned: cpu_map lanes=2"));
}

TEST_F(Tuning, GoesWithoutWhenMemoryIsShortAndTriesAgainLater) {
  const FakeStopwatch stopwatch({"cpu_map", {{"lanes", 2}}});
  const Array x = floats({5000}).to(device_);
  const auto f = compile(tripled, {.tune = true});
  compile(tripled)(x);
  faults_->is_full = true;
  EXPECT_THAT(f.explain(x), Not(HasSubstr("tuned")));
  faults_->is_full = false;
  EXPECT_THAT(f.explain(x), HasSubstr("tuned: cpu_map lanes=2"));
}

TEST_F(Tuning, AShapelessFunctionIsTunedForEachClassOfSizes) {
  const FakeStopwatch stopwatch({"cpu_map", {{"lanes", 2}}});
  const auto f = compile(tripled, {.shapeless = true, .tune = true});
  const auto tuned_after = [&](int size) {
    const Array x = floats({size});
    EXPECT_TRUE(same_bits(f(x.to(device_)), tripled(x))) << size;
    return f.stats().tuned;
  };
  for (const int size : {100, 4095}) EXPECT_EQ(tuned_after(size), 0);
  for (const int size : {5001, 4096, 16'383}) EXPECT_EQ(tuned_after(size), 1);
  for (const int size : {16'384, 60'001, 7000}) EXPECT_EQ(tuned_after(size), 2);
}

TEST(Configs, SurviveTheirText) {
  for (const Config& config :
       {Config{"scan_by_thread"}, Config{"gpu_map", {{"threads", 128}, {"shift", -1}}}})
    EXPECT_EQ(schedule::parse_config(to_string(config)), config);
  for (const char* text : {"gpu_map threads", "gpu_map threads=", "gpu_map threads=1x", "a b=99999999999"})
    EXPECT_EQ(schedule::parse_config(text), std::nullopt) << text;
}

/// On this clock a launch takes 10 microseconds, and each measurement 20 more.
TEST(Stopwatch, TimesQueuedLaunchesInBatches) {
  struct QueueClock final : tuner::Stopwatch {
    [[nodiscard]] Seconds now() const override { return Seconds(10e-6 * launches + 20e-6 * ++readings); }
    int launches = 0;
    mutable int readings = 0;
  } clock;
  const Seconds each = clock.time({}, [&] { ++clock.launches; }, *device::open_host());
  EXPECT_NEAR(each.count(), 10e-6, 0.1e-6);
  EXPECT_LT(clock.launches, 2000);
}

class TuningOn : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (GetParam() == test::reference_device()) GTEST_SKIP() << "the reference has no schedules";
    stopwatch_.time_for_one_trial = tuner::kTimeForOneSearch / 4;
  }

  FakeStopwatch stopwatch_{{"gpu_map", {{"threads", 64}}}};
};

TEST_P(TuningOn, ADonatedArrayIsUpdatedOnlyOnce) {
  const auto body = [](const Array& cache, const Array& rows) {
    return slice_update(cache, {Slice{1, 3}}, rows * 2);
  };
  const Array cache = floats({4, 4096});
  const Array rows = floats({2, 4096}) + 1;
  const Array given = rows.to(GetParam());
  const auto f = compile(body, {.donate = {0}, .tune = true});
  const Array donated = cache.to(GetParam());
  EXPECT_THAT(f.explain(donated, given), HasSubstr("tuned"));
  EXPECT_TRUE(same_bits(donated, cache));
  EXPECT_TRUE(same_bits(f(donated, given), body(cache, rows)));
  EXPECT_TRUE(same_bits(given, rows));
}

TEST_P(TuningOn, OnlyTheCallersIndicesCanBeOutOfRange) {
  // On the tuner's contents, every one of these indices is out of range.
  const auto body = [](const Array& table, const Array& ids) { return take(table, ids - 1000, 0); };
  const Array table = floats({10, 64});
  const Array ids = arange(100, DType::Int32, test::reference_device()) % 10 + 1000;
  const auto f = compile(body, {.tune = true});
  EXPECT_TRUE(same_bits(f(table.to(GetParam()), ids.to(GetParam())), body(table, ids)));
  EXPECT_GT(f.stats().trials, 1);
  EXPECT_THROW(test::bits_of(f(table.to(GetParam()), (ids + 1).to(GetParam()))), IndexError);
}

INSTANTIATE_TEST_SUITE_P(Devices, TuningOn, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

}  // namespace
}  // namespace samebits
