// Finding the best of several candidates from noisy measurements. It knows nothing of what they are.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <random>

namespace tenon::tools {

class Race {
public:
    /// Runs one trial of a candidate. Returns its cost, which is above 0, or nullopt if it fails. Candidate 0 is the
    /// incumbent: the current choice.
    using Measure = std::function<std::optional<double>(std::size_t candidate)>;

    /// `time_used` returns the fraction of the race's time that has been spent.
    Race(Measure measure, std::function<double()> time_used, std::mt19937_64& random)
        : measure_(std::move(measure)), time_used_(std::move(time_used)), random_(random) {}

    /// Each candidate runs once per round, and the slower ones are dropped after each round. The best challenger that
    /// is left must then beat the incumbent by 4% in paired trials. Returns that challenger if it does, and otherwise
    /// 0.
    [[nodiscard]] std::size_t winner_among(std::size_t candidates) const;

private:
    [[nodiscard]] std::size_t challenger_among(std::size_t candidates) const;
    [[nodiscard]] bool beats_incumbent(std::size_t challenger) const;

    Measure measure_;
    std::function<double()> time_used_;
    std::mt19937_64& random_;
};

}  // namespace tenon::tools
