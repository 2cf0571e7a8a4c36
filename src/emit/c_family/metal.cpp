// The Metal Shading Language, version 3.1.
#include "emit/c_family/dialect.h"

namespace samebits::emit::c_family {
namespace {

// The safe math mode alone still lets the compiler contract.
constexpr std::string_view kPreamble = R"(// Compile as Metal 3.1, with fast math off.
#include <metal_stdlib>
#pragma METAL fp contract(off)
using namespace metal;
)";

constexpr Spelling kSpellings[] = {
    {Op::Sqrt, DType::Float32, "precise::sqrt($0)"},
    {Op::IsNan, DType::Bool, "isnan($0)"},
    {Op::MultiplyHigh, DType::UInt32, "mulhi($0, $1)"},
    {Op::MultiplyHigh, DType::UInt64, "mulhi($0, $1)"},
};

std::string entry(const kernel::Kernel& kernel, const std::vector<std::string>& bindings) {
  std::vector<std::string> arguments = bindings;
  if (uses_shared_memory(kernel))
    arguments.emplace_back("threadgroup uint4* shared_memory [[threadgroup(0)]]");
  arguments.emplace_back("uint thread_index [[thread_position_in_threadgroup]]");
  arguments.emplace_back("uint group_index [[threadgroup_position_in_grid]]");
  arguments.emplace_back("uint group_count [[threadgroups_per_grid]]");
  return fill("[[max_total_threads_per_threadgroup($0)]] kernel void $1 {\n", kernel.group_size,
              entry_declarator(arguments));
}

constexpr Dialect kDialect{
    .name = "Metal",
    .preamble = kPreamble,
    .types = {"bool", "char", "short", "int", "long", "uchar", "ushort", "uint", "ulong", "half", "",
              "float"},
    .chunks = {"uchar2", "uchar4", "uint2", "uint4"},
    .int64_suffix = "l",
    .bitcast = "as_type<$0>($1)",
    .float32_math = "$0",
    .spellings = kSpellings,
    .buffer_space = "device ",
    .shared_space = "threadgroup ",
    .private_space = "thread ",
    .buffer_argument = "$0* $1 [[buffer($2)]]",
    .parameter_block = "constant ulong* parameters [[buffer($0)]]",
    .entry = entry,
    .positions = {"thread_index", "group_index", "group_count"},
    .atomic_names = {"add", "min", "max", "and", "or", "xor"},
    .atomic = "atomic_fetch_$0_explicit(($3atomic_$4*)($1), $2, memory_order_relaxed)",
    .barrier = "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device)",
    .shuffle = "simd_shuffle($0, ushort($1))",
    .shuffle_xor = "simd_shuffle_xor($0, ushort($1))",
    .ballot = "uint(simd_vote::vote_t(simd_ballot($0)))",
};

}  // namespace

const Dialect& metal_dialect() { return kDialect; }

}  // namespace samebits::emit::c_family
