#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtypes.h"
#include "core/op.h"
#include "core/text.h"
#include "kernel/ir.h"

/// One printer for CUDA, HIP and Metal. In a pattern, $0 to $9 stand for the pieces named beside it.
namespace samebits::emit::c_family {

/// Overrides the common way to write an operation that gives this dtype.
struct Spelling {
  Op op;
  DType result;
  std::string_view pattern;  ///< the operands
};

/// Printed above a kernel that mentions `name`. It may mention the definitions listed before it.
struct Definition {
  std::string_view name;
  std::string_view text;
};

/// What differs between the languages. An empty entry is a feature that the language lacks.
struct Dialect {
  std::string_view name{};
  std::string_view preamble{};
  std::span<const Definition> definitions{};

  std::array<std::string_view, kDTypeCount> types{};
  /// The types that move 2, 4, 8 and 16 bytes at once. Each may alias any element type.
  std::array<std::string_view, 4> chunks{};
  std::string_view int64_suffix{};
  std::string_view bitcast{};       ///< type, value
  std::string_view float32_math{};  ///< the name of a C math function
  std::string_view float64_math{};  ///< likewise
  std::span<const Spelling> spellings{};
  std::string_view signed_dot{};  ///< for DotInstruction::Signed: a, b, accumulator
  std::string_view either_dot{};  ///< for DotInstruction::Either: likewise, then whether a's bytes are signed

  // What stands before the element type of a pointer.
  std::string_view buffer_space{};
  std::string_view shared_space{};
  std::string_view private_space{};

  std::string_view buffer_argument{};        ///< element type, name, binding
  std::string_view early_buffer_argument{};  ///< the same, in a kernel that starts early
  std::string_view early_wait{};
  /// Where scalars are not arguments, the array `parameters` of 64-bit words that holds them: binding.
  std::string_view parameter_block{};
  /// Everything up to the first statement. It declares `shared_memory`, in 16-byte chunks, if there is any.
  std::string (*entry)(const kernel::Kernel& kernel, const std::vector<std::string>& arguments) = nullptr;

  /// By kernel::Position, as unsigned numbers: group size.
  std::array<std::string_view, 3> positions{};
  /// Add, Minimum, Maximum, And, Or and Xor.
  std::array<std::string_view, 6> atomic_names{};
  std::string_view atomic{};           ///< name, address, value, space, element type
  std::string_view streaming_store{};  ///< address of a chunk, chunk
  std::string_view prefetch{};         ///< array, index
  /// For a loop with no count, which is not worth unrolling.
  std::string_view no_unrolling{};
  std::string_view barrier{};
  std::string_view shuffle{};      ///< value, place
  std::string_view shuffle_xor{};  ///< value, bits
  std::string_view ballot{};       ///< condition, warp size
  // The operands and the result of a matrix instruction are each an aggregate, with an array `lanes`.
  std::string_view aggregate{};   ///< element type, count
  std::string_view matrix_dot{};  ///< A, B, C
  std::string_view tile_dot{};    ///< the result's lanes, B's address, `offsets, A` or `offsets, A, C, true`
  /// The barrier of a kernel that has a TileDot.
  std::string_view tile_barrier{};
  std::string_view copy{};  ///< bytes, shared address, global address
  std::string_view copy_commit{};
  std::string_view copy_wait{};  ///< unfinished batches
  // A shared memory that receives from the cluster has a mailbox, which counts the bytes as they arrive.
  std::string_view cluster_mailbox{};  ///< the memory's name, its bytes
  std::string_view cluster_arrive{};   ///< tells the cluster that this group's mailboxes are open
  std::string_view cluster_barrier{};
  std::string_view cluster_wait{};   ///< the memory's name
  std::string_view cluster_store{};  ///< address in the own group, value, rank, the memory's name
};

const Dialect& cuda_dialect();
const Dialect& hip_dialect();
const Dialect& metal_dialect();

std::string expand(std::string_view pattern, std::span<const std::string> pieces);

template <class... Pieces>
std::string fill(std::string_view pattern, const Pieces&... pieces) {
  return expand(pattern, std::array<std::string, sizeof...(Pieces)>{cat(pieces)...});
}

bool uses_shared_memory(const kernel::Kernel& kernel);

/// The name of the entry point and its arguments, one to a line.
std::string entry_declarator(const std::vector<std::string>& arguments);

}  // namespace samebits::emit::c_family
