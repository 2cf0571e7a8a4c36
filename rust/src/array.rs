use std::ffi::c_void;
use std::fmt;
use std::mem::{align_of, size_of, size_of_val};
use std::ptr::null;

use crate::error::check;
use crate::handle::{c_string, string, Handle};
use crate::value::apply;
use crate::{sys, DType, Device, Element, Error, ErrorKind, Number, Result, Shape};

/// An immutable n-dimensional array; cloning one copies a handle. Inside `compile` it is a traced value, which
/// has a dtype, a shape and a device but no elements.
#[derive(Clone)]
pub struct Array(pub(crate) Handle);

/// The sizes as C takes them, if they are those of `count` elements.
pub(crate) fn checked_shape(shape: &[usize], count: usize) -> Result<Vec<i64>> {
    let sizes: Option<Vec<i64>> = shape.iter().map(|&size| size.try_into().ok()).collect();
    let elements = shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size));
    sizes.filter(|_| elements == Some(count)).ok_or_else(|| {
        Error::new(ErrorKind::Shape, format!("{count} elements do not have the shape {shape:?}"))
    })
}

impl Array {
    /// Copies row-major elements to the device.
    pub fn from_slice<T: Element>(elements: &[T], shape: &[usize], device: &Device) -> Result<Self> {
        // SAFETY: an Element has no padding.
        let bytes = unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        Self::from_bytes(bytes, T::DTYPE, shape, device)
    }

    /// The same for any dtype, in the machine's byte order.
    pub fn from_bytes(bytes: &[u8], dtype: DType, shape: &[usize], device: &Device) -> Result<Self> {
        let (name, shape) = (c_string(dtype.name())?, checked_shape(shape, bytes.len() / dtype.size())?);
        let (data, device) = (bytes.as_ptr().cast(), device.0.as_ptr());
        // SAFETY: each pointer goes with its length.
        unsafe {
            Handle::made_by(|array| {
                sys::samebits_from_host(
                    data,
                    bytes.len(),
                    name.as_ptr(),
                    shape.as_ptr(),
                    shape.len(),
                    device,
                    array,
                )
            })
        }
        .map(Self)
    }

    /// Takes over row-major elements, as an array on the CPU, without a copy.
    pub fn from_vec<T: Element>(mut elements: Vec<T>, shape: &[usize]) -> Result<Self> {
        let shape = checked_shape(shape, elements.len())?;
        // SAFETY: moving a Vec leaves its elements where they are.
        unsafe {
            Self::adopt(elements.as_mut_ptr().cast(), T::DTYPE, &shape, &Device::default(), false, elements)
        }
    }

    /// Uses row-major elements on any device without a copy, and drops `owner` once it is done with them.
    ///
    /// # Safety
    /// Until then, `data` holds an array of this shape on the device, which nothing else writes. Unless it is
    /// `read_only`, a call to which the array is donated may write to it. Dropping `owner` does not call this crate.
    pub unsafe fn adopt<O: Send + 'static>(
        data: *mut c_void,
        dtype: DType,
        shape: &[i64],
        device: &Device,
        read_only: bool,
        owner: O,
    ) -> Result<Self> {
        unsafe extern "C" fn release<O>(owner: *mut c_void) {
            let owner = unsafe { Box::from_raw(owner.cast::<O>()) };
            // A panic has been printed by then, and must not unwind into the library.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(owner)));
        }
        let (name, device) = (c_string(dtype.name())?, device.0.as_ptr());
        let owner = Box::into_raw(Box::new(owner)).cast();
        unsafe {
            Handle::made_by(|array| {
                sys::samebits_adopt(
                    data,
                    name.as_ptr(),
                    shape.as_ptr(),
                    null(),
                    shape.len(),
                    device,
                    read_only,
                    release::<O>,
                    owner,
                    array,
                )
            })
        }
        .map(Self)
    }

    pub(crate) fn info(&self) -> sys::ArrayInfo {
        let struct_size = size_of::<sys::ArrayInfo>();
        let blank = sys::ArrayInfo {
            struct_size,
            dtype: null(),
            device: null(),
            rank: 0,
            is_traced: false,
            is_shared: true,
            host_data: null(),
        };
        self.0.get(sys::samebits_get_array_info, blank).expect("it is an array")
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        // SAFETY: the text is never freed.
        DType::named(&unsafe { string(self.info().dtype) }).expect("the dtype is newer than this crate")
    }

    /// Where it lives.
    pub fn device(&self) -> Device {
        // SAFETY: the text is never freed.
        Device(unsafe { std::ffi::CStr::from_ptr(self.info().device) }.into())
    }

    /// The number of its axes.
    pub fn ndim(&self) -> usize {
        self.info().rank
    }

    /// Whether it stands for an array in a function that is being traced.
    pub fn is_traced(&self) -> bool {
        self.info().is_traced
    }

    /// In a shapeless function, this ties the trace to these sizes; `dims` does not.
    pub fn shape(&self) -> Result<Vec<usize>> {
        self.dims()?.0.iter().map(|size| Ok(size.to_i64()? as usize)).collect()
    }

    /// The sizes, as symbols where they are.
    pub fn dims(&self) -> Result<Shape> {
        apply("shape", vec![self.into()])
    }

    /// This array on `device`; a copy unless it is there already.
    pub fn to(&self, device: &Device) -> Result<Self> {
        apply("to", vec![self.into(), device.into()])
    }

    /// The same elements in fresh, row-major memory.
    pub fn copy(&self) -> Result<Self> {
        apply("copy", vec![self.into()])
    }

    /// The value of a one-element array, exactly.
    pub fn item(&self) -> Result<Number> {
        apply("item", vec![self.into()])
    }

    fn count_of<T: Element>(&self) -> Result<usize> {
        if T::DTYPE != self.dtype() {
            let message =
                format!("cannot read {} elements as {}; use astype", self.dtype().name(), T::DTYPE.name());
            return Err(Error::new(ErrorKind::Type, message));
        }
        Ok(self.shape()?.iter().product())
    }

    /// Borrows the elements of a row-major array on the CPU.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        let (count, data) = (self.count_of::<T>()?, self.info().host_data);
        if count == 0 {
            return Ok(&[]);
        }
        if data.is_null() || data as usize & (align_of::<T>() - 1) != 0 {
            return Err(Error::new(
                ErrorKind::Value,
                "only a row-major array on the CPU is a slice; use to_vec",
            ));
        }
        // SAFETY: `self` keeps the memory, and no call overwrites an array that another handle shares.
        Ok(unsafe { std::slice::from_raw_parts(data.cast(), count) })
    }

    /// Waits for the elements and copies them in row-major order.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.download(self.count_of::<T>()?)
    }

    /// The same for any dtype.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.download(self.shape()?.iter().product::<usize>() * self.dtype().size())
    }

    fn download<T: Element>(&self, count: usize) -> Result<Vec<T>> {
        let mut elements = Vec::<T>::new();
        elements
            .try_reserve_exact(count)
            .map_err(|error| Error::new(ErrorKind::OutOfMemory, error.to_string()))?;
        // SAFETY: on success it has filled exactly these bytes, and any bits are an Element.
        unsafe {
            check(sys::samebits_to_host(
                self.0.as_ptr(),
                elements.as_mut_ptr().cast(),
                count * size_of::<T>(),
            ))?;
            elements.set_len(count);
        }
        Ok(elements)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .write_str(&apply("to_string", vec![self.into()]).unwrap_or_else(|error| format!("<{error}>")))
    }
}

/// Immutable quantised weights, as `ops::quantize` also makes them; cloning them copies a handle.
#[derive(Clone, Debug)]
pub struct Weights(pub(crate) Handle);

impl Weights {
    /// Repacks a tensor of a GGUF file: uint8 of shape (N, bytes of a row), in a format such as "Q4_K".
    pub fn from_gguf(blocks: &Array, format: &str, device: &Device) -> Result<Self> {
        apply("from_gguf", vec![blocks.into(), format.into(), device.into()])
    }

    /// Repacks MLX's affine weights.
    pub fn from_affine(
        words: &Array,
        scales: &Array,
        biases: &Array,
        group_size: i32,
        bits: i32,
    ) -> Result<Self> {
        apply("from_affine", vec![words.into(), scales.into(), biases.into(), group_size.into(), bits.into()])
    }

    /// That of the weights it stands for.
    pub fn shape(&self) -> Result<Vec<usize>> {
        apply::<Shape>("shape", vec![self.into()])?.0.iter().map(|size| Ok(size.to_i64()? as usize)).collect()
    }

    /// Such as "Q4_K".
    pub fn format(&self) -> Result<String> {
        apply("format", vec![self.into()])
    }

    /// These weights on `device`; a copy unless they are there already.
    pub fn to(&self, device: &Device) -> Result<Self> {
        apply("to", vec![self.into(), device.into()])
    }
}
