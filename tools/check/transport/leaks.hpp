#pragma once

#include "utils/pages.hpp"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace tenon::check::bare {

/// Tells a leak from pools and caches that fill: only a leak grows in each of several equal rounds of work.
class LeakDetector {
public:
    struct Resources {
        std::int64_t descriptors;
        std::int64_t threads;
        std::int64_t heap_bytes;
        std::int64_t mapped_bytes;
    };
    static constexpr std::int64_t ignored = INT64_MAX;
    static constexpr std::size_t fewest_rounds = 4;

    template <class Work>
    void watch(Work round) {
        const Resources before = in_use();
        round();
        rounds_.emplace_back(before, in_use());
    }

    /// Describes what has grown by `least` or more in every round. Returns an empty string if nothing
    /// has.
    [[nodiscard]] std::string leak(const Resources& least) const {
        constexpr std::array<std::pair<std::int64_t Resources::*, const char*>, 4> kinds = {
            {{&Resources::descriptors, " descriptors"},
             {&Resources::threads, " threads"},
             {&Resources::heap_bytes, " bytes of the heap"},
             {&Resources::mapped_bytes, " bytes of address space"}}};
        if (rounds_.size() < fewest_rounds) return {};
        for (const auto& [kind, name] : kinds) {
            std::int64_t growth = ignored;
            for (const auto& [before, after] : rounds_) growth = std::min(growth, after.*kind - before.*kind);
            if (growth >= least.*kind) return std::to_string(growth) + name;
        }
        return {};
    }

private:
    static std::int64_t entries_in(const char* folder) {
        std::error_code no_folder;
        return std::distance(std::filesystem::directory_iterator(folder, no_folder), {});
    }

    static Resources in_use() {
        std::int64_t pages = 0;
        std::ifstream("/proc/self/statm") >> pages;
        const struct mallinfo2 heap = ::mallinfo2();
        return {entries_in("/proc/self/fd"), entries_in("/proc/self/task"),
                static_cast<std::int64_t>(heap.uordblks + heap.hblkhd),
                pages * static_cast<std::int64_t>(utils::page_size())};
    }

    std::vector<std::pair<Resources, Resources>> rounds_;  // before and after each
};

}  // namespace tenon::check::bare
