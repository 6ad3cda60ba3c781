#include "base/fibers/fiber_pool.hpp"

#include "base/fibers/fiber.hpp"
#include "base/fibers/stack_guard.hpp"
#include "utils/system_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <new>

namespace tenon::base {
namespace {

// A free stack keeps the pages that its tasks have touched.
constexpr std::size_t most_free = 256;

// The reserve is a sixth of the limit, and at least this.
constexpr std::size_t least_reserve = 8;

}  // namespace

FiberPool::FiberPool(std::size_t stack_size, std::size_t limit, int workers)
    : stack_size_(utils::round_up(stack_size, utils::page_size())),
      spares_(static_cast<std::size_t>(workers)),
      limit_(limit) {
    free_.reserve(most_free);
    // Stacks take at most half of what the process may map, so that the program can still allocate.
    const rlim_t room = std::min(utils::ulimits::address_space.value(), utils::ulimits::data.value());
    if (const std::size_t fitting = room / 2 / (stack_guard_size + stack_size_); fitting < limit_) {
        limit_ = std::max<std::size_t>(fitting, 1);
        is_limited_by_system_ = true;
    }
}

FiberPool::~FiberPool() {
    for (const Spare& spare : spares_) delete spare.fiber.load();
    for (const Fiber* fiber : free_) delete fiber;
    for (const Fiber* fiber : free_of_reserve_) delete fiber;
}

std::atomic<Fiber*>& FiberPool::own_spare() noexcept {
    const auto worker = static_cast<std::size_t>(this_thread.worker);
    return spares_[worker < spares_.size() ? worker : 0].fiber;  // it may be a worker of another Runtime
}

Fiber* FiberPool::take(std::uint32_t depth) noexcept {
    if (Fiber* const spare = own_spare().exchange(nullptr, std::memory_order_acquire)) [[likely]]
        return spare;
    std::unique_lock lock(lock_);
    if (!free_.empty()) {
        Fiber* const fiber = free_.back();
        free_.pop_back();
        return fiber;
    }
    if (count_ < limit_) {
        ++count_;
        lock.unlock();
        if (Fiber* const fiber = make()) return fiber;
        lock.lock();
        limit_ = std::max<std::size_t>(--count_, 1);
        is_limited_by_system_ = true;
    }
    for (Spare& spare : spares_) {
        if (Fiber* const fiber = spare.fiber.exchange(nullptr, std::memory_order_acquire)) return fiber;
    }
    lock.unlock();
    return take_reserved(depth);
}

// A task of depth 1 comes from the program's own code, so no task waits for it as for its child.
std::uint32_t FiberPool::least_depth_for_reserve() const noexcept {
    const std::scoped_lock lock(lock_);
    return (reserved_.empty() ? 1 : reserved_.back()) + 1;
}

Fiber* FiberPool::take_reserved(std::uint32_t depth) noexcept {
    const std::scoped_lock lock(lock_);
    if (depth <= (reserved_.empty() ? 1 : reserved_.back()) || reserved_.size() >= std::max(limit_ / 6, least_reserve))
        return nullptr;
    Fiber* const fiber = free_of_reserve_.empty() ? make() : free_of_reserve_.back();
    if (fiber == nullptr) return nullptr;
    if (!free_of_reserve_.empty()) free_of_reserve_.pop_back();
    reserved_.push_back(depth);
    fiber->reserved_for = depth;
    return fiber;
}

Fiber* FiberPool::make() noexcept {
    utils::Mapping memory(stack_guard_size + stack_size_, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK);
    if (!memory || ::mprotect(memory.data(), stack_guard_size, PROT_NONE) != 0) return nullptr;
    ::madvise(memory.data(), memory.size(), MADV_NOHUGEPAGE);  // the first touch would take a whole huge page
    return new (std::nothrow) Fiber(std::move(memory), static_cast<int>(made_++ % (1U << 30)));
}

void FiberPool::give_back(Fiber& fiber) noexcept {
    if (fiber.reserved_for != 0) [[unlikely]] {
        std::unique_lock lock(lock_);
        std::erase(reserved_, fiber.reserved_for);
        if (free_of_reserve_.size() < most_free) return free_of_reserve_.push_back(&fiber);
        lock.unlock();
        return delete &fiber;
    }
    Fiber* const older = own_spare().exchange(&fiber, std::memory_order_acq_rel);
    if (older == nullptr) [[likely]]
        return;
    std::unique_lock lock(lock_);
    if (free_.size() < most_free) return free_.push_back(older);
    --count_;
    lock.unlock();
    delete older;
}

std::string FiberPool::shortage() const {
    if (starved_ == 0) return "";
    std::unique_lock lock(lock_);
    const std::string text = fmt::format("it is out of stacks: {} tasks are blocked, and no other can begin. ", count_);
    if (!is_limited_by_system_) return text + "Raise task_stack_limit";
    lock.unlock();
    // Idle ranks poll this, and counting the mappings is slow. It is never destroyed, as a Runtime may be static.
    static const auto* const limits = new std::string(utils::memory_limits());
    return text + utils::with_limits("Lower task_stack_size, or let the process map more", *limits);
}

}  // namespace tenon::base
