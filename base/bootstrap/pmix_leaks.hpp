#pragma once

namespace tenon::base {

/// The name of the thread that calls PMIx_Init. PMIx's own thread inherits it.
inline constexpr const char* pmix_thread_name = "tenon-pmix";

/// PMIx leaks a few records, which would fail any program that runs under a leak checker. This has LeakSanitizer ignore
/// what PMIx's threads allocate, and valgrind what its library does. Call it on the thread of that name, before
/// PMIx_Init.
void hide_pmix_leaks();

}  // namespace tenon::base
