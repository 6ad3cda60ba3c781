#pragma once

#include <tenon/detail/reducer.hpp>
#include <tenon/detail/region.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tenon::base {

class Job;
class TeamState;

/// A range of every rank's heap, at one offset.
struct Block {
    std::size_t offset = 0;
    std::size_t size = 0;
};

/// Collective. Finds an offset that is free on all ranks, and commits it. If any lacks the room, all throw OutOfMemory.
Block allocate_block(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment);

/// Never waits. The memory goes back once every rank has released it. `serial` is from TeamState::next_serial.
void release_block(Job& job, Block block, std::uint64_t serial);

/// The block behind a Symmetric<T>. It keeps the job's memory mapped, even after the Runtime has gone.
class Allocation {
public:
    Allocation(std::shared_ptr<Job> job, Block block, std::uint64_t serial)
        : job_(std::move(job)), block_(block), serial_(serial) {}
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation();

    [[nodiscard]] Job& job() const { return *job_; }

private:
    std::shared_ptr<Job> job_;
    Block block_;
    std::uint64_t serial_;
};

}  // namespace tenon::base
