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

// Drivers flush subnormals when they round, lose the sign of a zero, or get f64 wrong, so integers do it.
fn fraction_mask_$F(a: $U) -> $U {
  return ($LEAST_NORMAL - 1) >> u32(clamp(i32(u32(abs_$F(a) >> $FRACTION)) - $BIAS, 0, $FRACTION));
}

fn whole_$F(a: $U, increment: $U, small_gives_one: bool) -> $U {
  let one = $BIAS * $LEAST_NORMAL;
  let mask = fraction_mask_$F(a);
  return select((a + (increment & mask)) & ~mask, (a & $SIGN) | select(0, one, small_gives_one), abs_$F(a) < one);
}

fn trunc_$F(a: $U) -> $U { return whole_$F(a, 0, false); }

fn floor_$F(a: $U) -> $U { return whole_$F(a, select(0, $MAGNITUDE, a > $SIGN), a > $SIGN); }

fn ceil_$F(a: $U) -> $U { return negative_$F(floor_$F(negative_$F(a))); }

fn round_$F(a: $U) -> $U {
  let mask = fraction_mask_$F(a);
  return whole_$F(a, (mask >> 1) + $U((a & (mask + 1)) != 0), abs_$F(a) > ($BIAS - 1) * $LEAST_NORMAL);
}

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
