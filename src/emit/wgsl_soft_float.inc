// Casts, and an fma for drivers whose own is not fused. See wgsl_library.cpp for the form.
R"wgsl(
fn leading_zeros_u32(x: u32) -> u32 { return countLeadingZeros(x); }

fn leading_zeros_u64(x: u64) -> u32 {
  let high = u32(x >> 32);
  return countLeadingZeros(select(high, u32(x), high == 0)) + select(0u, 32u, high == 0);
}

// Shifts by any count, and sets the last bit if that loses anything.
fn sticky_shift_$U(x: $U, count: u32) -> $U {
  let places = min(count, $WIDTH - 1);
  let kept = x >> places;
  return kept | $U((kept << places) != x);
}

// The mantissa's leading one is bit $FRACTION, also for a subnormal. The exponent is biased.
struct Parts_$F { mantissa: $U, exponent: i32 }

fn unpack_$F(x: $U) -> Parts_$F {
  let field = max(u32(abs_$F(x) >> $FRACTION), 1);
  let mantissa = abs_$F(x) - ($U(field - 1) << $FRACTION);
  let places = leading_zeros_$U(mantissa) - ($GUARD + 1);
  return Parts_$F(mantissa << places, i32(field) - i32(places));
}

// Rounds to nearest even. The significand is a mantissa with $GUARD more bits, the last one sticky.
fn pack_$F(significand: $U, exponent: i32) -> $U {
  let aligned = sticky_shift_$U(significand, u32(max(1 - exponent, 0)));
  let mantissa = (aligned + ((1 << ($GUARD - 1)) - 1) + ((aligned >> $GUARD) & 1)) >> $GUARD;
  return min(($U(u32(clamp(exponent - 1, 0, 2 * $BIAS))) << $FRACTION) + mantissa, $INFINITY);
}

fn f64_from_f32(a: u32) -> u64 {
  let x = unpack_f32(a);
  let exponent = select(x.exponent + (1023 - 127), 2047, abs_f32(a) >= 0x7f800000u);
  let magnitude = (u64(u32(exponent - 1)) << 52) + (u64(x.mantissa) << 29);
  return select(magnitude, 0lu, x.mantissa == 0) | (u64(a >> 31) << 63);
}

fn f32_from_f64(a: u64) -> u32 {
  let x = unpack_f64(a);
  let magnitude = pack_f32(u32(sticky_shift_u64(x.mantissa, 22)), x.exponent - (1023 - 127));
  return select(magnitude, 0x7fc00000u, abs_f64(a) > 0x7ff0000000000000lu) | (u32(a >> 63) << 31);
}

fn $F_from_u64(a: u64) -> $U {
  let places = leading_zeros_u64(a) & 63;
  let significand = $U(sticky_shift_u64(a << places, 65 - $WIDTH));
  return select(pack_$F(significand, $BIAS + 63 - i32(places)), $U(0), a == 0);
}

fn $F_from_i64(a: i64) -> $U {
  return $F_from_u64(select(u64(a), 0 - u64(a), a < 0)) | select($U(0), $SIGN, a < 0);
}

// The product is exact in f64. Rounding the sum to odd keeps it off the ties of f32.
fn widened_fma_f32(a: u32, b: u32, c: u32) -> u32 {
  let product = f64(opaque_f32(a, 0)) * f64(opaque_f32(b, 1));
  let addend = f64(opaque_f32(c, 2));
  let sum = bitcast<u64>(product + addend);
  let product_leads = abs(product) > abs(addend);
  let kept = bitcast<u64>(opaque_f64(sum, 0) - select(addend, product, product_leads));
  let lost = bitcast<u64>(select(product, addend, product_leads) - opaque_f64(kept, 1));
  let is_inexact = abs_f64(lost) - 1 < 0x7fefffffffffffff;  // neither zero nor NaN
  let odd = (sum - ((sum ^ lost) >> 63)) | 1;
  return bitcast<u32>(f32(bitcast<f64>(select(sum, odd, is_inexact))));
}

// A double word is a vec2 with the low word first.
fn negate_double_$U(x: vec2<$U>, condition: bool) -> vec2<$U> {
  return select(x, vec2(0 - x.x, ~x.y + $U(x.x == 0)), condition);
}

fn sticky_shift_double_$U(x: vec2<$U>, count: u32) -> vec2<$U> {
  let words = select(x, vec2(x.y | $U(x.x != 0), 0), count >= $WIDTH);
  let places = min(count, 2 * $WIDTH - 1) % $WIDTH;
  return vec2(sticky_shift_$U(words.x, places) | ((words.y << 1) << ($WIDTH - 1 - places)), words.y >> places);
}

fn exact_fma_$F(a: $U, b: $U, c: $U) -> $U {
  let x = unpack_$F(a);
  let y = unpack_$F(b);
  let z = unpack_$F(c);
  // In both terms, the fourth bit from the top stands for two to the power of the exponent.
  let left = x.mantissa << $GUARD;
  let right = y.mantissa << $GUARD;
  let product = vec2(left * right, multiply_high_$U(left, right));
  let addend = vec2(0, z.mantissa << ($GUARD - 2));
  let product_exponent = x.exponent + y.exponent - $BIAS;
  let product_leads = (product_exponent >= z.exponent) | (z.mantissa == 0);
  let leader = select(addend, product, product_leads);
  let aligned = sticky_shift_double_$U(select(product, addend, product_leads),
                                       u32(abs(product_exponent - z.exponent)));
  let follower = negate_double_$U(aligned, (a ^ b ^ c) >= $SIGN);
  let low = leader.x + follower.x;
  let high = leader.y + follower.y + $U(low < leader.x);
  let sum = negate_double_$U(vec2(low, high), high >= $SIGN);
  let sign_bit = (select(c, a ^ b, product_leads) ^ high) & $SIGN;
  // If the high word cancelled, the low word holds at most $WIDTH bits and all of them are exact.
  let cancelled = sum.y == 0;
  let top = select(sum, vec2(sum.x << ($WIDTH - 1), sum.x >> 1), cancelled);
  let places = leading_zeros_$U(top.y | 1) - 1;
  let significand = (top.y << places) | ((top.x >> 1) >> ($WIDTH - 1 - places)) | $U((top.x << places) != 0);
  let exponent = select(z.exponent, product_exponent, product_leads) + 2 - i32(places) -
                 select(0, $WIDTH - 1, cancelled);
  let finite = select(pack_$F(significand, exponent) | sign_bit, $U(0), significand == 0);
  // A zero, infinite or NaN factor makes the plain product exact.
  let is_plain = max(abs_$F(a) - 1, abs_$F(b) - 1) >= $INFINITY - 1;
  return select(select(finite, c, abs_$F(c) >= $INFINITY), add_$F(multiply_$F(a, b), c), is_plain);
}
)wgsl"
