// Reports a task's stack overflow as one, before the process dies of its SIGSEGV.
#pragma once

#include <cstddef>

namespace tenon::base {

/// The inaccessible addresses below a fiber's stack. A frame that is smaller cannot skip them. Stacks are then also far
/// enough apart for valgrind to take a switch for one without being told.
inline constexpr std::size_t stack_guard_size = std::size_t{2} << 20;

/// Asks for the report. It needs a handler for SIGSEGV, which the next thread that begins to run tasks installs, unless
/// the process has one. That handler only adds a message to the signal's default action.
void report_stack_overflows() noexcept;

/// Call it on a thread's own stack, before the thread runs a task. The first call on each thread records that stack's
/// bounds in `this_thread`. If overflows are reported, it also gives the thread a signal stack, unless it has one.
void watch_own_stack() noexcept;

}  // namespace tenon::base
