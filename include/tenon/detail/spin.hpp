#pragma once

namespace tenon::detail {

/// Call this between two reads in a loop that spins on a word that another CPU is about to write. Without it, an x86
/// CPU runs many reads speculatively, and must undo them all when the word changes. A `pause` would prevent that too,
/// but takes as long as the write does.
inline void speculation_barrier() noexcept {
#ifdef __SSE2__
    __builtin_ia32_lfence();
#endif
}

}  // namespace tenon::detail
