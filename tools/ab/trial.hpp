// The data of an A/B comparison, as its log stores it.
#pragma once

#include "base/team/experiment_side.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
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
    std::string detail = {};              ///< why the trial has no value
    std::vector<std::string> notes = {};  ///< problems that its run records show
    std::string selected = {};            ///< the components used: "barrier tree; coll direct,ring"

    [[nodiscard]] bool is_ok() const { return status == Status::ok; }
};

const char* name_of(Trial::Status status);

struct Comparison {
    bool is_live = false;  ///< from a live experiment: a trial is a block of calls, measured in seconds per collective
    base::Sides sides = {};
    Measurement measurement = {};
    std::vector<Trial> trials = {};
    base::Side baseline = {};               ///< the settings that both sides share
    std::string folder = {};                ///< the command's working directory
    std::vector<std::string> remarks = {};  ///< warnings about differences between pooled runs
};

}  // namespace tenon::tools
