#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "kernel/ir.h"

namespace samebits::kernel {

/// Appends instructions to a kernel. It reuses a visible pure instruction in place of repeating it, folds
/// integer and bool operations on constants and their identities (x + 0, x * 1, x & true), and looks through
/// Concat and Permute.
class Builder {
 public:
  /// While it lives, the sums and products of floats that are appended are kFlushProof.
  class FlushProof {
   public:
    explicit FlushProof(Builder& builder);
    ~FlushProof();
    FlushProof(const FlushProof&) = delete;
    FlushProof& operator=(const FlushProof&) = delete;

   private:
    Builder& builder_;
    bool outer_;
  };

  Builder();
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// The kernel so far; launch attributes such as `group_size` are set through it.
  Kernel& kernel();
  Kernel finish();

  [[nodiscard]] Type type(Value value) const;
  /// The reference lasts until the next instruction is appended.
  [[nodiscard]] const Instruction& definition(Value value) const;
  /// The bits of every lane, if the value is a Constant.
  [[nodiscard]] std::optional<std::uint64_t> constant_bits(Value value) const;
  Value append(Instruction instruction);

  MemoryId declare(Memory memory);
  /// Declares the next scalar argument and reads it.
  Value parameter(DType dtype);
  Value position(Position which, DType dtype = DType::Int32);

  Value constant(Type type, std::uint64_t bits);
  Value integer(Type type, std::int64_t value);
  /// For float32 and float64.
  Value real(Type type, double value);

  Value apply(Op op, std::vector<Value> operands);
  /// For the operations that name their result. Converting to the same type gives `value` back.
  Value convert(Op op, Value value, DType dtype);
  Value cast(Value value, DType dtype) { return convert(Op::Cast, value, dtype); }
  Value bitcast(Value value, DType dtype) { return convert(Op::Bitcast, value, dtype); }
  /// `largest` bounds a's unsigned bytes, or is kSignedBytes. A constant mask on `a` tightens it.
  Value dot(Value a, Value b, Value accumulator, int largest);

  Value concat(std::vector<Value> parts);
  Value permute(Value vector, std::vector<int> selection);
  Value slice(Value vector, int first, int lanes);
  Value extract(Value vector, int lane) { return slice(vector, lane, 1); }
  /// Repeats a scalar. A value that has these lanes already is given back.
  Value splat(Value value, int lanes);
  /// The lanes 0, 1, 2 and so on.
  Value ramp(Type type);
  Value any_lane(Value mask);

  Value load(MemoryId memory, Value index, int lanes = 1, Value mask = {});
  void store(MemoryId memory, Value index, Value value, Value mask = {}, StoreHint hint = StoreHint::None);
  void prefetch(MemoryId memory, Value index);
  Value atomic(Op op, MemoryId memory, Value index, Value value);

  Value variable(Value initial);
  Value read(Value variable);
  void write(Value variable, Value value);

  void begin_if(Value condition);
  void begin_else();
  Value begin_for(Value begin, Value end, Value step);
  void begin_loop();
  void break_if(Value condition);
  void end();

  template <class Body>
  void when(Value condition, const Body& body) {
    begin_if(condition);
    body();
    end();
  }

  template <class Body>
  void repeat(Value begin, Value end_value, Value step, const Body& body) {
    body(begin_for(begin, end_value, step));
    end();
  }

  void barrier();
  Value warp_shuffle(Value value, Value place);
  Value warp_shuffle_xor(Value value, int bits);
  Value warp_ballot(Value condition, int warp_size);
  Value matrix_dot(Value a, Value b, Value c);
  /// B has `columns` rows, and its chunks start at `offsets`. Without `c`, the sums start at 0.
  Value tile_dot(MemoryId memory, Value index, std::vector<int> offsets, int columns, Value a, Value c = {});
  /// Starts to copy `lanes` elements, of 4, 8 or 16 bytes in all, from an input to shared memory.
  void copy_async(MemoryId to, Value to_index, MemoryId from, Value from_index, int lanes);
  void copy_commit();
  void copy_wait(int unfinished_batches);
  void cluster_barrier();
  void cluster_wait(MemoryId memory);
  void cluster_store(MemoryId memory, Value index, Value value, Value rank);

 private:
  struct State;
  std::unique_ptr<State> state_;
  bool is_flush_proof_ = false;
};

}  // namespace samebits::kernel
