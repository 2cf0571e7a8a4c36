//! Min-p filtering from Rust, through the C API.
//!
//!     rustc --edition 2021 examples/min_p.rs -L build/dev/src -l samebits -o min_p
//!     LD_LIBRARY_PATH=build/dev/src ./min_p

use std::ffi::{c_char, c_int, c_void, CStr, CString};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Body = extern "C" fn(*mut c_void, *const Handle, usize, *mut Handle) -> c_int;

extern "C" {
    fn samebits_last_error() -> *const c_char;
    fn samebits_boolean(boolean: bool) -> Handle;
    fn samebits_integer(integer: i64) -> Handle;
    fn samebits_real(real: f64) -> Handle;
    fn samebits_retain(value: Handle) -> Handle;
    fn samebits_release(value: Handle);
    fn samebits_from_host(
        elements: *const c_void,
        size: usize,
        dtype: *const c_char,
        shape: *const i64,
        rank: usize,
        device: *const c_char,
        array: *mut Handle,
    ) -> c_int;
    fn samebits_to_host(array: Handle, elements: *mut c_void, size: usize) -> c_int;
    fn samebits_apply(name: *const c_char, arguments: *const Handle, count: usize, result: *mut Handle) -> c_int;
    fn samebits_compile(body: Body, context: *mut c_void, options: *const c_void, function: *mut Handle) -> c_int;
    fn samebits_call(function: Handle, arguments: *const Handle, count: usize, result: *mut Handle) -> c_int;
    fn samebits_release_function(function: Handle);
}

#[derive(Debug)]
struct Error {
    status: c_int,
    message: String,
}

fn check(status: c_int) -> Result<(), Error> {
    if status == 0 {
        return Ok(());
    }
    let message = unsafe { CStr::from_ptr(samebits_last_error()) }.to_string_lossy().into_owned();
    Err(Error { status, message })
}

/// Runs a C function that writes a new handle through its last parameter.
fn receive(call: impl FnOnce(*mut Handle) -> c_int) -> Result<Handle, Error> {
    let mut handle = null_mut();
    check(call(&mut handle)).map(|()| handle)
}

struct Value(Handle);

impl Drop for Value {
    fn drop(&mut self) {
        unsafe { samebits_release(self.0) }
    }
}

fn real(real: f64) -> Value {
    Value(unsafe { samebits_real(real) })
}

fn vector(elements: &[f32]) -> Result<Value, Error> {
    let (data, size, shape) = (elements.as_ptr().cast(), size_of_val(elements), [elements.len() as i64]);
    receive(|out| unsafe { samebits_from_host(data, size, c"float32".as_ptr(), shape.as_ptr(), 1, null(), out) })
        .map(Value)
}

fn apply(name: &str, arguments: &[&Value]) -> Result<Value, Error> {
    let name = CString::new(name).expect("a name has no NUL");
    let handles: Vec<Handle> = arguments.iter().map(|value| value.0).collect();
    receive(|out| unsafe { samebits_apply(name.as_ptr(), handles.as_ptr(), handles.len(), out) }).map(Value)
}

type Graph = fn(&[Value]) -> Result<Value, Error>;

struct Function(Handle);

impl Function {
    fn compile(graph: Graph) -> Result<Self, Error> {
        extern "C" fn body(context: *mut c_void, lent: *const Handle, count: usize, result: *mut Handle) -> c_int {
            let graph: Graph = unsafe { std::mem::transmute(context) };
            let arguments: Vec<Value> = (0..count).map(|i| Value(unsafe { samebits_retain(*lent.add(i)) })).collect();
            match graph(&arguments) {
                Ok(value) => {
                    unsafe { *result = samebits_retain(value.0) };
                    0
                }
                Err(error) => error.status,
            }
        }
        receive(|out| unsafe { samebits_compile(body, graph as *mut c_void, null(), out) }).map(Function)
    }

    fn call(&self, arguments: &[&Value]) -> Result<Value, Error> {
        let handles: Vec<Handle> = arguments.iter().map(|value| value.0).collect();
        receive(|out| unsafe { samebits_call(self.0, handles.as_ptr(), handles.len(), out) }).map(Value)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        unsafe { samebits_release_function(self.0) }
    }
}

fn min_p(arguments: &[Value]) -> Result<Value, Error> {
    let (logits, share) = (&arguments[0], &arguments[1]);
    let (last_axis, keepdims) = unsafe { (Value(samebits_integer(-1)), Value(samebits_boolean(true))) };
    let p = apply("softmax", &[logits, &last_axis])?;
    let threshold = apply("multiply", &[&apply("max", &[&p, &last_axis, &keepdims])?, share])?;
    apply("where", &[&apply("greater_equal", &[&p, &threshold])?, logits, &real(f64::NEG_INFINITY)])
}

fn main() -> Result<(), Error> {
    let compiled = Function::compile(min_p)?;
    let logits = vector(&[2.0, 1.0, 0.0, -1.0])?;
    for share in [0.3, 0.1] {
        let result = compiled.call(&[&logits, &real(share)])?;
        let mut kept = [0f32; 4];
        check(unsafe { samebits_to_host(result.0, kept.as_mut_ptr().cast(), size_of_val(&kept)) })?;
        println!("{share}: {kept:?}");
    }
    if let Err(error) = compiled.call(&[&logits, &vector(&[0.1, 0.2, 0.3])?]) {
        println!("status {}: {}", error.status, error.message);
    }
    Ok(())
}
