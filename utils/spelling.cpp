#include "utils/spelling.hpp"

#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace tenon::utils {
namespace {

// Optimal string alignment: Levenshtein's distance, in which swapping two neighbours also counts as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> older(b.size() + 1);
    std::vector<std::size_t> previous(b.size() + 1);
    std::vector<std::size_t> current(b.size() + 1);
    std::iota(current.begin(), current.end(), std::size_t{0});
    for (std::size_t i = 1; i <= a.size(); ++i) {
        older.swap(previous);
        previous.swap(current);
        current[0] = i;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
            current[j] = std::min({previous[j] + 1, current[j - 1] + 1, replaced});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                current[j] = std::min(current[j], older[j - 2] + 1);
            }
        }
    }
    return current.back();
}

}  // namespace

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
    const std::string lower = lower_case(word);
    std::optional<std::string> best;
    std::size_t to_beat = std::clamp<std::size_t>(word.size() / 3, 1, 4) + 1;
    for (const std::string& candidate : candidates) {
        if (std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size()) >= to_beat) continue;
        if (const std::size_t distance = edit_distance(lower, candidate); distance < to_beat) {
            to_beat = distance;
            best = candidate;
        }
    }
    return best;
}

std::string suggestion(std::string_view word, std::span<const std::string> candidates) {
    const std::optional<std::string> match = nearest(word, candidates);
    return match ? fmt::format(" Did you mean '{}'?", *match) : "";
}

}  // namespace tenon::utils
