//! Operators can fail, so each gives a `Result`: `(&x * 2.0)?`.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use crate::value::apply;
use crate::{ops, Array, Number, Operand, Result};

macro_rules! binary {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        binary!(@array $trait $method $operation: Array, &Array);
        binary!(@number $trait $method $operation: i32, i64, f32, f64);
    )*};
    (@array $trait:ident $method:ident $operation:ident: $($left:ty),*) => {$(
        impl<T: Into<Operand>> $trait<T> for $left {
            type Output = Result<Array>;
            fn $method(self, other: T) -> Result<Array> {
                ops::$operation(self, other)
            }
        }
    )*};
    (@number $trait:ident $method:ident $operation:ident: $($left:ty),*) => {$(
        impl $trait<&Array> for $left {
            type Output = Result<Array>;
            fn $method(self, other: &Array) -> Result<Array> {
                ops::$operation(self, other)
            }
        }
    )*};
}
binary!(Add add add, Sub sub subtract, Mul mul multiply, Div div divide, Rem rem remainder);
binary!(BitAnd bitand bitwise_and, BitOr bitor bitwise_or, BitXor bitxor bitwise_xor);
binary!(Shl shl bitwise_left_shift, Shr shr bitwise_right_shift);

macro_rules! unary {
    ($($trait:ident $method:ident $operation:ident: $type:ty),*) => {$(
        impl $trait for $type {
            type Output = Result<Array>;
            fn $method(self) -> Result<Array> {
                ops::$operation(self)
            }
        }
    )*};
}
unary!(Neg neg negative: Array, Neg neg negative: &Array, Not not bitwise_invert: Array, Not not bitwise_invert: &Array);

// As in Python, `/` gives a real, and `%` takes the divisor's sign.
macro_rules! on_numbers {
    ($($trait:ident $method:ident $operation:literal),*) => {$(
        impl<T: Into<Number>> $trait<T> for &Number {
            type Output = Result<Number>;
            fn $method(self, other: T) -> Result<Number> {
                apply($operation, vec![self.into(), other.into().into()])
            }
        }
    )*};
}
on_numbers!(Add add "number_add", Sub sub "number_subtract", Mul mul "number_multiply");
on_numbers!(Div div "number_divide", Rem rem "number_remainder");
