#include "stored/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/digest.h"
#include "core/dtypes.h"
#include "core/interrupt.h"
#include "stored/json.h"
#include "stored/records.h"

namespace samebits::stored {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kFormat = "samebits";
constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMostHeaderBytes = 16 << 20;
constexpr std::size_t kMostHeaderValues = 1 << 20;
/// Tensors start on cache lines.
constexpr std::size_t kAlignment = 64;

/// As safetensors spells them.
constexpr std::array<std::pair<DType, std::string_view>, kDTypeCount> kSpellings{{
    {DType::Bool, "BOOL"},
    {DType::Int8, "I8"},
    {DType::Int16, "I16"},
    {DType::Int32, "I32"},
    {DType::Int64, "I64"},
    {DType::UInt8, "U8"},
    {DType::UInt16, "U16"},
    {DType::UInt32, "U32"},
    {DType::UInt64, "U64"},
    {DType::Float16, "F16"},
    {DType::BFloat16, "BF16"},
    {DType::Float32, "F32"},
    {DType::Float64, "F64"},
    {DType::Float8E4M3FN, "F8_E4M3"},
    {DType::Float8E5M2, "F8_E5M2"},
}};
using Spelling = decltype(kSpellings)::value_type;

std::string digest_key(const std::string& name) { return "xxh128:" + name; }
std::size_t padding_after(std::size_t size) { return (kAlignment - size % kAlignment) % kAlignment; }

std::size_t bytes_of(DType dtype, std::span<const std::int64_t> shape) {
  std::size_t size = item_size(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(size, extent, &size))
      damaged("a tensor has an impossible shape");
  }
  return size;
}

[[noreturn]] void fail_as_truncated(std::size_t size, std::size_t needed) {
  fail<FileError>("it is truncated: it has ", size, " bytes, and needs at least ", needed);
}

std::string_view header_text(std::span<const std::byte> bytes) {
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (all.size() <= kLengthBytes) fail_as_truncated(all.size(), kLengthBytes + 1);
  if (all.starts_with("version https://git-lfs"))
    fail<FileError>("it is a Git LFS pointer, and not the file itself; run git lfs pull");
  if (all[kLengthBytes] != '{') fail<FileError>("it is not a file that samebits exported");
  std::uint64_t length = 0;
  std::memcpy(&length, all.data(), kLengthBytes);
  if (length > kMostHeaderBytes)
    fail<FileError>("it is past a limit: its header may have ", kMostHeaderBytes, " bytes, and claims ",
                    length);
  if (length > all.size() - kLengthBytes) fail_as_truncated(all.size(), kLengthBytes + length);
  return all.substr(kLengthBytes, length);
}

void check_version(const Json& metadata) {
  if (!metadata.is_object() || metadata.value("format", "") != kFormat)
    fail<FileError>("it is a safetensors file, but not one that samebits exported");
  const std::string version = metadata.at("version");
  if (version == cat(kVersion)) return;
  if (version.empty() || version.size() > 9 || version[0] == '0' ||
      version.find_first_not_of("0123456789") != std::string::npos)
    damaged("its version is not a number");
  fail<FileError>("it is of version ", version, ", and this samebits reads up to ", kVersion,
                  "; it needs a newer one");
}

/// Where each lies after the header.
using Extents = std::vector<std::pair<std::array<std::size_t, 2>, std::string>>;

Tensor tensor_of(const Json& entry, const std::string& name, Extents& extents) {
  const auto* spelling =
      std::ranges::find(kSpellings, entry.at("dtype").get<std::string>(), &Spelling::second);
  const Json& shape = entry.at("shape");
  const Json& offsets = entry.at("data_offsets");
  if (spelling == kSpellings.end() || shape.size() > kMaxRank ||
      !std::ranges::all_of(shape, &Json::is_number_unsigned) ||
      !std::ranges::all_of(offsets, &Json::is_number_unsigned))
    damaged("the entry of tensor '", name, "' is malformed");
  Tensor tensor{spelling->first, shape.get<std::vector<std::int64_t>>()};
  const auto [begin, end] = extents.emplace_back(offsets.get<std::array<std::size_t, 2>>(), name).first;
  if (end < begin || end - begin != bytes_of(tensor.dtype, tensor.shape))
    damaged("tensor '", name, "' does not have the bytes of its shape");
  return tensor;
}

}  // namespace

Container::Container(const std::filesystem::path& path, bool copies) try
    : file_(std::make_shared<MappedFile>(path, copies)) {
  const std::string_view text = header_text(file_->bytes());
  const Json header = parse_within(text, kMostHeaderValues, "its header");
  static const Json kNone;
  const Json& metadata = header.contains("__metadata__") ? header["__metadata__"] : kNone;
  check_version(metadata);

  Extents extents;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") tensors_[name] = tensor_of(entry, name, extents);
  }
  std::ranges::sort(extents);
  std::size_t size = 0;
  for (const auto& [extent, name] : extents) {
    if (extent[0] != std::exchange(size, extent[1]))
      damaged("tensor '", name, "' does not follow the one before");
  }
  const std::size_t start = kLengthBytes + text.size();
  const std::span data = file_->bytes().subspan(start);
  if (data.size() < size) fail_as_truncated(start + data.size(), start + size);
  if (data.size() > size) damaged(data.size() - size, " bytes follow its last tensor");

  for (const auto& [extent, name] : extents) {
    check_interrupt();
    Tensor& tensor = tensors_[name];
    tensor.bytes = data.subspan(extent[0], extent[1] - extent[0]);
    if ((start + extent[0]) % item_size(tensor.dtype) != 0) damaged("tensor '", name, "' is not aligned");
    if (metadata.at(digest_key(name)).get<std::string>() != digest_of(tensor.bytes))
      damaged("tensor '", name, "' does not match its checksum");
  }
} catch (const Json::exception& error) {
  damaged("its header is malformed (", error.what(), ')');
}

const Tensor& Container::operator[](const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) damaged("it lacks the tensor '", name, "'");
  return found->second;
}

std::string_view Container::text(const std::string& name) const {
  const std::span bytes = (*this)[name].bytes;
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Entry entry_of_text(std::string name, std::string text) {
  const std::int64_t size = std::ssize(text);
  return {std::move(name), DType::UInt8, {size}, [text = std::move(text)](std::vector<std::byte>&) {
            return std::as_bytes(std::span(text));
          }};
}

void write_container(const std::filesystem::path& path, std::span<const Entry> entries) {
  // The format allows no gaps, so padding is tensors too.
  std::vector<Entry> all;
  std::size_t size = 0;
  Json header{{"__metadata__", {{"format", kFormat}, {"version", cat(kVersion)}}}};
  const auto add = [&](const Entry& entry) {
    const std::size_t begin = std::exchange(size, size + bytes_of(entry.dtype, entry.shape));
    header[entry.name] = {{"dtype", std::ranges::find(kSpellings, entry.dtype, &Spelling::first)->second},
                          {"shape", entry.shape},
                          {"data_offsets", {begin, size}}};
    header["__metadata__"][digest_key(entry.name)] = digest_of("");  // as long as the true one
    all.push_back(entry);
  };
  for (const Entry& entry : entries) {
    if (padding_after(size) > 0)
      add(entry_of_text(cat("padding.", all.size()), std::string(padding_after(size), '\0')));
    add(entry);
  }
  std::uint64_t length = print(header).size();
  length += padding_after(kLengthBytes + length);
  if (length > kMostHeaderBytes)
    fail<FileError>("it would be past a limit: ", entries.size(), " tensors are too many");

  Replacement file(path);
  std::size_t offset = kLengthBytes + length;
  std::vector<std::byte> buffer;
  for (const Entry& entry : all) {
    const std::span bytes = entry.read(buffer);
    header["__metadata__"][digest_key(entry.name)] = digest_of(bytes);
    file.write_at(std::exchange(offset, offset + bytes.size()), bytes);
  }
  std::string text = print(header);
  text.resize(length, ' ');
  file.write_at(0, std::as_bytes(std::span(&length, 1)));
  file.write_at(kLengthBytes, std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace samebits::stored
