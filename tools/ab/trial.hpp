// What a comparison is made of, as its log has it.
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

struct Trial {
    enum class Status : std::uint8_t { ok, failed, timed_out };

    std::string run = {};    ///< the job or the command that has made it
    std::uint64_t pair = 0;  ///< of that run, from 1; 0 for a warm-up
    std::size_t side = 0;
    Status status = Status::ok;
    double value = 0;
    double seconds = 0;
    std::string detail = {};              ///< why it has no value
    std::vector<std::string> notes = {};  ///< what its receipts show to be amiss
    std::string selected = {};            ///< by its receipts: "barrier tree; coll direct,ring"

    [[nodiscard]] bool is_ok() const { return status == Status::ok; }
};

const char* name_of(Trial::Status status);

struct Comparison {
    bool is_live = false;  ///< its trials are blocks of jobs, and their values are seconds for each collective call
    base::Sides sides = {};
    Measurement measurement = {};
    std::vector<Trial> trials = {};
    base::Side baseline = {};               ///< the settings beneath both sides
    std::string folder = {};                ///< in which the command runs
    std::vector<std::string> remarks = {};  ///< on how its runs differ
};

}  // namespace tenon::tools
