// The operations that WGSL lacks, or that drivers cannot be trusted with. See wgsl_library.cpp for the form.
R"wgsl(
// Floats travel as bits. Each operand is mixed with a run-time zero of its own, so the driver sees no
// constant, no repeated operand and no chain of operations that it could rewrite.
fn opaque_$F(bits: $U, operand: u32) -> $F { return bitcast<$F>(bits ^ $U(launch.zeros[operand])); }

fn add_$F(a: $U, b: $U) -> $U { return bitcast<$U>(opaque_$F(a, 0) + opaque_$F(b, 1)); }

fn subtract_$F(a: $U, b: $U) -> $U { return bitcast<$U>(opaque_$F(a, 0) - opaque_$F(b, 1)); }

fn multiply_$F(a: $U, b: $U) -> $U { return bitcast<$U>(opaque_$F(a, 0) * opaque_$F(b, 1)); }

fn divide_$F(a: $U, b: $U) -> $U { return bitcast<$U>(opaque_$F(a, 0) / opaque_$F(b, 1)); }

fn sqrt_$F(a: $U) -> $U { return bitcast<$U>(sqrt(opaque_$F(a, 0))); }

fn fma_$F(a: $U, b: $U, c: $U) -> $U {
  return bitcast<$U>(fma(opaque_$F(a, 0), opaque_$F(b, 1), opaque_$F(c, 2)));
}

fn negative_$F(a: $U) -> $U { return a ^ $SIGN; }

fn abs_$F(a: $U) -> $U { return a & $MAGNITUDE; }

fn isnan_$F(a: $U) -> bool { return abs_$F(a) > $INFINITY; }

fn ordered_$F(a: $U, b: $U) -> bool { return max(abs_$F(a), abs_$F(b)) <= $INFINITY; }

// Integers order as the floats do, and subnormals are not mistaken for zero.
fn rank_$F(a: $U) -> $I { return select($I(a), -$I(abs_$F(a)), a >= $SIGN); }

fn equal_$F(a: $U, b: $U) -> bool { return ordered_$F(a, b) & (rank_$F(a) == rank_$F(b)); }

fn not_equal_$F(a: $U, b: $U) -> bool { return !equal_$F(a, b); }

fn less_$F(a: $U, b: $U) -> bool { return ordered_$F(a, b) & (rank_$F(a) < rank_$F(b)); }

fn less_equal_$F(a: $U, b: $U) -> bool { return ordered_$F(a, b) & (rank_$F(a) <= rank_$F(b)); }

fn greater_$F(a: $U, b: $U) -> bool { return less_$F(b, a); }

fn greater_equal_$F(a: $U, b: $U) -> bool { return less_equal_$F(b, a); }

// A subnormal rounds to the same integer as a small normal, which no driver flushes.
fn unflushable_$F(a: $U) -> $F {
  let is_subnormal = abs_$F(a) - 1 < ($U(1) << $FRACTION) - 1;
  return opaque_$F(select(a, a | ($U(1) << $FRACTION), is_subnormal), 0);
}

// Some drivers lose the sign of a zero, or a NaN.
fn rounded_$F(a: $U, whole: $F) -> $U {
  return select(bitcast<$U>(whole) | (a & $SIGN), a, abs_$F(a) >= $INFINITY);
}

fn floor_$F(a: $U) -> $U { return rounded_$F(a, floor(unflushable_$F(a))); }

fn ceil_$F(a: $U) -> $U { return rounded_$F(a, ceil(unflushable_$F(a))); }

fn trunc_$F(a: $U) -> $U { return rounded_$F(a, trunc(opaque_$F(a, 0))); }

fn round_$F(a: $U) -> $U { return rounded_$F(a, round(opaque_$F(a, 0))); }

fn $F_from_i32(a: i32) -> $U { return bitcast<$U>($F(a ^ i32(launch.zeros[0]))); }

fn $F_from_u32(a: u32) -> $U { return bitcast<$U>($F(a ^ launch.zeros[0])); }

// With a negative operand, the % of some drivers is the unsigned one.
fn residue_$I(a: $I, b: $I) -> $I { return a - a / b * b; }

fn residue_$U(a: $U, b: $U) -> $U { return a % b; }

fn multiply_high_$U(a: $U, b: $U) -> $U {
  const half = ($U(1) << $HALF) - 1;
  let first = (a >> $HALF) * (b & half) + (((a & half) * (b & half)) >> $HALF);
  let second = (a & half) * (b >> $HALF) + (first & half);
  return (a >> $HALF) * (b >> $HALF) + (first >> $HALF) + (second >> $HALF);
}

fn widened_multiply_high_u32(a: u32, b: u32) -> u32 { return u32((u64(a) * u64(b)) >> 32); }

// Mesa's software driver gives a thread 65535 iterations in all, and then silently leaves every loop.
fn loops_were_cut() -> bool {
  var trips = 0u;
  while trips < launch.zeros[0] + 2 { trips++; }
  return trips < 2;
}
)wgsl"
