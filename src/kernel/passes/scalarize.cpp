// Splits vectors into the scalars that a GPU thread computes with, and turns masks into branches.
//
// On CUDA, 16-bit and 8-bit lanes stay in the 32-bit word that they were loaded or computed in, and are
// unpacked only for a use that needs them alone. Loads, arithmetic on pairs and stores then pass whole words
// along.

#include <span>

#include "kernel/passes/passes.h"
#include "kernel/rewrite.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

using Word = Staged<std::uint32_t>;

struct Lane {
  static constexpr int kWhole = -1;

  Value value;
  /// Otherwise `value` is a uint32 word, and this counts the lanes below this one in it.
  int place = kWhole;

  friend bool operator==(Lane, Lane) = default;
};

using Lanes = std::vector<Lane>;
using LaneSpan = std::span<const Lane>;

class Scalarizer {
 public:
  Scalarizer(const Kernel& kernel, const Target& target) : kernel_(kernel), target_(target) {}

  Kernel run() {
    copy_declarations(kernel_, builder_);
    lanes_.reserve(kernel_.instructions.size());
    for (const Instruction& instruction : kernel_.instructions) lanes_.push_back(lower(instruction));
    return builder_.finish();
  }

 private:
  /// How many of these lanes share a register.
  [[nodiscard]] int packing(Type type) const {
    if (target_.language != Language::Cuda || type.dtype == DType::Bool || bit_width(type.dtype) > 16)
      return 1;
    const int per_word = 32 / bit_width(type.dtype);
    return type.lanes % per_word == 0 ? per_word : 1;
  }

  Value unpack(Lane lane, DType dtype) {
    if (lane.place == Lane::kWhole) return lane.value;
    const Word shifted = Word(lane.value) >> static_cast<std::uint32_t>(lane.place * bit_width(dtype));
    return builder_.bitcast(builder_.cast(shifted.value(), unsigned_twin(dtype)), dtype);
  }

  Value scalar(Value old, int lane = 0) { return unpack(lanes_[old.id][lane], kernel_[old].type.dtype); }

  /// The register that holds these lanes: a scalar for one, a word for more.
  Value pack(LaneSpan lanes, DType dtype) {
    if (lanes.size() == 1) return unpack(lanes[0], dtype);
    int place = 0;
    if (std::ranges::all_of(lanes, [&](Lane lane) { return lane == Lane{lanes[0].value, place++}; })) {
      return lanes[0].value;
    }
    Word word = 0U;
    for (std::uint32_t i = 0; i < lanes.size(); ++i) {
      const Value bits = builder_.bitcast(unpack(lanes[i], dtype), unsigned_twin(dtype));
      word = word | Word(builder_.cast(bits, DType::UInt32)) << (i * bit_width(dtype));
    }
    return word.value();
  }

  std::vector<Value> registers(LaneSpan lanes, DType dtype) {
    const std::size_t step = packing({dtype, static_cast<int>(lanes.size())});
    std::vector<Value> packed;
    for (std::size_t i = 0; i < lanes.size(); i += step)
      packed.push_back(pack(lanes.subspan(i, step), dtype));
    return packed;
  }
  std::vector<Value> registers(Value old) { return registers(lanes_[old.id], kernel_[old].type.dtype); }

  static void add_register(Lanes& lanes, Value value, int packing) {
    for (int place = 0; place < packing; ++place)
      lanes.push_back({value, packing == 1 ? Lane::kWhole : place});
  }

  Value on_lane(const Instruction& instruction, int lane) {
    Instruction copy{instruction.kind,   {instruction.type.dtype}, instruction.op,
                     instruction.memory, instruction.immediate,    instruction.operands};
    for (Value& operand : copy.operands) operand = scalar(operand, lane);
    return builder_.append(std::move(copy));
  }

  Value on_pair(const Instruction& instruction, int first) {
    const Type pair{instruction.type.dtype, 2};
    const auto reinterpret = [&](Value value, Type type) {
      return builder_.append(
          {.kind = Kind::Elementwise, .type = type, .op = Op::Bitcast, .operands = {value}});
    };
    const auto operand = [&](int i) {
      return reinterpret(pack(LaneSpan(lanes_[instruction.operands[i].id]).subspan(first, 2), pair.dtype),
                         pair);
    };
    const Value x = instruction.operands[0];
    const Value result =
        instruction.op == Op::Cast
            ? builder_.cast(builder_.concat({scalar(x, first), scalar(x, first + 1)}), pair.dtype)
            : builder_.apply(instruction.op, {operand(0), operand(1)});
    return reinterpret(result, {DType::UInt32});
  }

  Lanes lower_elementwise(const Instruction& instruction) {
    const Op op = instruction.op;
    const Type type = instruction.type;
    const DType operand = operand_dtype(kernel_, instruction);
    const Lanes& source = lanes_[instruction.operands.back().id];
    const int step = packing(type);
    const bool has_pairs = is_float(type.dtype) && target_.support(type.dtype).arithmetic == Support::Native;
    Lanes result;
    result.reserve(type.lanes);
    if (step > 1 && has_pairs && op != Op::Where && op != Op::Bitcast) {
      for (int i = 0; i < type.lanes; i += 2) add_register(result, on_pair(instruction, i), 2);
    } else if (step > 1 && (op == Op::And || op == Op::Or || op == Op::Xor)) {
      const std::vector<Value> a = registers(instruction.operands[0]);
      const std::vector<Value> b = registers(instruction.operands[1]);
      for (std::size_t i = 0; i < a.size(); ++i) add_register(result, builder_.apply(op, {a[i], b[i]}), step);
    } else {
      for (int i = 0; i < type.lanes; ++i) {
        const Lane lane = source[i];
        if (lane.place != Lane::kWhole && op == Op::Bitcast) {
          result.push_back(lane);
        } else if (lane.place != Lane::kWhole && op == Op::Cast && operand == DType::BFloat16) {
          const Word word(lane.value);
          result.push_back({bitcast<float>(lane.place == 0 ? word << 16U : word & 0xFFFF'0000U).value()});
        } else {
          result.push_back({on_lane(instruction, i)});
        }
      }
    }
    return result;
  }

  /// A run of lanes that one hardware access can move.
  struct Piece {
    int first;
    int count;
  };

  [[nodiscard]] int piece_lanes(const Instruction& access, Type type) const {
    // A private array lives in registers, where a wide access could only force it into memory.
    if (kernel_[index_of(access)].type.lanes > 1 || kernel_[access.memory].space == Space::Private) return 1;
    return std::clamp(target_.vector_bytes * 8 / bit_width(type.dtype), 1, type.lanes);
  }

  Value address(const Instruction& access, int lane) {
    const Value index = index_of(access);
    if (kernel_[index].type.lanes > 1) return scalar(index, lane);
    return builder_.apply(Op::Add, {scalar(index), builder_.integer(kernel_[index].type, lane)});
  }

  /// Calls `whole` if the mask has all of the piece on. If it can have only a part on, calls `parts`
  /// otherwise.
  template <class Whole, class Parts>
  void under_mask(Value mask, Piece piece, const Whole& whole, const Parts& parts) {
    const auto is_on = [&](int i) {
      return Staged<bool>(scalar(mask, kernel_[mask].type.lanes > 1 ? i : 0));
    };
    Staged<bool> all = is_on(piece.first);
    bool is_uniform = true;
    for (int i = piece.first + 1; i < piece.first + piece.count; ++i) {
      if (is_on(i).value() == is_on(piece.first).value()) continue;
      all = all & is_on(i);
      is_uniform = false;
    }
    builder_.begin_if(all.value());
    whole();
    if (!is_uniform) {
      builder_.begin_else();
      parts();
    }
    builder_.end();
  }

  std::vector<Value> load_unmasked(const Instruction& load, Piece piece) {
    const int step = packing({load.type.dtype, piece.count});
    const Type type{step > 1 ? DType::UInt32 : load.type.dtype, piece.count / step};
    const Value vector = builder_.append(
        {.kind = Kind::Load, .type = type, .memory = load.memory, .operands = {address(load, piece.first)}});
    std::vector<Value> loaded(type.lanes);
    for (int i = 0; i < type.lanes; ++i) loaded[i] = builder_.extract(vector, i);
    return loaded;
  }

  std::vector<Value> load_piece(const Instruction& load, Piece piece) {
    const Value mask = mask_of(load);
    if (!mask) return load_unmasked(load, piece);
    const DType dtype = load.type.dtype;
    std::vector<Value> loaded = registers(Lanes(piece.count, {builder_.constant({dtype}, 0)}), dtype);
    for (Value& each : loaded) each = builder_.variable(each);
    const auto lane_by_lane = [&] {
      Lanes lanes;
      for (int i = 0; i < piece.count; ++i) lanes.push_back({load_piece(load, {piece.first + i, 1})[0]});
      write_all(loaded, registers(lanes, dtype));
    };
    under_mask(mask, piece, [&] { write_all(loaded, load_unmasked(load, piece)); }, lane_by_lane);
    for (Value& each : loaded) each = builder_.read(each);
    return loaded;
  }

  void store_piece(const Instruction& store, Piece piece) {
    const Value value = store.operands[0];
    const auto whole = [&] {
      const LaneSpan lanes = LaneSpan(lanes_[value.id]).subspan(piece.first, piece.count);
      const Value vector = builder_.concat(registers(lanes, kernel_[value].type.dtype));
      builder_.store(store.memory, address(store, piece.first), vector, {},
                     static_cast<StoreHint>(store.immediate));
    };
    const Value mask = mask_of(store);
    if (!mask) return whole();
    under_mask(mask, piece, whole, [&] {
      for (int i = 0; i < piece.count; ++i) store_piece(store, {piece.first + i, 1});
    });
  }

  void write_all(const std::vector<Value>& variables, const std::vector<Value>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) builder_.write(variables[i], values[i]);
  }

  Lanes lower_access(const Instruction& access) {
    const Type type = access.kind == Kind::Load ? access.type : kernel_[access.operands[0]].type;
    const int count = access.kind == Kind::ClusterStore ? 1 : piece_lanes(access, type);
    Lanes result;
    for (int first = 0; first < type.lanes; first += count) {
      if (access.kind == Kind::Load) {
        for (const Value each : load_piece(access, {first, count})) {
          add_register(result, each, packing({type.dtype, count}));
        }
      } else if (access.kind == Kind::Store) {
        store_piece(access, {first, count});
      } else {
        builder_.cluster_store(access.memory, address(access, first), scalar(access.operands[0], first),
                               scalar(access.operands[2]));
      }
    }
    return result;
  }

  /// A matrix instruction takes and gives several registers at once.
  Lanes lower_matrix_operation(Instruction instruction) {
    for (Value& operand : instruction.operands) operand = builder_.concat(registers(operand));
    Lanes result(instruction.type.lanes);
    const Value sums = builder_.append(std::move(instruction));
    for (int i = 0; i < std::ssize(result); ++i) result[i] = {builder_.extract(sums, i)};
    return result;
  }

  Lanes lower(const Instruction& instruction) {
    const std::vector<Value>& operands = instruction.operands;
    const Type type = instruction.type;
    Lanes result;
    switch (instruction.kind) {
      case Kind::Constant: return Lanes(type.lanes, {builder_.constant({type.dtype}, instruction.immediate)});
      case Kind::Elementwise: return lower_elementwise(instruction);
      case Kind::Dot:
        for (int i = 0; i < type.lanes; ++i) result.push_back({on_lane(instruction, i)});
        return result;
      case Kind::Load:
      case Kind::Store:
      case Kind::ClusterStore: return lower_access(instruction);
      case Kind::MatrixDot:
      case Kind::TileDot: return lower_matrix_operation(instruction);
      case Kind::Concat:
        for (const Value part : operands)
          result.insert(result.end(), lanes_[part.id].begin(), lanes_[part.id].end());
        return result;
      case Kind::Permute:
        for (const int lane : instruction.selection) result.push_back(lanes_[operands[0].id][lane]);
        return result;
      case Kind::AnyLane: {
        Staged<bool> any = false;
        for (const Lane lane : lanes_[operands[0].id]) any = any | Staged<bool>(lane.value);
        return {{any.value()}};
      }
      case Kind::Variable:
        for (const Value each : registers(operands[0]))
          add_register(result, builder_.variable(each), packing(type));
        return result;
      case Kind::Read:
        for (const Value each : registers(operands[0]))
          add_register(result, builder_.read(each), packing(type));
        return result;
      case Kind::Write: write_all(registers(operands[0]), registers(operands[1])); return result;
      default: return {{on_lane(instruction, 0)}};
    }
  }

  const Kernel& kernel_;
  const Target& target_;
  Builder builder_;
  Staging staging_{builder_};
  std::vector<Lanes> lanes_;
};

}  // namespace

Kernel scalarize(Kernel kernel, const Target& target) {
  if (!target.is_gpu()) return kernel;
  return remove_dead_code(Scalarizer(kernel, target).run(), target);
}

}  // namespace samebits::kernel
