#include "components/rcache/interval/monitor.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::interval {
namespace {

constexpr std::size_t most_known_files = 1024;

struct MapsLine {
    Range range{};
    bool is_private_anonymous = false;
};

/// proc(5) has the format of /proc/self/maps.
MapsLine parse_maps_line(const std::string& line) {
    Range range{};
    const char* const last = line.data() + line.size();
    const char* const dash = std::from_chars(line.data(), last, range.begin, 16).ptr;
    if (dash == last) return {};
    const std::string_view rest(std::from_chars(dash + 1, last, range.end, 16).ptr, last);
    const std::size_t colon = rest.find(':');  // in the device field, which the inode follows
    if (colon == std::string_view::npos || rest.at(4) != 'p') return {range};
    return {range, rest.substr(colon - 3).starts_with(" 00:00 0 ") || rest.ends_with(" /anon_hugepage (deleted)")};
}

/// Returns the longest run of adjacent private anonymous mappings that contains all the pages, or nothing. If the pages
/// begin in a mapping of another kind, it stores that mapping in `other`.
std::vector<Range> run_around(Range pages, Range* other = nullptr) {
    std::ifstream maps("/proc/self/maps");
    std::vector<Range> run;
    for (std::string line; std::getline(maps, line);) {
        const auto [mapping, is_private_anonymous] = parse_maps_line(line);
        if (!is_private_anonymous || run.empty() || run.back().end != mapping.begin) {
            if (mapping.begin > pages.begin) break;
            run.clear();
        }
        if (is_private_anonymous) {
            run.push_back(mapping);
        } else if (other != nullptr && mapping.end > pages.begin) {
            *other = mapping;
        }
    }
    if (!run.empty() && !Range{run.front().begin, run.back().end}.contains(pages)) run.clear();
    return run;
}

}  // namespace

// Watching part of a mapping would split it, because the kernel does not merge watched and unwatched mappings. That
// would break the program's mremap, which resizes only within one mapping. So this watches whole mappings, and also the
// adjacent ones, which a later mprotect could merge with them.
bool Monitor::watch(Range range) {
    const Range pages{utils::round_down(range.begin, utils::page_size()),
                      utils::round_up(range.end, utils::page_size())};
    if (const auto after = runs_.upper_bound(pages.begin);
        after != runs_.begin() && std::prev(after)->second >= pages.end && events_->watch(pages))
        return true;

    if (is_in_known_file(pages.begin)) return false;
    Range file{};
    const std::vector<Range> run = run_around(pages, &file);
    if (files_.size() == most_known_files) files_.clear();
    if (file.end != 0) files_[file.begin] = file.end;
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

// Reading /proc/self/maps takes as long as a transfer, so refused mappings are remembered. One lstat confirms such a
// mapping, because /proc/self/map_files lists only mappings of files.
bool Monitor::is_in_known_file(std::uintptr_t address) {
    const auto after = files_.upper_bound(address);
    if (after == files_.begin() || std::prev(after)->second <= address) return false;
    const auto file = std::prev(after);
    std::array<char, 64> path{};
    std::snprintf(path.data(), path.size(), "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, file->first, file->second);
    if (struct stat link{}; ::lstat(path.data(), &link) == 0) return true;
    files_.erase(file);
    return false;
}

void Monitor::forget_runs_in(Range range) {
    auto first = runs_.upper_bound(range.begin);
    if (first != runs_.begin() && std::prev(first)->second > range.begin) --first;
    runs_.erase(first, runs_.lower_bound(range.end));
}

// A fork invalidates everything. Before Linux 5.12 the child shares even pinned pages, so the parent's next write moves
// the parent to new pages that its registrations do not cover.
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
