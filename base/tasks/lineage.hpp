// A task's lineage is a 64-bit word that encodes its ancestry, so that a wait can tell its task's descendants from
// other tasks. Each of the first eight generations adds one byte, starting at the most significant. These bytes are
// odd, so the number of trailing zeros gives the generation. Siblings that are spawned 128 apart get the same byte.
#pragma once

#include "base/progress/thread_state.hpp"

#include <tenon/mca/scheduler.h>

#include <bit>
#include <cstdint>

namespace tenon::base {

/// The depth of a task that the running one spawns.
inline std::uint32_t next_depth() noexcept { return this_thread.depth + (this_thread.depth == UINT32_MAX ? 0 : 1); }

/// The lineage of a task that the running one spawns.
inline std::uint64_t next_lineage() noexcept {
    const int room = std::countr_zero(this_thread.lineage);
    if (room == 0) return this_thread.lineage;
    const auto of_thread = static_cast<std::uint8_t>(reinterpret_cast<std::uintptr_t>(thread_identity()) >> 11);
    const auto own = static_cast<std::uint8_t>((2 * ++this_thread.spawns + 37 * of_thread) | 1);
    return this_thread.lineage | std::uint64_t{own} << (room - 8);
}

/// A filter that passes only the running task's descendants. Outside a task, it passes every task.
inline tenon_task_filter descendants_only() noexcept {
    const std::uint64_t lineage = this_thread.lineage;
    if (this_thread.depth == 0) return {};
    return {next_depth(), (~lineage + 1) | lineage, lineage};
}

}  // namespace tenon::base
