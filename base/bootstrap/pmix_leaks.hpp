#pragma once

namespace tenon::base {

/// The name of the thread that calls PMIx_Init. PMIx's own thread inherits it.
inline constexpr const char* pmix_thread_name = "tenon-pmix";

/// PMIx leaks a few records on its threads, which would fail any program that runs under LeakSanitizer. This has the
/// sanitizer ignore what those threads allocate. Call it on the thread of that name, before PMIx_Init.
void hide_pmix_leaks();

}  // namespace tenon::base
