// The data of an A/B comparison, as its log stores it.
#pragma once

#include "base/config/side.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tenon::tools {

/// What is run, and what is measured.
struct Measurement {
    std::vector<std::string> command = {};
    std::string metric = {};  ///< a regular expression; empty for the wall time
    bool higher_is_better = false;

    bool operator==(const Measurement&) const = default;
};

/// One run of the command with one side's settings, or one block of calls of a live experiment.
struct Trial {
    enum class Status : std::uint8_t { ok, failed, timed_out };

    std::string run = {};    ///< identifies the `tenon ab` invocation or the live job
    std::uint64_t pair = 0;  ///< counted from 1 within that run; 0 for a warm-up
    std::size_t side = 0;
    Status status = Status::ok;
    double value = 0;
    double seconds = 0;
    std::string detail = {};                  ///< why the trial has no value
    std::vector<std::string> notes = {};      ///< problems that its run records show
    std::string selected = {};                ///< the components used: "barrier tree; coll direct,ring"
    std::vector<params::JobFacts> jobs = {};  ///< those that have left run records

    [[nodiscard]] bool is_ok() const { return status == Status::ok; }
};

inline constexpr std::array status_names = {"ok", "failed", "timed_out"};

inline const char* name_of(Trial::Status status) { return status_names.at(static_cast<std::size_t>(status)); }

struct Comparison {
    /// The jobs on which that side has run, as far as they are known.
    [[nodiscard]] std::set<params::JobFacts> jobs_of(std::size_t side) const {
        if (job) return {*job};
        std::set<params::JobFacts> jobs;
        for (const Trial& trial : trials) {
            if (trial.side == side && trial.is_ok()) jobs.insert(trial.jobs.begin(), trial.jobs.end());
        }
        return jobs;
    }

    bool is_live = false;  ///< from a live experiment: a trial is a block of calls, measured in seconds per collective
    base::Sides sides = {};
    Measurement measurement = {};
    std::vector<Trial> trials = {};
    base::Side baseline = {};               ///< the settings that both sides share
    std::string folder = {};                ///< the command's working directory
    std::vector<std::string> remarks = {};  ///< warnings about differences between pooled runs
    std::int64_t time = 0;                  ///< when the last run began

    // Of a live experiment:
    std::optional<params::JobFacts> job = {};
    std::array<std::string, 2> selected = {};  ///< the world team's components on each side
    bool is_the_sites = false;                 ///< and not a user's own
    std::size_t runs = 0;
    std::size_t users = 0;
};

}  // namespace tenon::tools
