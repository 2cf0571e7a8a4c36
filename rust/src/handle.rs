//! Owned values of the C API.

use std::ffi::{CStr, CString};
use std::ptr::{null_mut, NonNull};

use crate::error::check;
use crate::{sys, Error, ErrorKind, Result};

pub(crate) fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|_| Error::new(ErrorKind::Value, "a name, a path or a text cannot hold NUL"))
}

/// # Safety
/// `text` ends in NUL.
pub(crate) unsafe fn string(text: sys::Text) -> String {
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct Handle(NonNull<sys::Value>);

// SAFETY: values are immutable, and counted atomically. A traced one is refused on another thread.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    /// `raw` is null after a failure, or else a value that nothing else releases.
    pub unsafe fn own(raw: *mut sys::Value) -> Result<Self> {
        NonNull::new(raw).map(Self).ok_or_else(|| Error::last(ErrorKind::Value as sys::Status))
    }

    /// # Safety
    /// On success, `make` has written a value that nothing else releases.
    pub unsafe fn made_by(make: impl FnOnce(sys::Made) -> sys::Status) -> Result<Self> {
        let mut raw = null_mut();
        check(make(&mut raw))?;
        unsafe { Self::own(raw) }
    }

    /// What a getter of the C API writes.
    pub fn get<T>(
        &self,
        getter: unsafe extern "C" fn(*const sys::Value, *mut T) -> sys::Status,
        mut result: T,
    ) -> Result<T> {
        // SAFETY: both pointers are valid, and getters check the value's kind.
        check(unsafe { getter(self.as_ptr(), &mut result) })?;
        Ok(result)
    }

    pub fn as_ptr(&self) -> *const sys::Value {
        self.0.as_ptr()
    }

    pub fn into_raw(self) -> *mut sys::Value {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }

    /// A handle is just its pointer, so a slice of them is the array that C takes.
    pub fn all(handles: &[Self]) -> sys::Values {
        handles.as_ptr().cast()
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        // SAFETY: it gives a new handle.
        unsafe { Self::own(sys::samebits_retain(self.as_ptr())) }.expect("out of memory")
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { sys::samebits_release(self.0.as_ptr()) }
    }
}
