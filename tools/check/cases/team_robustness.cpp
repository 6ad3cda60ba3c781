#include "tools/check/cases/team_robustness.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <filesystem>
#include <set>

// A sanitizer has an allocator of its own, which mallinfo2 does not see.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace tenon::check {
namespace {

std::ptrdiff_t heap_in_use() {
    if (&__sanitizer_get_current_allocated_bytes != nullptr)
        return static_cast<std::ptrdiff_t>(__sanitizer_get_current_allocated_bytes());
    const struct mallinfo2 heap = ::mallinfo2();
    return static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd);
}

std::ptrdiff_t entries_in(const char* folder) {
    std::error_code ignored;
    return std::distance(std::filesystem::directory_iterator(folder, ignored), {});
}

}  // namespace

// A cache or a pool that has a bound stops growing, and so does the allocator's own.
void require_no_growth(const Scope& scope, std::size_t least_bytes, const std::string& what,
                       const std::function<void()>& work) {
    using Amounts = std::array<std::ptrdiff_t, 3>;
    constexpr std::array units = {"bytes of the heap", "file descriptors", "threads"};
    const auto measure = [] {
        return Amounts{heap_in_use(), entries_in("/proc/self/fd"), entries_in("/proc/self/task")};
    };
    const Amounts least = {static_cast<std::ptrdiff_t>(least_bytes), 1, 1};
    work();
    Amounts before = measure();
    if (before.front() == 0) scope.not_covered("leaks of memory, because this allocator gives no figures");
    Amounts growth = {PTRDIFF_MAX, PTRDIFF_MAX, PTRDIFF_MAX};
    std::size_t growing = 0;
    for (int run = 0; run < 12; ++run) {
        work();
        const Amounts after = measure();
        growing = growth.size();
        for (std::size_t kind = growth.size(); kind-- > 0;) {
            growth.at(kind) = std::min(growth.at(kind), after.at(kind) - before.at(kind));
            if (growth.at(kind) >= least.at(kind)) growing = kind;
        }
        if (growing == growth.size()) return;
        before = after;
    }
    throw Error(
        fmt::format("each run of {} has left at least {} more {} in use", what, growth.at(growing), units.at(growing)));
}

void require_no_leak(const SimulatedTeam& team, std::size_t buffers, const std::function<void(Simulator&)>& use) {
    constexpr int teams = 8;
    constexpr std::size_t smallest_allocation = 16;
    const std::string what = fmt::format("{} teams that are created, used and destroyed", teams);
    team.trying(what);
    require_no_growth(team.standalone.scope, smallest_allocation * teams * static_cast<std::size_t>(team.size()), what,
                      [&] {
                          for (int made = 0; made < teams; ++made) {
                              Simulator simulator = team.simulator(buffers);
                              if (made != 0) use(simulator);  // `destroy` may come before any call
                          }
                      });
}

void require_errors_passed_on(const SimulatedTeam& team, std::size_t buffers, const std::string& what,
                              const std::function<void(Simulator&)>& use) {
    if (team.standalone.component.host().validates()) throw Skipped("mca_validate uses the services too");
    for (const int rank : std::set{0, team.size() / 2, team.size() - 1}) {
        team.trying(fmt::format("{}, with services that fail on rank {}", what, rank));
        for (const std::string_view service : {"signal", "send", "receive", "test", "allocate", "combine"}) {
            for (int number = 1; number <= team.standalone.scope.by_depth(1, 8, 100); ++number) {
                Simulator simulator = team.simulator(buffers);
                Simulator::Rank& failing = simulator.rank_at(rank);
                failing.failure = {service, number};
                bool has_done_without = false;
                try {
                    use(simulator);
                    has_done_without = service == "allocate";
                } catch (const Error&) {
                    if (failing.failure.countdown != 0) throw;
                }
                if (failing.failure.countdown != 0) break;
                if (!failing.has_returned_error && !has_done_without)
                    throw Error(fmt::format("{}: on rank {}, `{}` has returned an error, and the component has not",
                                            what, rank, service));
                simulator.cancel();
            }
        }
    }
}

}  // namespace tenon::check
