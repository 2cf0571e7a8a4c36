// CUDA with no headers, which would double NVRTC's time.
#include "emit/c_family/dialect.h"
#include "kernel/structure.h"

namespace samebits::emit::c_family {
namespace {

constexpr std::string_view kPreamble = R"(// Compile with --fmad=false, and without --use_fast_math.
using i8 = signed char;   using i16 = short;            using i32 = int;        using i64 = long long;
using u8 = unsigned char; using u16 = unsigned short;   using u32 = unsigned;   using u64 = unsigned long long;
using f32 = float;        using f64 = double;
)";

// The .rn suffix keeps the assembler from contracting a multiplication and an addition.
constexpr Definition kDefinitions[] = {
    {"u32x2", "struct alignas(8) u32x2 { u32 x, y; };"},
    {"u32x4", "struct alignas(16) u32x4 { u32 x, y, z, w; };"},
    {"bit_cast", R"(template <class To, class From>
__device__ inline To bit_cast(From from) { To to; memcpy(&to, &from, sizeof(To)); return to; })"},
    {"ARITHMETIC", R"(#define ROUNDED(T, symbol, name, reg) \
  __device__ T operator symbol(T b) const { \
    T r; asm(name ".rn." #T " %0, %1, %2;" : "=" reg(r.bits) : reg(bits), reg(b.bits)); return r; \
  }
#define ARITHMETIC(T, reg) ROUNDED(T, +, "add", reg) ROUNDED(T, -, "sub", reg) ROUNDED(T, *, "mul", reg))"},
    {"f16", R"(struct f16 {
  u16 bits;
  f16() = default;
  __device__ explicit f16(f32 x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator f32() const { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
  ARITHMETIC(f16, "h")
};)"},
    {"bf16", R"(struct bf16 {
  u16 bits;
  bf16() = default;
  __device__ explicit bf16(f32 x) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator f32() const { return bit_cast<f32>(u32(bits) << 16); }
  ARITHMETIC(bf16, "h")
};)"},
    {"f16x2", R"(struct f16x2 {
  u32 bits;
  f16x2() = default;
  __device__ f16x2(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(low), "f"(high));
#else
    bits = u32(f16(low).bits) | u32(f16(high).bits) << 16;
#endif
  }
  ARITHMETIC(f16x2, "r")
};)"},
    {"bf16x2", R"(struct bf16x2 {
  u32 bits;
  bf16x2() = default;
  __device__ bf16x2(f32 low, f32 high) { asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(low), "f"(high)); }
  ARITHMETIC(bf16x2, "r")
};)"},
    // The hardware's conversion saturates. The code after the largest finite one is the overflow.
    {"FLOAT8", R"(#define FLOAT8(T, overflows) struct T { \
  u8 bits; \
  T() = default; \
  __device__ explicit T(f32 x) { \
    u16 pair; asm("cvt.rn.satfinite." #T "x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0f), "f"(x)); \
    bits = u8(pair + (overflows)); \
  } \
  __device__ explicit operator f32() const { \
    u32 pair; asm("cvt.rn.f16x2." #T "x2 %0, %1;" : "=r"(pair) : "h"(u16(bits))); \
    f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(pair))); return x; \
  } \
})"},
    {"e4m3", "FLOAT8(e4m3, fabsf(x) > 464.0f);"},
    {"e5m2", "FLOAT8(e5m2, fabsf(x) >= 61440.0f);"},
    // ptxas 13.0 takes abs.f32 to be ordered, and folds `abs(x) >= 0` to true even for a NaN.
    {"abs_f32", R"(__device__ inline f32 abs_f32(f32 a) {
  f32 r; asm("and.b32 %0, %1, 0x7fffffff;" : "=f"(r) : "f"(a)); return r;
})"},
    {"minimum_f32", R"(__device__ inline f32 minimum_f32(f32 a, f32 b) {
  f32 r; asm("min.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r;
})"},
    {"maximum_f32", R"(__device__ inline f32 maximum_f32(f32 a, f32 b) {
  f32 r; asm("max.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r;
})"},
    {"minimum_f64", R"(__device__ inline f64 minimum_f64(f64 a, f64 b) {
  f64 r; asm("min.f64 %0, %1, %2;" : "=d"(r) : "d"(a), "d"(b)); return a != a ? a : b != b ? b : r;
})"},
    {"maximum_f64", R"(__device__ inline f64 maximum_f64(f64 a, f64 b) {
  f64 r; asm("max.f64 %0, %1, %2;" : "=d"(r) : "d"(a), "d"(b)); return a != a ? a : b != b ? b : r;
})"},
    {"dp4a", R"(template <bool kIsSigned>
__device__ inline i32 dp4a(u32 a, u32 b, i32 c) {
  if (kIsSigned) asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  else asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
})"},
    {"store_streaming", R"(__device__ inline void store_streaming(u32* p, u32 v) {
  asm volatile("st.global.cs.b32 [%0], %1;" : : "l"(p), "r"(v) : "memory");
}
__device__ inline void store_streaming(u32x2* p, u32x2 v) {
  asm volatile("st.global.cs.v2.b32 [%0], {%1, %2};" : : "l"(p), "r"(v.x), "r"(v.y) : "memory");
}
__device__ inline void store_streaming(u32x4* p, u32x4 v) {
  asm volatile("st.global.cs.v4.b32 [%0], {%1, %2, %3, %4};"
               : : "l"(p), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
})"},
    {"prefetch", R"(template <class T>
__device__ inline void prefetch(const T* array, i64 index) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(u64(array) + u64(index) * sizeof(T)));
})"},
    {"wait_for_previous_kernel", R"(// It also lets the next kernel start, if that one waits in turn.
__device__ inline void wait_for_previous_kernel() {
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory");
})"},
    {"shared_address",
     R"(__device__ inline u32 shared_address(const void* p) { return u32(__cvta_generic_to_shared(p)); })"},
    {"copy_async", R"(template <int kBytes>
__device__ inline void copy_async(void* to, const void* from) {
  if constexpr (kBytes == 16) {  // the only size that can bypass L1
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(shared_address(to)), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 : : "r"(shared_address(to)), "l"(from), "n"(kBytes) : "memory");
  }
})"},
    {"copy_commit",
     R"(__device__ inline void copy_commit() { asm volatile("cp.async.commit_group;" : : : "memory"); })"},
    {"copy_wait", R"(template <int kUnfinished>
__device__ inline void copy_wait() { asm volatile("cp.async.wait_group %0;" : : "n"(kUnfinished) : "memory"); })"},
    {"Registers", R"(template <class T, int kCount>
struct Registers { T lanes[kCount]; };)"},
    {"matrix_dot",
     R"(__device__ inline Registers<i32, 4> matrix_dot(Registers<u32, 4> a, Registers<u32, 2> b, Registers<i32, 4> c) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c.lanes[0]), "+r"(c.lanes[1]), "+r"(c.lanes[2]), "+r"(c.lanes[3])
      : "r"(a.lanes[0]), "r"(a.lanes[1]), "r"(a.lanes[2]), "r"(a.lanes[3]), "r"(b.lanes[0]), "r"(b.lanes[1]));
  return c;
})"},
    // The instruction names every register, so each width is spelled out.
    {"wgmma", R"(#define SUMS4(i) "+r"(c[i]), "+r"(c[i + 1]), "+r"(c[i + 2]), "+r"(c[i + 3])
#define SUMS16(i) SUMS4(i), SUMS4(i + 4), SUMS4(i + 8), SUMS4(i + 12)
#define FIRST4 "%0, %1, %2, %3"
#define FIRST8 FIRST4 ", %4, %5, %6, %7"
#define FIRST16 FIRST8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define FIRST32 FIRST16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FIRST64 FIRST32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
                        ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(n, sums, a_and_b, adds_operand, ...) \
  __device__ inline void wgmma(i32 (&c)[n / 2], const u32* a, u64 b, bool adds) { \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, " adds_operand ", 0;" \
                 "wgmma.mma_async.sync.aligned.m64n" #n "k32.s32.s8.s8 {" sums "}, " a_and_b ", p; }" \
                 : __VA_ARGS__ : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(i32(adds))); \
  }
WGMMA(8, FIRST4, "{%4, %5, %6, %7}, %8", "%9", SUMS4(0))
WGMMA(16, FIRST8, "{%8, %9, %10, %11}, %12", "%13", SUMS4(0), SUMS4(4))
WGMMA(32, FIRST16, "{%16, %17, %18, %19}, %20", "%21", SUMS16(0))
WGMMA(64, FIRST32, "{%32, %33, %34, %35}, %36", "%37", SUMS16(0), SUMS16(16))
WGMMA(128, FIRST64, "{%64, %65, %66, %67}, %68", "%69", SUMS16(0), SUMS16(16), SUMS16(32), SUMS16(48))
)"},
    {"tile_dot", R"(// Compile for sm_90a.
template <int kSums, int kChunks>
__device__ __forceinline__ Registers<i32, kSums> tile_dot(const u32* tile, Registers<i32, kChunks> offsets,
    Registers<u32, 4 * kChunks> a, Registers<i32, kSums> c = {}, bool adds = false) {
  // B's descriptor: its address in units of 16 bytes, 1024 bytes to each eight rows, and the swizzle of 128 bytes.
  const u32 start = shared_address(tile) / 16 + (1 << 16);
  const u64 layout = u64(1024 / 16) << 32 | u64(1) << 62;
  // The empty statements keep the compiler from moving a use of the registers in among the instructions.
#pragma unroll
  for (int i = 0; i < 4 * kChunks; ++i) asm volatile("" : "+r"(a.lanes[i]));
#pragma unroll
  for (int i = 0; i < kSums; ++i) {
    if (adds) asm volatile("" : "+r"(c.lanes[i])); else asm volatile("" : "=r"(c.lanes[i]));
  }
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
#pragma unroll
  for (int i = 0; i < kChunks; ++i) wgmma(c.lanes, a.lanes + 4 * i, layout | (start + offsets.lanes[i] / 4), adds || i > 0);
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : : : "memory");
#pragma unroll
  for (int i = 0; i < kSums; ++i) asm volatile("" : "+r"(c.lanes[i]) : : "memory");
  return c;
})"},
    // wgmma reads shared memory by another path than stores take.
    {"tile_barrier", R"(__device__ inline void tile_barrier() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
  __syncthreads();
})"},
    {"open_mailbox", R"(__device__ inline void open_mailbox(u64* mailbox, u32 bytes) {
  if (threadIdx.x != 0) return;
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" : : "r"(shared_address(mailbox)) : "memory");
  __syncwarp(1);  // or ptxas may give the initialisation to the whole warp, which racecheck takes for a race
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               "fence.mbarrier_init.release.cluster;" : : "r"(shared_address(mailbox)), "r"(bytes) : "memory");
})"},
    {"cluster_arrive",
     R"(__device__ inline void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory"); })"},
    {"cluster_barrier",
     R"(__device__ inline void cluster_barrier() { asm volatile("barrier.cluster.wait;" : : : "memory"); })"},
    {"cluster_wait", R"(__device__ inline void cluster_wait(u64* mailbox) {
  for (u32 is_full = 0; !is_full;) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(is_full) : "r"(shared_address(mailbox)) : "memory");
  }
})"},
    {"cluster_store", R"(template <class T>
__device__ inline void cluster_store(T* own, T value, i32 rank, u64* mailbox) {
  u32 place, box;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(place) : "r"(shared_address(own)), "r"(rank));
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(box) : "r"(shared_address(mailbox)), "r"(rank));
  for (u32 i = 0; i < sizeof(T) / 4; ++i) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                 : : "r"(place + 4 * i), "r"(((const u32*)&value)[i]), "r"(box) : "memory");
  }
})"},
};

constexpr Spelling kSpellings[] = {
    {Op::Abs, DType::Float32, "abs_f32($0)"},
    {Op::Minimum, DType::Float32, "minimum_f32($0, $1)"},
    {Op::Maximum, DType::Float32, "maximum_f32($0, $1)"},
    {Op::Minimum, DType::Float64, "minimum_f64($0, $1)"},
    {Op::Maximum, DType::Float64, "maximum_f64($0, $1)"},
    {Op::MultiplyHigh, DType::UInt32, "__umulhi($0, $1)"},
    {Op::MultiplyHigh, DType::UInt64, "__umul64hi($0, $1)"},
};

std::string entry(const kernel::Kernel& kernel, const std::vector<std::string>& arguments) {
  std::string text = cat("extern \"C\" __global__ void __launch_bounds__(", kernel.group_size);
  if (kernel.resident_groups > 0) text += cat(", ", kernel.resident_groups);
  text += ')';
  if (kernel.cluster_size > 1) text += cat(" __cluster_dims__(", kernel.cluster_size, ", 1, 1)");
  text += cat(' ', entry_declarator(arguments), " {\n");
  // Sized by the launch, since a static array stops at 48 KB.
  // A tile's swizzle works on the bits of the address.
  const bool has_tile = kernel::has_instruction(kernel, kernel::Kind::TileDot);
  if (uses_shared_memory(kernel))
    text += cat("  extern __shared__ ", has_tile ? "__align__(1024) " : "", "u32x4 shared_memory[];\n");
  return text;
}

// A const __restrict__ argument is what makes the compiler load through the read-only cache.
// It may then move the load anywhere, even above the wait of a kernel that starts early.
constexpr Dialect kDialect{
    .name = "CUDA",
    .preamble = kPreamble,
    .definitions = kDefinitions,
    .types = {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64",
              "e4m3", "e5m2"},
    .chunks = {"u16", "u32", "u32x2", "u32x4"},
    .int64_suffix = "ll",
    .bitcast = "bit_cast<$0>($1)",
    .float32_math = "$0f",
    .float64_math = "$0",
    .spellings = kSpellings,
    .either_dot = "dp4a<$3>($0, $1, $2)",
    .buffer_argument = "$0* __restrict__ $1",
    .early_buffer_argument = "$0* $1",
    .early_wait = "wait_for_previous_kernel()",
    .entry = entry,
    .positions = {"threadIdx.x", "blockIdx.x", "gridDim.x"},
    .atomic_names = {"Add", "Min", "Max", "And", "Or", "Xor"},
    .atomic = "atomic$0($1, $2)",
    .streaming_store = "store_streaming($0, $1)",
    .prefetch = "prefetch($0, $1)",
    .no_unrolling = "#pragma unroll 1",
    .barrier = "__syncthreads()",
    .shuffle = "__shfl_sync(~0u, $0, $1)",
    .shuffle_xor = "__shfl_xor_sync(~0u, $0, $1)",
    .ballot = "__ballot_sync(~0u, $0)",
    .aggregate = "Registers<$0, $1>",
    .matrix_dot = "matrix_dot($0, $1, $2)",
    .tile_dot = "tile_dot<$0>($1, $2)",
    .tile_barrier = "tile_barrier()",
    .copy = "copy_async<$0>($1, $2)",
    .copy_commit = "copy_commit()",
    .copy_wait = "copy_wait<$0>()",
    .cluster_mailbox = "__shared__ u64 $0_mailbox[1]; open_mailbox($0_mailbox, $1)",
    .cluster_arrive = "cluster_arrive()",
    .cluster_barrier = "cluster_barrier()",
    .cluster_wait = "cluster_wait($0_mailbox)",
    .cluster_store = "cluster_store($0, $1, $2, $3_mailbox)",
};

}  // namespace

const Dialect& cuda_dialect() { return kDialect; }

}  // namespace samebits::emit::c_family
