use std::ffi::{c_void, CString};
use std::ptr::null_mut;

use crate::error::check;
use crate::handle::c_string;
use crate::{sys, Result};

/// A place where arrays live and kernels run, by its name. It is opened when it is first used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Device(pub(crate) CString);

impl Device {
    /// "cpu", "reference", "cuda", "hip", "metal" or "webgpu", a GPU with an optional ordinal as in "cuda:1".
    pub fn new(name: &str) -> Result<Self> {
        c_string(name.strip_suffix(":0").unwrap_or(name)).map(Self)
    }

    /// As given to `new`, but the first of a kind has no ordinal.
    pub fn name(&self) -> &str {
        self.0.to_str().unwrap_or_default()
    }

    /// Waits for queued work. It fails if the device cannot be opened, or if the work met a bad index.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the name ends in NUL.
        check(unsafe { sys::samebits_synchronize(self.0.as_ptr()) })
    }

    /// Waits for queued work, and returns to the system the freed memory that was kept for reuse.
    pub fn release_memory(&self) -> Result<()> {
        // SAFETY: the name ends in NUL.
        check(unsafe { sys::samebits_release_memory(self.0.as_ptr()) })
    }

    /// While the scope lives, this thread queues its work for the device on the caller's stream.
    ///
    /// # Safety
    /// `stream` is a `CUstream` or a `hipStream_t` of this device, and outlives the scope. Scopes end in the
    /// reverse of the order in which they began.
    pub unsafe fn enter_stream(&self, stream: *mut c_void) -> Result<StreamScope> {
        let mut scope = null_mut();
        check(unsafe { sys::samebits_enter_stream(self.0.as_ptr(), stream, &mut scope) })?;
        Ok(StreamScope(scope))
    }
}

impl Default for Device {
    /// The CPU.
    fn default() -> Self {
        Self::new("cpu").expect("it holds no NUL")
    }
}

/// See `Device::enter_stream`. It belongs to its thread, and so is neither `Send` nor `Sync`.
#[derive(Debug)]
#[must_use]
pub struct StreamScope(*mut sys::StreamScope);

impl Drop for StreamScope {
    fn drop(&mut self) {
        // SAFETY: it is ours, and still on its thread.
        unsafe { sys::samebits_leave_stream(self.0) }
    }
}
