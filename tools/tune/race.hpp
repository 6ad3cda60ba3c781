// Finding the best of several candidates from noisy measurements. It knows nothing of what they are.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <random>

namespace tenon::tools {

class Race {
public:
    /// The cost of one trial of a candidate, above 0; nothing if it fails. Candidate 0 is the incumbent.
    using Measure = std::function<std::optional<double>(std::size_t candidate)>;

    /// `time_used` gives the part of the race's time that has gone.
    Race(Measure measure, std::function<double()> time_used, std::mt19937_64& random)
        : measure_(std::move(measure)), time_used_(std::move(time_used)), random_(random) {}

    /// Heats drop the losers, the clear ones first. The last one left then meets the incumbent in paired trials, and
    /// must be well ahead to take its place.
    [[nodiscard]] std::size_t winner_among(std::size_t candidates) const;

private:
    [[nodiscard]] std::size_t challenger_among(std::size_t candidates) const;
    [[nodiscard]] bool beats_incumbent(std::size_t challenger) const;

    Measure measure_;
    std::function<double()> time_used_;
    std::mt19937_64& random_;
};

}  // namespace tenon::tools
