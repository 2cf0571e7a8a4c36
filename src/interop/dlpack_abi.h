#pragma once

#include <cstdint>

#include "samebits/dlpack.h"

/// The memory layout of DLPack 1.1. Distributions ship headers that predate versioned tensors and float8.
namespace samebits::dlpack {

enum class TypeCode : std::uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Bool = 6,
  Float8E4M3FN = 10,
  Float8E5M2 = 12,
};

struct DataType {
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;
  friend bool operator==(const DataType&, const DataType&) = default;
};

struct Tensor {
  void* data;
  DLPackDevice device;
  std::int32_t ndim;
  DataType dtype;
  std::int64_t* shape;
  std::int64_t* strides;  ///< in elements; null means row-major
  std::uint64_t byte_offset;
};

struct LegacyTensor {
  Tensor tensor;
  void* manager;
  void (*deleter)(LegacyTensor*);
};

struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kIsCopied = 2;

  std::uint32_t major = 1;
  std::uint32_t minor = 1;
  void* manager;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

}  // namespace samebits::dlpack
