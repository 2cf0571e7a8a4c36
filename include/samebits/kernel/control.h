#pragma once

#include "samebits/kernel/memory.h"

/// Control flow that runs on the device. Each body is called once, to record it. A plain C++ `if` or `for`
/// runs while the kernel is recorded, and so specialises or unrolls it.
namespace samebits::lang {

void if_(Value<bool> condition, const std::invocable auto& body) {
  recording::begin_if(condition.handle());
  body();
  recording::end();
}

void if_(Value<bool> condition, const std::invocable auto& body, const std::invocable auto& otherwise) {
  recording::begin_if(condition.handle());
  body();
  recording::begin_else();
  otherwise();
  recording::end();
}

/// Calls `body(i)` for i = begin, begin + step and so on, while i < end. The step is positive.
void for_(Int begin, Int end, Int step, const std::invocable<Int> auto& body) {
  body(Int(recording::begin_for(begin.handle(), end.handle(), step.handle())));
  recording::end();
}

void for_(Int begin, Int end, const std::invocable<Int> auto& body) { for_(begin, end, 1, body); }

/// The same with a Long for `i`, if `end` is one. So are `begin` and `step`, or plain numbers.
template <LongTerm End, class Body>
void for_(const Term auto& begin, const End& end, const Term auto& step, const Body& body) {
  const std::array bounds{Long(begin).handle(), Long(end).handle(), Long(step).handle()};
  body(Long(recording::begin_for(bounds[0], bounds[1], bounds[2])));
  recording::end();
}

template <LongTerm End, class Body>
void for_(const Term auto& begin, const End& end, const Body& body) {
  for_(begin, end, 1, body);
}

/// Leaves the innermost `for_` or `while_`.
inline void break_if(Value<bool> condition) { recording::break_if(condition.handle()); }

/// Repeats `body()` while `condition()` holds.
void while_(const std::invocable auto& condition, const std::invocable auto& body) {
  recording::begin_loop();
  break_if(!Value<bool>(condition()));
  body();
  recording::end();
}

}  // namespace samebits::lang
