#include "support/host_grid.h"

#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/float_mode.h"
#include "support/fiber.h"

namespace samebits::test {
namespace {

/// Threads that wait for each other.
struct Meeting {
  int size = 0;
  std::vector<Fiber*> waiting{};
  unsigned round = 0;
};

struct Warp {
  Meeting meeting{};
  /// Two rounds, since a thread may offer its next value before the others have read the last.
  std::array<std::array<unsigned, 64>, 2> values{};
};

/// Runs one cluster at a time. A fiber whose thread ends takes the next thread, so a kernel that never waits
/// never switches.
class Scheduler {
 public:
  static Scheduler& instance() {
    static auto* const scheduler = new Scheduler;
    return *scheduler;
  }

  void run(const HostGrid& grid) {
    const std::scoped_lock lock(mutex_);
    const StandardFloatMode mode;
    prepare(grid);
    for (first_group_ = 0; first_group_ < grid.groups && problem_ == nullptr;
         first_group_ += grid.cluster_size) {
      for (const GuardedMemory& memory : shared_) memory.poison();
      started_ = finished_ = 0;
      cluster_.round = 0;
      sent_bytes_.clear();
      has_unsettled_store_ = false;
      running_ = &caller_;
      yield();
      if (finished_ != cluster_.size) {
        report("some threads never reached a barrier or a warp operation at which others wait");
        idle_.clear();
        fibers_.clear();
      }
      if (has_unsettled_store_) report("a group could end before a store to its shared memory arrived");
    }
    if (problem_ != nullptr) fail<KernelError>("the kernel broke a rule of the GPU: ", problem_);
  }

 private:
  void prepare(const HostGrid& grid) {
    if (grid.groups <= 0 || grid.groups % grid.cluster_size != 0) {
      fail<KernelError>(grid.groups, " groups are no positive number of clusters of ", grid.cluster_size);
    }
    grid_ = grid;
    problem_ = nullptr;
    launch_ = {.running = {},
               .groups = static_cast<unsigned>(grid.groups),
               .group_size = static_cast<unsigned>(grid.group_size),
               .warp_size = static_cast<unsigned>(grid.warp_size),
               .arguments = grid.arguments,
               .barrier = [] { instance().meet(instance().groups_[instance().rank()]); },
               .cluster_barrier = [] { instance().meet_cluster(); },
               .exchange = [](unsigned value) { return instance().exchange(value); },
               .send = [](auto... arguments) { return instance().send(arguments...); },
               .receive = [](auto... arguments) { instance().receive(arguments...); },
               .report = [](const char* problem) { instance().report(problem); }};

    cluster_ = {.size = grid.cluster_size * grid.group_size};
    groups_.assign(grid.cluster_size, {.size = grid.group_size});
    warps_.clear();
    shared_.clear();
    for (int rank = 0; rank < grid.cluster_size; ++rank) {
      shared_.emplace_back(grid.shared_bytes, 16);
      for (int first = 0; first < grid.group_size; first += grid.warp_size) {
        warps_.push_back({.meeting = {.size = std::min(grid.warp_size, grid.group_size - first)}});
      }
    }
  }

  [[noreturn]] void work() {
    for (;;) {
      while (ready_.empty() && started_ < cluster_.size) {
        const bool is_reversed = first_group_ / grid_.cluster_size % 2 == 1;
        const int thread = is_reversed ? cluster_.size - 1 - started_ : started_;
        const int rank = thread / grid_.group_size;
        ++started_;
        launch_.running = {.index = static_cast<unsigned>(thread % grid_.group_size),
                           .group = static_cast<unsigned>(first_group_ + rank),
                           .shared = shared_[rank].data()};
        grid_.thread(&launch_);
        ++finished_;
      }
      idle_.push_back(running_);
      yield();
    }
  }

  /// Goes to a thread that can continue, else to a new one, else back to the caller.
  void yield() {
    Fiber* next = &caller_;
    if (!ready_.empty()) {
      next = ready_.back();
      ready_.pop_back();
    } else if (started_ < cluster_.size) {
      if (idle_.empty()) idle_.push_back(&fibers_.emplace_back([] { instance().work(); }));
      next = idle_.back();
      idle_.pop_back();
    }
    std::exchange(running_, next)->switch_to(*next);
  }

  void meet(Meeting& meeting) {
    const HostThread thread = launch_.running;
    meeting.waiting.push_back(running_);
    if (std::ssize(meeting.waiting) == meeting.size) {
      ++meeting.round;
      // The first to come is the first to go on.
      ready_.insert(ready_.end(), meeting.waiting.rbegin(), meeting.waiting.rend());
      meeting.waiting.clear();
    }
    yield();
    launch_.running = thread;
  }

  void meet_cluster() {
    if (std::ssize(cluster_.waiting) + 1 == cluster_.size) has_unsettled_store_ = false;
    meet(cluster_);
  }

  const unsigned* exchange(unsigned value) {
    const std::size_t warps_in_group = warps_.size() / groups_.size();
    Warp& warp = warps_[rank() * warps_in_group + launch_.running.index / launch_.warp_size];
    auto& values = warp.values[warp.meeting.round % 2];
    values[launch_.running.index % launch_.warp_size] = value;
    meet(warp.meeting);
    return values.data();
  }

  void receive(unsigned mailbox, unsigned bytes) {
    meet_cluster();
    if (sent_bytes_[{rank(), mailbox}] != bytes) {
      report("a mailbox got too few or too many bytes, so its group would hang");
    }
  }

  void* send(void* shared, int other, unsigned mailbox, unsigned bytes) {
    if (other < 0 || other >= grid_.cluster_size) {
      report("a store named a rank outside the cluster");
      return shared;
    }
    if (cluster_.round == 0) report("a store went to a group that might not have started");
    has_unsettled_store_ = true;
    sent_bytes_[{other, mailbox}] += bytes;
    return shared_[other].data() + (static_cast<std::byte*>(shared) - shared_[rank()].data());
  }

  [[nodiscard]] std::size_t rank() const { return launch_.running.group - first_group_; }

  void report(const char* problem) {
    if (problem_ == nullptr) problem_ = problem;
  }

  std::mutex mutex_;
  HostGrid grid_;
  HostLaunch launch_{};
  const char* problem_ = nullptr;

  std::int64_t first_group_ = 0;
  int started_ = 0;
  int finished_ = 0;
  bool has_unsettled_store_ = false;
  /// By rank and mailbox.
  std::map<std::pair<std::size_t, unsigned>, unsigned> sent_bytes_;
  Meeting cluster_;
  std::vector<Meeting> groups_;
  std::vector<Warp> warps_;
  std::deque<GuardedMemory> shared_;

  Fiber caller_;
  Fiber* running_ = nullptr;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  std::vector<Fiber*> ready_;
};

}  // namespace

void run_on_host(const HostGrid& grid) { Scheduler::instance().run(grid); }

}  // namespace samebits::test
