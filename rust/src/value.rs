use std::ptr::null;

use crate::error::check;
use crate::handle::{c_string, string, Handle};
use crate::{sys, Array, DType, Device, Error, ErrorKind, Result, Weights};

/// A plain number, or a size. It has no dtype: it is rounded to that of the array it meets.
///
/// In a function that is being traced it is a symbol, whose value may change from call to call.
#[derive(Clone, Debug)]
pub struct Number(Held);

// Private, since code that could tell a symbol from a value would do one thing compiled and another eagerly.
#[derive(Clone, Debug)]
enum Held {
    Bool(bool),
    Integer(i64),
    Unsigned(u64),
    Real(f64),
    Symbol(Handle),
}

impl Number {
    /// Reading a symbol ties the trace to its present value.
    pub fn to_i64(&self) -> Result<i64> {
        Value::from(self).into_handle(false)?.get(sys::samebits_get_integer, 0)
    }

    /// The same, for an integer that is not negative.
    pub fn to_u64(&self) -> Result<u64> {
        Value::from(self).into_handle(false)?.get(sys::samebits_get_unsigned, 0)
    }

    /// The same, as the nearest `f64`.
    pub fn to_f64(&self) -> Result<f64> {
        Value::from(self).into_handle(false)?.get(sys::samebits_get_real, 0.0)
    }

    /// `self < other`. For a symbol, it ties the trace only to the answer.
    pub fn is_less(&self, other: impl Into<Number>) -> Result<bool> {
        Ok(apply::<Number>("number_less", vec![self.into(), other.into().into()])?.to_f64()? != 0.0)
    }

    /// The same for `self == other`.
    pub fn is_equal(&self, other: impl Into<Number>) -> Result<bool> {
        Ok(apply::<Number>("number_equal", vec![self.into(), other.into().into()])?.to_f64()? != 0.0)
    }

    /// Divides integers, rounding down.
    pub fn floor_divide(&self, other: impl Into<Number>) -> Result<Number> {
        apply("number_floor_divide", vec![self.into(), other.into().into()])
    }
}

/// An argument or a result of a function. A list stands for a tuple too.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value {
    #[default]
    None,
    Number(Number),
    Text(String),
    Array(Array),
    Weights(Weights),
    List(Vec<Value>),
    Dict(Vec<(String, Value)>),
}

impl Value {
    /// Moves the item with this key out of a dict, as the type that it should have.
    pub fn take<T: FromValue>(&mut self, key: &str) -> Result<T> {
        let items = match self {
            Self::Dict(items) => items,
            other => return Err(other.mismatch("a dict")),
        };
        let position = items.iter().position(|item| item.0 == key);
        let position =
            position.ok_or_else(|| Error::new(ErrorKind::Index, format!("the dict has no key '{key}'")))?;
        T::from_value(items.remove(position).1)
    }

    fn mismatch(&self, wanted: &str) -> Error {
        let actual = match self {
            Self::None => "none".into(),
            Self::Number(_) => "a number".into(),
            Self::Text(_) => "a text".into(),
            Self::Array(_) => "an array".into(),
            Self::Weights(_) => "quantised weights".into(),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Dict(_) => "a dict".into(),
        };
        Error::new(ErrorKind::Type, format!("expected {wanted}, but got {actual}"))
    }

    /// Where the callee `may_overwrite`, an array that something else can still see goes as a read-only view.
    pub(crate) fn into_handle(self, may_overwrite: bool) -> Result<Handle> {
        let all = |items: Vec<Value>| {
            items.into_iter().map(|item| item.into_handle(may_overwrite)).collect::<Result<Vec<_>>>()
        };
        // SAFETY: each gives a new handle, and copies what it is lent.
        unsafe {
            Handle::own(match self {
                Self::Array(array) if may_overwrite && array.info().is_shared => {
                    return Handle::made_by(|view| sys::samebits_read_only(array.0.as_ptr(), view))
                }
                Self::Array(Array(handle)) | Self::Weights(Weights(handle)) => return Ok(handle),
                Self::Number(Number(Held::Symbol(handle))) => return Ok(handle),
                Self::None => sys::samebits_none(),
                Self::Number(Number(Held::Bool(x))) => sys::samebits_boolean(x),
                Self::Number(Number(Held::Integer(x))) => sys::samebits_integer(x),
                Self::Number(Number(Held::Unsigned(x))) => sys::samebits_unsigned(x),
                Self::Number(Number(Held::Real(x))) => sys::samebits_real(x),
                Self::Text(text) => sys::samebits_text(c_string(text)?.as_ptr()),
                Self::List(items) => {
                    let items = all(items)?;
                    sys::samebits_list(Handle::all(&items), items.len())
                }
                Self::Dict(pairs) => {
                    let (keys, items): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
                    let keys = keys.into_iter().map(c_string).collect::<Result<Vec<_>>>()?;
                    let pointers: Vec<_> = keys.iter().map(|key| key.as_ptr()).collect();
                    sys::samebits_dict(pointers.as_ptr(), Handle::all(&all(items)?), keys.len())
                }
            })
        }
    }

    pub(crate) fn from_handle(handle: Handle) -> Result<Self> {
        // SAFETY, here and below: the handle is valid, the library checks the rest, and its texts end in NUL.
        let item = |i| {
            Self::from_handle(unsafe {
                Handle::made_by(|item| sys::samebits_get_item(handle.as_ptr(), i, item))
            }?)
        };
        let key = |i| {
            let mut key = null();
            check(unsafe { sys::samebits_get_key(handle.as_ptr(), i, &mut key) })
                .map(|()| unsafe { string(key) })
        };
        let positions = || handle.get(sys::samebits_get_length, 0).map(|length| 0..length);
        Ok(match handle.get(sys::samebits_get_kind, 0)? {
            sys::kind::NONE => Self::None,
            sys::kind::BOOLEAN => handle.get(sys::samebits_get_boolean, false)?.into(),
            sys::kind::INTEGER | sys::kind::REAL if unsafe { sys::samebits_is_tracing() } => {
                Number(Held::Symbol(handle)).into()
            }
            sys::kind::INTEGER => match handle.get(sys::samebits_get_integer, 0) {
                Ok(integer) => integer.into(),
                Err(_) => handle.get(sys::samebits_get_unsigned, 0)?.into(),
            },
            sys::kind::REAL => handle.get(sys::samebits_get_real, 0.0)?.into(),
            sys::kind::TEXT => Self::Text(unsafe { string(handle.get(sys::samebits_get_text, null())?) }),
            sys::kind::ARRAY => Self::Array(Array(handle)),
            sys::kind::WEIGHTS => Self::Weights(Weights(handle)),
            sys::kind::LIST => Self::List(positions()?.map(item).collect::<Result<_>>()?),
            sys::kind::DICT => {
                Self::Dict(positions()?.map(|i| Ok((key(i)?, item(i)?))).collect::<Result<_>>()?)
            }
            _ => {
                return Err(Error::new(
                    ErrorKind::Type,
                    "the library gave a kind of value that is newer than this crate",
                ))
            }
        })
    }
}

/// Runs an operation of the C API.
pub(crate) fn apply<T: FromValue>(name: &str, arguments: Vec<Value>) -> Result<T> {
    let name = c_string(name)?;
    let handles = arguments.into_iter().map(|each| each.into_handle(false)).collect::<Result<Vec<_>>>()?;
    // SAFETY: it gives a new handle.
    let result = unsafe {
        Handle::made_by(|result| {
            sys::samebits_apply(name.as_ptr(), Handle::all(&handles), handles.len(), result)
        })
    };
    T::from_value(Value::from_handle(result?)?)
}

macro_rules! numbers {
    ($($type:ty: $variant:ident),*) => {$(
        impl From<$type> for Number {
            fn from(number: $type) -> Self {
                Self(Held::$variant(number as _))
            }
        }
        impl From<$type> for Value {
            fn from(number: $type) -> Self {
                Self::Number(number.into())
            }
        }
    )*};
}
numbers!(bool: Bool, i32: Integer, i64: Integer, u32: Integer, u64: Unsigned, usize: Unsigned, f32: Real, f64: Real);

impl From<&Number> for Number {
    fn from(number: &Number) -> Self {
        number.clone()
    }
}

/// What a `Value` can be taken as.
pub trait FromValue: Sized {
    /// Fails with `ErrorKind::Type` for another kind.
    fn from_value(value: Value) -> Result<Self>;
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Result<Self> {
        Number::from_value(value)?.to_i64()
    }
}

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self> {
        Number::from_value(value)?.to_f64()
    }
}

macro_rules! leaves {
    ($($type:ty: $variant:ident $wanted:literal),*) => {$(
        impl From<$type> for Value {
            fn from(leaf: $type) -> Self {
                Self::$variant(leaf)
            }
        }
        impl From<&$type> for Value {
            fn from(leaf: &$type) -> Self {
                Self::$variant(leaf.clone())
            }
        }
        impl FromValue for $type {
            fn from_value(value: Value) -> Result<Self> {
                match value {
                    Value::$variant(leaf) => Ok(leaf),
                    other => Err(other.mismatch($wanted)),
                }
            }
        }
    )*};
}
leaves!(Number: Number "a number", String: Text "a text", Array: Array "an array", Weights: Weights "quantised weights");

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<DType> for Value {
    fn from(dtype: DType) -> Self {
        dtype.name().into()
    }
}

impl From<&Device> for Value {
    fn from(device: &Device) -> Self {
        device.name().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Clone + Into<Value>> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_value).collect(),
            other => Err(other.mismatch("a list")),
        }
    }
}

macro_rules! tuples {
    ($($length:literal ($($name:ident: $type:ident),*)),*) => {$(
        impl<$($type: Into<Value>),*> From<($($type,)*)> for Value {
            fn from(($($name,)*): ($($type,)*)) -> Self {
                Self::List(vec![$($name.into()),*])
            }
        }
        impl<$($type: FromValue),*> FromValue for ($($type,)*) {
            fn from_value(value: Value) -> Result<Self> {
                let [$($name),*] = <[Value; $length]>::try_from(Vec::from_value(value)?)
                    .map_err(|items| Value::List(items).mismatch(concat!("a list of ", $length)))?;
                Ok(($($type::from_value($name)?,)*))
            }
        }
    )*};
}
tuples!(1 (a: A), 2 (a: A, b: B), 3 (a: A, b: B, c: C), 4 (a: A, b: B, c: C, d: D));
