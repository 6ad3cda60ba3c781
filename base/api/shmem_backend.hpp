#pragma once

#include <tenon/team.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace tenon::detail {

/// What the OpenSHMEM library needs beyond the API. It is not installed, and not promised. `world` is the world team.
class TENON_API ShmemBackend {
public:
    [[nodiscard]] static std::span<std::byte> heap(const Team& world);

    /// Each rank's heap in this address space. It is null until that rank has been reached.
    [[nodiscard]] static const std::atomic<std::byte*>* heaps(const Team& world);

    /// Reaches the rank. Null if its heap cannot be mapped.
    static std::byte* map(const Team& world, int rank);

    /// Collective. Throws OutOfMemory on all ranks.
    [[nodiscard]] static Region allocate(const Team& world, std::size_t size, std::size_t alignment);

    /// Collective. A region whose pages are those of each rank's `file`, or nothing on all ranks if a peer cannot be
    /// given them. It must outlive the Runtime, since its release would empty the file.
    [[nodiscard]] static std::optional<Region> adopt(const Team& world, int file, std::size_t size);

    /// Collective among those `ranks` of the world alone. `share_first` returns the word of the first of them, once all
    /// have called it.
    [[nodiscard]] static Team form_team(const Team& world, std::vector<int> ranks,
                                        const std::function<std::uint64_t(std::uint64_t)>& share_first);

    [[noreturn]] static void end_job(const Team& world, int status) noexcept;
};

}  // namespace tenon::detail
