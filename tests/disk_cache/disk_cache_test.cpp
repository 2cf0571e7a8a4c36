#include "cache/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>

#include "core/text.h"

namespace samebits::cache {
namespace {

namespace fs = std::filesystem;

std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void overwrite(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

pid_t start(const std::function<bool()>& work) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(work() ? 0 : 1);
  return child;
}

bool succeeds(pid_t child) {
  int status = -1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

class DiskCache : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "samebits-XXXXXX";
    ASSERT_NE(::mkdtemp(pattern.data()), nullptr);
    home_ = pattern;
    root_ = home_ / "made" / "on demand";
    ::setenv("SAMEBITS_CACHE_DIR", root_.c_str(), 1);
    ::unsetenv("SAMEBITS_CACHE_MB");
  }
  void TearDown() override { fs::remove_all(home_); }

  [[nodiscard]] std::vector<fs::path> entries() const {
    std::vector<fs::path> paths;
    for (const auto& item : fs::recursive_directory_iterator(home_)) {
      if (item.path().filename().string().starts_with("entry-")) paths.push_back(item.path());
    }
    return paths;
  }

  [[nodiscard]] fs::path only_entry() const {
    EXPECT_EQ(entries().size(), 1U);
    return entries().at(0);
  }

  fs::path home_;
  fs::path root_;
};

TEST_F(DiskCache, ReturnsWhatWasWrittenUnderTheSameKeyOnly) {
  const std::string key = std::string(100'000, 'k') + "/../\n";
  const std::string binary("\0\xff\n\0", 4);
  EXPECT_EQ(disk_cache_read(key), std::nullopt);
  disk_cache_write(key, "old");
  disk_cache_write(key, binary);
  disk_cache_write("", "");
  EXPECT_EQ(disk_cache_read(key), binary);
  EXPECT_EQ(disk_cache_read(""), "");
  EXPECT_EQ(disk_cache_read(key + " "), std::nullopt);
}

TEST_F(DiskCache, EveryTruncationAndFlippedByteIsAMiss) {
  disk_cache_write("key", "a value of some length");
  const fs::path path = only_entry();
  const std::string whole = contents(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    overwrite(path, whole.substr(0, at));
    EXPECT_EQ(disk_cache_read("key"), std::nullopt) << at;
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    overwrite(path, damaged);
    EXPECT_EQ(disk_cache_read("key"), std::nullopt) << at;
  }
  disk_cache_write("key", "again");
  EXPECT_EQ(disk_cache_read("key"), "again");
}

TEST_F(DiskCache, ASoundEntryWithAnotherHeadingIsAMiss) {
  disk_cache_write("key 1", "first");
  const std::string first = contents(only_entry());
  EXPECT_TRUE(first.starts_with("samebits 0.")) << "the heading must hold the version";
  fs::remove(only_entry());
  disk_cache_write("key 2", "other");
  overwrite(only_entry(), first);
  EXPECT_EQ(disk_cache_read("key 2"), std::nullopt);
}

TEST_F(DiskCache, IsPrivateWhateverTheUmask) {
  const mode_t previous = ::umask(0);
  disk_cache_write("key", "value");
  ::umask(previous);
  EXPECT_EQ(fs::status(root_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(only_entry().parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(only_entry()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(DiskCache, IgnoresWhatOthersCanWrite) {
  disk_cache_write("key", "value");
  for (const fs::path& path : {only_entry(), only_entry().parent_path()}) {
    for (const fs::perms access : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, access, fs::perm_options::add);
      EXPECT_EQ(disk_cache_read("key"), std::nullopt);
      fs::permissions(path, access, fs::perm_options::remove);
      EXPECT_EQ(disk_cache_read("key"), "value");
    }
  }
}

TEST_F(DiskCache, IgnoresWhatOthersOwn) {
  disk_cache_write("key", "value");
  if (::chown(only_entry().c_str(), ::geteuid() + 1, -1) != 0)
    GTEST_SKIP() << "only root can give a file away";
  EXPECT_EQ(disk_cache_read("key"), std::nullopt);
}

TEST_F(DiskCache, IgnoresLinksAndPipes) {
  disk_cache_write("key", "value");
  const fs::path path = only_entry();
  fs::rename(path, home_ / "elsewhere");
  fs::create_symlink(home_ / "elsewhere", path);
  EXPECT_EQ(disk_cache_read("key"), std::nullopt);
  fs::remove(path);
  ASSERT_EQ(::mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_EQ(disk_cache_read("key"), std::nullopt);
}

TEST_F(DiskCache, AFolderThatCannotBeMadeIsAMiss) {
  overwrite(home_ / "made", "a file");
  disk_cache_write("key", "value");
  EXPECT_EQ(disk_cache_read("key"), std::nullopt);
}

TEST_F(DiskCache, AReadOnlyCacheStillServesItsEntries) {
  EXPECT_TRUE(succeeds(start([&] {
    // Nothing is read-only for root, so this child gives that up.
    constexpr uid_t kNobody = 65534;
    if (::geteuid() == 0 && (::chown(home_.c_str(), kNobody, -1) != 0 || ::setuid(kNobody) != 0))
      return false;
    disk_cache_write("old", "value");
    const fs::path folder = only_entry().parent_path();
    fs::permissions(folder, fs::perms::owner_write, fs::perm_options::remove);
    disk_cache_write("new", "value");
    fs::permissions(folder, fs::perms::owner_all);
    return disk_cache_read("old") == "value" && !disk_cache_read("new");
  })));
}

TEST_F(DiskCache, AWriteThatRunsOutOfSpaceLeavesNothingBehind) {
  EXPECT_TRUE(succeeds(start([] {
    const rlimit small{1000, 1000};
    std::signal(SIGXFSZ, SIG_DFL);  // which ends the process
    ::setrlimit(RLIMIT_FSIZE, &small);
    disk_cache_write("key", std::string(5000, 'v'));
    return !disk_cache_read("key");
  })));
  EXPECT_TRUE(entries().empty());
}

TEST_F(DiskCache, StaysWithinItsLimitAndEvictsTheLeastRecentlyUsed) {
  ::setenv("SAMEBITS_CACHE_MB", "1", 1);
  const std::string value(50'000, 'v');
  disk_cache_write("used", value);
  const fs::path foreign = only_entry().parent_path() / "notes.txt";
  overwrite(foreign, "not ours");
  for (int i = 0; i < 60; ++i) {
    std::uintmax_t total = 0;
    for (const fs::path& path : entries()) {
      total += fs::file_size(path);
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::minutes(1));
    }
    EXPECT_LE(total, 1U << 20);
    EXPECT_EQ(disk_cache_read("used"), value);
    disk_cache_write(cat(i), value);
  }
  EXPECT_EQ(disk_cache_read("0"), std::nullopt);
  EXPECT_EQ(disk_cache_read("59"), value);
  EXPECT_TRUE(fs::exists(foreign));

  disk_cache_write("huge", std::string(2 << 20, 'v'));
  EXPECT_EQ(disk_cache_read("huge"), std::nullopt);
  EXPECT_EQ(disk_cache_read("used"), value);
}

TEST_F(DiskCache, ALimitOfZeroTurnsItOff) {
  ::setenv("SAMEBITS_CACHE_MB", "0", 1);
  disk_cache_write("key", "value");
  EXPECT_EQ(disk_cache_read("key"), std::nullopt);
  EXPECT_TRUE(fs::is_empty(home_));
}

TEST_F(DiskCache, DefaultsToTheUsersCacheFolder) {
  EXPECT_TRUE(succeeds(start([&] {
    ::unsetenv("SAMEBITS_CACHE_DIR");
    ::setenv("XDG_CACHE_HOME", home_.c_str(), 1);
    disk_cache_write("key", "value");
    return true;
  })));
  EXPECT_EQ(only_entry().parent_path(), home_ / "samebits" / "kernels");
}

TEST_F(DiskCache, RacingProcessesOnlySeeWholeValues) {
  std::vector<pid_t> children;
  for (char letter = 'a'; letter < 'a' + 16; ++letter) {
    children.push_back(start([letter] {
      for (int i = 0; i < 20; ++i) {
        disk_cache_write("key", std::string(30'000, letter));
        const auto value = disk_cache_read("key");
        if (!value || *value != std::string(30'000, value->at(0))) return false;
      }
      return true;
    }));
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
  EXPECT_EQ(entries().size(), 1U);
}

}  // namespace
}  // namespace samebits::cache
