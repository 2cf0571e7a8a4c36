#include "messages.h"

#include <exception>
#include <system_error>

#include "convert.h"
#include "samebits/audit.h"
#include "samebits/error.h"

namespace samebits::python {
namespace {

nb::handle errors;  // the module, never released

template <class Exception>
bool is(const Error& error) {
  return dynamic_cast<const Exception*>(&error) != nullptr;
}

std::error_code reason_of(const Error& error) {
  const auto* file_error = dynamic_cast<const FileError*>(&error);
  return file_error != nullptr ? file_error->code : std::error_code();
}

/// The class in samebits.errors.
const char* class_name(const Error& error) {
  if (is<AxisError>(error)) return "AxisError";
  if (is<ShapeError>(error)) return "ShapeError";
  if (is<ValueError>(error)) return "ValueError";
  if (is<TypeError>(error)) return "TypeError";
  if (is<IndexError>(error)) return "IndexError";
  if (is<DeviceError>(error)) return "DeviceError";
  if (is<TraceError>(error)) return "TraceError";
  if (is<OutOfMemoryError>(error)) return "OutOfMemoryError";
  if (is<KernelError>(error)) return "KernelError";
  if (reason_of(error) == std::errc::no_such_file_or_directory) return "FileNotFoundError";
  if (is<FileError>(error)) return "FileError";
  if (is<AuditError>(error)) return "AuditError";
  return "Error";
}

void set_python_error(const Error& error, const std::string& prefix) {
  if (is<TraceError>(error)) latest_trace_error() = error.what();
  // Unlike PyErr_SetString, this survives bad UTF-8.
  PyErr_Format(nb::getattr(errors, class_name(error)).ptr(), "%s%s", prefix.c_str(), error.what());
  if (const std::error_code reason = reason_of(error)) {
    nb::python_error raised;
    raised.value().attr("errno") = reason.value();
    raised.restore();
  }
}

}  // namespace

nb::object tracing_support(const char* name) { return nb::module_::import_("samebits._tracing").attr(name); }

std::string printable(const nb::str& text) {
  return nb::borrow<nb::bytes>(text.attr("encode")("utf-8", "backslashreplace")).c_str();
}

void rethrow_with_prefix(const std::string& prefix) {
  try {
    throw;
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    set_python_error(error, prefix);
    throw nb::python_error();
  } catch (const nb::python_error& error) {
    if (error.matches(nb::getattr(errors, "Error")) && !error.matches(nb::getattr(errors, "DeviceError")))
      error.value().attr("args") = nb::make_tuple(prefix + printable(nb::str(error.value())));
    throw;
  }
}

void warn(const std::string& message) {
  if (PyErr_WarnEx(nb::getattr(errors, "TraceWarning").ptr(), message.c_str(), 1) != 0)
    throw nb::python_error();
}

std::string& latest_trace_error() {
  thread_local std::string message;
  return message;
}

void translate_errors() {
  errors = nb::module_::import_("samebits.errors").release();
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*unused*/) {
    try {
      std::rethrow_exception(exception);
    } catch (const Error& error) {
      set_python_error(error, "");
    }
  });
}

}  // namespace samebits::python
