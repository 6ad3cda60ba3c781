#include "base/fibers/wait_table.hpp"

#include "base/fibers/carrier.hpp"
#include "base/fibers/listed_wait.hpp"
#include "base/p2p/tag_request.hpp"
#include "base/progress/engine.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <boost/intrusive/list.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <vector>

namespace tenon::base {

/// Two hash tables of the listed waits: by key, and by the stack that waits.
class WaitTable {
public:
    /// It is never destroyed, because a Runtime may have static storage. It is not allocated, because its first use may
    /// be in a rank that fails for lack of memory.
    static WaitTable& instance() {
        alignas(WaitTable) static std::array<std::byte, sizeof(WaitTable)> storage;
        static auto* const table = new (storage.data()) WaitTable;
        return *table;
    }

    void add(ListedWait& wait) {
        const std::scoped_lock lock(lock_);
        if (wait.what_.key != nullptr) {
            if (wait.done_()) return;
            if (wait.what_.owner != nullptr && may_close_cycle(wait)) check_for_cycle(wait);
            by_key_[bucket_of(wait.what_.key)].push_back(wait);
        }
        by_stack_[bucket_of(wait.stack_)].push_back(wait);
        wait.is_listed_ = true;
        ++size_;
        for_mutexes_ += wait.what_.activity == Activity::mutex ? 1 : 0;
    }

    void remove(ListedWait& wait) noexcept {
        const std::scoped_lock lock(lock_);
        wait.by_key_.unlink();
        wait.by_stack_.unlink();
        --size_;
        for_mutexes_ -= wait.what_.activity == Activity::mutex ? 1 : 0;
    }

    void wake_for(const void* key) noexcept {
        const std::scoped_lock lock(lock_);
        for (ListedWait& wait : by_key_[bucket_of(key)]) {
            if (wait.what_.key == key) wake(wait);
        }
    }

    void wake_in(const Engine& engine) noexcept {
        for_each_in(engine, [](ListedWait& wait) {
            if (wait.what_.key != nullptr) wake(wait);
            return true;
        });
    }

    std::string describe_tasks(const Engine& engine) {
        std::map<std::string, int> counts;
        int others = 0;
        for_each_in(engine, [&](const ListedWait& wait) {
            if (wait.task_ == nullptr) return true;
            const std::string text = describe(wait.what_);
            ++(counts.size() < most_kinds || counts.contains(text) ? counts[text] : others);
            return true;
        });
        std::string text;
        for (const auto& [what, count] : counts)
            text += fmt::format("{}{} in {}", text.empty() ? "" : "; ", count, what);
        return others == 0 ? text : fmt::format("{}; {} in other waits", text, others);
    }

    bool has_task_that_awaits_event(const Engine& engine) {
        bool is_found = false;
        for_each_in(engine, [&](const ListedWait& wait) {
            is_found = wait.task_ != nullptr && wait.what_.owner == nullptr;
            return !is_found;
        });
        return is_found;
    }

private:
    static constexpr int bucket_bits = 11;
    static constexpr std::size_t most_kinds = 5;

    template <ListedWait::Hook ListedWait::* hook>
    using Buckets =
        std::array<boost::intrusive::list<ListedWait, boost::intrusive::member_hook<ListedWait, ListedWait::Hook, hook>,
                                          boost::intrusive::constant_time_size<false>>,
                   std::size_t{1} << bucket_bits>;

    static std::size_t bucket_of(const void* address) {
        return reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15U >> (64 - bucket_bits);
    }

    // The woken stack takes the lock before its wait ends, so its carrier and its engine are alive here.
    static void wake(ListedWait& wait) noexcept {
        if (wait.is_woken()) return;
        wait.is_woken_.store(true, std::memory_order_release);
        if (wait.carrier_ != nullptr) wait.carrier_->make_ready(*wait.fiber_);
        wait.engine_.wake();
    }

    /// Stops when `visit` returns false.
    template <class Visit>
    void for_each_in(const Engine& engine, Visit visit) {
        const std::scoped_lock lock(lock_);
        if (size_ == 0) return;
        for (auto& bucket : by_stack_) {
            for (ListedWait& wait : bucket) {
                if (&wait.engine_ == &engine && !visit(wait)) return;
            }
        }
    }

    // Searches backwards, among the stacks that wait for the caller, which are usually few. If it could only walk
    // forwards, each task that joins a long chain would walk all of it.
    [[nodiscard]] bool may_close_cycle(const ListedWait& last) const {
        std::array<const ListedWait*, 32> waiters{&last};
        std::size_t count = 1;
        const bool is_any_mutex_wanted = for_mutexes_ != 0 || last.what_.activity == Activity::mutex;
        const auto may_lead_to_last = [&](const auto* frame) {
            for (; frame != nullptr; frame = frame->outer) {
                if (frame->state == last.what_.key) return true;
                for (const ListedWait& wait : by_key_[bucket_of(frame->state)]) {
                    if (wait.what_.key != frame->state) continue;
                    if (count == waiters.size()) return true;
                    waiters[count++] = &wait;
                }
            }
            return false;
        };
        for (std::size_t next = 0; next < count; ++next) {
            const ListedWait& wait = *waiters[next];
            if ((wait.holds_mutex_ && is_any_mutex_wanted) || may_lead_to_last(wait.task_) ||
                may_lead_to_last(wait.followed_))
                return true;
        }
        return false;
    }

    // The stack that must go on before that wait can end, or null.
    static const void* blocker_of(const ListedWait& wait) {
        const void* const owner = wait.what_.owner->load(std::memory_order_acquire);
        return wait.is_woken() || wait.done_() ? nullptr : owner;
    }

    // A wait that must finish cannot throw. It wakes another of the cycle, which waits anew and finds the cycle itself.
    void check_for_cycle(const ListedWait& last) {
        ListedWait* victim = nullptr;
        std::size_t length = 1;
        for (const void* stack = blocker_of(last); stack != last.stack_; ++length) {
            auto& bucket = by_stack_[bucket_of(stack)];
            const auto next = std::ranges::find_if(
                bucket, [&](const ListedWait& wait) { return wait.stack_ == stack && wait.what_.owner != nullptr; });
            if (next == bucket.end() || length > size_) return;
            if (!next->what_.must_finish) victim = &*next;
            stack = blocker_of(*next);
        }
        if (last.what_.must_finish && victim != nullptr) return wake(*victim);
        throw UsageError(fmt::format("deadlock: {} would never return, because {}", describe(last.what_),
                                     length == 1 ? "what it waits for is waiting for the caller"
                                                 : fmt::format("{} tasks wait for each other in a cycle", length)));
    }

    utils::SpinLock lock_;  // guards the members below and the listed waits; a Carrier's lock is taken under it
    std::size_t size_ = 0;
    int for_mutexes_ = 0;
    Buckets<&ListedWait::by_key_> by_key_;
    Buckets<&ListedWait::by_stack_> by_stack_;
};

ListedWait::ListedWait(const Engine& engine, const Wait& what, Condition done, Carrier* carrier)
    : engine_(engine), what_(what), done_(done), carrier_(carrier) {
    WaitTable::instance().add(*this);
}

ListedWait::~ListedWait() {
    if (is_listed_) WaitTable::instance().remove(*this);
}

std::string describe(const Wait& what) {
    std::string name = name_of(what.activity);
    if (what.awaited != nullptr) return name + " of " + what.awaited;
    if (what.envelope == nullptr) return name;
    return name + (what.activity == Activity::send ? " to " : " from ") + describe(*what.envelope);
}

void wake_waits_for(const void* key) noexcept { WaitTable::instance().wake_for(key); }
void wake_waits_in(const Engine& engine) noexcept { WaitTable::instance().wake_in(engine); }
std::string describe_waiting_tasks(const Engine& engine) { return WaitTable::instance().describe_tasks(engine); }
bool has_task_that_awaits_event(const Engine& engine) {
    return WaitTable::instance().has_task_that_awaits_event(engine);
}

}  // namespace tenon::base
