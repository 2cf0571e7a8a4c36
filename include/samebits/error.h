#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

#include "samebits/export.h"

namespace samebits {

/// The base of every exception that samebits throws. The library keeps working after any of them.
struct SAMEBITS_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An argument's value is invalid, or beyond a documented limit.
struct SAMEBITS_API ValueError : Error {
  using Error::Error;
};

/// Shapes or axes do not fit together.
struct SAMEBITS_API ShapeError : ValueError {
  using ValueError::ValueError;
};

/// An array has no such axis. In Python it is an IndexError too.
struct SAMEBITS_API AxisError : ShapeError {
  using ShapeError::ShapeError;
};

/// An operation or a device does not take this dtype.
struct SAMEBITS_API TypeError : Error {
  using Error::Error;
};

/// An index is out of range. A GPU reports it at the next synchronisation.
struct SAMEBITS_API IndexError : Error {
  using Error::Error;
};

/// A device is missing or has failed, or arrays on different devices met.
struct SAMEBITS_API DeviceError : Error {
  using Error::Error;
};

/// A traced value was asked for its elements, or has outlived its trace.
struct SAMEBITS_API TraceError : Error {
  using Error::Error;
};

struct SAMEBITS_API OutOfMemoryError : Error {
  using Error::Error;
};

/// A file cannot be read or written, or is truncated, damaged, too new or past a limit.
struct SAMEBITS_API FileError : Error {
  explicit FileError(const std::string& message, std::error_code reason = {})
      : Error(message), code(reason) {}

  /// The system's reason, or none where the fault is in what the file holds.
  std::error_code code;
};

/// A kernel is malformed, or uses a feature that its device lacks.
struct SAMEBITS_API KernelError : Error {
  using Error::Error;
};

}  // namespace samebits
