macro_rules! dtypes {
    ($($variant:ident $name:literal $size:literal),* $(,)?) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = $name] $variant),*
        }

        impl DType {
            /// As NumPy has it, such as "bfloat16".
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }

            /// The bytes of an element.
            pub fn size(self) -> usize {
                match self {
                    $(Self::$variant => $size),*
                }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|dtype| dtype.name() == name)
            }
        }
    };
}

dtypes! {
    Bool "bool" 1,
    Int8 "int8" 1,
    Int16 "int16" 2,
    Int32 "int32" 4,
    Int64 "int64" 8,
    UInt8 "uint8" 1,
    UInt16 "uint16" 2,
    UInt32 "uint32" 4,
    UInt64 "uint64" 8,
    Float16 "float16" 2,
    BFloat16 "bfloat16" 2,
    Float32 "float32" 4,
    Float64 "float64" 8,
    Float8E4M3FN "float8_e4m3fn" 1,
    Float8E5M2 "float8_e5m2" 1,
}

/// A Rust type that is laid out as the elements of a dtype are. For the others, see `Array::from_bytes`.
///
/// # Safety
/// It has the size of `DTYPE`, no padding, and no invalid bits.
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// That dtype.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($type:ty: $dtype:ident),*) => {$(
        // SAFETY: it is a primitive number of that size.
        unsafe impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(i8: Int8, i16: Int16, i32: Int32, i64: Int64, f32: Float32, f64: Float64);
elements!(u8: UInt8, u16: UInt16, u32: UInt32, u64: UInt64);
