#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "samebits/dtype.h"
#include "stored/files.h"

/// The safetensors file around a program, with a digest of each tensor in its metadata.
namespace samebits::stored {

struct Tensor {
  DType dtype = DType::UInt8;
  std::vector<std::int64_t> shape{};
  std::span<const std::byte> bytes{};
};

class Container {
 public:
  /// Checks the version, the layout and every digest. Throws FileError.
  explicit Container(const std::filesystem::path& path, bool copies = false);

  [[nodiscard]] const Tensor& operator[](const std::string& name) const;
  [[nodiscard]] std::string_view text(const std::string& name) const;
  /// The tensors' bytes lie in it.
  [[nodiscard]] const std::shared_ptr<MappedFile>& file() const { return file_; }

 private:
  std::shared_ptr<MappedFile> file_;
  std::map<std::string, Tensor> tensors_;
};

struct Entry {
  std::string name;
  DType dtype = DType::UInt8;
  std::vector<std::int64_t> shape{};
  /// Gives the bytes, which may be in `buffer`. So only one tensor of a GPU is on the host at a time.
  std::function<std::span<const std::byte>(std::vector<std::byte>& buffer)> read{};
};

Entry entry_of_text(std::string name, std::string text);

void write_container(const std::filesystem::path& path, std::span<const Entry> entries);

}  // namespace samebits::stored
