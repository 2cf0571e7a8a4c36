#pragma once

#include <cstdint>
#include <utility>

#include "samebits/kernel/value.h"

namespace samebits::lang {

/// Positions, sizes and indices.
using Int = Value<std::int32_t>;
/// The same, for arrays of 2^31 elements or more.
using Long = Value<std::int64_t>;

/// A Long, or a Var or an element that holds one.
template <class X>
concept LongTerm = Typed<X> && std::same_as<typename X::Type, std::int64_t> && X::kLanes == 1;

/// A writable element. As a Value, it is what the element held when it was indexed.
template <class T>
class Element : public Value<T> {
 public:
  Element(recording::Handle memory, Int index) : Element(memory, index.handle()) {}
  Element(recording::Handle memory, recording::Handle index)
      : Value<T>(recording::load(memory, index, 1)), memory_(memory), index_(index) {}
  Element(const Element&) = default;

  // Only `memory[i] = x` stores; a named copy is a plain value.
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const Element& other) && { std::move(*this) = other.get(); }
  void operator=(const Term auto& x) && { recording::store(memory_, index_, Value<T>(x).handle()); }
  // NOLINTEND(misc-unconventional-assign-operator)
  void operator+=(const Term auto& x) && { std::move(*this) = this->get() + x; }

 private:
  recording::Handle memory_;
  recording::Handle index_;
};

/// Elements that a kernel can read. An array of any shape is seen flat, in row-major order.
template <class T>
class Readable {
 public:
  [[nodiscard]] Int size() const { return Int(recording::size_of(handle_)); }
  [[nodiscard]] Long long_size() const { return Long(recording::long_size_of(handle_)); }

  Value<T> operator[](Int index) const { return load<1>(index); }
  Value<T> operator[](const LongTerm auto& index) const { return load<1>(index); }

  /// The vector number `index`, in one access: the elements from `index * N` on.
  template <int N>
  [[nodiscard]] Value<T, N> load(Int index) const {
    return Value<T, N>(recording::load(handle_, index.handle(), N));
  }
  template <int N>
  [[nodiscard]] Value<T, N> load(const LongTerm auto& index) const {
    return Value<T, N>(recording::load(handle_, index.get().handle(), N));
  }

 protected:
  Readable(recording::Role role, int size) : handle_(recording::declare(role, dtype_of<T>, size)) {}
  recording::Handle handle_;
};

template <class T>
class Writable : public Readable<T> {
 public:
  Element<T> operator[](Int index) const { return {this->handle_, index}; }
  Element<T> operator[](const LongTerm auto& index) const { return {this->handle_, index.get().handle()}; }

  /// Writes the vector number `index`, in one access.
  template <Typed X>
  void store(Int index, const X& vector) const {
    recording::store(this->handle_, index.handle(), Value<T, X::kLanes>(vector).handle());
  }
  template <Typed X>
  void store(const LongTerm auto& index, const X& vector) const {
    recording::store(this->handle_, index.get().handle(), Value<T, X::kLanes>(vector).handle());
  }

  // Each gives the element as it was before.
  Value<T> atomic_add(Int index, Value<T> x) const { return atomic("add", index, x); }
  Value<T> atomic_min(Int index, Value<T> x) const { return atomic("minimum", index, x); }
  Value<T> atomic_max(Int index, Value<T> x) const { return atomic("maximum", index, x); }
  Value<T> atomic_and(Int index, Value<T> x) const { return atomic("bitwise_and", index, x); }
  Value<T> atomic_or(Int index, Value<T> x) const { return atomic("bitwise_or", index, x); }
  Value<T> atomic_xor(Int index, Value<T> x) const { return atomic("bitwise_xor", index, x); }

  Value<T> atomic_add(const LongTerm auto& index, Value<T> x) const { return atomic("add", index, x); }
  Value<T> atomic_min(const LongTerm auto& index, Value<T> x) const { return atomic("minimum", index, x); }
  Value<T> atomic_max(const LongTerm auto& index, Value<T> x) const { return atomic("maximum", index, x); }
  Value<T> atomic_and(const LongTerm auto& index, Value<T> x) const {
    return atomic("bitwise_and", index, x);
  }
  Value<T> atomic_or(const LongTerm auto& index, Value<T> x) const { return atomic("bitwise_or", index, x); }
  Value<T> atomic_xor(const LongTerm auto& index, Value<T> x) const {
    return atomic("bitwise_xor", index, x);
  }

 protected:
  Writable(recording::Role role, int size) : Readable<T>(role, size) {}

 private:
  Value<T> atomic(std::string_view operation, const Typed auto& index, Value<T> x) const {
    static_assert(
        std::same_as<T, std::int32_t> || std::same_as<T, std::uint32_t>,
        "atomics work on int32_t and uint32_t: a float sum would depend on the order of the threads");
    return Value<T>(recording::atomic(operation, this->handle_, index.get().handle(), x.handle()));
  }
};

namespace recording {
/// Marks the construction of a parameter of a kernel's body, which only Kernel does.
struct AsParameter {};
}  // namespace recording

/// A parameter: an array that the caller passes.
template <class T>
struct In : Readable<T> {
  explicit In(recording::AsParameter /*tag*/) : Readable<T>(recording::Role::Input, 0) {}
};

/// A parameter: an array that the call returns. The kernel must write every element.
template <class T>
struct Out : Writable<T> {
  explicit Out(recording::AsParameter /*tag*/) : Writable<T>(recording::Role::Output, 0) {}
};

/// An Out that starts as zeros.
template <class T>
struct Zeroed : Writable<T> {
  explicit Zeroed(recording::AsParameter /*tag*/) : Writable<T>(recording::Role::ZeroedOutput, 0) {}
};

/// A parameter: an array that the caller passes, and that the call returns as the kernel leaves it. It is
/// updated in place if a compiled function made it or was donated it, and needs it no more; otherwise a copy
/// is.
template <class T>
struct InOut : Writable<T> {
  explicit InOut(recording::AsParameter /*tag*/) : Writable<T>(recording::Role::Updated, 0) {}
};

/// An array that the threads of a group share. It starts with unspecified contents.
template <class T>
struct Shared : Writable<T> {
  explicit Shared(int size) : Writable<T>(recording::Role::Shared, size) {}
};

/// An array of each thread's own, for indices that are known only when the kernel runs.
template <class T>
struct Local : Writable<T> {
  explicit Local(int size) : Writable<T>(recording::Role::Local, size) {}
};

}  // namespace samebits::lang
