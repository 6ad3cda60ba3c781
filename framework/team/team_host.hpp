#pragma once

#include "utils/bytes.hpp"

#include <tenon/mca/team.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::framework {

class Component;
class RecorderPool;

/// The services that one rank of a team, real or simulated, provides to the team's components. team.h has the
/// contracts. Ranks are team ranks, and have been checked. Offsets count from the start of a rank's memory. Failures
/// are thrown as exceptions.
class TeamHost {
public:
    [[nodiscard]] virtual int job_rank_of(int rank) const noexcept = 0;

    virtual void signal(int rank, std::size_t offset, std::uint64_t value) = 0;

    /// `user` is the component that is blamed if the transfer has no match.
    virtual tenon_ticket send(int rank, utils::Bytes data, const Component& user) = 0;
    virtual tenon_ticket receive(int rank, std::span<std::byte> data, const Component& user) = 0;
    virtual bool test(tenon_ticket ticket) = 0;

    /// Empty if that rank's memory is not mapped in this process.
    virtual std::span<std::byte> memory_of(int rank) = 0;
    virtual std::byte* allocate(std::size_t size) = 0;

    /// Wakes those ranks, or all if `ranks` is empty. This rank may be among them.
    virtual void wake(std::span<const int> ranks) noexcept = 0;

protected:
    ~TeamHost() = default;
};

/// The ranks that a component runs on, and this rank's number among them. They are the whole team, or a subset for a
/// composite's child.
struct TeamBinding {
    TeamHost& host;
    std::size_t area;  ///< the offset of the team's area
    tenon_team_shape shape;
    int rank;
    std::span<const int> members = {};     ///< as ranks of the team; empty for all of them
    RecorderPool* recorders = nullptr;     ///< null unless the calls are recorded, which a child's never are
    bool* is_next_asynchronous = nullptr;  ///< with `recorders`; the call that starts next clears it
};

}  // namespace tenon::framework
