// Conformance checks of a transport, through the API. Each is collective, and returns this rank's error message, or an
// empty string.
#pragma once

#include <tenon/runtime.hpp>

#include <string>

namespace tenon::check {

/// A rank that makes no call of Tenon's still serves puts, gets and atomics.
std::string check_busy_target(Runtime& runtime);

/// A put or a message that follows a fence arrives after the puts that precede it.
std::string check_fences(Runtime& runtime);

/// A flush covers the puts of another thread, and a third rank sees them.
std::string check_flush_of_another_thread(Runtime& runtime);

/// Random puts, gets and atomics from one thread give the same results as on a local copy.
std::string check_random_accesses(Runtime& runtime);

/// A counter that all ranks add to concurrently, including its owner, loses no update.
std::string check_shared_counter(Runtime& runtime);

/// Detects stale registrations. A large buffer is the source of a put and of an alltoall in six rounds, and gets new
/// pages at the same address before every second round.
std::string check_memory_that_is_mapped_anew(const Team& team);

}  // namespace tenon::check
