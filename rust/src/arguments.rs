//! What a compiled or a loaded function is called with.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::array::checked_shape;
use crate::handle::Handle;
use crate::{sys, Array, DType, Device, Element, Result, Value};

/// Row-major elements that a function on the CPU reads in place, for the length of one call.
#[derive(Clone, Debug)]
pub struct Borrowed<'a> {
    data: *const u8,
    dtype: DType,
    shape: Vec<i64>,
    elements: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared slice of plain numbers.
unsafe impl Send for Borrowed<'_> {}
unsafe impl Sync for Borrowed<'_> {}

impl<'a> Borrowed<'a> {
    /// Fails unless the shape has as many elements.
    pub fn new<T: Element>(elements: &'a [T], shape: &[usize]) -> Result<Self> {
        let shape = checked_shape(shape, elements.len())?;
        Ok(Self { data: elements.as_ptr().cast(), dtype: T::DTYPE, shape, elements: PhantomData })
    }

    fn lend(&self, loans: &Loans) -> Result<Array> {
        // SAFETY: `Loans` sees to it that the array ends within the call.
        unsafe {
            if !sys::samebits_is_tracing() {
                return Array::adopt(
                    self.data as *mut _,
                    self.dtype,
                    &self.shape,
                    &Device::default(),
                    true,
                    loans.0.clone(),
                );
            }
            // The trace would capture it.
            let shape: Vec<usize> = self.shape.iter().map(|&size| size as usize).collect();
            let bytes =
                std::slice::from_raw_parts(self.data, shape.iter().product::<usize>() * self.dtype.size());
            Array::from_bytes(bytes, self.dtype, &shape, &Device::default())
        }
    }
}

/// One argument: anything that converts to a `Value`, or a `Borrowed`.
///
/// A function overwrites a donated array only if it was moved into the call, and has no clone or view.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Argument<'a> {
    Value(Value),
    Borrowed(Borrowed<'a>),
}

impl<T: Into<Value>> From<T> for Argument<'_> {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

impl<'a> From<Borrowed<'a>> for Argument<'a> {
    fn from(borrowed: Borrowed<'a>) -> Self {
        Self::Borrowed(borrowed)
    }
}

/// All the arguments of a call: a tuple, such as `()` or `(&x,)`, or a `Vec`.
pub trait Arguments<'a> {
    /// In order.
    fn into_vec(self) -> Vec<Argument<'a>>;
}

impl<'a, T: Into<Argument<'a>>> Arguments<'a> for Vec<T> {
    fn into_vec(self) -> Vec<Argument<'a>> {
        self.into_iter().map(Into::into).collect()
    }
}

/// Calls a macro with each list of up to eight names and types.
macro_rules! for_each_arity {
    ($each:ident) => { for_each_arity!($each a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H,); };
    ($each:ident $first:ident: $type:ident, $($names:ident: $types:ident,)*) => {
        $each!($first: $type, $($names: $types,)*);
        for_each_arity!(@rest $each $($names: $types,)*);
    };
    (@rest $each:ident) => { $each!(); };
    (@rest $each:ident $($rest:tt)+) => { for_each_arity!($each $($rest)+); };
}
pub(crate) use for_each_arity;

macro_rules! tuple {
    ($($name:ident: $type:ident,)*) => {
        impl<'a, $($type: Into<Argument<'a>>),*> Arguments<'a> for ($($type,)*) {
            fn into_vec(self) -> Vec<Argument<'a>> {
                let ($($name,)*) = self;
                vec![$($name.into()),*]
            }
        }
    };
}
for_each_arity!(tuple);

/// Each array over a `Borrowed` holds a clone.
#[derive(Default)]
struct Loans(Arc<()>);

impl Loans {
    fn are_open(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        if self.are_open() {
            // Only a closure that runs eagerly, as with SAMEBITS_DISABLE_COMPILE, can keep one.
            eprintln!("samebits: a function kept an array over a Borrowed slice, which would now dangle");
            std::process::abort();
        }
    }
}

fn copy_arrays(value: &mut Value) -> Result<()> {
    match value {
        Value::Array(array) => *array = array.copy()?,
        Value::List(items) => items.iter_mut().try_for_each(copy_arrays)?,
        Value::Dict(items) => items.iter_mut().try_for_each(|item| copy_arrays(&mut item.1))?,
        _ => {}
    }
    Ok(())
}

/// Gives `call` the arguments' handles, and returns its result, none of which is borrowed.
pub(crate) fn call_with(
    arguments: Vec<Argument>,
    call: impl FnOnce(&[Handle]) -> Result<Handle>,
) -> Result<Value> {
    let loans = Loans::default();
    let handles = arguments.into_iter().map(|argument| match argument {
        Argument::Value(value) => value.into_handle(true),
        Argument::Borrowed(borrowed) => borrowed.lend(&loans).map(|array| array.0),
    });
    let handles = handles.collect::<Result<Vec<_>>>()?;
    let mut result = Value::from_handle(call(&handles)?)?;
    drop(handles);
    if loans.are_open() {
        copy_arrays(&mut result)?; // the function returned an argument
    }
    Ok(result)
}
