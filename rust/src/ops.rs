//! The operations. Each runs at once, or joins the trace inside `compile`.
//!
//! One with optional parameters also has a form that takes them by name:
//! `ops::sum_with(&x).axes(1).keepdims(true).call()`.

// tools/operations writes this file from the C++ headers; `./dev format` runs it.

use crate::value::apply;
use crate::{Array, Axes, DType, Device, Index, Number, Operand, Result, Shape, Value, Weights};

/// An array that holds `value` throughout.
pub fn full(shape: impl Into<Shape>, value: impl Into<Number>) -> Result<Array> {
    apply("full", vec![shape.into().into(), value.into().into()])
}

/// [`full`], with its optional parameters by name.
pub fn full_with(shape: impl Into<Shape>, value: impl Into<Number>) -> FullCall {
    FullCall(vec![shape.into().into(), value.into().into(), Value::None, Value::None])
}

/// See [`full_with`].
#[must_use]
pub struct FullCall(Vec<Value>);

impl FullCall {
    /// By default bool, int64 or float32, after the kind of `value`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[3] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("full", self.0)
    }
}

/// An array of zeros, by default in float32.
pub fn zeros(shape: impl Into<Shape>) -> Result<Array> {
    apply("zeros", vec![shape.into().into()])
}

/// [`zeros`], with its optional parameters by name.
pub fn zeros_with(shape: impl Into<Shape>) -> ZerosCall {
    ZerosCall(vec![shape.into().into(), DType::Float32.into(), Value::None])
}

/// See [`zeros_with`].
#[must_use]
pub struct ZerosCall(Vec<Value>);

impl ZerosCall {
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[1] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[2] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("zeros", self.0)
    }
}

/// An array of ones, by default in float32.
pub fn ones(shape: impl Into<Shape>) -> Result<Array> {
    apply("ones", vec![shape.into().into()])
}

/// [`ones`], with its optional parameters by name.
pub fn ones_with(shape: impl Into<Shape>) -> OnesCall {
    OnesCall(vec![shape.into().into(), DType::Float32.into(), Value::None])
}

/// See [`ones_with`].
#[must_use]
pub struct OnesCall(Vec<Value>);

impl OnesCall {
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[1] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[2] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("ones", self.0)
    }
}

/// The same as `zeros`, since no result may depend on what memory held before.
pub fn empty(shape: impl Into<Shape>) -> Result<Array> {
    apply("empty", vec![shape.into().into()])
}

/// [`empty`], with its optional parameters by name.
pub fn empty_with(shape: impl Into<Shape>) -> EmptyCall {
    EmptyCall(vec![shape.into().into(), DType::Float32.into(), Value::None])
}

/// See [`empty_with`].
#[must_use]
pub struct EmptyCall(Vec<Value>);

impl EmptyCall {
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[1] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[2] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("empty", self.0)
    }
}

/// An array in the shape of `x` that holds `value` throughout.
pub fn full_like(x: &Array, value: impl Into<Number>) -> Result<Array> {
    apply("full_like", vec![x.into(), value.into().into()])
}

/// [`full_like`], with its optional parameters by name.
pub fn full_like_with(x: &Array, value: impl Into<Number>) -> FullLikeCall {
    FullLikeCall(vec![x.into(), value.into().into(), Value::None, Value::None])
}

/// See [`full_like_with`].
#[must_use]
pub struct FullLikeCall(Vec<Value>);

impl FullLikeCall {
    /// By default that of `x`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// By default that of `x`.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[3] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("full_like", self.0)
    }
}

/// Zeros in the shape of `x`.
pub fn zeros_like(x: &Array) -> Result<Array> {
    apply("zeros_like", vec![x.into()])
}

/// [`zeros_like`], with its optional parameters by name.
pub fn zeros_like_with(x: &Array) -> ZerosLikeCall {
    ZerosLikeCall(vec![x.into(), Value::None, Value::None])
}

/// See [`zeros_like_with`].
#[must_use]
pub struct ZerosLikeCall(Vec<Value>);

impl ZerosLikeCall {
    /// By default that of `x`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[1] = dtype.into();
        self
    }
    /// By default that of `x`.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[2] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("zeros_like", self.0)
    }
}

/// Ones in the shape of `x`.
pub fn ones_like(x: &Array) -> Result<Array> {
    apply("ones_like", vec![x.into()])
}

/// [`ones_like`], with its optional parameters by name.
pub fn ones_like_with(x: &Array) -> OnesLikeCall {
    OnesLikeCall(vec![x.into(), Value::None, Value::None])
}

/// See [`ones_like_with`].
#[must_use]
pub struct OnesLikeCall(Vec<Value>);

impl OnesLikeCall {
    /// By default that of `x`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[1] = dtype.into();
        self
    }
    /// By default that of `x`.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[2] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("ones_like", self.0)
    }
}

/// The same as `zeros_like`, since no result may depend on what memory held before.
pub fn empty_like(x: &Array) -> Result<Array> {
    apply("empty_like", vec![x.into()])
}

/// [`empty_like`], with its optional parameters by name.
pub fn empty_like_with(x: &Array) -> EmptyLikeCall {
    EmptyLikeCall(vec![x.into(), Value::None, Value::None])
}

/// See [`empty_like_with`].
#[must_use]
pub struct EmptyLikeCall(Vec<Value>);

impl EmptyLikeCall {
    /// By default that of `x`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[1] = dtype.into();
        self
    }
    /// By default that of `x`.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[2] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("empty_like", self.0)
    }
}

/// `start + i * step` for i = 0, 1, ... while that is short of `stop`. Integer bounds may be symbolic.
pub fn arange(start: impl Into<Number>, stop: impl Into<Number>) -> Result<Array> {
    apply("arange", vec![start.into().into(), stop.into().into()])
}

/// [`arange`], with its optional parameters by name.
pub fn arange_with(start: impl Into<Number>, stop: impl Into<Number>) -> ArangeCall {
    ArangeCall(vec![start.into().into(), stop.into().into(), 1.into(), Value::None, Value::None])
}

/// See [`arange_with`].
#[must_use]
pub struct ArangeCall(Vec<Value>);

impl ArangeCall {
    /// Sets `step`.
    pub fn step(mut self, step: impl Into<Number>) -> Self {
        self.0[2] = step.into().into();
        self
    }
    /// By default int64, or float32 if any of the three numbers is real.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[3] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[4] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("arange", self.0)
    }
}

/// `count` evenly spaced floats from `start`, by default in float32.
pub fn linspace(start: impl Into<Number>, stop: impl Into<Number>, count: impl Into<Number>) -> Result<Array> {
    apply("linspace", vec![start.into().into(), stop.into().into(), count.into().into()])
}

/// [`linspace`], with its optional parameters by name.
pub fn linspace_with(start: impl Into<Number>, stop: impl Into<Number>, count: impl Into<Number>) -> LinspaceCall {
    LinspaceCall(vec![start.into().into(), stop.into().into(), count.into().into(), DType::Float32.into(), Value::None, true.into()])
}

/// See [`linspace_with`].
#[must_use]
pub struct LinspaceCall(Vec<Value>);

impl LinspaceCall {
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[3] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[4] = device.into();
        self
    }
    /// Whether `stop` is the last of them, or the one that would come next.
    pub fn endpoint(mut self, endpoint: bool) -> Self {
        self.0[5] = endpoint.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("linspace", self.0)
    }
}

/// One grid for each vector, which runs along its own axis.
pub fn meshgrid(vectors: &[Array]) -> Result<Vec<Array>> {
    apply("meshgrid", vec![vectors.into()])
}

/// [`meshgrid`], with its optional parameters by name.
pub fn meshgrid_with(vectors: &[Array]) -> MeshgridCall {
    MeshgridCall(vec![vectors.into(), true.into()])
}

/// See [`meshgrid_with`].
#[must_use]
pub struct MeshgridCall(Vec<Value>);

impl MeshgridCall {
    /// Whether the first two axes are swapped, as by the standard's "xy".
    pub fn cartesian(mut self, cartesian: bool) -> Self {
        self.0[1] = cartesian.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Vec<Array>> {
        apply("meshgrid", self.0)
    }
}

/// Ones on diagonal `k` and zeros elsewhere, by default in float32. It is square unless `columns` is given.
pub fn eye(rows: impl Into<Number>) -> Result<Array> {
    apply("eye", vec![rows.into().into()])
}

/// [`eye`], with its optional parameters by name.
pub fn eye_with(rows: impl Into<Number>) -> EyeCall {
    EyeCall(vec![rows.into().into(), Value::None, 0.into(), DType::Float32.into(), Value::None])
}

/// See [`eye_with`].
#[must_use]
pub struct EyeCall(Vec<Value>);

impl EyeCall {
    /// Sets `columns`.
    pub fn columns(mut self, columns: impl Into<Number>) -> Self {
        self.0[1] = columns.into().into();
        self
    }
    /// Diagonal 0 is the main one, and a positive one is above it.
    pub fn k(mut self, k: impl Into<Number>) -> Self {
        self.0[2] = k.into().into();
        self
    }
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[3] = dtype.into();
        self
    }
    /// Where the array lives. Without one, it goes along to the device of whichever array it meets.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[4] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("eye", self.0)
    }
}

/// `x` with zeros above diagonal `k` of its last two axes.
pub fn tril(x: &Array) -> Result<Array> {
    apply("tril", vec![x.into()])
}

/// [`tril`], with its optional parameters by name.
pub fn tril_with(x: &Array) -> TrilCall {
    TrilCall(vec![x.into(), 0.into()])
}

/// See [`tril_with`].
#[must_use]
pub struct TrilCall(Vec<Value>);

impl TrilCall {
    /// Diagonal 0 is the main one, and a positive one is above it.
    pub fn k(mut self, k: impl Into<Number>) -> Self {
        self.0[1] = k.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("tril", self.0)
    }
}

/// `x` with zeros below diagonal `k` of its last two axes.
pub fn triu(x: &Array) -> Result<Array> {
    apply("triu", vec![x.into()])
}

/// [`triu`], with its optional parameters by name.
pub fn triu_with(x: &Array) -> TriuCall {
    TriuCall(vec![x.into(), 0.into()])
}

/// See [`triu_with`].
#[must_use]
pub struct TriuCall(Vec<Value>);

impl TriuCall {
    /// Diagonal 0 is the main one, and a positive one is above it.
    pub fn k(mut self, k: impl Into<Number>) -> Self {
        self.0[1] = k.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("triu", self.0)
    }
}

/// The values of `x` in another dtype. To a float they are rounded once, to nearest even. From a float to an integer they are truncated and clamped, and NaN gives 0. Between integers they wrap.
pub fn astype(x: &Array, dtype: DType) -> Result<Array> {
    apply("astype", vec![x.into(), dtype.into()])
}

/// [`astype`], with its optional parameters by name.
pub fn astype_with(x: &Array, dtype: DType) -> AstypeCall {
    AstypeCall(vec![x.into(), dtype.into(), false.into()])
}

/// See [`astype_with`].
#[must_use]
pub struct AstypeCall(Vec<Value>);

impl AstypeCall {
    /// Whether a value beyond the finite range of `dtype` becomes the nearest one within it.
    pub fn saturate(mut self, saturate: bool) -> Self {
        self.0[2] = saturate.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("astype", self.0)
    }
}

/// The same bits as another dtype of the same width.
pub fn bitcast(x: &Array, dtype: DType) -> Result<Array> {
    apply("bitcast", vec![x.into(), dtype.into()])
}

/// The sum `a + b`.
pub fn add(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("add", vec![a.into().into(), b.into().into()])
}

/// The difference `a - b`.
pub fn subtract(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("subtract", vec![a.into().into(), b.into().into()])
}

/// The product `a * b`.
pub fn multiply(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("multiply", vec![a.into().into(), b.into().into()])
}

/// The quotient of `a` and `b`, rounded down. An integer divided by 0 gives 0.
pub fn floor_divide(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("floor_divide", vec![a.into().into(), b.into().into()])
}

/// What `floor_divide` leaves over, which has the sign of `b`. An integer divided by 0 leaves 0.
pub fn remainder(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("remainder", vec![a.into().into(), b.into().into()])
}

/// `a` to the power `b`. An integer to a negative power gives 0, unless it is 1 or -1.
pub fn pow(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("pow", vec![a.into().into(), b.into().into()])
}

/// The negation `-x`.
pub fn negative(x: impl Into<Operand>) -> Result<Array> {
    apply("negative", vec![x.into().into()])
}

/// `x` itself, as `+x` gives it.
pub fn positive(x: impl Into<Operand>) -> Result<Array> {
    apply("positive", vec![x.into().into()])
}

/// The magnitude of `x`.
pub fn abs(x: impl Into<Operand>) -> Result<Array> {
    apply("abs", vec![x.into().into()])
}

/// The product `x * x`.
pub fn square(x: impl Into<Operand>) -> Result<Array> {
    apply("square", vec![x.into().into()])
}

/// -1, 0 or 1, as `x` is negative, zero or positive. A zero keeps its sign, and NaN stays NaN.
pub fn sign(x: impl Into<Operand>) -> Result<Array> {
    apply("sign", vec![x.into().into()])
}

/// The real part, which is `x` itself, since there are no complex dtypes.
pub fn real(x: impl Into<Operand>) -> Result<Array> {
    apply("real", vec![x.into().into()])
}

/// The complex conjugate, which is `x` itself, since there are no complex dtypes.
pub fn conj(x: impl Into<Operand>) -> Result<Array> {
    apply("conj", vec![x.into().into()])
}

/// Rounds down to a whole number.
pub fn floor(x: impl Into<Operand>) -> Result<Array> {
    apply("floor", vec![x.into().into()])
}

/// Rounds up to a whole number.
pub fn ceil(x: impl Into<Operand>) -> Result<Array> {
    apply("ceil", vec![x.into().into()])
}

/// Rounds toward zero to a whole number.
pub fn trunc(x: impl Into<Operand>) -> Result<Array> {
    apply("trunc", vec![x.into().into()])
}

/// Rounds to the nearest whole number, and a tie to the even one.
pub fn round(x: impl Into<Operand>) -> Result<Array> {
    apply("round", vec![x.into().into()])
}

/// The lesser of `a` and `b`.
pub fn minimum(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("minimum", vec![a.into().into(), b.into().into()])
}

/// The greater of `a` and `b`.
pub fn maximum(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("maximum", vec![a.into().into(), b.into().into()])
}

/// Holds `x` within bounds: `minimum(maximum(x, low), high)`, without the bounds that are absent.
pub fn clip(x: impl Into<Operand>) -> Result<Array> {
    apply("clip", vec![x.into().into()])
}

/// [`clip`], with its optional parameters by name.
pub fn clip_with(x: impl Into<Operand>) -> ClipCall {
    ClipCall(vec![x.into().into(), Value::None, Value::None])
}

/// See [`clip_with`].
#[must_use]
pub struct ClipCall(Vec<Value>);

impl ClipCall {
    /// Sets `low`.
    pub fn low(mut self, low: impl Into<Operand>) -> Self {
        self.0[1] = low.into().into();
        self
    }
    /// Sets `high`.
    pub fn high(mut self, high: impl Into<Operand>) -> Self {
        self.0[2] = high.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("clip", self.0)
    }
}

/// The quotient `a / b`.
pub fn divide(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("divide", vec![a.into().into(), b.into().into()])
}

/// `a * b + c`, rounded once.
pub fn fma(a: impl Into<Operand>, b: impl Into<Operand>, c: impl Into<Operand>) -> Result<Array> {
    apply("fma", vec![a.into().into(), b.into().into(), c.into().into()])
}

/// The quotient `1 / x`.
pub fn reciprocal(x: impl Into<Operand>) -> Result<Array> {
    apply("reciprocal", vec![x.into().into()])
}

/// The square root.
pub fn sqrt(x: impl Into<Operand>) -> Result<Array> {
    apply("sqrt", vec![x.into().into()])
}

/// The reciprocal of the square root.
pub fn rsqrt(x: impl Into<Operand>) -> Result<Array> {
    apply("rsqrt", vec![x.into().into()])
}

/// e to the power `x`.
pub fn exp(x: impl Into<Operand>) -> Result<Array> {
    apply("exp", vec![x.into().into()])
}

/// `exp(x) - 1`, which stays accurate where `x` is near 0.
pub fn expm1(x: impl Into<Operand>) -> Result<Array> {
    apply("expm1", vec![x.into().into()])
}

/// The natural logarithm.
pub fn log(x: impl Into<Operand>) -> Result<Array> {
    apply("log", vec![x.into().into()])
}

/// `log(1 + x)`, which stays accurate where `x` is near 0.
pub fn log1p(x: impl Into<Operand>) -> Result<Array> {
    apply("log1p", vec![x.into().into()])
}

/// The logarithm to base 2.
pub fn log2(x: impl Into<Operand>) -> Result<Array> {
    apply("log2", vec![x.into().into()])
}

/// The logarithm to base 10.
pub fn log10(x: impl Into<Operand>) -> Result<Array> {
    apply("log10", vec![x.into().into()])
}

/// The sine of an angle in radians.
pub fn sin(x: impl Into<Operand>) -> Result<Array> {
    apply("sin", vec![x.into().into()])
}

/// The cosine of an angle in radians.
pub fn cos(x: impl Into<Operand>) -> Result<Array> {
    apply("cos", vec![x.into().into()])
}

/// The tangent of an angle in radians.
pub fn tan(x: impl Into<Operand>) -> Result<Array> {
    apply("tan", vec![x.into().into()])
}

/// The inverse sine, in \[-pi/2, pi/2\].
pub fn asin(x: impl Into<Operand>) -> Result<Array> {
    apply("asin", vec![x.into().into()])
}

/// The inverse cosine, in \[0, pi\].
pub fn acos(x: impl Into<Operand>) -> Result<Array> {
    apply("acos", vec![x.into().into()])
}

/// The inverse tangent, in \[-pi/2, pi/2\].
pub fn atan(x: impl Into<Operand>) -> Result<Array> {
    apply("atan", vec![x.into().into()])
}

/// The hyperbolic sine.
pub fn sinh(x: impl Into<Operand>) -> Result<Array> {
    apply("sinh", vec![x.into().into()])
}

/// The hyperbolic cosine.
pub fn cosh(x: impl Into<Operand>) -> Result<Array> {
    apply("cosh", vec![x.into().into()])
}

/// The hyperbolic tangent.
pub fn tanh(x: impl Into<Operand>) -> Result<Array> {
    apply("tanh", vec![x.into().into()])
}

/// The inverse hyperbolic sine.
pub fn asinh(x: impl Into<Operand>) -> Result<Array> {
    apply("asinh", vec![x.into().into()])
}

/// The inverse hyperbolic cosine.
pub fn acosh(x: impl Into<Operand>) -> Result<Array> {
    apply("acosh", vec![x.into().into()])
}

/// The inverse hyperbolic tangent.
pub fn atanh(x: impl Into<Operand>) -> Result<Array> {
    apply("atanh", vec![x.into().into()])
}

/// The error function.
pub fn erf(x: impl Into<Operand>) -> Result<Array> {
    apply("erf", vec![x.into().into()])
}

/// The inverse of the error function.
pub fn erfinv(x: impl Into<Operand>) -> Result<Array> {
    apply("erfinv", vec![x.into().into()])
}

/// The logistic function, `1 / (1 + exp(-x))`.
pub fn sigmoid(x: impl Into<Operand>) -> Result<Array> {
    apply("sigmoid", vec![x.into().into()])
}

/// The angle of the point (`x`, `y`), in \[-pi, pi\].
pub fn atan2(y: impl Into<Operand>, x: impl Into<Operand>) -> Result<Array> {
    apply("atan2", vec![y.into().into(), x.into().into()])
}

/// `sqrt(a * a + b * b)`, without overflow or underflow on the way.
pub fn hypot(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("hypot", vec![a.into().into(), b.into().into()])
}

/// `log(exp(a) + exp(b))`, without overflow or underflow on the way.
pub fn logaddexp(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("logaddexp", vec![a.into().into(), b.into().into()])
}

/// The magnitude of `magnitude` with the sign bit of `sign`.
pub fn copysign(magnitude: impl Into<Operand>, sign: impl Into<Operand>) -> Result<Array> {
    apply("copysign", vec![magnitude.into().into(), sign.into().into()])
}

/// The float next to `from` in the direction of `toward`.
pub fn nextafter(from: impl Into<Operand>, toward: impl Into<Operand>) -> Result<Array> {
    apply("nextafter", vec![from.into().into(), toward.into().into()])
}

/// Whether `a == b`. NaN equals nothing, and -0 equals +0.
pub fn equal(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("equal", vec![a.into().into(), b.into().into()])
}

/// Whether `a != b`, which holds if either is NaN.
pub fn not_equal(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("not_equal", vec![a.into().into(), b.into().into()])
}

/// Whether `a < b`.
pub fn less(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("less", vec![a.into().into(), b.into().into()])
}

/// Whether `a <= b`.
pub fn less_equal(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("less_equal", vec![a.into().into(), b.into().into()])
}

/// Whether `a > b`.
pub fn greater(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("greater", vec![a.into().into(), b.into().into()])
}

/// Whether `a >= b`.
pub fn greater_equal(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("greater_equal", vec![a.into().into(), b.into().into()])
}

/// Whether `x` is NaN.
pub fn isnan(x: impl Into<Operand>) -> Result<Array> {
    apply("isnan", vec![x.into().into()])
}

/// Whether `x` is an infinity of either sign.
pub fn isinf(x: impl Into<Operand>) -> Result<Array> {
    apply("isinf", vec![x.into().into()])
}

/// Whether `x` is neither an infinity nor NaN.
pub fn isfinite(x: impl Into<Operand>) -> Result<Array> {
    apply("isfinite", vec![x.into().into()])
}

/// Whether the sign bit of `x` is set, as it is for -0.
pub fn signbit(x: impl Into<Operand>) -> Result<Array> {
    apply("signbit", vec![x.into().into()])
}

/// `a` where the condition holds, else `b`. Only `a` and `b` are promoted.
pub fn r#where(condition: impl Into<Operand>, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("where", vec![condition.into().into(), a.into().into(), b.into().into()])
}

/// Whether both operands are true.
pub fn logical_and(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("logical_and", vec![a.into().into(), b.into().into()])
}

/// Whether either operand is true.
pub fn logical_or(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("logical_or", vec![a.into().into(), b.into().into()])
}

/// Whether exactly one operand is true.
pub fn logical_xor(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("logical_xor", vec![a.into().into(), b.into().into()])
}

/// Whether `x` is false.
pub fn logical_not(x: impl Into<Operand>) -> Result<Array> {
    apply("logical_not", vec![x.into().into()])
}

/// The bits that are set in both operands, which are integers or bools.
pub fn bitwise_and(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("bitwise_and", vec![a.into().into(), b.into().into()])
}

/// The bits that are set in either operand, which are integers or bools.
pub fn bitwise_or(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("bitwise_or", vec![a.into().into(), b.into().into()])
}

/// The bits that are set in exactly one of the operands, which are integers or bools.
pub fn bitwise_xor(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("bitwise_xor", vec![a.into().into(), b.into().into()])
}

/// An integer or a bool with each bit flipped.
pub fn bitwise_invert(x: impl Into<Operand>) -> Result<Array> {
    apply("bitwise_invert", vec![x.into().into()])
}

/// The integer `x` shifted left by `count` bits. A negative count, or the width or more, gives 0.
pub fn bitwise_left_shift(x: impl Into<Operand>, count: impl Into<Operand>) -> Result<Array> {
    apply("bitwise_left_shift", vec![x.into().into(), count.into().into()])
}

/// The integer `x` shifted right by `count` bits, keeping its sign. A negative count, or the width or more, gives 0, or -1 if `x` is negative.
pub fn bitwise_right_shift(x: impl Into<Operand>, count: impl Into<Operand>) -> Result<Array> {
    apply("bitwise_right_shift", vec![x.into().into(), count.into().into()])
}

/// The upper half of the full product, for uint32 and uint64.
pub fn multiply_high(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("multiply_high", vec![a.into().into(), b.into().into()])
}

/// NumPy's `x[items]`: `x[0, ..., ::-1]` is `slice(x, {0, ellipsis, Slice{.step = -1}})`. Arrays among the items broadcast with each other.
pub fn slice(x: &Array, items: &[Index]) -> Result<Array> {
    apply("slice", vec![x.into(), items.into()])
}

/// `x` with `value`, broadcast and cast, in place of `x[items]`. A compiled function to which `x` is donated writes only the new elements.
///
/// `items`: Integers, slices, new axes and an ellipsis, but no array.
pub fn slice_update(x: &Array, items: &[Index], value: impl Into<Operand>) -> Result<Array> {
    apply("slice_update", vec![x.into(), items.into(), value.into().into()])
}

/// The elements at `indices` along `axis`, which the axes of `indices` replace.
pub fn take(x: &Array, indices: &Array) -> Result<Array> {
    apply("take", vec![x.into(), indices.into()])
}

/// [`take`], with its optional parameters by name.
pub fn take_with(x: &Array, indices: &Array) -> TakeCall {
    TakeCall(vec![x.into(), indices.into(), Value::None])
}

/// See [`take_with`].
#[must_use]
pub struct TakeCall(Vec<Value>);

impl TakeCall {
    /// Without one, takes from the flattened array.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("take", self.0)
    }
}

/// Picks along `axis` at each position of `indices`, which has the rank of `x`. The other axes broadcast.
pub fn take_along_axis(x: &Array, indices: &Array) -> Result<Array> {
    apply("take_along_axis", vec![x.into(), indices.into()])
}

/// [`take_along_axis`], with its optional parameters by name.
pub fn take_along_axis_with(x: &Array, indices: &Array) -> TakeAlongAxisCall {
    TakeAlongAxisCall(vec![x.into(), indices.into(), (-1).into()])
}

/// See [`take_along_axis_with`].
#[must_use]
pub struct TakeAlongAxisCall(Vec<Value>);

impl TakeAlongAxisCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("take_along_axis", self.0)
    }
}

/// The int64 positions of the elements that are not zero, in row-major order: one vector for each axis.
///
/// Its shapes depend on the elements, so it waits for the device, and a traced value is a TraceError.
pub fn nonzero(x: &Array) -> Result<Vec<Array>> {
    apply("nonzero", vec![x.into()])
}

/// Replaces the elements. Where an index repeats, the last value wins.
pub fn scatter(x: &Array, items: &[Index], value: impl Into<Operand>) -> Result<Array> {
    apply("scatter", vec![x.into(), items.into(), value.into().into()])
}

/// Adds to the elements. Where an index repeats, all its values are added, in a fixed order.
pub fn scatter_add(x: &Array, items: &[Index], value: impl Into<Operand>) -> Result<Array> {
    apply("scatter_add", vec![x.into(), items.into(), value.into().into()])
}

/// Gives each element the `minimum` of itself and its values.
pub fn scatter_min(x: &Array, items: &[Index], value: impl Into<Operand>) -> Result<Array> {
    apply("scatter_min", vec![x.into(), items.into(), value.into().into()])
}

/// Gives each element the `maximum` of itself and its values.
pub fn scatter_max(x: &Array, items: &[Index], value: impl Into<Operand>) -> Result<Array> {
    apply("scatter_max", vec![x.into(), items.into(), value.into().into()])
}

/// `x / sqrt(mean(x * x) + eps) * weight`, along the last axis.
pub fn rms_norm(x: &Array) -> Result<Array> {
    apply("rms_norm", vec![x.into()])
}

/// [`rms_norm`], with its optional parameters by name.
pub fn rms_norm_with(x: &Array) -> RmsNormCall {
    RmsNormCall(vec![x.into(), Value::None, 1e-5.into()])
}

/// See [`rms_norm_with`].
#[must_use]
pub struct RmsNormCall(Vec<Value>);

impl RmsNormCall {
    /// A vector as long as the last axis, which multiplies the result.
    pub fn weight(mut self, weight: &Array) -> Self {
        self.0[1] = weight.into();
        self
    }
    /// Added under the root. It must not be negative.
    pub fn eps(mut self, eps: impl Into<Number>) -> Self {
        self.0[2] = eps.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("rms_norm", self.0)
    }
}

/// `(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis.
pub fn layer_norm(x: &Array) -> Result<Array> {
    apply("layer_norm", vec![x.into()])
}

/// [`layer_norm`], with its optional parameters by name.
pub fn layer_norm_with(x: &Array) -> LayerNormCall {
    LayerNormCall(vec![x.into(), Value::None, Value::None, 1e-5.into()])
}

/// See [`layer_norm_with`].
#[must_use]
pub struct LayerNormCall(Vec<Value>);

impl LayerNormCall {
    /// A vector as long as the last axis, which multiplies the result.
    pub fn weight(mut self, weight: &Array) -> Self {
        self.0[1] = weight.into();
        self
    }
    /// A vector as long as the last axis, which is added last.
    pub fn bias(mut self, bias: &Array) -> Self {
        self.0[2] = bias.into();
        self
    }
    /// Added under the root. It must not be negative.
    pub fn eps(mut self, eps: impl Into<Number>) -> Self {
        self.0[3] = eps.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("layer_norm", self.0)
    }
}

/// `x * sigmoid(x)`, which is also called swish.
pub fn silu(x: &Array) -> Result<Array> {
    apply("silu", vec![x.into()])
}

/// `x` times the probability that a standard normal value is below it.
pub fn gelu(x: &Array) -> Result<Array> {
    apply("gelu", vec![x.into()])
}

/// [`gelu`], with its optional parameters by name.
pub fn gelu_with(x: &Array) -> GeluCall {
    GeluCall(vec![x.into(), "none".into()])
}

/// See [`gelu_with`].
#[must_use]
pub struct GeluCall(Vec<Value>);

impl GeluCall {
    /// "none", or "tanh" for the form that GPT-2 and Gemma use.
    pub fn approximate(mut self, approximate: &str) -> Self {
        self.0[1] = approximate.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("gelu", self.0)
    }
}

/// Rotary position embedding: turns each pair of the last axis by its frequency times the token's position. A token's result depends only on its own elements and position.
pub fn rope(x: &Array) -> Result<Array> {
    apply("rope", vec![x.into()])
}

/// [`rope`], with its optional parameters by name.
pub fn rope_with(x: &Array) -> RopeCall {
    RopeCall(vec![x.into(), 0.into(), Value::None, Value::None, Value::None, false.into(), 1.0.into()])
}

/// See [`rope_with`].
#[must_use]
pub struct RopeCall(Vec<Value>);

impl RopeCall {
    /// One number, which is the position of the first token along the last axis but one. Or an array with one for each token: a vector along that axis, or any that broadcasts to `x.shape[:-1]` and has that many axes.
    pub fn positions(mut self, positions: impl Into<Operand>) -> Self {
        self.0[1] = positions.into().into();
        self
    }
    /// Pair i has the frequency `base ** (-2 * i / dims)`. It is 10000 if neither it nor `frequencies` is given.
    pub fn base(mut self, base: impl Into<Number>) -> Self {
        self.0[2] = base.into().into();
        self
    }
    /// In place of `base`, a vector of each pair's angle in radians for one position.
    pub fn frequencies(mut self, frequencies: &Array) -> Self {
        self.0[3] = frequencies.into();
        self
    }
    /// How many leading elements of the last axis turn; the rest pass through. By default all do, or two for each of `frequencies`.
    pub fn dims(mut self, dims: impl Into<Number>) -> Self {
        self.0[4] = dims.into().into();
        self
    }
    /// Whether a pair is two neighbours, as in GGUF's Llama, and not the elements i and `i + dims / 2`.
    pub fn interleaved(mut self, interleaved: bool) -> Self {
        self.0[5] = interleaved.into();
        self
    }
    /// Multiplies the elements that turn, as YaRN's attention factor does.
    pub fn amplitude(mut self, amplitude: impl Into<Number>) -> Self {
        self.0[6] = amplitude.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("rope", self.0)
    }
}

/// `x` itself, which counts as a constant when a derivative is taken. Python's takes a tree of arrays.
pub fn stop_gradient(x: &Array) -> Result<Array> {
    apply("stop_gradient", vec![x.into()])
}

/// The same as `concat`.
pub fn concatenate(arrays: &[Array]) -> Result<Array> {
    apply("concatenate", vec![arrays.into()])
}

/// [`concatenate`], with its optional parameters by name.
pub fn concatenate_with(arrays: &[Array]) -> ConcatenateCall {
    ConcatenateCall(vec![arrays.into(), 0.into()])
}

/// See [`concatenate_with`].
#[must_use]
pub struct ConcatenateCall(Vec<Value>);

impl ConcatenateCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("concatenate", self.0)
    }
}

/// The same as `permute_dims`, but by default it reverses the axes.
pub fn transpose(x: &Array) -> Result<Array> {
    apply("transpose", vec![x.into()])
}

/// [`transpose`], with its optional parameters by name.
pub fn transpose_with(x: &Array) -> TransposeCall {
    TransposeCall(vec![x.into(), Value::None])
}

/// See [`transpose_with`].
#[must_use]
pub struct TransposeCall(Vec<Value>);

impl TransposeCall {
    /// Sets `axes`.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("transpose", self.0)
    }
}

/// Merges the axes from `start_axis` to `end_axis`, both included, into one. A 0-d array becomes a vector.
pub fn flatten(x: &Array) -> Result<Array> {
    apply("flatten", vec![x.into()])
}

/// [`flatten`], with its optional parameters by name.
pub fn flatten_with(x: &Array) -> FlattenCall {
    FlattenCall(vec![x.into(), 0.into(), (-1).into()])
}

/// See [`flatten_with`].
#[must_use]
pub struct FlattenCall(Vec<Value>);

impl FlattenCall {
    /// Sets `start_axis`.
    pub fn start_axis(mut self, start_axis: i32) -> Self {
        self.0[1] = start_axis.into();
        self
    }
    /// Sets `end_axis`.
    pub fn end_axis(mut self, end_axis: i32) -> Self {
        self.0[2] = end_axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("flatten", self.0)
    }
}

/// The same as `cumulative_sum`, but without an axis it flattens the array first.
pub fn cumsum(x: &Array) -> Result<Array> {
    apply("cumsum", vec![x.into()])
}

/// [`cumsum`], with its optional parameters by name.
pub fn cumsum_with(x: &Array) -> CumsumCall {
    CumsumCall(vec![x.into(), Value::None, Value::None])
}

/// See [`cumsum_with`].
#[must_use]
pub struct CumsumCall(Vec<Value>);

impl CumsumCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("cumsum", self.0)
    }
}

/// Whether `abs(a - b) <= atol + rtol * abs(b)` everywhere, as a 0-d array. An infinity is close only to itself.
pub fn allclose(a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Array> {
    apply("allclose", vec![a.into().into(), b.into().into()])
}

/// [`allclose`], with its optional parameters by name.
pub fn allclose_with(a: impl Into<Operand>, b: impl Into<Operand>) -> AllcloseCall {
    AllcloseCall(vec![a.into().into(), b.into().into(), 1e-5.into(), 1e-8.into(), false.into()])
}

/// See [`allclose_with`].
#[must_use]
pub struct AllcloseCall(Vec<Value>);

impl AllcloseCall {
    /// Sets `rtol`.
    pub fn rtol(mut self, rtol: impl Into<Number>) -> Self {
        self.0[2] = rtol.into().into();
        self
    }
    /// Sets `atol`.
    pub fn atol(mut self, atol: impl Into<Number>) -> Self {
        self.0[3] = atol.into().into();
        self
    }
    /// Whether one NaN is close to another.
    pub fn equal_nan(mut self, equal_nan: bool) -> Self {
        self.0[4] = equal_nan.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("allclose", self.0)
    }
}

/// The sum of the elements, in an order that depends only on their number.
pub fn sum(x: &Array) -> Result<Array> {
    apply("sum", vec![x.into()])
}

/// [`sum`], with its optional parameters by name.
pub fn sum_with(x: &Array) -> SumCall {
    SumCall(vec![x.into(), Value::None, false.into(), Value::None])
}

/// See [`sum_with`].
#[must_use]
pub struct SumCall(Vec<Value>);

impl SumCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// If given, `x` is cast to it first and the result has it. Otherwise integers and bools give 64-bit integers.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[3] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("sum", self.0)
    }
}

/// The product of the elements, in an order that depends only on their number.
pub fn prod(x: &Array) -> Result<Array> {
    apply("prod", vec![x.into()])
}

/// [`prod`], with its optional parameters by name.
pub fn prod_with(x: &Array) -> ProdCall {
    ProdCall(vec![x.into(), Value::None, false.into(), Value::None])
}

/// See [`prod_with`].
#[must_use]
pub struct ProdCall(Vec<Value>);

impl ProdCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// If given, `x` is cast to it first and the result has it. Otherwise integers and bools give 64-bit integers.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[3] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("prod", self.0)
    }
}

/// The running sums along an axis. The last may differ from `sum` in its low bits.
pub fn cumulative_sum(x: &Array) -> Result<Array> {
    apply("cumulative_sum", vec![x.into()])
}

/// [`cumulative_sum`], with its optional parameters by name.
pub fn cumulative_sum_with(x: &Array) -> CumulativeSumCall {
    CumulativeSumCall(vec![x.into(), Value::None, Value::None, false.into()])
}

/// See [`cumulative_sum_with`].
#[must_use]
pub struct CumulativeSumCall(Vec<Value>);

impl CumulativeSumCall {
    /// May be left out for a vector.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// If given, `x` is cast to it first and the result has it. Otherwise integers and bools give 64-bit integers.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Whether a zero comes first.
    pub fn include_initial(mut self, include_initial: bool) -> Self {
        self.0[3] = include_initial.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("cumulative_sum", self.0)
    }
}

/// The running products along an axis. Each depends only on the elements up to it.
pub fn cumulative_prod(x: &Array) -> Result<Array> {
    apply("cumulative_prod", vec![x.into()])
}

/// [`cumulative_prod`], with its optional parameters by name.
pub fn cumulative_prod_with(x: &Array) -> CumulativeProdCall {
    CumulativeProdCall(vec![x.into(), Value::None, Value::None, false.into()])
}

/// See [`cumulative_prod_with`].
#[must_use]
pub struct CumulativeProdCall(Vec<Value>);

impl CumulativeProdCall {
    /// May be left out for a vector.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// If given, `x` is cast to it first and the result has it. Otherwise integers and bools give 64-bit integers.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Whether a one comes first.
    pub fn include_initial(mut self, include_initial: bool) -> Self {
        self.0[3] = include_initial.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("cumulative_prod", self.0)
    }
}

/// Each element less the one before it along `axis`, in the same dtype.
pub fn diff(x: &Array) -> Result<Array> {
    apply("diff", vec![x.into()])
}

/// [`diff`], with its optional parameters by name.
pub fn diff_with(x: &Array) -> DiffCall {
    DiffCall(vec![x.into(), (-1).into(), 1.into(), Value::None, Value::None])
}

/// See [`diff_with`].
#[must_use]
pub struct DiffCall(Vec<Value>);

impl DiffCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// How many times over.
    pub fn order(mut self, order: i32) -> Self {
        self.0[2] = order.into();
        self
    }
    /// Joined to the start of `x` first.
    pub fn prepend(mut self, prepend: &Array) -> Self {
        self.0[3] = prepend.into();
        self
    }
    /// Joined to the end of `x` first.
    pub fn append(mut self, append: &Array) -> Self {
        self.0[4] = append.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("diff", self.0)
    }
}

/// The least element. NaN propagates, and -0 is below +0.
pub fn min(x: &Array) -> Result<Array> {
    apply("min", vec![x.into()])
}

/// [`min`], with its optional parameters by name.
pub fn min_with(x: &Array) -> MinCall {
    MinCall(vec![x.into(), Value::None, false.into()])
}

/// See [`min_with`].
#[must_use]
pub struct MinCall(Vec<Value>);

impl MinCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("min", self.0)
    }
}

/// The greatest element. NaN propagates, and -0 is below +0.
pub fn max(x: &Array) -> Result<Array> {
    apply("max", vec![x.into()])
}

/// [`max`], with its optional parameters by name.
pub fn max_with(x: &Array) -> MaxCall {
    MaxCall(vec![x.into(), Value::None, false.into()])
}

/// See [`max_with`].
#[must_use]
pub struct MaxCall(Vec<Value>);

impl MaxCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("max", self.0)
    }
}

/// The int64 position of the first NaN, or else of the first of the least elements.
pub fn argmin(x: &Array) -> Result<Array> {
    apply("argmin", vec![x.into()])
}

/// [`argmin`], with its optional parameters by name.
pub fn argmin_with(x: &Array) -> ArgminCall {
    ArgminCall(vec![x.into(), Value::None, false.into()])
}

/// See [`argmin_with`].
#[must_use]
pub struct ArgminCall(Vec<Value>);

impl ArgminCall {
    /// Without one, the position is in the flattened array.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("argmin", self.0)
    }
}

/// The int64 position of the first NaN, or else of the first of the greatest elements.
pub fn argmax(x: &Array) -> Result<Array> {
    apply("argmax", vec![x.into()])
}

/// [`argmax`], with its optional parameters by name.
pub fn argmax_with(x: &Array) -> ArgmaxCall {
    ArgmaxCall(vec![x.into(), Value::None, false.into()])
}

/// See [`argmax_with`].
#[must_use]
pub struct ArgmaxCall(Vec<Value>);

impl ArgmaxCall {
    /// Without one, the position is in the flattened array.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("argmax", self.0)
    }
}

/// Whether any element is true. With no elements, the result is false.
pub fn any(x: &Array) -> Result<Array> {
    apply("any", vec![x.into()])
}

/// [`any`], with its optional parameters by name.
pub fn any_with(x: &Array) -> AnyCall {
    AnyCall(vec![x.into(), Value::None, false.into()])
}

/// See [`any_with`].
#[must_use]
pub struct AnyCall(Vec<Value>);

impl AnyCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("any", self.0)
    }
}

/// Whether every element is true. With no elements, the result is true.
pub fn all(x: &Array) -> Result<Array> {
    apply("all", vec![x.into()])
}

/// [`all`], with its optional parameters by name.
pub fn all_with(x: &Array) -> AllCall {
    AllCall(vec![x.into(), Value::None, false.into()])
}

/// See [`all_with`].
#[must_use]
pub struct AllCall(Vec<Value>);

impl AllCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("all", self.0)
    }
}

/// The number of true elements, as int64.
pub fn count_nonzero(x: &Array) -> Result<Array> {
    apply("count_nonzero", vec![x.into()])
}

/// [`count_nonzero`], with its optional parameters by name.
pub fn count_nonzero_with(x: &Array) -> CountNonzeroCall {
    CountNonzeroCall(vec![x.into(), Value::None, false.into()])
}

/// See [`count_nonzero_with`].
#[must_use]
pub struct CountNonzeroCall(Vec<Value>);

impl CountNonzeroCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("count_nonzero", self.0)
    }
}

/// The sum of the elements divided by their number.
pub fn mean(x: &Array) -> Result<Array> {
    apply("mean", vec![x.into()])
}

/// [`mean`], with its optional parameters by name.
pub fn mean_with(x: &Array) -> MeanCall {
    MeanCall(vec![x.into(), Value::None, false.into()])
}

/// See [`mean_with`].
#[must_use]
pub struct MeanCall(Vec<Value>);

impl MeanCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("mean", self.0)
    }
}

/// The variance: the mean of the squared distances from the mean.
pub fn var(x: &Array) -> Result<Array> {
    apply("var", vec![x.into()])
}

/// [`var`], with its optional parameters by name.
pub fn var_with(x: &Array) -> VarCall {
    VarCall(vec![x.into(), Value::None, false.into(), 0.into()])
}

/// See [`var_with`].
#[must_use]
pub struct VarCall(Vec<Value>);

impl VarCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// The divisor is the number of elements less this, so 1 gives the unbiased variance. The result is NaN unless the divisor is positive.
    pub fn correction(mut self, correction: impl Into<Number>) -> Self {
        self.0[3] = correction.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("var", self.0)
    }
}

/// The standard deviation, which is the square root of `var`. In C++ the name `std` is taken.
pub fn stddev(x: &Array) -> Result<Array> {
    apply("stddev", vec![x.into()])
}

/// [`stddev`], with its optional parameters by name.
pub fn stddev_with(x: &Array) -> StddevCall {
    StddevCall(vec![x.into(), Value::None, false.into(), 0.into()])
}

/// See [`stddev_with`].
#[must_use]
pub struct StddevCall(Vec<Value>);

impl StddevCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// The divisor is the number of elements less this, so 1 gives the unbiased variance. The result is NaN unless the divisor is positive.
    pub fn correction(mut self, correction: impl Into<Number>) -> Self {
        self.0[3] = correction.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("stddev", self.0)
    }
}

/// `log(sum(exp(x)))`, with the greatest element taken out first so that nothing overflows.
pub fn logsumexp(x: &Array) -> Result<Array> {
    apply("logsumexp", vec![x.into()])
}

/// [`logsumexp`], with its optional parameters by name.
pub fn logsumexp_with(x: &Array) -> LogsumexpCall {
    LogsumexpCall(vec![x.into(), Value::None, false.into()])
}

/// See [`logsumexp_with`].
#[must_use]
pub struct LogsumexpCall(Vec<Value>);

impl LogsumexpCall {
    /// The axis or axes to reduce; by default all.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Whether the reduced axes stay in place, with size 1.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.0[2] = keepdims.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("logsumexp", self.0)
    }
}

/// `exp(x) / sum(exp(x))`, with the greatest element subtracted first so that nothing overflows.
pub fn softmax(x: &Array) -> Result<Array> {
    apply("softmax", vec![x.into()])
}

/// [`softmax`], with its optional parameters by name.
pub fn softmax_with(x: &Array) -> SoftmaxCall {
    SoftmaxCall(vec![x.into(), (-1).into()])
}

/// See [`softmax_with`].
#[must_use]
pub struct SoftmaxCall(Vec<Value>);

impl SoftmaxCall {
    /// The axis or axes over which the results add up to 1; by default the last.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("softmax", self.0)
    }
}

/// The logarithm of `softmax`, which stays finite where that underflows to 0.
pub fn log_softmax(x: &Array) -> Result<Array> {
    apply("log_softmax", vec![x.into()])
}

/// [`log_softmax`], with its optional parameters by name.
pub fn log_softmax_with(x: &Array) -> LogSoftmaxCall {
    LogSoftmaxCall(vec![x.into(), (-1).into()])
}

/// See [`log_softmax_with`].
#[must_use]
pub struct LogSoftmaxCall(Vec<Value>);

impl LogSoftmaxCall {
    /// As in `softmax`.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("log_softmax", self.0)
    }
}

/// NumPy's matrix product. A row of the result has the same bits in any batch.
pub fn matmul(a: &Array, b: &Array) -> Result<Array> {
    apply("matmul", vec![a.into(), b.into()])
}

/// [`matmul`], with its optional parameters by name.
pub fn matmul_with(a: &Array, b: &Array) -> MatmulCall {
    MatmulCall(vec![a.into(), b.into(), Value::None, Value::None])
}

/// See [`matmul_with`].
#[must_use]
pub struct MatmulCall(Vec<Value>);

impl MatmulCall {
    /// If given, both operands are cast to it first, and the result has it. Integers wrap, so int8 operands usually want int32.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// For a mixture of experts: `b` is then a stack of matrices, and this holds the index of the one for each row of `a`. It broadcasts with all but the last axis of `a`.
    pub fn experts(mut self, experts: &Array) -> Self {
        self.0[3] = experts.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("matmul", self.0)
    }
}

/// The dot product along one axis. The others broadcast.
pub fn vecdot(a: &Array, b: &Array) -> Result<Array> {
    apply("vecdot", vec![a.into(), b.into()])
}

/// [`vecdot`], with its optional parameters by name.
pub fn vecdot_with(a: &Array, b: &Array) -> VecdotCall {
    VecdotCall(vec![a.into(), b.into(), (-1).into(), Value::None])
}

/// See [`vecdot_with`].
#[must_use]
pub struct VecdotCall(Vec<Value>);

impl VecdotCall {
    /// Must be negative if the ranks differ.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// If given, both operands are cast to it first, and the result has it. Integers wrap, so int8 operands usually want int32.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[3] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("vecdot", self.0)
    }
}

/// Sums the products over pairs of axes. The other axes of `a` and then of `b` remain.
///
/// `b_axes`: The partner in `b` of each of `a_axes`.
pub fn tensordot(a: &Array, b: &Array, a_axes: &[i32], b_axes: &[i32]) -> Result<Array> {
    apply("tensordot", vec![a.into(), b.into(), a_axes.into(), b_axes.into()])
}

/// [`tensordot`], with its optional parameters by name.
pub fn tensordot_with(a: &Array, b: &Array, a_axes: &[i32], b_axes: &[i32]) -> TensordotCall {
    TensordotCall(vec![a.into(), b.into(), a_axes.into(), b_axes.into(), Value::None])
}

/// See [`tensordot_with`].
#[must_use]
pub struct TensordotCall(Vec<Value>);

impl TensordotCall {
    /// If given, both operands are cast to it first, and the result has it. Integers wrap, so int8 operands usually want int32.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[4] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("tensordot", self.0)
    }
}

/// Sums of products in Einstein's notation, as in NumPy. The order of the contractions follows from the subscripts, and never from the sizes.
///
/// `subscripts`: A letter for each axis of each operand, with commas between the operands, and `...` for axes that broadcast. Those of the result follow `->`; without it they are the letters that occur once, sorted.
pub fn einsum(subscripts: &str, operands: &[Array]) -> Result<Array> {
    apply("einsum", vec![subscripts.into(), operands.into()])
}

/// [`einsum`], with its optional parameters by name.
pub fn einsum_with(subscripts: &str, operands: &[Array]) -> EinsumCall {
    EinsumCall(vec![subscripts.into(), operands.into(), Value::None])
}

/// See [`einsum_with`].
#[must_use]
pub struct EinsumCall(Vec<Value>);

impl EinsumCall {
    /// If given, both operands are cast to it first, and the result has it. Integers wrap, so int8 operands usually want int32.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("einsum", self.0)
    }
}

/// The elements of `x`, in row-major order, in another shape.
///
/// `shape`: One size may be -1, and then follows from the others.
pub fn reshape(x: &Array, shape: impl Into<Shape>) -> Result<Array> {
    apply("reshape", vec![x.into(), shape.into().into()])
}

/// Inserts axes of size 1.
pub fn expand_dims(x: &Array) -> Result<Array> {
    apply("expand_dims", vec![x.into()])
}

/// [`expand_dims`], with its optional parameters by name.
pub fn expand_dims_with(x: &Array) -> ExpandDimsCall {
    ExpandDimsCall(vec![x.into(), 0.into()])
}

/// See [`expand_dims_with`].
#[must_use]
pub struct ExpandDimsCall(Vec<Value>);

impl ExpandDimsCall {
    /// Their positions in the result.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("expand_dims", self.0)
    }
}

/// Removes axes of size 1.
pub fn squeeze(x: &Array) -> Result<Array> {
    apply("squeeze", vec![x.into()])
}

/// [`squeeze`], with its optional parameters by name.
pub fn squeeze_with(x: &Array) -> SqueezeCall {
    SqueezeCall(vec![x.into(), Value::None])
}

/// See [`squeeze_with`].
#[must_use]
pub struct SqueezeCall(Vec<Value>);

impl SqueezeCall {
    /// The axis or axes to remove; by default all that have size 1.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("squeeze", self.0)
    }
}

/// Reorders the axes: axis i of the result is axis `axes[i]` of `x`.
pub fn permute_dims(x: &Array, axes: &[i32]) -> Result<Array> {
    apply("permute_dims", vec![x.into(), axes.into()])
}

/// Swaps the last two axes.
pub fn matrix_transpose(x: &Array) -> Result<Array> {
    apply("matrix_transpose", vec![x.into()])
}

/// Moves the axis or axes at `source` to `destination`. The others keep their order.
pub fn moveaxis(x: &Array, source: impl Into<Axes>, destination: impl Into<Axes>) -> Result<Array> {
    apply("moveaxis", vec![x.into(), source.into().into(), destination.into().into()])
}

/// Reverses the order of the elements along an axis or several; by default along all.
pub fn flip(x: &Array) -> Result<Array> {
    apply("flip", vec![x.into()])
}

/// [`flip`], with its optional parameters by name.
pub fn flip_with(x: &Array) -> FlipCall {
    FlipCall(vec![x.into(), Value::None])
}

/// See [`flip_with`].
#[must_use]
pub struct FlipCall(Vec<Value>);

impl FlipCall {
    /// Sets `axes`.
    pub fn axes(mut self, axes: impl Into<Axes>) -> Self {
        self.0[1] = axes.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("flip", self.0)
    }
}

/// Shifts cyclically toward higher indices along each of `axes`.
///
/// `shifts`: One for each axis.
pub fn roll(x: &Array, shifts: impl Into<Shape>, axes: &[i32]) -> Result<Array> {
    apply("roll", vec![x.into(), shifts.into().into(), axes.into()])
}

/// Repeats `x` along its axes of size 1, and along new leading axes, to fill `shape`.
pub fn broadcast_to(x: &Array, shape: impl Into<Shape>) -> Result<Array> {
    apply("broadcast_to", vec![x.into(), shape.into().into()])
}

/// The shape to which all of these broadcast.
pub fn broadcast_shapes(shapes: &[Shape]) -> Result<Shape> {
    apply("broadcast_shapes", vec![shapes.into()])
}

/// Each array, broadcast to the shape that they have in common.
pub fn broadcast_arrays(arrays: &[Array]) -> Result<Vec<Array>> {
    apply("broadcast_arrays", vec![arrays.into()])
}

/// Repeats the whole array along each axis.
///
/// `repetitions`: The counts for the last axes. If there are more than `x` has axes, it gains leading ones.
pub fn tile(x: &Array, repetitions: impl Into<Shape>) -> Result<Array> {
    apply("tile", vec![x.into(), repetitions.into().into()])
}

/// Repeats each element `count` times.
pub fn repeat(x: &Array, count: impl Into<Number>) -> Result<Array> {
    apply("repeat", vec![x.into(), count.into().into()])
}

/// [`repeat`], with its optional parameters by name.
pub fn repeat_with(x: &Array, count: impl Into<Number>) -> RepeatCall {
    RepeatCall(vec![x.into(), count.into().into(), Value::None])
}

/// See [`repeat_with`].
#[must_use]
pub struct RepeatCall(Vec<Value>);

impl RepeatCall {
    /// Without one, the array is flattened first.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("repeat", self.0)
    }
}

/// Repeats each element as often as the vector `counts` says. One count may stand for all.
///
/// Its shape depends on the counts, so it waits for the device, and traced counts are a TraceError.
pub fn repeat_each(x: &Array, counts: &Array) -> Result<Array> {
    apply("repeat_each", vec![x.into(), counts.into()])
}

/// [`repeat_each`], with its optional parameters by name.
pub fn repeat_each_with(x: &Array, counts: &Array) -> RepeatEachCall {
    RepeatEachCall(vec![x.into(), counts.into(), Value::None])
}

/// See [`repeat_each_with`].
#[must_use]
pub struct RepeatEachCall(Vec<Value>);

impl RepeatEachCall {
    /// Without one, the array is flattened first.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("repeat_each", self.0)
    }
}

/// Joins arrays along an axis, in their common type.
pub fn concat(arrays: &[Array]) -> Result<Array> {
    apply("concat", vec![arrays.into()])
}

/// [`concat`], with its optional parameters by name.
pub fn concat_with(arrays: &[Array]) -> ConcatCall {
    ConcatCall(vec![arrays.into(), 0.into()])
}

/// See [`concat_with`].
#[must_use]
pub struct ConcatCall(Vec<Value>);

impl ConcatCall {
    /// With none for it, each array is flattened first.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("concat", self.0)
    }
}

/// Joins arrays of one shape along a new axis, in their common type.
pub fn stack(arrays: &[Array]) -> Result<Array> {
    apply("stack", vec![arrays.into()])
}

/// [`stack`], with its optional parameters by name.
pub fn stack_with(arrays: &[Array]) -> StackCall {
    StackCall(vec![arrays.into(), 0.into()])
}

/// See [`stack_with`].
#[must_use]
pub struct StackCall(Vec<Value>);

impl StackCall {
    /// Its position in the result.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("stack", self.0)
    }
}

/// The slices of `x` along `axis`, each without that axis.
pub fn unstack(x: &Array) -> Result<Vec<Array>> {
    apply("unstack", vec![x.into()])
}

/// [`unstack`], with its optional parameters by name.
pub fn unstack_with(x: &Array) -> UnstackCall {
    UnstackCall(vec![x.into(), 0.into()])
}

/// See [`unstack_with`].
#[must_use]
pub struct UnstackCall(Vec<Value>);

impl UnstackCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Vec<Array>> {
        apply("unstack", self.0)
    }
}

/// Cuts `x` into parts along `axis`.
///
/// `count`: The number of equal parts.
pub fn split(x: &Array, count: i32) -> Result<Vec<Array>> {
    apply("split", vec![x.into(), count.into()])
}

/// [`split`], with its optional parameters by name.
pub fn split_with(x: &Array, count: i32) -> SplitCall {
    SplitCall(vec![x.into(), count.into(), 0.into()])
}

/// See [`split_with`].
#[must_use]
pub struct SplitCall(Vec<Value>);

impl SplitCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Vec<Array>> {
        apply("split", self.0)
    }
}

/// Cuts `x` along `axis` before each of `positions`.
pub fn split_at(x: &Array, positions: impl Into<Shape>) -> Result<Vec<Array>> {
    apply("split_at", vec![x.into(), positions.into().into()])
}

/// [`split_at`], with its optional parameters by name.
pub fn split_at_with(x: &Array, positions: impl Into<Shape>) -> SplitAtCall {
    SplitAtCall(vec![x.into(), positions.into().into(), 0.into()])
}

/// See [`split_at_with`].
#[must_use]
pub struct SplitAtCall(Vec<Value>);

impl SplitAtCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Vec<Array>> {
        apply("split_at", self.0)
    }
}

/// Surrounds `x` with `value`.
///
/// `widths`: The widths before and after: one pair for each axis, or one for all. In Python, one number may stand for a pair.
pub fn pad(x: &Array, widths: &[(i64, i64)]) -> Result<Array> {
    apply("pad", vec![x.into(), widths.into()])
}

/// [`pad`], with its optional parameters by name.
pub fn pad_with(x: &Array, widths: &[(i64, i64)]) -> PadCall {
    PadCall(vec![x.into(), widths.into(), 0.into()])
}

/// See [`pad_with`].
#[must_use]
pub struct PadCall(Vec<Value>);

impl PadCall {
    /// Sets `value`.
    pub fn value(mut self, value: impl Into<Number>) -> Self {
        self.0[2] = value.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("pad", self.0)
    }
}

/// `softmax(scale * q @ k.mT) @ v`, computed in float32 and without storing the scores. A query that may see no key gives zeros.
///
/// `q`: Of shape (batch, heads, queries, size), and float32, float16 or bfloat16. The result has its dtype, and its shape but for the last size of `v`. Both sizes are at most 256.
///
/// `k`: Of shape (batch, key heads, keys, size), in any of those dtypes or a float8. Neighbouring heads of `q` share a key head.
///
/// `v`: Like `k`, with a last size of its own.
pub fn attention(q: &Array, k: &Array, v: &Array) -> Result<Array> {
    apply("attention", vec![q.into(), k.into(), v.into()])
}

/// [`attention`], with its optional parameters by name.
pub fn attention_with(q: &Array, k: &Array, v: &Array) -> AttentionCall {
    AttentionCall(vec![q.into(), k.into(), v.into(), Value::None, false.into(), Value::None, Value::None, Value::None, 0.into()])
}

/// See [`attention_with`].
#[must_use]
pub struct AttentionCall(Vec<Value>);

impl AttentionCall {
    /// Multiplies the scores; by default one over the root of the head size.
    pub fn scale(mut self, scale: impl Into<Number>) -> Self {
        self.0[3] = scale.into().into();
        self
    }
    /// Hides the keys after a query's own. The last query is the token of the last key.
    pub fn causal(mut self, causal: bool) -> Self {
        self.0[4] = causal.into();
        self
    }
    /// Hides the keys that are this many positions or more from a query's own.
    pub fn window(mut self, window: impl Into<Number>) -> Self {
        self.0[5] = window.into().into();
        self
    }
    /// Broadcasts to (batch, heads, queries, keys). False hides a key. Floats are added to the scaled and capped scores, and -inf hides a key.
    pub fn mask(mut self, mask: &Array) -> Self {
        self.0[6] = mask.into();
        self
    }
    /// Turns each scaled score `s` into `softcap * tanh(s / softcap)`.
    pub fn softcap(mut self, softcap: impl Into<Number>) -> Self {
        self.0[7] = softcap.into().into();
        self
    }
    /// The absolute position of the first key: one integer, or an array with one for each sequence. Give it for a cache whose oldest keys were dropped. With padding on the left, it is negative.
    pub fn start(mut self, start: impl Into<Operand>) -> Self {
        self.0[8] = start.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("attention", self.0)
    }
}

/// `attention` for sequences of different lengths, whose keys and values are read in place from pools of pages. Slots and entries of the table that no query may see can hold anything. A page, length or count that is out of range is an IndexError.
///
/// `q`: Of shape (tokens, heads, size): the queries of each sequence in turn. So is the result.
///
/// `k_pages`: Of shape (pages, page size, key heads, size), or a view with that shape.
///
/// `v_pages`: The same for the values.
///
/// `page_table`: Integers of shape (sequences, pages of a sequence). Key `i` is in slot `i % page size` of the page in column `i // page size`.
///
/// `lengths`: The number of keys that each sequence has stored, those of its queries included.
pub fn paged_attention(q: &Array, k_pages: &Array, v_pages: &Array, page_table: &Array, lengths: &Array) -> Result<Array> {
    apply("paged_attention", vec![q.into(), k_pages.into(), v_pages.into(), page_table.into(), lengths.into()])
}

/// [`paged_attention`], with its optional parameters by name.
pub fn paged_attention_with(q: &Array, k_pages: &Array, v_pages: &Array, page_table: &Array, lengths: &Array) -> PagedAttentionCall {
    PagedAttentionCall(vec![q.into(), k_pages.into(), v_pages.into(), page_table.into(), lengths.into(), Value::None, Value::None, false.into(), Value::None, Value::None, 0.into()])
}

/// See [`paged_attention_with`].
#[must_use]
pub struct PagedAttentionCall(Vec<Value>);

impl PagedAttentionCall {
    /// The number of queries of each sequence, which may be 0. Tokens beyond their sum give zeros. By default the sequences have equal shares of the tokens. The other options are those of `attention`.
    pub fn query_counts(mut self, query_counts: &Array) -> Self {
        self.0[5] = query_counts.into();
        self
    }
    /// Sets `scale`.
    pub fn scale(mut self, scale: impl Into<Number>) -> Self {
        self.0[6] = scale.into().into();
        self
    }
    /// Sets `causal`.
    pub fn causal(mut self, causal: bool) -> Self {
        self.0[7] = causal.into();
        self
    }
    /// Sets `window`.
    pub fn window(mut self, window: impl Into<Number>) -> Self {
        self.0[8] = window.into().into();
        self
    }
    /// Sets `softcap`.
    pub fn softcap(mut self, softcap: impl Into<Number>) -> Self {
        self.0[9] = softcap.into().into();
        self
    }
    /// Sets `start`.
    pub fn start(mut self, start: impl Into<Operand>) -> Self {
        self.0[10] = start.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("paged_attention", self.0)
    }
}

/// Rounds float32, float16 or bfloat16 weights of shape (N, K) or (E, N, K) to a block format.
///
/// `format`: "Q8_0" or "Q4_0", which round as the `gguf` package does; or "int8_128" or "int8_256", whose longer blocks give the fastest products. K must be a whole number of blocks.
pub fn quantize(w: &Array, format: &str) -> Result<Weights> {
    apply("quantize", vec![w.into(), format.into()])
}

/// The weights as floats, with the bits that the `gguf` and `mlx` packages give.
pub fn dequantize(w: &Weights) -> Result<Array> {
    apply("dequantize", vec![w.into()])
}

/// [`dequantize`], with its optional parameters by name.
pub fn dequantize_with(w: &Weights) -> DequantizeCall {
    DequantizeCall(vec![w.into(), Value::None])
}

/// See [`dequantize_with`].
#[must_use]
pub struct DequantizeCall(Vec<Value>);

impl DequantizeCall {
    /// Integers that pick along the first axis, as `take` does. Only what they pick is unpacked, which suits a table of embeddings.
    pub fn indices(mut self, indices: &Array) -> Self {
        self.0[1] = indices.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("dequantize", self.0)
    }
}

/// `x @ dequantize(w).mT`, with each row of `x` first rounded to int8 in blocks, so that the sums are exact integers. A row's result does not depend on the other rows.
///
/// `x`: Of shape (..., K), and float32, float16 or bfloat16. The result is (..., N), of the same dtype.
pub fn quantized_matmul(x: &Array, w: &Weights) -> Result<Array> {
    apply("quantized_matmul", vec![x.into(), w.into()])
}

/// [`quantized_matmul`], with its optional parameters by name.
pub fn quantized_matmul_with(x: &Array, w: &Weights) -> QuantizedMatmulCall {
    QuantizedMatmulCall(vec![x.into(), w.into(), Value::None])
}

/// See [`quantized_matmul_with`].
#[must_use]
pub struct QuantizedMatmulCall(Vec<Value>);

impl QuantizedMatmulCall {
    /// For stacked weights, the integer that picks the matrix for each row. It broadcasts against the rows of `x`. A negative one counts from the end, and one out of range is an IndexError.
    pub fn experts(mut self, experts: &Array) -> Self {
        self.0[2] = experts.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("quantized_matmul", self.0)
    }
}

/// The key for a 64-bit integer, which may be symbolic, or one key for each integer in an array. A negative seed gives the key of the unsigned one with the same bits.
pub fn random_key(seed: impl Into<Operand>) -> Result<Array> {
    apply("random_key", vec![seed.into().into()])
}

/// [`random_key`], with its optional parameters by name.
pub fn random_key_with(seed: impl Into<Operand>) -> RandomKeyCall {
    RandomKeyCall(vec![seed.into().into(), Value::None])
}

/// See [`random_key_with`].
#[must_use]
pub struct RandomKeyCall(Vec<Value>);

impl RandomKeyCall {
    /// Sets `device`.
    pub fn device(mut self, device: &Device) -> Self {
        self.0[1] = device.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_key", self.0)
    }
}

/// New keys, in an array of shape `(count, 2)`.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
pub fn random_split(key: &Array) -> Result<Array> {
    apply("random_split", vec![key.into()])
}

/// [`random_split`], with its optional parameters by name.
pub fn random_split_with(key: &Array) -> RandomSplitCall {
    RandomSplitCall(vec![key.into(), 2.into()])
}

/// See [`random_split_with`].
#[must_use]
pub struct RandomSplitCall(Vec<Value>);

impl RandomSplitCall {
    /// Sets `count`.
    pub fn count(mut self, count: impl Into<Number>) -> Self {
        self.0[1] = count.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_split", self.0)
    }
}

/// A new key for each integer, such as a step or a request's number.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
///
/// `data`: An integer or an array of them, which broadcasts with the batch of keys.
pub fn random_fold_in(key: &Array, data: impl Into<Operand>) -> Result<Array> {
    apply("random_fold_in", vec![key.into(), data.into().into()])
}

/// Uniform bits, as an unsigned integer dtype.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
pub fn random_bits(key: &Array) -> Result<Array> {
    apply("random_bits", vec![key.into()])
}

/// [`random_bits`], with its optional parameters by name.
pub fn random_bits_with(key: &Array) -> RandomBitsCall {
    RandomBitsCall(vec![key.into(), Shape::default().into(), DType::UInt32.into()])
}

/// See [`random_bits_with`].
#[must_use]
pub struct RandomBitsCall(Vec<Value>);

impl RandomBitsCall {
    /// Sets `shape`.
    pub fn shape(mut self, shape: impl Into<Shape>) -> Self {
        self.0[1] = shape.into().into();
        self
    }
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_bits", self.0)
    }
}

/// Floats that are uniform from `low` up to, but not including, `high`. Both must fit in the dtype.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
pub fn random_uniform(key: &Array) -> Result<Array> {
    apply("random_uniform", vec![key.into()])
}

/// [`random_uniform`], with its optional parameters by name.
pub fn random_uniform_with(key: &Array) -> RandomUniformCall {
    RandomUniformCall(vec![key.into(), Shape::default().into(), DType::Float32.into(), 0.into(), 1.into()])
}

/// See [`random_uniform_with`].
#[must_use]
pub struct RandomUniformCall(Vec<Value>);

impl RandomUniformCall {
    /// Sets `shape`.
    pub fn shape(mut self, shape: impl Into<Shape>) -> Self {
        self.0[1] = shape.into().into();
        self
    }
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Sets `low`.
    pub fn low(mut self, low: impl Into<Number>) -> Self {
        self.0[3] = low.into().into();
        self
    }
    /// Sets `high`.
    pub fn high(mut self, high: impl Into<Number>) -> Self {
        self.0[4] = high.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_uniform", self.0)
    }
}

/// Floats that are normally distributed, with mean 0 and standard deviation 1.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
pub fn random_normal(key: &Array) -> Result<Array> {
    apply("random_normal", vec![key.into()])
}

/// [`random_normal`], with its optional parameters by name.
pub fn random_normal_with(key: &Array) -> RandomNormalCall {
    RandomNormalCall(vec![key.into(), Shape::default().into(), DType::Float32.into()])
}

/// See [`random_normal_with`].
#[must_use]
pub struct RandomNormalCall(Vec<Value>);

impl RandomNormalCall {
    /// Sets `shape`.
    pub fn shape(mut self, shape: impl Into<Shape>) -> Self {
        self.0[1] = shape.into().into();
        self
    }
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[2] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_normal", self.0)
    }
}

/// For each row of `logits`, an int64 index into its last axis, drawn with probability `softmax(logits)`. A row whose greatest logit is not finite gets its `argmax`.
///
/// `key`: One key, or a batch whose axes are the leading axes of `logits`.
pub fn random_categorical(key: &Array, logits: &Array) -> Result<Array> {
    apply("random_categorical", vec![key.into(), logits.into()])
}

/// Integers that are uniform from `low` up to, but not including, `high`. Every dtype gets the same values.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
pub fn random_randint(key: &Array, shape: impl Into<Shape>, low: impl Into<Number>, high: impl Into<Number>) -> Result<Array> {
    apply("random_randint", vec![key.into(), shape.into().into(), low.into().into(), high.into().into()])
}

/// [`random_randint`], with its optional parameters by name.
pub fn random_randint_with(key: &Array, shape: impl Into<Shape>, low: impl Into<Number>, high: impl Into<Number>) -> RandomRandintCall {
    RandomRandintCall(vec![key.into(), shape.into().into(), low.into().into(), high.into().into(), DType::Int64.into()])
}

/// See [`random_randint_with`].
#[must_use]
pub struct RandomRandintCall(Vec<Value>);

impl RandomRandintCall {
    /// Sets `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.0[4] = dtype.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_randint", self.0)
    }
}

/// `x` in a random order along `axis`.
///
/// `key`: A uint32 array of shape (2,). Leading axes make it a batch of keys; those axes then lead the result too, and each key gives what it would give alone.
///
/// `x`: An array, or a count, which stands for its `arange`.
pub fn random_permutation(key: &Array, x: impl Into<Operand>) -> Result<Array> {
    apply("random_permutation", vec![key.into(), x.into().into()])
}

/// [`random_permutation`], with its optional parameters by name.
pub fn random_permutation_with(key: &Array, x: impl Into<Operand>) -> RandomPermutationCall {
    RandomPermutationCall(vec![key.into(), x.into().into(), 0.into()])
}

/// See [`random_permutation_with`].
#[must_use]
pub struct RandomPermutationCall(Vec<Value>);

impl RandomPermutationCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("random_permutation", self.0)
    }
}

/// For each row of `logits`, an int64 index into its last axis, drawn after the temperature, top-k, top-p and min-p, in that order. It is `sample_rows` with one number for each setting.
pub fn sample(key: &Array, logits: &Array) -> Result<Array> {
    apply("sample", vec![key.into(), logits.into()])
}

/// [`sample`], with its optional parameters by name.
pub fn sample_with(key: &Array, logits: &Array) -> SampleCall {
    SampleCall(vec![key.into(), logits.into(), 1.0.into(), Value::None, 1.0.into(), 0.0.into()])
}

/// See [`sample_with`].
#[must_use]
pub struct SampleCall(Vec<Value>);

impl SampleCall {
    /// Divides the logits. At 0, the first of the greatest logits wins.
    pub fn temperature(mut self, temperature: impl Into<Number>) -> Self {
        self.0[2] = temperature.into().into();
        self
    }
    /// Keeps this many of the likeliest tokens. Among equals, the lower index counts as likelier.
    pub fn top_k(mut self, top_k: impl Into<Number>) -> Self {
        self.0[3] = top_k.into().into();
        self
    }
    /// In (0, 1\]. Keeps the fewest of the likeliest tokens that hold this share of the probability.
    pub fn top_p(mut self, top_p: impl Into<Number>) -> Self {
        self.0[4] = top_p.into().into();
        self
    }
    /// In \[0, 1\]. Keeps the tokens that are at least this many times as likely as the likeliest.
    pub fn min_p(mut self, min_p: impl Into<Number>) -> Self {
        self.0[5] = min_p.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("sample", self.0)
    }
}

/// For each row of `logits`, an int64 index into its last axis, drawn after the temperature, top-k, top-p and min-p, in that order. Each setting is one number, or an array whose axes are the leading axes of `logits`. A row with a key of its own gets the same token alone, in any batch and on any device.
///
/// A logit of -inf rules its token out. A row whose greatest logit is not finite gets its `argmax`. A setting out of range is a ValueError; inside `compile`, where an array cannot be read, its row gets the number of tokens, which is no valid index.
///
/// `key`: One key, or a batch whose axes are the leading axes of `logits`.
pub fn sample_rows(key: &Array, logits: &Array) -> Result<Array> {
    apply("sample_rows", vec![key.into(), logits.into()])
}

/// [`sample_rows`], with its optional parameters by name.
pub fn sample_rows_with(key: &Array, logits: &Array) -> SampleRowsCall {
    SampleRowsCall(vec![key.into(), logits.into(), 1.0.into(), Value::None, 1.0.into(), 0.0.into(), Value::None])
}

/// See [`sample_rows_with`].
#[must_use]
pub struct SampleRowsCall(Vec<Value>);

impl SampleRowsCall {
    /// Divides the logits. At 0, the first of the greatest logits wins.
    pub fn temperature(mut self, temperature: impl Into<Operand>) -> Self {
        self.0[2] = temperature.into().into();
        self
    }
    /// Keeps this many of the likeliest tokens. Among equals, the lower index counts as likelier. In an array, 0 stands for no top-k.
    pub fn top_k(mut self, top_k: impl Into<Operand>) -> Self {
        self.0[3] = top_k.into().into();
        self
    }
    /// In (0, 1\]. Keeps the fewest of the likeliest tokens that hold this share of the probability.
    pub fn top_p(mut self, top_p: impl Into<Operand>) -> Self {
        self.0[4] = top_p.into().into();
        self
    }
    /// In \[0, 1\]. Keeps the tokens that are at least this many times as likely as the likeliest.
    pub fn min_p(mut self, min_p: impl Into<Operand>) -> Self {
        self.0[5] = min_p.into().into();
        self
    }
    /// A promise that no row's `top_k` is greater, and that each row with a `top_p` has a `top_k`. It changes no result, and spares a compiled function a sort of each whole row.
    pub fn max_top_k(mut self, max_top_k: impl Into<Number>) -> Self {
        self.0[6] = max_top_k.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("sample_rows", self.0)
    }
}

/// For each row of `logits`, the logarithm of the probability that `sample` draws the row's token with these settings. Without settings, that is the model's own `log_softmax`. It is float32, or float64 for such logits.
///
/// `tokens`: An integer for each row.
pub fn log_probability(logits: &Array, tokens: &Array) -> Result<Array> {
    apply("log_probability", vec![logits.into(), tokens.into()])
}

/// [`log_probability`], with its optional parameters by name.
pub fn log_probability_with(logits: &Array, tokens: &Array) -> LogProbabilityCall {
    LogProbabilityCall(vec![logits.into(), tokens.into(), 1.0.into(), Value::None, 1.0.into(), 0.0.into(), Value::None])
}

/// See [`log_probability_with`].
#[must_use]
pub struct LogProbabilityCall(Vec<Value>);

impl LogProbabilityCall {
    /// Divides the logits. At 0, the first of the greatest logits wins.
    pub fn temperature(mut self, temperature: impl Into<Operand>) -> Self {
        self.0[2] = temperature.into().into();
        self
    }
    /// Keeps this many of the likeliest tokens. Among equals, the lower index counts as likelier. In an array, 0 stands for no top-k.
    pub fn top_k(mut self, top_k: impl Into<Operand>) -> Self {
        self.0[3] = top_k.into().into();
        self
    }
    /// In (0, 1\]. Keeps the fewest of the likeliest tokens that hold this share of the probability.
    pub fn top_p(mut self, top_p: impl Into<Operand>) -> Self {
        self.0[4] = top_p.into().into();
        self
    }
    /// In \[0, 1\]. Keeps the tokens that are at least this many times as likely as the likeliest.
    pub fn min_p(mut self, min_p: impl Into<Operand>) -> Self {
        self.0[5] = min_p.into().into();
        self
    }
    /// A promise that no row's `top_k` is greater, and that each row with a `top_p` has a `top_k`. It changes no result, and spares a compiled function a sort of each whole row.
    pub fn max_top_k(mut self, max_top_k: impl Into<Number>) -> Self {
        self.0[6] = max_top_k.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("log_probability", self.0)
    }
}

/// The logits, with penalties on the tokens that have occurred. Each penalty is one number, or an array whose axes are the leading axes of `logits`. The result is float32, or float64 for such logits.
///
/// `counts`: Integers or bools in the shape of `logits`: how often each token has occurred.
pub fn penalize(logits: &Array, counts: &Array) -> Result<Array> {
    apply("penalize", vec![logits.into(), counts.into()])
}

/// [`penalize`], with its optional parameters by name.
pub fn penalize_with(logits: &Array, counts: &Array) -> PenalizeCall {
    PenalizeCall(vec![logits.into(), counts.into(), 1.0.into(), 0.0.into(), 0.0.into()])
}

/// See [`penalize_with`].
#[must_use]
pub struct PenalizeCall(Vec<Value>);

impl PenalizeCall {
    /// Above 0. Divides a positive logit, and multiplies a negative one.
    pub fn repetition(mut self, repetition: impl Into<Operand>) -> Self {
        self.0[2] = repetition.into().into();
        self
    }
    /// Is subtracted once for each time that the token has occurred.
    pub fn frequency(mut self, frequency: impl Into<Operand>) -> Self {
        self.0[3] = frequency.into().into();
        self
    }
    /// Is subtracted once.
    pub fn presence(mut self, presence: impl Into<Operand>) -> Self {
        self.0[4] = presence.into().into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("penalize", self.0)
    }
}

/// The elements in ascending or descending order along `axis`.
pub fn sort(x: &Array) -> Result<Array> {
    apply("sort", vec![x.into()])
}

/// [`sort`], with its optional parameters by name.
pub fn sort_with(x: &Array) -> SortCall {
    SortCall(vec![x.into(), (-1).into(), false.into(), true.into()])
}

/// See [`sort_with`].
#[must_use]
pub struct SortCall(Vec<Value>);

impl SortCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Sets `descending`.
    pub fn descending(mut self, descending: bool) -> Self {
        self.0[2] = descending.into();
        self
    }
    /// Is there for the array API standard, and changes nothing: equal elements always keep their order, descending too.
    pub fn stable(mut self, stable: bool) -> Self {
        self.0[3] = stable.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("sort", self.0)
    }
}

/// The int64 positions from which `sort` takes its elements.
pub fn argsort(x: &Array) -> Result<Array> {
    apply("argsort", vec![x.into()])
}

/// [`argsort`], with its optional parameters by name.
pub fn argsort_with(x: &Array) -> ArgsortCall {
    ArgsortCall(vec![x.into(), (-1).into(), false.into(), true.into()])
}

/// See [`argsort_with`].
#[must_use]
pub struct ArgsortCall(Vec<Value>);

impl ArgsortCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[1] = axis.into();
        self
    }
    /// Sets `descending`.
    pub fn descending(mut self, descending: bool) -> Self {
        self.0[2] = descending.into();
        self
    }
    /// Is there for the array API standard, and changes nothing: equal elements always keep their order, descending too.
    pub fn stable(mut self, stable: bool) -> Self {
        self.0[3] = stable.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("argsort", self.0)
    }
}

/// The `k` greatest values, greatest first, and their int64 positions: how a descending sort begins. A tie goes to the lower position.
pub fn top_k(x: &Array, k: impl Into<Number>) -> Result<(Array, Array)> {
    apply("top_k", vec![x.into(), k.into().into()])
}

/// [`top_k`], with its optional parameters by name.
pub fn top_k_with(x: &Array, k: impl Into<Number>) -> TopKCall {
    TopKCall(vec![x.into(), k.into().into(), (-1).into()])
}

/// See [`top_k_with`].
#[must_use]
pub struct TopKCall(Vec<Value>);

impl TopKCall {
    /// Sets `axis`.
    pub fn axis(mut self, axis: i32) -> Self {
        self.0[2] = axis.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<(Array, Array)> {
        apply("top_k", self.0)
    }
}

/// For each of `values`, the int64 position in the ascending vector `sorted` at which it could be inserted.
pub fn searchsorted(sorted: &Array, values: impl Into<Operand>) -> Result<Array> {
    apply("searchsorted", vec![sorted.into(), values.into().into()])
}

/// [`searchsorted`], with its optional parameters by name.
pub fn searchsorted_with(sorted: &Array, values: impl Into<Operand>) -> SearchsortedCall {
    SearchsortedCall(vec![sorted.into(), values.into().into(), false.into()])
}

/// See [`searchsorted_with`].
#[must_use]
pub struct SearchsortedCall(Vec<Value>);

impl SearchsortedCall {
    /// Whether that is after its equals, and not before them.
    pub fn right(mut self, right: bool) -> Self {
        self.0[2] = right.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("searchsorted", self.0)
    }
}

/// Whether each of `elements` equals any of `candidates`, as by `==`.
pub fn isin(elements: impl Into<Operand>, candidates: impl Into<Operand>) -> Result<Array> {
    apply("isin", vec![elements.into().into(), candidates.into().into()])
}

/// [`isin`], with its optional parameters by name.
pub fn isin_with(elements: impl Into<Operand>, candidates: impl Into<Operand>) -> IsinCall {
    IsinCall(vec![elements.into().into(), candidates.into().into(), false.into()])
}

/// See [`isin_with`].
#[must_use]
pub struct IsinCall(Vec<Value>);

impl IsinCall {
    /// Whether to ask instead that it equals none of them.
    pub fn invert(mut self, invert: bool) -> Self {
        self.0[2] = invert.into();
        self
    }
    /// Runs the operation.
    pub fn call(self) -> Result<Array> {
        apply("isin", self.0)
    }
}

/// The distinct elements, as a vector.
pub fn unique_values(x: &Array) -> Result<Array> {
    apply("unique_values", vec![x.into()])
}

/// The distinct `values`, and their int64 `counts`.
pub fn unique_counts(x: &Array) -> Result<(Array, Array)> {
    apply("unique_counts", vec![x.into()])
}

/// The distinct `values`, and the int64 `inverse_indices`, for which `values[inverse_indices]` is `x`.
pub fn unique_inverse(x: &Array) -> Result<(Array, Array)> {
    apply("unique_inverse", vec![x.into()])
}

/// The distinct `values`, the `indices` at which each first occurs in the flattened array, the `inverse_indices` and the `counts`.
pub fn unique_all(x: &Array) -> Result<(Array, Array, Array, Array)> {
    apply("unique_all", vec![x.into()])
}
