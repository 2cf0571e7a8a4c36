use std::fmt;

use crate::{handle, sys};

/// What went wrong, as the library's C++ exceptions divide it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument's value is invalid, or beyond a documented limit.
    Value = 1,
    /// Shapes or axes do not fit together.
    Shape,
    /// An operation or a device does not take this dtype, or this kind of argument.
    Type,
    /// An index is out of range. A GPU reports it at the next synchronisation.
    Index,
    /// A device is missing or has failed, or arrays on different devices met.
    Device,
    /// A traced value was asked for its elements, or has outlived its trace.
    Trace,
    /// A device has no room for an array.
    OutOfMemory,
    /// A kernel is malformed, or uses a feature that its device lacks.
    Kernel,
    /// With `SAMEBITS_AUDIT=1`, a compiled call differed from the reference.
    Audit,
    /// Anything else.
    Other,
    /// A file cannot be read, or is truncated, damaged, too new or past a limit.
    File,
}

/// A failure, after which the library keeps working.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What most of the crate returns.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// For a compiled function to refuse its arguments with.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// This thread's last failure.
    pub(crate) fn last(status: sys::Status) -> Self {
        use ErrorKind::*;
        let kinds = [Value, Shape, Type, Index, Device, Trace, OutOfMemory, Kernel, Audit, File];
        let kind = kinds.into_iter().find(|&kind| kind as sys::Status == status).unwrap_or(Other);
        // SAFETY: the text is valid until this thread's next failure.
        Self::new(kind, unsafe { handle::string(sys::samebits_last_error()) })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: sys::Status) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::last(status)),
    }
}
