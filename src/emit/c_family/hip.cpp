// HIP with no headers: it compiles with hiprtc, and with a plain clang that has no ROCm beside it.
#include "emit/c_family/dialect.h"

namespace samebits::emit::c_family {
namespace {

constexpr std::string_view kPreamble = R"(#pragma clang fp contract(off)
using i8 = signed char;   using i16 = short;            using i32 = int;        using i64 = long long;
using u8 = unsigned char; using u16 = unsigned short;   using u32 = unsigned;   using u64 = unsigned long long;
using f16 = _Float16;     using f32 = float;            using f64 = double;
)";

constexpr Definition kDefinitions[] = {
    {"u8x2", "using u8x2 = u8 __attribute__((ext_vector_type(2)));"},
    {"u8x4", "using u8x4 = u8 __attribute__((ext_vector_type(4)));"},
    {"u32x2", "using u32x2 = u32 __attribute__((ext_vector_type(2)));"},
    {"u32x4", "using u32x4 = u32 __attribute__((ext_vector_type(4)));"},
    // Given a vector's element directly, clang's built-in reads the first element.
    {"bit_cast", R"(template <class To, class From>
__attribute__((device)) inline To bit_cast(From from) { return __builtin_bit_cast(To, from); })"},
    {"opaque",
     R"(// Keeps a conversion from merging with the operation before it into v_fma_mix, which loses a zero's sign.
__attribute__((device)) inline f32 opaque(f32 x) { asm("" : "+v"(x)); return x; })"},
    {"barrier", R"(__attribute__((device)) inline void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
})"},
    {"shuffle", R"(// The hardware takes the place modulo the width of a wave.
__attribute__((device)) inline u32 shuffle(u32 value, u32 place) {
  return u32(__builtin_amdgcn_ds_bpermute(i32(place << 2), i32(value)));
})"},
};

constexpr Spelling kSpellings[] = {
    {Op::Cast, DType::Float16, "f16(opaque($0))"},
    {Op::MultiplyHigh, DType::UInt32, "u32(u64($0) * u64($1) >> 32)"},
    {Op::MultiplyHigh, DType::UInt64, "u64(__uint128_t($0) * __uint128_t($1) >> 64)"},
};

std::string entry(const kernel::Kernel& kernel, const std::vector<std::string>& arguments) {
  std::string text =
      fill("extern \"C\" __attribute__((global, amdgpu_flat_work_group_size($0, $0))) void $1 {\n",
           kernel.group_size, entry_declarator(arguments));
  if (uses_shared_memory(kernel)) text += "  extern __attribute__((shared)) u32x4 shared_memory[];\n";
  return text;
}

constexpr Dialect kDialect{
    .name = "HIP",
    .preamble = kPreamble,
    .definitions = kDefinitions,
    .types = {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "", "f32", "f64"},
    .chunks = {"u8x2", "u8x4", "u32x2", "u32x4"},
    .int64_suffix = "ll",
    .bitcast = "bit_cast<$0>($1)",
    .float32_math = "__builtin_$0f",
    .float64_math = "__builtin_$0",
    .spellings = kSpellings,
    .signed_dot = "__builtin_amdgcn_sdot4(i32($0), i32($1), $2, false)",
    .either_dot = "__builtin_amdgcn_sudot4($3, i32($0), true, i32($1), $2, false)",
    .buffer_argument = "$0* __restrict__ $1",
    .entry = entry,
    .positions = {"__builtin_amdgcn_workitem_id_x()", "__builtin_amdgcn_workgroup_id_x()",
                  "__builtin_amdgcn_grid_size_x() / $0u"},
    .atomic_names = {"add", "min", "max", "and", "or", "xor"},
    .atomic = "__atomic_fetch_$0($1, $2, __ATOMIC_RELAXED)",
    .streaming_store = "__builtin_nontemporal_store($1, $0)",
    .barrier = "barrier()",
    .shuffle = "shuffle($0, u32($1))",
    .shuffle_xor = "shuffle($0, __builtin_amdgcn_workitem_id_x() ^ $1u)",
    .ballot = "__builtin_amdgcn_ballot_w$1($0)",
};

}  // namespace

const Dialect& hip_dialect() { return kDialect; }

}  // namespace samebits::emit::c_family
