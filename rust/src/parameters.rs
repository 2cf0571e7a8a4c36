//! The types in which the operations take their arguments.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use crate::{Array, FromValue, Number, Result, Value};

/// An array or a plain number: what an elementwise operation takes.
#[derive(Clone, Debug)]
pub struct Operand(Value);

impl From<Array> for Operand {
    fn from(array: Array) -> Self {
        Self(array.into())
    }
}

impl From<&Array> for Operand {
    fn from(array: &Array) -> Self {
        Self(array.into())
    }
}

impl<T: Into<Number>> From<T> for Operand {
    fn from(number: T) -> Self {
        Self(number.into().into())
    }
}

/// The sizes of an array's axes, which may be symbols. `Shape::default()` is that of a scalar.
#[derive(Clone, Debug, Default)]
pub struct Shape(pub Vec<Number>);

impl<T: Into<Number>, const N: usize> From<[T; N]> for Shape {
    fn from(sizes: [T; N]) -> Self {
        Self(sizes.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Number> + Clone> From<&[T]> for Shape {
    fn from(sizes: &[T]) -> Self {
        sizes.to_vec().into()
    }
}

impl<T: Into<Number>> From<Vec<T>> for Shape {
    fn from(sizes: Vec<T>) -> Self {
        Self(sizes.into_iter().map(Into::into).collect())
    }
}

impl FromValue for Shape {
    fn from_value(value: Value) -> Result<Self> {
        Vec::from_value(value).map(Self)
    }
}

/// One axis or several; a negative one counts from the end. `Axes::default()` is all of them.
#[derive(Clone, Debug, Default)]
pub struct Axes(Value);

impl From<i32> for Axes {
    fn from(axis: i32) -> Self {
        Self(axis.into())
    }
}

impl From<&[i32]> for Axes {
    fn from(axes: &[i32]) -> Self {
        Self(axes.into())
    }
}

impl<const N: usize> From<[i32; N]> for Axes {
    fn from(axes: [i32; N]) -> Self {
        axes.as_slice().into()
    }
}

/// One item of an index, as in NumPy. Integers, arrays and ranges convert to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Index {
    At(Number),
    Array(Array),
    Slice { start: Option<Number>, stop: Option<Number>, step: i64 },
    NewAxis,
    Ellipsis,
}

impl<T: Into<Number>> From<T> for Index {
    fn from(position: T) -> Self {
        Self::At(position.into())
    }
}

impl From<&Array> for Index {
    fn from(positions: &Array) -> Self {
        Self::Array(positions.clone())
    }
}

impl<T: Into<Number>> From<Range<T>> for Index {
    fn from(range: Range<T>) -> Self {
        Self::Slice { start: Some(range.start.into()), stop: Some(range.end.into()), step: 1 }
    }
}

impl<T: Into<Number>> From<RangeFrom<T>> for Index {
    fn from(range: RangeFrom<T>) -> Self {
        Self::Slice { start: Some(range.start.into()), stop: None, step: 1 }
    }
}

impl<T: Into<Number>> From<RangeTo<T>> for Index {
    fn from(range: RangeTo<T>) -> Self {
        Self::Slice { start: None, stop: Some(range.end.into()), step: 1 }
    }
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Self {
        Self::Slice { start: None, stop: None, step: 1 }
    }
}

impl From<Operand> for Value {
    fn from(operand: Operand) -> Self {
        operand.0
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        shape.0.into()
    }
}

impl From<Axes> for Value {
    fn from(axes: Axes) -> Self {
        axes.0
    }
}

impl From<Index> for Value {
    fn from(index: Index) -> Self {
        match index {
            Index::At(position) => position.into(),
            Index::Array(positions) => positions.into(),
            Index::Slice { start, stop, step } => (start, stop, step).into(),
            Index::NewAxis => Value::None,
            Index::Ellipsis => "...".into(),
        }
    }
}
