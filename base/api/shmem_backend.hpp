#pragma once

#include <tenon/team.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace tenon::detail {

/// The private interface that the OpenSHMEM library needs in addition to the public API. This header is not installed,
/// and carries no promise of compatibility. In every call, `world` must be the world team.
class TENON_API ShmemBackend {
public:
    [[nodiscard]] static std::span<std::byte> heap(const Team& world);

    /// The address of each rank's heap in this process, indexed by rank. An entry is null until that heap is mapped.
    [[nodiscard]] static const std::atomic<std::byte*>* heaps(const Team& world);

    /// Connects to `rank` if necessary, and returns the address of its heap. Returns null if that heap cannot be
    /// mapped.
    static std::byte* map(const Team& world, int rank);

    /// As Runtime::flush and Runtime::fence, for the operations of one context.
    static void flush(const Team& world, RmaContext context);
    static void flush(const Team& world, RmaContext context, int rank);
    static void fence(const Team& world, RmaContext context);

    /// See RemoteMemory's functions of these names.
    [[nodiscard]] static bool polls_in_own_reads(const Team& world);
    static void note_own_read(const Team& world, const void* address, std::size_t size);

    /// Collective. If memory runs out, all ranks throw OutOfMemory.
    [[nodiscard]] static Region allocate(const Team& world, std::size_t size, std::size_t alignment);

    /// Copies the start of one of this rank's regions into a new one. Pages that were untouched stay so in both.
    static void copy(const Team& world, std::byte* target, std::span<const std::byte> source);

    /// Collective. Returns a symmetric region whose pages on each rank are those of that rank's `file`. Returns
    /// nothing, on all ranks, if some peer cannot be given access to these pages. The region must outlive the Runtime,
    /// because freeing it would discard the contents of the file.
    [[nodiscard]] static std::optional<Region> adopt(const Team& world, int file, std::size_t size);

    /// Creates a team of these world `ranks`. The call is collective over those ranks only. `share_first` must act as a
    /// barrier among them, and return the value that the first of them passed to it.
    [[nodiscard]] static Team form_team(const Team& world, std::vector<int> ranks,
                                        const std::function<std::uint64_t(std::uint64_t)>& share_first);

    /// Ends all ranks without a message. The job exits with `status`, which may be 0.
    [[noreturn]] static void end_job(const Team& world, int status) noexcept;
};

}  // namespace tenon::detail
