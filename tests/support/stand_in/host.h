// What a GPU kernel that runs on the host asks of its launcher. Both sides include this; it includes nothing,
// which keeps each kernel's compile short.
#pragma once

struct HostThread {
  unsigned index;
  unsigned group;
  void* shared;
};

struct HostLaunch {
  HostThread running;
  unsigned groups;
  unsigned group_size;
  unsigned warp_size;
  void* const* arguments;

  void (*barrier)();
  void (*cluster_barrier)();
  /// Waits for the whole warp, and gives each place's value.
  const unsigned* (*exchange)(unsigned value);
  /// Counts bytes in a mailbox of another group of the cluster, and gives the same spot in its shared memory.
  void* (*send)(void* shared, int rank, unsigned mailbox, unsigned bytes);
  /// Waits for the cluster, which must have sent exactly these bytes.
  void (*receive)(unsigned mailbox, unsigned bytes);
  /// Makes the launch throw.
  void (*report)(const char* problem);
};

#ifdef SAMEBITS_HOST_KERNEL
// NOLINTBEGIN
static HostLaunch* host;

static inline unsigned host_shuffle(unsigned value, unsigned place) {
  return host->exchange(value)[place % host->warp_size];
}

static inline unsigned long host_ballot(bool condition) {
  const unsigned* conditions = host->exchange(condition);
  unsigned long bits = 0;
  for (unsigned place = 0; place < host->warp_size; ++place)
    bits |= (unsigned long)conditions[place] << place;
  return bits;
}

// The sanitizer's hooks: generated code must have no undefined behaviour.
#define HOST_CHECK(check, problem) \
  extern "C" void __ubsan_handle_##check##_minimal() { host->report(problem); }
HOST_CHECK(add_overflow, "a signed addition overflowed")
HOST_CHECK(sub_overflow, "a signed subtraction overflowed")
HOST_CHECK(mul_overflow, "a signed multiplication overflowed")
HOST_CHECK(negate_overflow, "a signed negation overflowed")
HOST_CHECK(divrem_overflow, "an integer division was undefined")
HOST_CHECK(shift_out_of_bounds, "a shift was undefined")
HOST_CHECK(float_cast_overflow, "a float did not fit the integer it was cast to")

// As CUDA's and HIP's drivers do, reads each argument through a pointer to it.
template <class T, T... Index>
struct HostCall {
  template <class... Arguments>
  static void run(void (*entry)(Arguments...)) {
    entry(*(Arguments*)host->arguments[Index]...);
  }
};

template <class... Arguments>
static void host_call(void (*entry)(Arguments...)) {
  __make_integer_seq<HostCall, int, sizeof...(Arguments)>::run(entry);
}

static inline int host_dot(bool is_a_signed, unsigned a, bool is_b_signed, unsigned b, int accumulator) {
  unsigned sum = accumulator;
  for (int i = 0; i < 4; ++i, a >>= 8, b >>= 8)
    sum +=
        (is_a_signed ? (signed char)a : (unsigned char)a) * (is_b_signed ? (signed char)b : (unsigned char)b);
  return sum;
}

static inline unsigned short host_round_to_bfloat(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
// NOLINTEND
#endif
