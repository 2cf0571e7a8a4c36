use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::size_of;
use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};
use std::ptr::null_mut;

use crate::arguments::{call_with, for_each_arity};
use crate::error::check;
use crate::handle::{c_string, Handle};
use crate::{sys, Arguments, Error, ErrorKind, FromValue, Result, Value};

/// For `compile_with`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// One trace serves every size of a rank.
    pub shapeless: bool,
    /// Positions of array arguments that a call may overwrite; see `Argument`.
    pub donate: Vec<usize>,
    /// Shown in explanations and errors.
    pub name: Option<String>,
    /// Time other schedules for each kernel, and keep the fastest. No bit of a result changes.
    pub tune: bool,
}

impl CompileOptions {
    /// Sets `shapeless`.
    pub fn shapeless(self) -> Self {
        Self { shapeless: true, ..self }
    }

    /// Sets `donate`.
    pub fn donate(self, positions: &[usize]) -> Self {
        Self { donate: positions.into(), ..self }
    }
}

/// What a function has cost so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Times its body ran.
    pub traces: i64,
    /// Kernels that went through a backend's compiler.
    pub compiles: i64,
    /// Kernels from the disk cache, or from an exported file.
    pub disk_hits: i64,
}

impl Stats {
    pub(crate) fn read(read: impl FnOnce(*mut sys::Stats) -> sys::Status) -> Result<Self> {
        let mut raw = sys::Stats { struct_size: size_of::<sys::Stats>(), ..Default::default() };
        check(read(&mut raw))?;
        Ok(Self { traces: raw.traces, compiles: raw.compiles, disk_hits: raw.disk_hits })
    }
}

/// A closure that `compile` takes. It has up to eight parameters of type `Array`, `Number` or `Weights`, or else
/// one `&[Value]` for all. It returns a `Result` of an array, or of a tuple or a `Vec` of arrays.
pub trait Body<Parameters, R>: Send + Sync {
    /// Calls it.
    fn run(&self, arguments: Vec<Value>) -> Result<R>;
}

impl<Closure: Fn(&[Value]) -> Result<R> + Send + Sync, R> Body<Vec<Value>, R> for Closure {
    fn run(&self, arguments: Vec<Value>) -> Result<R> {
        self(&arguments)
    }
}

macro_rules! body {
    ($($name:ident: $type:ident,)*) => {
        impl<Closure, R, $($type: FromValue),*> Body<($($type,)*), R> for Closure
        where
            Closure: Fn($($type),*) -> Result<R> + Send + Sync,
        {
            fn run(&self, arguments: Vec<Value>) -> Result<R> {
                const COUNT: usize = <[&str]>::len(&[$(stringify!($name)),*]);
                let [$($name),*] = <[Value; COUNT]>::try_from(arguments).map_err(|given| {
                    Error::new(ErrorKind::Type, format!("the function takes {COUNT} arguments, not {}", given.len()))
                })?;
                self($($type::from_value($name)?),*)
            }
        }
    };
}
for_each_arity!(body);

type Erased<'a> = Box<dyn Fn(Vec<Value>) -> Result<Value> + Send + Sync + 'a>;

/// How a closure failed, on its way around the C++ frames.
enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

thread_local!(static FAILURE: RefCell<Option<Failure>> = RefCell::default());

unsafe extern "C" fn trace(
    body: *mut c_void,
    arguments: sys::Values,
    count: usize,
    result: sys::Made,
) -> sys::Status {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: the Function that is being called owns the body, and the library lends `count` values.
        let (body, lent) = unsafe { (&*body.cast::<Erased>(), (0..count).map(|i| *arguments.add(i))) };
        let values = lent.map(|each| Value::from_handle(unsafe { Handle::own(sys::samebits_retain(each)) }?));
        body(values.collect::<Result<_>>()?)?.into_handle(false)
    }));
    let failure = match outcome {
        Ok(Ok(handle)) => {
            unsafe { *result = handle.into_raw() };
            return 0;
        }
        Ok(Err(error)) => Failure::Error(error),
        Err(panic) => Failure::Panic(panic),
    };
    FAILURE.with(|slot| slot.replace(Some(failure)));
    ErrorKind::Other as sys::Status
}

/// The result of `compile`. Any number of threads may call it at once.
pub struct Function<'a, R> {
    raw: *mut sys::Function,
    /// From `Box::into_raw`, since the library holds the pointer too.
    body: *mut Erased<'a>,
    result: PhantomData<fn() -> R>,
}

// SAFETY: the library's functions may be shared between threads, and the closure is Send and Sync.
unsafe impl<R> Send for Function<'_, R> {}
unsafe impl<R> Sync for Function<'_, R> {}

/// A function that gives the same bits as `body`, from fused kernels.
///
/// `body` runs once for each signature of its arguments, on traced values. Arrays that it captures are kept, and
/// other captured state is read only then. Numbers are symbols, so a new value compiles nothing.
pub fn compile<'a, Parameters, R>(body: impl Body<Parameters, R> + 'a) -> Result<Function<'a, R>>
where
    R: Into<Value> + FromValue,
{
    compile_with(CompileOptions::default(), body)
}

/// `compile`, with options.
pub fn compile_with<'a, Parameters, R>(
    options: CompileOptions,
    body: impl Body<Parameters, R> + 'a,
) -> Result<Function<'a, R>>
where
    R: Into<Value> + FromValue,
{
    let name = c_string(options.name.as_deref().unwrap_or("function"))?;
    let donate: Vec<i32> =
        options.donate.iter().map(|&position| position.try_into().unwrap_or(i32::MAX)).collect();
    let raw_options = sys::Options {
        struct_size: size_of::<sys::Options>(),
        shapeless: options.shapeless,
        donate: donate.as_ptr(),
        donate_count: donate.len(),
        name: name.as_ptr(),
        tune: options.tune,
    };
    let body: Erased = Box::new(move |arguments| body.run(arguments).map(Into::into));
    let mut function = Function { raw: null_mut(), body: Box::into_raw(Box::new(body)), result: PhantomData };
    // SAFETY: the body outlives the library's function, which copies the options.
    check(unsafe { sys::samebits_compile(trace, function.body.cast(), &raw_options, &mut function.raw) })?;
    Ok(function)
}

type Entry = unsafe extern "C" fn(*const sys::Function, sys::Values, usize, sys::Made) -> sys::Status;

impl<R: FromValue> Function<'_, R> {
    /// An error or a panic of the closure comes out here as it was.
    pub fn call<'b>(&self, arguments: impl Arguments<'b>) -> Result<R> {
        R::from_value(self.enter(sys::samebits_call, arguments)?)
    }

    /// The kernels that this call would run, what each fuses, and why each boundary is there.
    pub fn explain<'b>(&self, arguments: impl Arguments<'b>) -> Result<String> {
        String::from_value(self.enter(sys::samebits_explain, arguments)?)
    }

    /// What it has cost so far.
    pub fn stats(&self) -> Result<Stats> {
        // SAFETY: the struct has its size in it.
        Stats::read(|stats| unsafe { sys::samebits_get_stats(self.raw, stats) })
    }

    fn enter<'b>(&self, entry: Entry, arguments: impl Arguments<'b>) -> Result<Value> {
        // SAFETY: both entries give a new handle.
        let result = call_with(arguments.into_vec(), |all| unsafe {
            Handle::made_by(|result| entry(self.raw, Handle::all(all), all.len(), result))
        });
        match FAILURE.with(RefCell::take) {
            Some(Failure::Error(error)) => Err(error),
            Some(Failure::Panic(panic)) => resume_unwind(panic),
            None => result,
        }
    }
}

impl<R> Drop for Function<'_, R> {
    fn drop(&mut self) {
        // SAFETY: both are ours, and nothing calls the body once the function is gone.
        unsafe {
            sys::samebits_release_function(self.raw);
            drop(Box::from_raw(self.body));
        }
    }
}
