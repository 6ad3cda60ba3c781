// What the cases of schedulers, rcaches and pacers share. They call a component's table with no runtime in between.
#pragma once

#include "framework/selection.hpp"
#include "framework/stack.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/simulator/cluster.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <thread>

namespace tenon::check::bare {

using Clock = std::chrono::steady_clock;

/// Like `require`, but it formats the message only on failure.
template <class... Arguments>
void expect(bool holds, fmt::format_string<const Arguments&...> fault, const Arguments&... arguments) {
    if (!holds) [[unlikely]]
        give_up(fmt::format(fault, arguments...));
}

/// Fails the case unless the status is TENON_OK or `other`. Returns whether it is TENON_OK.
inline bool is_ok(tenon_status status, const char* entry, tenon_status other = TENON_OK) {
    if (status != TENON_OK && status != other) [[unlikely]] {
        give_up(fmt::format("{} returned the status {}{}", entry, status,
                            framework::has_reason() ? ": " + framework::take_reason() : ""));
    }
    return status == TENON_OK;
}

inline void spin_for(Clock::duration time) {
    for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;) continue;
}

/// Polls until the condition holds, or for `wait_limit`. Time in which this thread has not run hardly counts.
template <class Condition>
bool comes_true(Condition holds) {
    using namespace std::chrono_literals;
    Clock::duration waited{};
    for (Clock::time_point last = Clock::now(); waited < wait_limit;) {
        if (holds()) return true;
        if (waited > 30us) std::this_thread::sleep_for(std::min<Clock::duration>(waited / 4, 1ms));
        const Clock::time_point now = Clock::now();
        waited += std::min<Clock::duration>(now - std::exchange(last, now), 10ms);
    }
    return holds();
}

/// How often this thread has gone to sleep. A busy machine does not raise the count.
inline long times_asleep() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw - usage.ru_majflt;
}

/// The time for a step that repeats until it is spent. A slow component or machine then gets fewer rounds.
class TimeBudget {
public:
    /// That is the time at the usual depth.
    TimeBudget(const Scope& scope, std::chrono::milliseconds time)
        : end_(Clock::now() + scope.by_depth(time / 100, time, time * 4)) {}

    [[nodiscard]] bool is_spent() const { return Clock::now() > end_; }

private:
    Clock::time_point end_;
};

/// Calls `body(index)` on that many new threads, and waits for them.
inline void on_new_threads(int count, const std::function<void(int)>& body) {
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(count));
    for (int thread = 0; thread < count; ++thread) threads.emplace_back(body, thread);
}

/// Returns what `fill` writes into zeroed counters of that `struct_size`, and checks that it writes nothing beyond.
template <class Counters, class Fill>
Counters read_counters(std::size_t size, const Fill& fill) {
    constexpr unsigned char guard = 0xa5;
    std::array<Counters, 3> room{};
    const std::span beyond = std::span(reinterpret_cast<unsigned char*>(room.data()), sizeof room).subspan(size);
    std::ranges::fill(beyond, guard);
    room[0].struct_size = static_cast<std::uint32_t>(size);
    fill(room.data());
    expect(std::ranges::all_of(beyond, [](unsigned char byte) { return byte == guard; }),
           "counters wrote beyond a struct_size of {}", size);
    return room[0];
}

/// A copy of a component's host table, in which `Owner` replaces some services.
template <class Owner>
struct HostCopy : tenon_host {
    static const HostCopy& of(const tenon_host* host) { return *static_cast<const HostCopy*>(host); }

    Owner* owner;
    const tenon_host* original;
};

/// An object of the component under test. If that is a wrapper, it stands on an object of the next candidate.
template <class Table>
class BareObject {
public:
    using Create = std::function<tenon_status(const Table&, const tenon_host*, void**)>;

    /// Throws Skipped if the component declines.
    BareObject(Standalone& standalone, const framework::Selection::Query& query, const Create& create)
        : tested_(standalone.component) {
        const auto stack_on = [&](framework::Component& bottom) {
            bottom_ = &bottom;
            return std::make_unique<Stack>(bottom, create);
        };
        try {
            query(tested_);
            if (tested_.wraps()) {
                stack_ = framework::Selection(standalone.configuration, tested_.framework(), "the check", query)
                             .choose_first(stack_on);
                stack_->wrap(tested_, create);
            } else {
                stack_ = stack_on(tested_);
            }
        } catch (const framework::Declined& declined) {
            throw Skipped(declined.what());
        }
    }

    template <class Function, class... Arguments>
    auto call(Function Table::* entry, Arguments... arguments) const {
        return stack_->call(entry, arguments...);
    }

    /// The component under test, or the one that it wraps. The host goes by this one's optional entries.
    [[nodiscard]] const framework::Component& bottom() const { return *bottom_; }
    [[nodiscard]] bool has(const char* entry) const { return bottom_->table().has(entry); }

private:
    using Stack = framework::Stack<Table, &Table::destroy>;

    framework::Component& tested_;
    framework::Component* bottom_ = nullptr;
    std::unique_ptr<Stack> stack_;
};

/// Runs a case that makes BareObjects, which need a job.
template <void (*body)(Standalone&)>
void in_simulated_job(Standalone& standalone) {
    const SimulatedJob job(standalone.configuration, {});
    body(standalone);
}

}  // namespace tenon::check::bare
