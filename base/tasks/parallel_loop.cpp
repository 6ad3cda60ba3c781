#include "base/tasks/parallel_loop.hpp"

#include "base/tasks/await_chain.hpp"
#include "base/tasks/task_pool.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/detail/task_state.hpp>

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mutex>
#include <vector>

namespace tenon::base {
namespace {

using Body = detail::FunctionRef<void(std::size_t, std::size_t)>;

struct Range {
    std::size_t from;
    std::size_t to;
};

/// The iterations that one thread has left. The owner takes shrinking pieces from the front, and other threads steal
/// from the back.
class alignas(utils::false_sharing_size) Share {
public:
    void assign(Range range) {
        const std::scoped_lock lock(lock_);
        from_ = range.from;
        left_.store(range.to - range.from, std::memory_order_relaxed);
    }

    Range take_front() {
        const std::scoped_lock lock(lock_);
        const std::size_t size = cut(4);
        from_ += size;
        return {from_ - size, from_};
    }

    Range take_back() {
        if (left_.load(std::memory_order_relaxed) == 0) return {};
        const std::scoped_lock lock(lock_);
        const std::size_t end = from_ + left_.load(std::memory_order_relaxed);
        return {end - cut(2), end};
    }

private:
    std::size_t cut(std::size_t divisor) {
        const std::size_t left = left_.load(std::memory_order_relaxed);
        const std::size_t size = left / divisor + (left % divisor == 0 ? 0 : 1);
        left_.store(left - size, std::memory_order_relaxed);
        return size;
    }

    utils::SpinLock lock_;  // guards `from_` and the writes to `left_`; no other lock is taken under it
    std::size_t from_ = 0;
    std::atomic<std::size_t> left_ = 0;
};

/// Affinity scheduling (Markatos and LeBlanc, 1994): each thread starts on an equal share, so an even loop costs no
/// traffic between CPUs, and one that is repeated finds its data in the same caches.
class alignas(utils::false_sharing_size) Loop {
public:
    Loop(std::size_t count, std::size_t threads, Body body, std::pmr::memory_resource& memory)
        : body_(body), shares_(threads, &memory) {
        const auto start_of = [&](std::size_t thread) {
            return thread * (count / threads) + std::min(thread, count % threads);
        };
        for (std::size_t thread = 0; thread < threads; ++thread)
            shares_[thread].assign({start_of(thread), start_of(thread + 1)});
    }

    void work(std::size_t thread) noexcept {
        try {
            while (!has_failed_.load(std::memory_order_relaxed)) {
                const Range piece = shares_[thread].take_front();
                if (piece.from != piece.to) {
                    body_(piece.from, piece.to);
                } else if (!refill(thread)) {
                    return;
                }
            }
        } catch (...) {
            if (has_failed_.exchange(true)) return detail::report_further_error(std::current_exception());
            error_ = std::current_exception();
        }
    }

    void rethrow_any_error() const {
        if (error_) std::rethrow_exception(error_);
    }

private:
    bool refill(std::size_t thread) {
        for (std::size_t step = 1; step < shares_.size(); ++step) {
            const Range taken = shares_[(thread + step) % shares_.size()].take_back();
            if (taken.from == taken.to) continue;
            shares_[thread].assign(taken);
            return true;
        }
        return false;
    }

    Body body_;
    std::pmr::vector<Share> shares_;
    std::atomic<bool> has_failed_ = false;
    std::exception_ptr error_;
};

// Waits for a helper task. The task uses the caller's stack frame, so this must not return before it has ended, even if
// the job fails.
void join(TaskPool& pool, detail::FutureState& helper) noexcept {
    try {
        // A helper that has begun is on its last piece, so spin briefly. A full wait might start a long task just
        // before the helper ends.
        if (!pool.try_run(helper) && pool.engine().may_spin()) {
            for (int spin = 0; spin < 128 && !helper.ready(); ++spin) utils::relax();
        }
        if (!helper.ready()) AwaitChain(pool, helper).follow(true);
    } catch (const std::exception&) {
        pool.try_drop(helper, std::current_exception());  // the caller has done its share
        while (!helper.ready()) pool.help_after_failure();
    }
}

}  // namespace

void run_parallel_loop(TaskPool& pool, std::size_t count, Body run) {
    pool.engine().require_may_block("parallel_for");
    const Trace::Span span(pool.engine().trace(), Trace::Category::task, "parallel_for");
    const auto threads = std::min(count, static_cast<std::size_t>(pool.workers()));
    if (threads == 1) return run(0, count);

    // A short loop would spend some percent of its time in the allocator.
    alignas(Share) std::array<std::byte, 8 * (sizeof(Share) + sizeof(detail::StateReference))> buffer;
    std::pmr::monotonic_buffer_resource memory(buffer.data(), buffer.size(), std::pmr::new_delete_resource());
    Loop loop(count, threads, run, memory);
    std::pmr::vector<detail::StateReference> helpers(&memory);
    helpers.reserve(threads - 1);
    {
        const utils::AtScopeExit joined([&] {
            for (const detail::StateReference& helper : helpers) join(pool, *helper);
        });
        for (std::size_t thread = 1; thread < threads; ++thread) {
            const auto work = [&loop, thread] { loop.work(thread); };
            detail::StateReference helper(new detail::TaskState<void, decltype(work)>(work));
            pool.submit(*helper);
            helpers.push_back(std::move(helper));
        }
        loop.work(0);
    }
    loop.rethrow_any_error();
}

}  // namespace tenon::base
