#include "interop/boundary.h"

#include <memory>
#include <new>

#include "samebits/audit.h"

namespace samebits::interop {
namespace {

/// A body's failure on its way through the library.
struct BodyError : Error {
  BodyError(const std::string& message, samebits_status code) : Error(message), status(code) {}
  samebits_status status;
};

[[noreturn]] void throw_for_body(samebits_status status) {
  const std::string message = last_error().empty() ? "the function's body failed" : last_error();
  // `prepare` knows these by their types.
  if (status == SAMEBITS_VALUE_ERROR) throw ValueError(message);
  if (status == SAMEBITS_SHAPE_ERROR) throw ShapeError(message);
  if (status == SAMEBITS_INDEX_ERROR) throw IndexError(message);
  throw BodyError(message, status);
}

template <class Exception>
bool is(const std::exception& error) {
  return dynamic_cast<const Exception*>(&error) != nullptr;
}

}  // namespace

std::string& last_error() {
  thread_local std::string message;
  return message;
}

samebits_status status_of(const std::exception& error) {
  if (is<BodyError>(error)) return static_cast<const BodyError&>(error).status;
  if (is<ShapeError>(error)) return SAMEBITS_SHAPE_ERROR;
  if (is<ValueError>(error)) return SAMEBITS_VALUE_ERROR;
  if (is<TypeError>(error)) return SAMEBITS_TYPE_ERROR;
  if (is<IndexError>(error)) return SAMEBITS_INDEX_ERROR;
  if (is<DeviceError>(error)) return SAMEBITS_DEVICE_ERROR;
  if (is<TraceError>(error)) return SAMEBITS_TRACE_ERROR;
  if (is<OutOfMemoryError>(error) || is<std::bad_alloc>(error)) return SAMEBITS_OUT_OF_MEMORY_ERROR;
  if (is<KernelError>(error)) return SAMEBITS_KERNEL_ERROR;
  if (is<FileError>(error)) return SAMEBITS_FILE_ERROR;
  if (is<AuditError>(error)) return SAMEBITS_AUDIT_ERROR;
  return SAMEBITS_OTHER_ERROR;
}

Value run_body(samebits_body body, void* context, std::span<const Value> arguments) {
  std::vector<const Value*> handles;
  handles.reserve(arguments.size());
  for (const Value& argument : arguments) handles.push_back(&argument);
  Value* handed_over = nullptr;
  last_error().clear();
  const samebits_status status = body(context, handles.data(), handles.size(), &handed_over);
  const std::unique_ptr<Value> result(handed_over);
  if (status != SAMEBITS_OK) throw_for_body(status);
  return std::move(given(result.get(), "the result of the function's body"));
}

}  // namespace samebits::interop
