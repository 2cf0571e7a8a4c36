// The text of CUDA, HIP and Metal kernels. tests/gpu compiles and runs it.
#include <gmock/gmock.h>

#include "core/targets.h"
#include "emit/emit.h"
#include "kernel/builder.h"
#include "samebits/error.h"

namespace samebits::emit {
namespace {

using kernel::Builder;
using kernel::Space;
using kernel::Value;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// out[i] = f(in[i]), on vectors of these lanes.
template <class F>
std::string map_source(const Target& target, DType dtype, int lanes, const F& f) {
  Builder k;
  k.kernel().group_size = 128;
  Value index = k.position(kernel::Position::Thread);
  if (lanes > 1) index = k.apply(Op::Multiply, {index, k.integer({DType::Int32}, lanes)});
  const Value result = f(k, k.load(k.declare({Space::Buffer, dtype}), index, lanes));
  k.store(k.declare({Space::Buffer, k.type(result).dtype}), index, result);
  return source(k.finish(), target).text;
}

std::string cast_source(const Target& target, DType from, DType to) {
  return map_source(target, from, 1, [&](Builder& k, Value x) { return k.cast(x, to); });
}

std::string with_constant(const Target& target, Op op, DType dtype, std::uint64_t bits) {
  return map_source(target, dtype, 1,
                    [&](Builder& k, Value x) { return k.apply(op, {x, k.constant({dtype}, bits)}); });
}

TEST(CFamily, AWholeMetalKernel) {
  EXPECT_EQ(cast_source(metal_target(), DType::Float32, DType::Float16),
            R"(// Compile as Metal 3.1, with fast math off.
#include <metal_stdlib>
#pragma METAL fp contract(off)
using namespace metal;

[[max_total_threads_per_threadgroup(128)]] kernel void samebits_kernel(
    const device float* in0 [[buffer(0)]],
    device half* out1 [[buffer(1)]],
    uint thread_index [[thread_position_in_threadgroup]],
    uint group_index [[threadgroup_position_in_grid]],
    uint group_count [[threadgroups_per_grid]]) {
  const int v0 = int(thread_index);
  const float v1 = in0[v0];
  const half v2 = half(v1);
  out1[v0] = v2;
}
)");
}

TEST(CFamily, ACastNamesItsDestination) {
  EXPECT_THAT(cast_source(cuda_target(), DType::Float32, DType::BFloat16), HasSubstr("bf16 v2 = bf16(v1);"));
  EXPECT_THAT(cast_source(cuda_target(), DType::Int32, DType::Int8), HasSubstr("i8 v2 = i8(v1);"));
  EXPECT_THAT(cast_source(hip_target(), DType::Float64, DType::Float32), HasSubstr("f32 v2 = f32(v1);"));
  EXPECT_THAT(cast_source(cuda_target(), DType::Float16, DType::BFloat16),
              ContainsRegex("f32 v2 = f32\\(v1\\);\n.*bf16 v3 = bf16\\(v2\\);"));
}

TEST(CFamily, AFloatConstantIsItsBits) {
  EXPECT_THAT(with_constant(cuda_target(), Op::Multiply, DType::Float32, 0x3EAAAAAB),
              HasSubstr("= bit_cast<f32>(0x3eaaaaabu);  // 0.33333334\n"));
  EXPECT_THAT(with_constant(metal_target(), Op::Multiply, DType::Float32, 0xFF800000),
              HasSubstr("= as_type<float>(0xff800000u);  // -inf\n"));
  EXPECT_THAT(with_constant(cuda_target(), Op::Add, DType::BFloat16, 0x3FC0),
              HasSubstr("= bit_cast<bf16>(u16(0x3fc0));  // 1.5\n"));
  EXPECT_THAT(with_constant(hip_target(), Op::Add, DType::Float64, 1), HasSubstr("(0x1ull);  // 5e-324\n"));
}

TEST(CFamily, IntegersWrapWithoutUndefinedBehaviour) {
  EXPECT_THAT(with_constant(cuda_target(), Op::Add, DType::Int32, 7), HasSubstr("i32(u32(v1) + 7u)"));
  EXPECT_THAT(with_constant(metal_target(), Op::Multiply, DType::UInt16, 0xFFFF),
              HasSubstr("ushort(uint(v1) * uint(ushort(0xffff)))"));
  EXPECT_THAT(with_constant(metal_target(), Op::Equal, DType::Int64, 1ULL << 63),
              HasSubstr("long(0x8000000000000000ul)"));
}

TEST(CFamily, MetalNeverDividesAConstantNearTwoToThe32) {
  const std::string text = map_source(metal_target(), DType::UInt32, 1, [](Builder& k, Value x) {
    return k.apply(Op::Remainder, {k.constant({DType::UInt32}, 4294967294), x});
  });
  EXPECT_THAT(text, ContainsRegex("(2147483647|0x7fffffff)u / v"));
}

TEST(CFamily, CudaKeepsPairsPackedFromLoadToStore) {
  const std::string text = map_source(cuda_target(), DType::BFloat16, 8,
                                      [](Builder& k, Value x) { return k.apply(Op::Multiply, {x, x}); });
  const std::string body = text.substr(text.find("samebits_kernel"));
  EXPECT_THAT(body, HasSubstr("= *(const u32x4*)&in0["));
  EXPECT_THAT(body, ContainsRegex("bf16x2 v[0-9]+ = v[0-9]+ \\* v[0-9]+;"));
  EXPECT_THAT(body, HasSubstr("*(u32x4*)&out1["));
  EXPECT_THAT(body, Not(ContainsRegex("<<|>> ")));
}

TEST(CFamily, DefinesOnlyWhatTheKernelUses) {
  const std::string text = cast_source(cuda_target(), DType::Float32, DType::Float16);
  EXPECT_THAT(text, HasSubstr("struct f16 {"));
  EXPECT_THAT(text, Not(ContainsRegex("bf16|f16x2|cluster|#include")));
}

TEST(CFamily, AClusterSendsThroughAMailboxWithNoFence) {
  Builder k;
  k.kernel().cluster_size = 16;
  k.kernel().group_size = 256;
  k.kernel().resident_groups = 2;
  const Value zero = k.integer({DType::Int32}, 0);
  k.cluster_barrier();
  const kernel::MemoryId inbox = k.declare({Space::Shared, DType::Int32, 3});
  k.cluster_store(inbox, zero, zero, zero);
  k.cluster_wait(inbox);
  const std::string text = source(k.finish(), cuda_target()).text;
  EXPECT_THAT(text, HasSubstr("__launch_bounds__(256, 2) __cluster_dims__(16, 1, 1)"));
  EXPECT_THAT(
      text,
      HasSubstr("open_mailbox(shared0_mailbox, 12);\n  cluster_arrive();\n  cluster_barrier();\n"
                "  cluster_store(&shared0[0], 0, 0, shared0_mailbox);\n  cluster_wait(shared0_mailbox);\n"));
  EXPECT_THAT(text, Not(HasSubstr("arrive.release")));
}

TEST(CFamily, RefusesWhatWasNotLegalised) {
  const auto print = [](DType dtype, Op op) {
    Builder k;
    k.apply(op, {k.parameter(dtype)});
    return [kernel = k.finish()] { print_c_family(kernel, metal_target()); };
  };
  EXPECT_THAT(print(DType::Float32, Op::Exp),
              testing::ThrowsMessage<KernelError>(HasSubstr("exp on float32")));
  EXPECT_THAT(print(DType::Float64, Op::Sqrt),
              testing::ThrowsMessage<KernelError>(HasSubstr("no type for float64")));
}

}  // namespace
}  // namespace samebits::emit
