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

// For a driver that leaves a chain of fmas alone. It cannot know the 1 or the -0, and so keeps each rounding.
fn chained_fma_$F(a: $U, b: $U, c: $U) -> $U {
  return bitcast<$U>(fma(bitcast<$F>(a), bitcast<$F>(b), bitcast<$F>(c)));
}

fn chained_add_$F(a: $U, b: $U) -> $U { return chained_fma_$F(a, $ONE ^ $U(launch.zeros[0]), b); }

fn chained_subtract_$F(a: $U, b: $U) -> $U { return chained_fma_$F(b, ($SIGN | $ONE) ^ $U(launch.zeros[1]), a); }

fn chained_multiply_$F(a: $U, b: $U) -> $U { return chained_fma_$F(a, b, $SIGN ^ $U(launch.zeros[2])); }

fn abs_$F(a: $U) -> $U { return a & $MAGNITUDE; }

fn $F_from_i32(a: i32) -> $U { return bitcast<$U>($F(a ^ i32(launch.zeros[0]))); }

fn $F_from_u32(a: u32) -> $U { return bitcast<$U>($F(a ^ launch.zeros[0])); }

// With a negative operand, the % of some drivers is the unsigned one.
fn residue_$I(a: $I, b: $I) -> $I { return a - a / b * b; }

fn residue_$U(a: $U, b: $U) -> $U { return a % b; }

fn multiply_high_$U(a: $U, b: $U) -> $U {
  const half = $LOW_HALF;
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
