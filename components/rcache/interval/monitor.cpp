#include "components/rcache/interval/monitor.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::interval {
namespace {

/// The addresses in a line of /proc/self/maps, if that mapping is private and anonymous. proc(5) has the format.
std::optional<Range> private_anonymous_range(const std::string& line) {
    Range range{};
    const char* const last = line.data() + line.size();
    const char* const dash = std::from_chars(line.data(), last, range.begin, 16).ptr;
    if (dash == last) return std::nullopt;
    const std::string_view rest(std::from_chars(dash + 1, last, range.end, 16).ptr, last);
    const std::size_t colon = rest.find(':');  // of the device, which the inode follows
    if (colon == std::string_view::npos || rest.at(4) != 'p') return std::nullopt;
    const bool has_no_file = rest.substr(colon - 3).starts_with(" 00:00 0 ");
    return has_no_file || rest.ends_with(" /anon_hugepage (deleted)") ? std::optional(range) : std::nullopt;
}

/// The longest run of adjacent private anonymous mappings that holds all the pages. Empty if there is none.
std::vector<Range> run_around(Range pages) {
    std::ifstream maps("/proc/self/maps");
    std::vector<Range> run;
    for (std::string line; std::getline(maps, line);) {
        std::uintptr_t begin = 0;
        std::from_chars(line.data(), line.data() + line.size(), begin, 16);
        const std::optional<Range> mapping = private_anonymous_range(line);
        if (!mapping || run.empty() || run.back().end != begin) {
            if (begin > pages.begin) break;
            run.clear();
        }
        if (mapping) run.push_back(*mapping);
    }
    if (!run.empty() && !Range{run.front().begin, run.back().end}.contains(pages)) run.clear();
    return run;
}

}  // namespace

// The kernel does not merge a mapping that is watched with one that is not, and mremap resizes only within one mapping.
// So it watches whole mappings, and with them the adjacent ones, which an mprotect could merge with them later.
bool Monitor::watch(Range range) {
    const Range pages{utils::round_down(range.begin, utils::page_size()),
                      utils::round_up(range.end, utils::page_size())};
    if (const auto after = runs_.upper_bound(pages.begin);
        after != runs_.begin() && std::prev(after)->second >= pages.end && events_->watch(pages))
        return true;

    const std::vector<Range> run = run_around(pages);
    if (run.empty()) return false;
    auto first = std::ranges::find_if(run, [&](Range one) { return one.end > pages.begin; });
    auto last = std::ranges::find_if(run, [&](Range one) { return one.end >= pages.end; });
    if (!events_->watch({first->begin, last->end})) return false;
    while (first != run.begin() && events_->watch(*std::prev(first))) --first;
    while (std::next(last) != run.end() && events_->watch(*std::next(last))) ++last;

    // Another thread may have unmapped part of the run before it was watched.
    const std::vector<Range> left = run_around(pages);
    if (left.empty()) return false;
    const Range watched{std::max(first->begin, left.front().begin), std::min(last->end, left.back().end)};
    forget_runs_in(watched);
    runs_.emplace(watched.begin, watched.end);
    return true;
}

void Monitor::forget_runs_in(Range range) {
    auto first = runs_.upper_bound(range.begin);
    if (first != runs_.begin() && std::prev(first)->second > range.begin) --first;
    runs_.erase(first, runs_.lower_bound(range.end));
}

// Before Linux 5.12 a child of fork() shares even pinned pages, so that the parent's next write gives it new ones.
void Monitor::collect(const std::function<void(Range)>& forget) {
    const std::uint64_t forks = Events::forks();
    if (forks != forks_) forget(Events::everything.range);
    const std::uint64_t reads = events_->reads_begun();
    for (const std::uint64_t count = events_->count_after(reads); next_event_ < count;) {
        const std::optional<Events::Event> event = events_->at(next_event_);
        const auto [range, is_unmapped] = event.value_or(Events::everything);
        forget(range);
        if (is_unmapped) forget_runs_in(range);
        next_event_ = event ? next_event_ + 1 : count;
    }
    forks_ = forks;
    collected_ = reads;
}

}  // namespace tenon::interval
