#pragma once

#include "utils/pages.hpp"
#include "utils/spin_lock.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon::base {

class Fiber;

/// Makes fibers, up to a limit, and keeps some that are free, since making one takes some microseconds. Any thread may
/// call it.
///
/// The tasks that hold all fibers may be waiting for RPCs that need one too. So there is a reserve beyond the limit. A
/// task gets a fiber from it only if it is deeper than all that have one, so the deepest task of the job can always
/// begin.
class FiberPool {
public:
    FiberPool(std::size_t stack_size, std::size_t limit, int workers);
    FiberPool(const FiberPool&) = delete;
    FiberPool& operator=(const FiberPool&) = delete;

    /// All fibers must have been given back.
    ~FiberPool();

    /// Returns null if there is none for a task of that depth.
    Fiber* take(std::uint32_t depth) noexcept;
    [[nodiscard]] std::uint32_t least_depth_for_reserve() const noexcept;
    void give_back(Fiber& fiber) noexcept;

    /// Counts the tasks that wait because `take` has returned null.
    void count_starved(int change) noexcept { starved_ += change; }

    /// Says why tasks have no stack, and what to do about it. Empty if no task waits for one.
    [[nodiscard]] std::string shortage() const;

private:
    /// A worker's last fiber, which it takes again without the lock, and finds in its cache.
    struct alignas(utils::false_sharing_size) Spare {
        std::atomic<Fiber*> fiber = nullptr;
    };

    std::atomic<Fiber*>& own_spare() noexcept;
    Fiber* take_reserved(std::uint32_t depth) noexcept;
    Fiber* make() noexcept;

    const std::size_t stack_size_;
    std::vector<Spare> spares_;
    std::atomic<int> starved_ = 0;
    std::atomic<unsigned> made_ = 0;

    mutable utils::SpinLock lock_;  // guards the members below; no other lock is taken under it
    std::size_t count_ = 0;         // the fibers that exist, or are being made, apart from the reserve
    std::size_t limit_;
    bool is_limited_by_system_ = false;  // and not by task_stack_limit
    std::vector<Fiber*> free_;
    std::vector<std::uint32_t> reserved_;  // the depths of the tasks in the reserve, in rising order
    std::vector<Fiber*> free_of_reserve_;
};

}  // namespace tenon::base
