//! Fuses array code into kernels that give the same bits as running it eagerly, on every device.
//!
//! ```
//! use samebits::{compile, ops, Array, Device, Number};
//!
//! let scaled_exp = compile(|x: Array, scale: Number| ops::exp((&x * scale)?))?;
//! let x = Array::from_slice(&[0.0f32, 0.0], &[2], &Device::default())?;
//! assert_eq!(scaled_exp.call((&x, 0.5))?.as_slice::<f32>()?, [1.0, 1.0]);
//! # Ok::<(), samebits::Error>(())
//! ```

#![warn(missing_docs, unsafe_op_in_unsafe_fn)]

mod arguments;
mod array;
mod bundle;
mod device;
mod dtype;
mod error;
mod function;
mod handle;
mod operators;
#[rustfmt::skip]
pub mod ops;
mod parameters;
mod sys;
mod value;

pub use arguments::{Argument, Arguments, Borrowed};
pub use array::{Array, Weights};
pub use bundle::{describe, load, load_mapped, load_trusted, Bundle};
pub use device::{Device, StreamScope};
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
pub use function::{compile, compile_with, Body, CompileOptions, Function, Stats};
pub use parameters::{Axes, Index, Operand, Shape};
pub use value::{FromValue, Number, Value};
