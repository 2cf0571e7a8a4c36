#include "foreign.h"

#include <algorithm>
#include <array>

#include "convert.h"
#include "samebits/dlpack.h"
#include "samebits/ops/creation.h"

namespace samebits::python {
namespace {

constexpr const char* kVersionedCapsule = "dltensor_versioned";
constexpr const char* kLegacyCapsule = "dltensor";

// Never released: arrays may be dropped after the module is gone.
PyTypeObject* ndarray_type = nullptr;
PyTypeObject* numpy_scalar_type = nullptr;
nb::handle native_dtype_code;
nb::handle dtype_attribute;

/// Absent for a dtype that we lack, and for one in the other byte order.
std::optional<DType> find_dtype(nb::handle numpy_value) {
  const nb::object code = native_dtype_code(nb::getattr(numpy_value, dtype_attribute));
  if (code.is_none()) return std::nullopt;
  return static_cast<DType>(nb::cast<int>(code));
}

/// Absent unless the elements can be used where they lie.
std::optional<Array> view_ndarray(nb::handle object) {
  const std::optional<DType> dtype = find_dtype(object);
  if (!dtype) return std::nullopt;
  // No format is asked for, since NumPy has none for bfloat16 and float8.
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);

  std::array<std::int64_t, PyBUF_MAX_NDIM> strides;
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.strides[axis] % buffer.itemsize != 0) return std::nullopt;
    strides[axis] = buffer.strides[axis] / buffer.itemsize;
  }
  static const Device host;
  return Array::wrap(buffer.buf, *dtype, Shape(buffer.shape, buffer.shape + buffer.ndim),
                     std::span(strides).first(buffer.ndim), host, share(object), buffer.readonly != 0);
}

Array import_ndarray(nb::handle object) {
  if (Py_TYPE(object.ptr()) != ndarray_type) numpy_support("refuse_masked")(object);
  if (std::optional<Array> view = view_ndarray(object)) return std::move(*view);
  // The copy is read-only, so that it is refused as an output in place of swallowing the result.
  return view_ndarray(numpy_support("plain_copy")(object)).value();
}

Array import_numpy_scalar(nb::handle object) {
  const auto dtype = from_python<DType>(nb::getattr(object, dtype_attribute));
  const auto value = from_python<Scalar>(object);
  return without_gil([&] { return full({}, value, dtype); });
}

// The protocol's numbers for a GPU's default stream. It reserves 0 on CUDA, and 1 on ROCm.
std::intptr_t default_stream_number(DLPackDevice device) {
  return device.type == DLPackDevice::kRocm ? 0 : 1;
}
constexpr std::intptr_t kNoSynchronization = -1;

nb::object request_capsule(nb::handle object) {
  const nb::object place = object.attr("__dlpack_device__")();
  const DLPackDevice where{from_python<int>(place[0]), from_python<int>(place[1])};
  nb::dict options;
  if (where.has_streams()) {
    const auto stream =
        reinterpret_cast<std::intptr_t>(without_gil([&] { return current_stream(to_device(where)); }));
    options["stream"] = stream != 0 ? stream : default_stream_number(where);
  }
  // This memory has no address that we could use, so the producer is asked for the host's.
  if (where.type == DLPackDevice::kMetal || where.type == DLPackDevice::kWebGpu) {
    return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 1),
                                     nb::arg("dl_device") = nb::make_tuple(int{DLPackDevice::kCpu}, 0));
  }
  try {
    return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 1), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return object.attr("__dlpack__")(**options);  // a producer from before DLPack 1.0
}

// The capsule is kept unconsumed as the owner, so the producer's deleter runs with the GIL.
Array import_dlpack(nb::handle object) {
  // PyTorch may negate a tensor by a flag alone, which DLPack drops.
  if (const nb::object is_negated = nb::getattr(object, "is_neg", nb::none());
      !is_negated.is_none() && is_negated().is(Py_True)) {
    throw ValueError("this tensor's memory holds its negation; pass tensor.resolve_neg()");
  }
  const nb::object capsule = request_capsule(object);
  const auto view = [&]<class Tensor>(const char* name) {
    const auto* tensor = static_cast<const Tensor*>(PyCapsule_GetPointer(capsule.ptr(), name));
    if (tensor == nullptr) throw nb::python_error();
    return without_gil([&, owner = share(capsule)] { return view_dlpack(tensor, owner); });
  };
  if (PyCapsule_IsValid(capsule.ptr(), kVersionedCapsule) != 0) {
    return view.operator()<DLManagedTensorVersioned>(kVersionedCapsule);
  }
  return view.operator()<DLManagedTensor>(kLegacyCapsule);
}

template <class Tensor>
nb::object to_capsule(Tensor* tensor) {
  static constexpr const char* kName =
      std::is_same_v<Tensor, DLManagedTensor> ? kLegacyCapsule : kVersionedCapsule;
  return checked(PyCapsule_New(tensor, kName, [](PyObject* capsule) {
    // A consumer renames the capsule when it takes the tensor over.
    if (PyCapsule_IsValid(capsule, kName) == 0) return;
    const nb::error_scope keep_pending_error;
    delete_dlpack(static_cast<Tensor*>(PyCapsule_GetPointer(capsule, kName)));
  }));
}

}  // namespace

void import_numpy() {
  const auto keep_type = [numpy = nb::module_::import_("numpy")](const char* name) {
    return reinterpret_cast<PyTypeObject*>(nb::getattr(numpy, name).release().ptr());
  };
  ndarray_type = keep_type("ndarray");
  numpy_scalar_type = keep_type("generic");
  dtype_attribute = checked(PyUnicode_InternFromString("dtype")).release();
  native_dtype_code = numpy_support("native_dtype_code").release();
}

nb::object numpy_support(const char* name) { return nb::module_::import_("samebits._numpy").attr(name); }

bool is_numpy_scalar(nb::handle object) {
  return !PyFloat_CheckExact(object.ptr()) && PyObject_TypeCheck(object.ptr(), numpy_scalar_type);
}

bool is_array_like(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (PyObject_TypeCheck(pointer, ndarray_type)) return true;
  if (PyUnicode_Check(pointer) || PyBytes_Check(pointer)) return false;
  return is_numpy_scalar(object) || PyObject_CheckBuffer(pointer) != 0 ||
         nb::hasattr(object.type(), "__dlpack__");
}

Array import_array(nb::handle object) {
  if (PyObject_TypeCheck(object.ptr(), ndarray_type)) return import_ndarray(object);
  if (is_numpy_scalar(object)) return import_numpy_scalar(object);
  if (nb::hasattr(object.type(), "__dlpack__")) return import_dlpack(object);
  return import_ndarray(numpy_support("view_buffer")(object));
}

nb::object export_array(const Array& array, std::optional<std::intptr_t> stream, bool versioned,
                        std::optional<bool> copy, bool is_copy) {
  // PyTorch has no negative strides, and the legacy format cannot say that memory is read-only.
  const bool is_reversed =
      std::ranges::any_of(array.strides(), [](std::int64_t stride) { return stride < 0; });
  const bool needs_copy = !versioned && array.is_read_only();
  if (needs_copy && copy == false) {
    throw nb::buffer_error("a read-only array cannot be shared through DLPack before version 1.0");
  }
  const bool copies = !is_copy && copy.value_or(needs_copy || is_reversed);
  const Array exported = without_gil([&] {
    Array result = copies ? array.copy() : array;
    const DLPackDevice where = dlpack_device(result.device());
    if (where.has_streams() && stream != kNoSynchronization) {
      const bool is_default = !stream || stream == default_stream_number(where);
      hand_over(result.device(), is_default ? nullptr : reinterpret_cast<void*>(*stream));
    }
    return result;
  });
  if (!versioned) return to_capsule(to_legacy_dlpack(exported));
  DLManagedTensorVersioned* tensor = to_dlpack(exported);
  if (copies || is_copy) mark_as_copied(tensor);
  return to_capsule(tensor);
}

}  // namespace samebits::python
