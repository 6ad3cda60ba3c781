// The cases that call a transport directly. Each is collective. On a fault it calls BareTransport::fail, unless it
// returns a string: that is this rank's error message, or empty.
#pragma once

#include "tools/check/transport/bare_transport.hpp"

#include <string>

namespace tenon::check::bare {

// messages.cpp
void check_traits(BareTransport& transport);
void check_messages(BareTransport& transport);
void check_back_pressure(BareTransport& transport);

// own_memory.cpp
void check_own_memory(BareTransport& transport);

// flushes.cpp
std::string check_flushes(BareTransport& transport);

// transfers.cpp
void check_transfers(BareTransport& transport);
void check_large_transfers(BareTransport& transport);
void check_local_buffers(BareTransport& transport);
void check_many_in_flight(BareTransport& transport);

// regions.cpp
void check_regions(BareTransport& transport);

// atomics.cpp
void check_atomics(BareTransport& transport);
void check_atomicity(BareTransport& transport);

// large_messages.cpp
void check_large_messages(BareTransport& transport);

// sleep.cpp
void check_sleep(BareTransport& transport);

// threads.cpp
void check_threads(BareTransport& transport);

// long_runs.cpp
void check_long_runs(BareTransport& transport);

// lifetime.cpp
void check_close(BareTransport& transport);
void check_halt(BareTransport& transport);

}  // namespace tenon::check::bare
