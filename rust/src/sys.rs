//! The part of samebits/samebits.h that the crate uses.

use std::ffi::c_void;
use std::os::raw::{c_char, c_int};

pub type Status = c_int;
pub type Text = *const c_char;
pub type Values = *const *const Value;
pub type Made = *mut *mut Value;

macro_rules! opaque {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}
opaque!(Value, Function, Bundle, StreamScope);

pub mod kind {
    pub const NONE: i32 = 0;
    pub const BOOLEAN: i32 = 1;
    pub const INTEGER: i32 = 2;
    pub const REAL: i32 = 3;
    pub const TEXT: i32 = 4;
    pub const ARRAY: i32 = 5;
    pub const WEIGHTS: i32 = 6;
    pub const LIST: i32 = 7;
    pub const DICT: i32 = 8;
}

#[repr(C)]
pub struct ArrayInfo {
    pub struct_size: usize,
    pub dtype: Text,
    pub device: Text,
    pub rank: usize,
    pub is_traced: bool,
    pub is_shared: bool,
    pub host_data: *const c_void,
}

#[repr(C)]
pub struct Options {
    pub struct_size: usize,
    pub shapeless: bool,
    pub donate: *const c_int,
    pub donate_count: usize,
    pub name: Text,
    pub tune: bool,
}

#[repr(C)]
#[derive(Default)]
pub struct Stats {
    pub struct_size: usize,
    pub traces: i64,
    pub compiles: i64,
    pub disk_hits: i64,
    pub tuned: i64,
    pub trials: i64,
}

#[repr(C)]
pub struct LoadOptions {
    pub struct_size: usize,
    pub device: Text,
    pub run_native_code: bool,
    pub copies: bool,
}

pub type Body = unsafe extern "C" fn(*mut c_void, Values, usize, Made) -> Status;
pub type Deleter = unsafe extern "C" fn(*mut c_void);

extern "C" {
    pub fn samebits_last_error() -> Text;

    pub fn samebits_none() -> *mut Value;
    pub fn samebits_boolean(boolean: bool) -> *mut Value;
    pub fn samebits_integer(integer: i64) -> *mut Value;
    pub fn samebits_unsigned(integer: u64) -> *mut Value;
    pub fn samebits_real(real: f64) -> *mut Value;
    pub fn samebits_text(text: Text) -> *mut Value;
    pub fn samebits_list(items: Values, count: usize) -> *mut Value;
    pub fn samebits_dict(keys: *const Text, items: Values, count: usize) -> *mut Value;
    pub fn samebits_retain(value: *const Value) -> *mut Value;
    pub fn samebits_release(value: *mut Value);

    pub fn samebits_get_kind(value: *const Value, kind: *mut c_int) -> Status;
    pub fn samebits_get_boolean(value: *const Value, boolean: *mut bool) -> Status;
    pub fn samebits_get_integer(value: *const Value, integer: *mut i64) -> Status;
    pub fn samebits_get_unsigned(value: *const Value, integer: *mut u64) -> Status;
    pub fn samebits_get_real(value: *const Value, real: *mut f64) -> Status;
    pub fn samebits_get_text(value: *const Value, text: *mut Text) -> Status;
    pub fn samebits_get_length(list: *const Value, length: *mut usize) -> Status;
    pub fn samebits_get_item(list: *const Value, index: usize, item: Made) -> Status;
    pub fn samebits_get_key(dict: *const Value, index: usize, key: *mut Text) -> Status;

    pub fn samebits_from_host(
        elements: *const c_void,
        size: usize,
        dtype: Text,
        shape: *const i64,
        rank: usize,
        device: Text,
        array: Made,
    ) -> Status;
    pub fn samebits_adopt(
        data: *mut c_void,
        dtype: Text,
        shape: *const i64,
        strides: *const i64,
        rank: usize,
        device: Text,
        read_only: bool,
        deleter: Deleter,
        context: *mut c_void,
        array: Made,
    ) -> Status;
    pub fn samebits_get_array_info(array: *const Value, info: *mut ArrayInfo) -> Status;
    pub fn samebits_read_only(array: *const Value, view: Made) -> Status;
    pub fn samebits_to_host(array: *const Value, elements: *mut c_void, size: usize) -> Status;
    pub fn samebits_apply(operation: Text, arguments: Values, count: usize, result: Made) -> Status;

    pub fn samebits_compile(
        body: Body,
        context: *mut c_void,
        options: *const Options,
        function: *mut *mut Function,
    ) -> Status;
    pub fn samebits_release_function(function: *mut Function);
    pub fn samebits_call(function: *const Function, arguments: Values, count: usize, result: Made) -> Status;
    pub fn samebits_explain(function: *const Function, arguments: Values, count: usize, text: Made)
        -> Status;
    pub fn samebits_get_stats(function: *const Function, stats: *mut Stats) -> Status;
    pub fn samebits_is_tracing() -> bool;

    pub fn samebits_load(path: Text, options: *const LoadOptions, bundle: *mut *mut Bundle) -> Status;
    pub fn samebits_release_bundle(bundle: *mut Bundle);
    pub fn samebits_describe(path: Text, text: Made) -> Status;
    pub fn samebits_bundle_names(bundle: *const Bundle, names: Made) -> Status;
    pub fn samebits_bundle_metadata(bundle: *const Bundle, metadata: Made) -> Status;
    pub fn samebits_bundle_call(
        bundle: *const Bundle,
        function: Text,
        arguments: *const Value,
        named: *const Value,
        result: Made,
    ) -> Status;
    pub fn samebits_bundle_prepare(bundle: *const Bundle, function: Text) -> Status;
    pub fn samebits_bundle_stats(bundle: *const Bundle, function: Text, stats: *mut Stats) -> Status;

    pub fn samebits_enter_stream(device: Text, stream: *mut c_void, scope: *mut *mut StreamScope) -> Status;
    pub fn samebits_leave_stream(scope: *mut StreamScope);
    pub fn samebits_synchronize(device: Text) -> Status;
    pub fn samebits_release_memory(device: Text) -> Status;
}
