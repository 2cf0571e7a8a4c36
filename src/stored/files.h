#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace samebits::stored {

/// A whole file, read-only. Throws FileError with the system's reason.
class MappedFile {
 public:
  /// With `copies`, the mapping is of memory of its own.
  explicit MappedFile(const std::filesystem::path& path, bool copies = false);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<std::byte*>(address_), size_};
  }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

/// A file that takes the place of `path` once it is whole, and otherwise leaves nothing behind.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void write_at(std::size_t offset, std::span<const std::byte> bytes) const;
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace samebits::stored
