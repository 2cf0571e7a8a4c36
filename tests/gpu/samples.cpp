#include "gpu/samples.h"

#include <cstring>
#include <numeric>

#include "core/float_mode.h"
#include "core/text.h"
#include "emit/emit.h"
#include "host/scalar.h"
#include "kernel/builder.h"

namespace samebits::test {
namespace {

using kernel::MemoryId;
using kernel::Position;
using kernel::Space;
using kernel::StoreHint;
using kernel::Value;

constexpr DType kInt = DType::Int32;

template <class Element>
Bits tabulate(std::int64_t count, const Element& element) {
  Bits bits(count);
  for (int i = 0; i < count; ++i) bits[i] = element(i);
  return bits;
}

class Draft : public kernel::Builder {
 public:
  Draft(int group_size, int groups) : threads(group_size * groups) {
    kernel().group_size = group_size;
    sample.groups = groups;
  }

  MemoryId buffer(DType dtype, Bits before, Bits after) {
    sample.before.push_back(std::move(before));
    sample.after.push_back(std::move(after));
    return declare({Space::Buffer, dtype});
  }
  MemoryId input(DType dtype, const Bits& elements) { return buffer(dtype, elements, elements); }
  MemoryId output(DType dtype, const Bits& expected) {
    return buffer(dtype, Bits(expected.size(), 1), expected);
  }
  Bits random(DType dtype, std::int64_t count) { return random_values(dtype, count, Mix::Wild, random_); }

  Value number(int value) { return integer({kInt}, value); }
  Value plus(Value a, Value b) { return apply(Op::Add, {a, b}); }
  Value times(Value a, int b) { return apply(Op::Multiply, {a, number(b)}); }
  Value thread() { return position(Position::Thread); }
  Value index() { return plus(times(position(Position::Group), kernel().group_size), thread()); }

  Sample done() {
    sample.kernel = finish();
    return std::move(sample);
  }

  const int threads;
  Sample sample;

 private:
  Random random_{1};
};

bool has(const Target& target, DType dtype) { return target.support(dtype).buffer != Support::Absent; }

/// Every primitive operation on one dtype, and its casts to every other.
Sample operations(const Target& target, DType dtype) {
  const StandardFloatMode mode;
  const Bits special = special_values(dtype);
  const int count = static_cast<int>(special.size());
  Draft k(64, (count * count + 63) / 64);
  const std::array<Bits, 3> inputs{tabulate(k.threads, [&](int i) { return special[i % count]; }),
                                   tabulate(k.threads, [&](int i) { return special[i / count % count]; }),
                                   k.random(dtype, k.threads)};
  std::vector<Value> loaded;
  loaded.reserve(inputs.size());
  for (const Bits& input : inputs) loaded.push_back(k.load(k.input(dtype, input), k.index()));

  // One buffer for each result type, with a row for each operation.
  std::array<MemoryId, kDTypeCount> outputs{};
  const auto add = [&](Op op, int arity, DType result) {
    MemoryId& output = outputs[static_cast<int>(result)];
    if (output == MemoryId{}) output = k.output(result, {});
    Bits& expected = k.sample.after[output.id];
    const Value value = names_its_result(op) ? k.convert(op, loaded[0], result)
                                             : k.apply(op, {loaded.begin(), loaded.begin() + arity});
    k.store(output, k.plus(k.index(), k.number(static_cast<int>(expected.size()))), value);
    for (int i = 0; i < k.threads; ++i) {
      const std::array arguments{inputs[0][i], inputs[1][i], inputs[2][i]};
      expected.push_back(host::evaluate(op, dtype, result, std::span(arguments).first(arity)));
    }
    k.sample.before[output.id].resize(expected.size());
  };
  for (const OpInfo& row : all_ops()) {
    if (row.op_class != OpClass::Primitive || row.op == Op::Where || names_its_result(row.op)) continue;
    if (accepts(row.op, dtype)) add(row.op, row.arity, result_of(row.op, dtype));
  }
  for (const DType result : kAllDTypes) {
    if (has(target, result)) add(Op::Cast, 1, result);
  }
  return k.done();
}

/// Accesses of every width with their lanes reversed, a parameter, and the extreme constants.
Sample accesses(DType dtype) {
  Draft k(32, 2);
  for (int lanes = 1; lanes * item_size(dtype) <= 16; lanes *= 2) {
    const Bits x = k.random(dtype, std::int64_t{k.threads} * lanes);
    std::vector<int> reversed(lanes);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Value at = k.times(k.index(), lanes);
    const Value loaded = k.load(k.input(dtype, x), at, lanes);
    k.store(k.output(dtype, tabulate(std::ssize(x), [&](int i) { return x[i ^ (lanes - 1)]; })), at,
            lanes == 1 ? loaded : k.permute(loaded, reversed));
    k.store(k.output(dtype, x), at, loaded, {}, StoreHint::Streaming);
  }
  const Bits scalars{highest_bits(dtype), lowest_bits(dtype), highest_bits(dtype), 0};
  k.sample.parameters = {scalars[0]};
  const Value vector = k.concat({k.parameter(dtype), k.constant({dtype}, scalars[1]),
                                 k.constant({dtype}, scalars[2]), k.constant({dtype}, scalars[3])});
  k.store(k.output(dtype, tabulate(std::int64_t{4} * k.threads, [&](int i) { return scalars[i % 4]; })),
          k.times(k.index(), 4), vector);
  return k.done();
}

/// a * b + c - narrow(f), which contraction would change, on whole vectors.
Sample vector_arithmetic(DType dtype) {
  const StandardFloatMode mode;
  constexpr int kLanes = 8;
  Draft k(128, 32);
  const int count = k.threads * kLanes;
  const Bits a = k.random(dtype, count);
  const Bits b = k.random(dtype, count);
  const Bits c = k.random(dtype, count);
  const Bits f = k.random(DType::Float32, count);
  const Value at = k.times(k.index(), kLanes);
  const auto load = [&](DType type, const Bits& x) { return k.load(k.input(type, x), at, kLanes); };
  const Value product = k.apply(Op::Multiply, {load(dtype, a), load(dtype, b)});
  const Value sum = k.plus(product, load(dtype, c));
  const Value result = k.apply(Op::Subtract, {sum, k.cast(load(DType::Float32, f), dtype)});

  const auto apply = [&](Op op, std::uint64_t x, std::uint64_t y) {
    return host::evaluate(op, dtype, dtype, std::array{x, y});
  };
  const Bits expected = tabulate(count, [&](int i) {
    return apply(Op::Subtract, apply(Op::Add, apply(Op::Multiply, a[i], b[i]), c[i]),
                 host::cast(f[i], DType::Float32, dtype));
  });
  k.store(k.output(dtype, expected), at, result);
  const Bits widened = tabulate(count, [&](int i) { return host::cast(expected[i], dtype, DType::Float32); });
  k.store(k.output(DType::Float32, widened), at, k.cast(result, DType::Float32));
  return k.done();
}

Sample warp_operations(const Target& target) {
  const int warp = target.warp_size;
  Draft k(2 * warp, 3);
  for (const DType dtype : {DType::Bool, DType::BFloat16, DType::Float32, DType::Int64}) {
    const Bits x = k.random(dtype, k.threads);
    const Value value = k.load(k.input(dtype, x), k.index());
    const int bits = warp / 2 + 1;
    k.store(k.output(dtype, tabulate(k.threads, [&](int i) { return x[i ^ bits]; })), k.index(),
            k.warp_shuffle_xor(value, bits));
    const Value place = k.apply(Op::And, {k.times(k.thread(), 5), k.number(warp - 1)});
    k.store(k.output(dtype, tabulate(k.threads, [&](int i) { return x[i - i % warp + 5 * i % warp]; })),
            k.index(), k.warp_shuffle(value, place));
    if (dtype != DType::Bool) continue;
    const Bits ballots = tabulate(k.threads, [&](int i) {
      std::uint64_t ballot = 0;
      for (int p = 0; p < warp; ++p) ballot |= x[i - i % warp + p] << p;
      return ballot;
    });
    k.store(k.output(integer_dtype(warp, false), ballots), k.index(), k.warp_ballot(value, warp));
  }
  return k.done();
}

/// Reverses each group's elements through all the shared memory there is.
Sample shared_memory(const Target& target) {
  constexpr int kThreads = 256;
  const int vectors = (target.max_shared_bytes - 16) / 16 / kThreads * kThreads;
  const int count = 4 * vectors;
  Draft k(kThreads, 2);
  k.kernel().resident_groups = 1;
  const MemoryId odd_sized = k.declare({Space::Shared, DType::UInt8, 3});
  const MemoryId tile = k.declare({Space::Shared, kInt, count});
  const Bits x = k.random(kInt, std::int64_t{2} * count);
  const MemoryId input = k.input(kInt, x);
  const MemoryId output = k.output(
      kInt, tabulate(std::ssize(x), [&](int i) { return x[i - i % count + count - 1 - i % count] ^ 7; }));
  const Value first = k.times(k.position(Position::Group), count);

  k.when(k.apply(Op::Equal, {k.thread(), k.number(kThreads - 1)}),
         [&] { k.store(odd_sized, k.number(2), k.integer({DType::UInt8}, 7)); });
  k.repeat(k.times(k.thread(), 4), k.number(count), k.number(4 * kThreads), [&](Value i) {
    k.prefetch(input, k.plus(i, k.number(1 << 30)));
    k.store(tile, i, k.load(input, k.plus(first, i), 4));
  });
  k.barrier();
  k.repeat(k.thread(), k.number(count), k.number(kThreads), [&](Value i) {
    const Value mirrored = k.load(tile, k.apply(Op::Subtract, {k.number(count - 1), i}));
    k.store(output, k.plus(first, i),
            k.apply(Op::Xor, {mirrored, k.cast(k.load(odd_sized, k.number(2)), kInt)}));
  });
  return k.done();
}

/// Each group passes its vectors to the next of its cluster.
Sample cluster(const Target& target) {
  constexpr int kThreads = 1024;
  constexpr int kCount = 4 * kThreads;
  const int size = target.max_cluster_size;
  Draft k(kThreads, 2 * size);
  k.kernel().cluster_size = size;
  const MemoryId inbox = k.declare({Space::Shared, kInt, kCount});
  k.declare({Space::Shared, kInt, target.max_shared_bytes / 8});  // past the limit of a static array
  const MemoryId flags = k.declare({Space::Shared, DType::Int64, kThreads});
  const Bits x = k.random(kInt, std::int64_t{4} * k.threads);
  const Value value = k.load(k.input(kInt, x), k.times(k.index(), 4), 4);
  const Value next = k.apply(Op::And, {k.plus(k.position(Position::Group), k.number(1)), k.number(size - 1)});
  k.cluster_barrier();
  k.cluster_store(inbox, k.times(k.thread(), 4), value, next);
  k.cluster_store(flags, k.thread(), k.cast(k.position(Position::Group), DType::Int64), next);
  k.cluster_wait(inbox);
  k.cluster_wait(flags);
  const Bits senders = tabulate(
      k.threads, [&](int i) { return i / kThreads / size * size + (i / kThreads + size - 1) % size; });
  k.store(k.output(DType::Int64, senders), k.index(), k.load(flags, k.thread()));
  const int span = size * kCount;
  const Bits expected =
      tabulate(std::ssize(x), [&](int i) { return x[i - i % span + (i + span - kCount) % span]; });
  k.store(k.output(kInt, expected), k.times(k.index(), 4), k.load(inbox, k.times(k.thread(), 4), 4));
  return k.done();
}

/// The signed bytes of two words, multiplied and added.
std::uint64_t dot_of_words(std::uint64_t a, std::uint64_t b) {
  std::int64_t sum = 0;
  for (int shift = 0; shift < 32; shift += 8)
    sum += std::int64_t{static_cast<std::int8_t>(a >> shift)} * static_cast<std::int8_t>(b >> shift);
  return sum;
}

Sample matrix_dot() {
  Draft k(64, 2);
  const Bits a = k.random(DType::UInt32, std::int64_t{4} * k.threads);
  const Bits b = k.random(DType::UInt32, std::int64_t{2} * k.threads);
  const Bits c = k.random(kInt, std::int64_t{4} * k.threads);
  const Bits expected = tabulate(std::ssize(c), [&](int i) {
    const int thread = i / 4;
    const int holder_of_row = thread - thread % 4;
    const int holder_of_column = thread - thread % 32 + (thread % 4 * 2 + i % 2) * 4;
    std::uint64_t sum = c[i];
    for (int word = 0; word < 8; ++word) {
      sum += dot_of_words(a[(holder_of_row + word % 4) * 4 + word / 4 * 2 + i / 2 % 2],
                          b[(holder_of_column + word % 4) * 2 + word / 4]);
    }
    return sum & bit_mask(kInt);
  });
  const Value own_a = k.load(k.input(DType::UInt32, a), k.times(k.index(), 4), 4);
  const Value own_b = k.load(k.input(DType::UInt32, b), k.times(k.index(), 2), 2);
  const Value own_c = k.load(k.input(kInt, c), k.times(k.index(), 4), 4);
  k.store(k.output(kInt, expected), k.times(k.index(), 4), k.matrix_dot(own_a, own_b, own_c));
  return k.done();
}

/// Two chunks from different slabs of a tile of 16 rows, which arrives in two batches of copies.
Sample tile_dot() {
  constexpr int kSlab = 16 * 32;
  const std::vector<int> offsets{24, kSlab + 8};
  Draft k(128, 1);
  const MemoryId tile = k.declare({Space::Shared, DType::UInt32, std::int64_t{2} * kSlab});
  const Bits a = k.random(DType::UInt32, std::int64_t{8} * k.threads);
  const Bits b = k.random(DType::UInt32, std::int64_t{2} * kSlab);
  const MemoryId source = k.input(DType::UInt32, b);
  const Value first = k.times(k.thread(), 4);
  k.copy_async(tile, first, source, first, 4);
  k.copy_commit();
  for (const auto& [offset, lanes] : {std::pair{0, 2}, {2, 1}, {3, 1}}) {
    const Value index = k.plus(first, k.number(kSlab + offset));
    k.copy_async(tile, index, source, index, lanes);
  }
  k.copy_commit();
  k.copy_wait(1);
  k.store(k.output(DType::UInt32, Bits(b.begin(), b.begin() + kSlab)), first, k.load(tile, first, 4));
  k.copy_wait(0);
  k.barrier();

  const Bits twice = tabulate(std::ssize(a), [&](int i) {
    const int thread = i / 8;
    const int column = i % 8 / 4 * 8 + thread % 4 * 2 + i % 2;
    std::uint64_t sum = 0;
    for (int word = 0; word < 16; ++word) {
      sum += dot_of_words(a[(thread - thread % 4 + word % 4) * 8 + word / 4 * 2 + i / 2 % 2],
                          b[column * 32 + ((offsets[word / 8] + word % 8) ^ column % 8 * 4)]);
    }
    return 2 * sum & bit_mask(kInt);
  });
  const Value own_a = k.load(k.input(DType::UInt32, a), k.times(k.index(), 8), 8);
  const Value once = k.tile_dot(tile, k.number(0), offsets, 16, own_a);
  k.store(k.output(kInt, twice), k.times(k.index(), 8),
          k.tile_dot(tile, k.number(0), offsets, 16, own_a, once));
  return k.done();
}

Sample atomics() {
  Draft k(96, 3);
  for (const DType dtype : {DType::Int32, DType::UInt32}) {
    const Bits x = k.random(dtype, k.threads);
    const Value value = k.load(k.input(dtype, x), k.index());
    for (const Op op : {Op::Add, Op::Minimum, Op::Maximum, Op::And, Op::Or, Op::Xor}) {
      const Bits before = k.random(dtype, 64);
      Bits after = before;
      for (int i = 0; i < k.threads; ++i) {
        after[i % 64] = host::evaluate(op, dtype, dtype, std::array{after[i % 64], x[i]});
      }
      k.atomic(op, k.buffer(dtype, before, after), k.apply(Op::And, {k.index(), k.number(63)}), value);
    }
  }
  // The old values of a shared counter are each thread's number once.
  const MemoryId counter = k.declare({Space::Shared, kInt, 1});
  k.when(k.apply(Op::Equal, {k.thread(), k.number(0)}), [&] { k.store(counter, k.number(0), k.number(0)); });
  k.barrier();
  const Value ticket = k.atomic(Op::Add, counter, k.number(0), k.number(1));
  k.store(k.output(kInt, tabulate(k.threads, [](int i) { return i % 96; })),
          k.plus(k.times(k.position(Position::Group), 96), ticket), ticket);
  return k.done();
}

/// Counts the steps of the Collatz sequence, through private memory and a masked store.
Sample control_flow() {
  Draft k(40, 3);
  const Value n = k.variable(k.plus(k.index(), k.number(1)));
  const MemoryId steps = k.declare({Space::Private, kInt, 4});
  k.store(steps, k.number(0), k.integer({kInt, 4}, 0));
  k.begin_loop();
  const Value now = k.read(n);
  k.break_if(k.apply(Op::Equal, {now, k.number(1)}));
  const Value parity = k.apply(Op::And, {now, k.number(1)});
  k.begin_if(k.apply(Op::Equal, {parity, k.number(0)}));
  k.write(n, k.apply(Op::Quotient, {now, k.number(2)}));
  k.begin_else();
  k.write(n, k.plus(k.times(now, 3), k.number(1)));
  k.end();
  k.store(steps, parity, k.plus(k.load(steps, parity), k.position(Position::GroupCount)));
  k.end();

  const Bits expected = tabulate(k.threads, [](int i) {
    int count = 0;
    for (int value = i + 1; value != 1; ++count) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
    return i < 100 ? 3 * count : 1;
  });
  k.store(k.output(kInt, expected), k.index(), k.plus(k.load(steps, k.number(0)), k.load(steps, k.number(1))),
          k.apply(Op::Less, {k.index(), k.number(100)}));
  return k.done();
}

/// Chains that are too long for one float32 sum, on extreme and random bytes.
Sample packed_dots() {
  constexpr int kLength = 260;
  constexpr std::array<std::uint64_t, 4> kExtremes{0x8080'8080, 0x7F7F'7F7F, 0xFFFF'FFFF, 0x807F'01FF};
  Draft k(64, 1);
  Bits a = k.random(DType::UInt32, k.threads);
  Bits b = k.random(DType::UInt32, k.threads);
  const Bits start = k.random(kInt, k.threads);
  for (int i = 0; i < 16; ++i) {
    a[i] = kExtremes[i % 4];
    b[i] = kExtremes[i / 4];
  }
  const Value x = k.load(k.input(DType::UInt32, a), k.index());
  const Value y = k.load(k.input(DType::UInt32, b), k.index());
  const Value first = k.load(k.input(kInt, start), k.index());
  for (const int largest : {kernel::kSignedBytes, 255}) {
    Value sum = first;
    for (int step = 0; step < kLength; ++step) sum = k.dot(x, y, sum, largest);
    const Bits expected = tabulate(k.threads, [&](int i) {
      return static_cast<std::uint32_t>(
          start[i] + kLength * host::packed_dot(a[i], largest == kernel::kSignedBytes, b[i], 0));
    });
    k.store(k.output(kInt, expected), k.index(), sum);
  }
  return k.done();
}

std::vector<SampleMaker> all_makers() {
  std::vector<SampleMaker> makers{
      {"warp_operations", warp_operations},
      {"shared_memory", shared_memory},
      {"cluster", cluster, [](const Target& target) { return target.max_cluster_size > 1; }},
      {"matrix_dot", [](const Target&) { return matrix_dot(); }},
      {"tile_dot", [](const Target&) { return tile_dot(); }},
      {"atomics", [](const Target&) { return atomics(); }},
      {"control_flow", [](const Target&) { return control_flow(); }},
      {"packed_dots", [](const Target&) { return packed_dots(); }},
  };
  for (const DType dtype : kAllDTypes) {
    const auto fits = [=](const Target& target) { return has(target, dtype); };
    makers.push_back(
        {cat("operations_", dtype), [=](const Target& t) { return operations(t, dtype); }, fits});
    makers.push_back({cat("accesses_", dtype), [=](const Target&) { return accesses(dtype); }, fits});
    if (!is_float(dtype)) continue;
    makers.push_back(
        {cat("vector_arithmetic_", dtype), [=](const Target&) { return vector_arithmetic(dtype); }, fits});
  }
  return makers;
}

}  // namespace

const std::vector<SampleMaker>& sample_makers() {
  static const auto* const makers = new std::vector(all_makers());
  return *makers;
}

kernel::Kernel faulting_kernel() {
  Draft k(1, 1);
  const MemoryId fault = k.declare({Space::Fault, kInt, kFaultSlotCount});
  k.store(fault, k.number(kFaultIndex), k.parameter(kInt));
  k.store(fault, k.number(kFaultExtent), k.parameter(kInt));
  k.store(fault, k.number(kFaultFlag), k.number(1));
  return k.finish();
}

kernel::Kernel increment_kernel() {
  Draft k(128, 1);
  const MemoryId buffer = k.declare({Space::Buffer, kInt});
  k.store(buffer, k.index(), k.plus(k.load(buffer, k.index()), k.number(1)));
  return k.finish();
}

std::shared_ptr<device::Executable> build(device::Backend& backend, const kernel::Kernel& kernel) {
  const Source source = emit::source(kernel, backend.claimed_target());
  return backend.load(backend.compile(source), source.signature);
}

std::shared_ptr<device::Storage> upload(device::Backend& backend, const Bits& elements, DType dtype) {
  const std::size_t size = item_size(dtype);
  std::vector<std::byte> bytes(elements.size() * size);
  for (std::size_t i = 0; i < elements.size(); ++i) std::memcpy(&bytes[i * size], &elements[i], size);
  auto storage = backend.allocate(bytes.size());
  backend.upload(bytes, *storage);
  return storage;
}

Bits download(device::Backend& backend, const device::Storage& storage, DType dtype) {
  const std::size_t size = item_size(dtype);
  std::vector<std::byte> bytes(storage.size);
  backend.download(storage, 0, bytes);
  Bits elements(bytes.size() / size);
  for (std::size_t i = 0; i < elements.size(); ++i) std::memcpy(&elements[i], &bytes[i * size], size);
  return elements;
}

}  // namespace samebits::test
