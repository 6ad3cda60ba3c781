// The conformance cases of a transport, through the API. Each is collective, and returns what has gone wrong on this
// rank, or nothing.
#pragma once

#include <tenon/runtime.hpp>

#include <string>

namespace tenon::check {

/// A rank that makes no call of Tenon's still serves puts, gets and atomics.
std::string check_busy_target(Runtime& runtime);

/// What follows a fence finds the data there.
std::string check_fences(Runtime& runtime);

/// A flush covers the puts of another thread, and a third rank sees them.
std::string check_flush_of_another_thread(Runtime& runtime);

/// Puts, gets and atomics of one thread match a model.
std::string check_random_accesses(Runtime& runtime);

/// A counter that all add to at once, its owner too, ends exact.
std::string check_shared_counter(Runtime& runtime);

/// A large buffer travels in every way that registers it, six times, and is mapped anew before every other.
std::string check_memory_that_is_mapped_anew(const Team& team);

}  // namespace tenon::check
