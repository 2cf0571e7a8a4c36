use std::collections::BTreeMap;
use std::ffi::CString;
use std::mem::size_of;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use crate::arguments::call_with;
use crate::error::check;
use crate::handle::{c_string, Handle};
use crate::{sys, Argument, Arguments, Device, FromValue, Result, Stats, Value};

/// An exported file, loaded on a device. Any number of threads may call its functions at once.
#[derive(Debug)]
pub struct Bundle(*mut sys::Bundle);

// SAFETY: the library's bundles may be shared between threads.
unsafe impl Send for Bundle {}
unsafe impl Sync for Bundle {}

fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

/// # Safety
/// As for `Handle::made_by`.
unsafe fn fetch<T: FromValue>(make: impl FnOnce(sys::Made) -> sys::Status) -> Result<T> {
    T::from_value(Value::from_handle(unsafe { Handle::made_by(make) }?)?)
}

/// Reads an exported file and verifies it. No native code of the file runs.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Bundle> {
    Bundle::open(path.as_ref(), device, Trust::None)
}

/// The same, but it maps the file, so that on the CPU its arrays are not copied.
///
/// # Safety
/// While the bundle or its results live, the file may be replaced, but not written to or truncated.
pub unsafe fn load_mapped(path: impl AsRef<Path>, device: &Device) -> Result<Bundle> {
    Bundle::open(path.as_ref(), device, Trust::StaysUnchanged)
}

/// As `load_mapped`, but its compiled kernels run if they fit the device, and its hand-written ones get no added
/// checks. "cuda" then needs only the driver.
///
/// # Safety
/// As for `load_mapped`, and the file can do whatever a shared library can.
pub unsafe fn load_trusted(path: impl AsRef<Path>, device: &Device) -> Result<Bundle> {
    Bundle::open(path.as_ref(), device, Trust::Full)
}

#[derive(PartialEq)]
enum Trust {
    None,
    StaysUnchanged,
    Full,
}

/// Verifies a file, and gives its signatures, sizes and targets, for people.
pub fn describe(path: impl AsRef<Path>) -> Result<String> {
    let path = c_path(path.as_ref())?;
    // SAFETY: it gives a new handle.
    unsafe { fetch(|text| sys::samebits_describe(path.as_ptr(), text)) }
}

impl Bundle {
    fn open(path: &Path, device: &Device, trust: Trust) -> Result<Self> {
        let options = sys::LoadOptions {
            struct_size: size_of::<sys::LoadOptions>(),
            device: device.0.as_ptr(),
            run_native_code: trust == Trust::Full,
            copies: trust == Trust::None,
        };
        let mut raw = null_mut();
        // SAFETY: the texts end in NUL.
        check(unsafe { sys::samebits_load(c_path(path)?.as_ptr(), &options, &mut raw) })?;
        Ok(Self(raw))
    }

    /// Those of its functions, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        // SAFETY: it gives a new handle.
        unsafe { fetch(|names| sys::samebits_bundle_names(self.0, names)) }
    }

    /// What the exporter was given.
    pub fn metadata(&self) -> Result<BTreeMap<String, String>> {
        // SAFETY: it gives a new handle.
        match unsafe { fetch(|metadata| sys::samebits_bundle_metadata(self.0, metadata)) }? {
            Value::Dict(items) => {
                items.into_iter().map(|(key, text)| Ok((key, String::from_value(text)?))).collect()
            }
            _ => unreachable!("the metadata is a dict"),
        }
    }

    /// Calls a function. A call that was not exported gives an error that names the argument or the guard.
    pub fn call<'a, R: FromValue>(&self, function: &str, arguments: impl Arguments<'a>) -> Result<R> {
        self.call_named(function, arguments, Vec::new())
    }

    /// The same, with further arguments by name.
    pub fn call_named<'a, R: FromValue>(
        &self,
        function: &str,
        arguments: impl Arguments<'a>,
        named: Vec<(&str, Argument<'a>)>,
    ) -> Result<R> {
        let (function, mut all) = (c_string(function)?, arguments.into_vec());
        let names = named.iter().map(|each| c_string(each.0)).collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        all.extend(named.into_iter().map(|each| each.1));
        // SAFETY: each pointer goes with its length, and each call gives a new handle.
        R::from_value(call_with(all, |handles| unsafe {
            let (first, rest) = handles.split_at(handles.len() - keys.len());
            let list = Handle::own(sys::samebits_list(Handle::all(first), first.len()))?;
            let dict = (!rest.is_empty())
                .then(|| Handle::own(sys::samebits_dict(keys.as_ptr(), Handle::all(rest), rest.len())))
                .transpose()?;
            let named = dict.as_ref().map_or(null(), Handle::as_ptr);
            Handle::made_by(|result| {
                sys::samebits_bundle_call(self.0, function.as_ptr(), list.as_ptr(), named, result)
            })
        })?)
    }

    /// Compiles and loads now what any call of the function within its exported bounds needs.
    pub fn prepare(&self, function: &str) -> Result<()> {
        // SAFETY: the name ends in NUL.
        check(unsafe { sys::samebits_bundle_prepare(self.0, c_string(function)?.as_ptr()) })
    }

    /// What the function has cost so far.
    pub fn stats(&self, function: &str) -> Result<Stats> {
        let function = c_string(function)?;
        // SAFETY: the struct has its size in it.
        Stats::read(|stats| unsafe { sys::samebits_bundle_stats(self.0, function.as_ptr(), stats) })
    }
}

impl Drop for Bundle {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { sys::samebits_release_bundle(self.0) }
    }
}
