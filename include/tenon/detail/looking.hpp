#pragma once

namespace tenon::detail {

/// Goes between two looks at a word that another CPU is about to write. Without it an x86 runs many looks ahead, and
/// must undo them all when the word changes. A pause would stop that too, but takes as long as the write.
inline void finish_look() noexcept {
#ifdef __SSE2__
    __builtin_ia32_lfence();
#endif
}

}  // namespace tenon::detail
