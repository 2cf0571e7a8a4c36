#include "cache/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <utility>
#include <vector>

#include "core/text.h"

// An entry is one file: a heading with the whole key, the value, and a checksum of both. Its name is a hash
// of the heading, so a collision only costs a miss.
namespace samebits::cache {
namespace {

constexpr std::string_view kFormat = "samebits " SAMEBITS_VERSION " cache format 1\n";
constexpr std::uint64_t kDefaultMegabytes = 512;
constexpr std::uint64_t kBlockSize = 4096;
constexpr std::size_t kDigestSize = 16;
constexpr std::string_view kEntryPrefix = "entry-";
// Its length is the number of blocks in use. Processes append to it without a lock, and only the one that
// takes it over the limit has to list the folder.
constexpr const char* kTally = "tally";

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int operator*() const { return number_; }

 private:
  int number_;
};

/// While it lives, a write past the process's limit on file sizes fails, where it would end the process.
class FileSizeSignalHeld {
 public:
  FileSizeSignalHeld() {
    sigemptyset(&signal_);
    sigaddset(&signal_, SIGXFSZ);
    ::pthread_sigmask(SIG_BLOCK, &signal_, &previous_);
  }
  FileSizeSignalHeld(const FileSizeSignalHeld&) = delete;
  FileSizeSignalHeld& operator=(const FileSizeSignalHeld&) = delete;
  ~FileSizeSignalHeld() {
    sigset_t pending{};
    int taken = 0;
    if (::sigpending(&pending) == 0 && sigismember(&pending, SIGXFSZ) == 1) ::sigwait(&signal_, &taken);
    ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t signal_{};
  sigset_t previous_{};
};

// Each step is a bijection of the state, so damage within one word always changes the result.
std::string digest(std::string_view bytes) {
  std::uint64_t state = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += sizeof state) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    state = (state ^ word) * 0x9E3779B97F4A7C15U;
    state ^= state >> 29;
  }
  std::string digits;
  for (; digits.size() < kDigestSize; state >>= 4) digits += "0123456789abcdef"[state & 15];
  return digits;
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::uint64_t block_limit() {
  const std::string_view text = environment("SAMEBITS_CACHE_MB");
  std::uint32_t megabytes = kDefaultMegabytes;
  std::from_chars(text.data(), text.data() + text.size(), megabytes);
  return (std::uint64_t{megabytes} << 20) / kBlockSize;
}

std::uint64_t blocks_of(std::uint64_t bytes) { return (bytes + kBlockSize - 1) / kBlockSize; }

std::string root_path() {
  if (const auto chosen = environment("SAMEBITS_CACHE_DIR"); !chosen.empty()) return std::string(chosen);
  if (const auto base = environment("XDG_CACHE_HOME"); base.starts_with('/')) return cat(base, "/samebits");
  const std::string_view home = environment("HOME");
  if (home.empty()) return {};
#if defined(__APPLE__)
  return cat(home, "/Library/Caches/samebits");
#else
  return cat(home, "/.cache/samebits");
#endif
}

void make_folders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    ::mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

// Entries are machine code, so nothing that another user could have written is read.
Descriptor open_private(int folder, const char* name, int flags) {
  Descriptor file(::openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
  struct stat status{};
  const bool is_private = file && ::fstat(*file, &status) == 0 && status.st_uid == ::geteuid() &&
                          (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? std::move(file) : Descriptor();
}

// A folder of our own inside the root, which may be shared, or hold the user's other files.
Descriptor open_folder(bool create) {
  const std::string root = root_path();
  if (root.empty() || block_limit() == 0) return Descriptor();
  const std::string path = root + "/kernels";
  if (create && ::access(path.c_str(), F_OK) != 0) make_folders(path);
  return open_private(AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY);
}

std::uint64_t size_of(const Descriptor& file) {
  struct stat status{};
  return ::fstat(*file, &status) == 0 ? status.st_size : 0;
}

template <class Byte, class Transfer>
bool transfer_all(Transfer transfer, const Descriptor& file, Byte* bytes, std::size_t count) {
  while (count > 0) {
    const ssize_t done = transfer(*file, bytes, count);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return false;
    bytes += done;
    count -= done;
  }
  return true;
}

bool write_all(const Descriptor& file, std::string_view bytes) {
  return transfer_all(::write, file, bytes.data(), bytes.size());
}

std::string heading_of(std::string_view key) { return cat(kFormat, key.size(), '\n', key); }
std::string name_of(std::string_view heading) { return cat(kEntryPrefix, digest(heading)); }

struct Listed {
  std::time_t last_use;
  std::uint64_t blocks;
  std::string name;
};

// Includes the temporary files that a killed process left behind.
std::vector<Listed> list_entries(const Descriptor& folder) {
  std::vector<Listed> entries;
  const auto close = [](DIR* listing) { ::closedir(listing); };
  const int own = ::openat(*folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, decltype(close)> listing(own >= 0 ? ::fdopendir(own) : nullptr);
  if (!listing) return entries;
  while (const dirent* item = ::readdir(listing.get())) {
    struct stat status{};
    if (std::string_view(item->d_name).starts_with(kEntryPrefix) &&
        ::fstatat(*folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      entries.push_back({status.st_mtime, blocks_of(status.st_size), item->d_name});
    }
  }
  return entries;
}

// Keeps the most recently used entries that fit, and returns their blocks.
std::uint64_t evict(const Descriptor& folder, std::uint64_t room) {
  std::vector<Listed> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater{}, &Listed::last_use);
  std::uint64_t kept = 0;
  for (const Listed& entry : entries) {
    if (kept + entry.blocks <= room) {
      kept += entry.blocks;
    } else {
      ::unlinkat(*folder, entry.name.c_str(), 0);
    }
  }
  return kept;
}

bool make_room(const Descriptor& folder, std::uint64_t blocks) {
  const std::uint64_t limit = block_limit();
  if (blocks > limit / 2) return false;
  const Descriptor tally = open_private(*folder, kTally, O_WRONLY | O_APPEND | O_CREAT);
  if (!tally) return false;
  const std::uint64_t used = size_of(tally);
  // An empty tally may be a lost one. Evicting well below the limit keeps listings rare.
  if (used == 0 || used + blocks > limit) {
    const std::uint64_t kept = evict(folder, limit - limit / 4 - blocks);
    if (::ftruncate(*tally, static_cast<off_t>(kept)) != 0) return false;
  }
  return write_all(tally, std::string(blocks, '\0'));
}

std::optional<std::string> read_entry(std::string_view key) {
  const Descriptor folder = open_folder(false);
  if (!folder) return {};
  const std::string heading = heading_of(key);
  const Descriptor file = open_private(*folder, name_of(heading).c_str(), O_RDONLY);
  if (!file) return {};
  const std::uint64_t size = size_of(file);
  if (size < heading.size() + kDigestSize || blocks_of(size) > block_limit()) return {};

  std::string entry(size, '\0');
  if (!transfer_all(::read, file, entry.data(), entry.size())) return {};
  const std::string_view checked(entry.data(), entry.size() - kDigestSize);
  if (!checked.starts_with(heading) || !entry.ends_with(digest(checked))) return {};
  ::futimens(*file, nullptr);
  return std::string(checked.substr(heading.size()));
}

// There is no fsync: an entry that a power cut tore fails its checksum.
void write_entry(std::string_view key, std::string_view value) {
  const Descriptor folder = open_folder(true);
  if (!folder) return;
  const FileSizeSignalHeld held;
  std::string entry = heading_of(key);
  const std::string name = name_of(entry);
  entry += value;
  entry += digest(entry);
  if (!make_room(folder, blocks_of(entry.size()))) return;

  static std::atomic<std::uint64_t> serial = 0;
  const std::string temporary = cat(name, '.', ::getpid(), '.', serial++);
  const Descriptor file = open_private(*folder, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return;
  if (!write_all(file, entry) || ::renameat(*folder, temporary.c_str(), *folder, name.c_str()) != 0) {
    ::unlinkat(*folder, temporary.c_str(), 0);
  }
}

}  // namespace

std::optional<std::string> disk_cache_read(std::string_view key) noexcept {
  try {
    return read_entry(key);
  } catch (const std::bad_alloc&) {
    return {};
  }
}

void disk_cache_write(std::string_view key, std::string_view value) noexcept {
  try {
    write_entry(key, value);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the entry is just not kept
  }
}

}  // namespace samebits::cache
