#include "stored/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.h"
#include "core/interrupt.h"

namespace samebits::stored {
namespace {

[[noreturn]] void fail_with(int error) {
  const std::error_code code(error, std::generic_category());
  throw FileError(code.message(), code);
}

/// The file that opening `path` would write to, which need not exist yet.
std::filesystem::path through_links(const std::filesystem::path& path) {
  constexpr int kMostLinks = 40;  // as on Linux
  std::error_code error;
  std::filesystem::path end = std::filesystem::absolute(path, error);
  for (int links = 0; !error; ++links) {
    if (std::error_code absent; !std::filesystem::is_symlink(end, absent)) return end;
    if (links == kMostLinks) fail_with(ELOOP);
    end = end.parent_path() / std::filesystem::read_symlink(end, error);
  }
  fail_with(error.value());
}

/// Fails as `mmap` does.
void* map_copy(int descriptor, std::size_t size) {
  constexpr std::size_t kMostAtOnce = 1 << 30;
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (std::size_t done = 0; address != MAP_FAILED && done < size;) {
    const ssize_t count =
        read(descriptor, static_cast<std::byte*>(address) + done, std::min(size - done, kMostAtOnce));
    if (count > 0) {
      done += count;
    } else if (const int error = count == 0 ? EIO : errno; error != EINTR) {
      munmap(std::exchange(address, MAP_FAILED), size);
      errno = error;
    }
  }
  return address;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, bool copies) {
  // Opening a pipe would otherwise wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_with(errno);
  struct stat status{};
  const bool is_regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  size_ = is_regular ? static_cast<std::size_t>(status.st_size) : 0;
  if (size_ > 0)
    address_ =
        copies ? map_copy(descriptor, size_) : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (!is_regular) fail<FileError>("it is not a regular file");
  if (address_ == MAP_FAILED) fail_with(error);
}

MappedFile::~MappedFile() {
  if (size_ > 0) munmap(address_, size_);
}

Replacement::Replacement(const std::filesystem::path& path) : path_(through_links(path)) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) fail<FileError>("it is not a regular file");
  temporary_ = path_.parent_path() / cat(".samebits-", std::random_device()(), ".partial");
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with(errno);
  if (exists) fchmod(descriptor_, old.st_mode & 0777U);
}

Replacement::~Replacement() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void Replacement::write_at(std::size_t offset, std::span<const std::byte> bytes) const {
  constexpr std::size_t kMostAtOnce = 1 << 26;
  while (!bytes.empty()) {
    check_interrupt();
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), std::min(bytes.size(), kMostAtOnce), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with(errno);
    bytes = bytes.subspan(written);
    offset += written;
  }
}

void Replacement::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail_with(errno);
  temporary_.clear();
}

}  // namespace samebits::stored
