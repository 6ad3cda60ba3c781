// Adds up jobs' records, in memory that does not grow with their number.
#pragma once

#include "tools/usage/job_record.hpp"

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace tenon::tools {

struct Sums {
    void add(const Sums& more);

    double jobs = 0;
    double core_hours = 0;
    double measured_core_hours = 0;  ///< of the jobs whose records say which calls they made
    double communication = 0;        ///< in core-hours
    double calls = 0;                ///< or the times that a fallback was taken
    double bytes = 0;
};

/// Sums by key. When it has twice `kept_rows`, it merges the lighter half into `rest`. So the sum of all rows and the
/// rest is exact, and a row can lack only what it had while it was among the lightest.
class SumTable {
public:
    using Key = std::vector<std::string>;

    struct Row {
        Sums sums;
        std::uint64_t last_job = 0;
        std::map<std::string, double> by_component = {};  ///< communication, for the first few that `add` was given
    };

    static constexpr std::size_t kept_rows = 2000;

    /// `job` numbers the records from 1, so that each counts once in a row. `sums.jobs` is ignored.
    void add(const Key& key, std::uint64_t job, Sums sums, const std::string* component = nullptr);

    /// The heaviest first: by communication, then core-hours, then jobs, then calls. Equal ones are in the keys' order.
    [[nodiscard]] std::vector<const std::pair<const Key, Row>*> ranked() const;

    /// Its jobs count once for each of their rows.
    [[nodiscard]] const Sums& rest() const { return rest_; }

private:
    struct Hash {
        std::size_t operator()(const Key& key) const;
    };

    void merge_lighter_half();

    std::unordered_map<Key, Row, Hash> rows_;
    Sums rest_;
};

/// A power of two as a rule writes it: "64", "4K", "16M".
std::string in_binary_units(std::size_t bytes);

/// "1K..4K" is the class of more than 1 KiB and up to 4 KiB. The last is "over 16M".
std::string size_label(framework::SizeClass size);
framework::SizeClass size_class_labelled(const std::string& label);

/// What stands in the tables for the component, where the MPI has taken calls.
inline constexpr const char* mpi_label = "the MPI";

struct Totals {
    /// The parts of a key of `like_jobs`.
    enum LikeJobs : std::uint8_t { program, ranks, nodes, under_mpi, operation, size };

    struct Skipped {
        std::uint64_t files = 0;
        std::string example;
    };

    void add(const JobRecord& record);
    void add(Skip skip, const std::string& file);

    Sums all;
    std::uint64_t jobs = 0;
    std::uint64_t unmeasured_jobs = 0;
    std::uint64_t jobs_in_experiments = 0;
    std::int64_t first_time = std::numeric_limits<std::int64_t>::max();
    std::int64_t last_time = -1;
    double cache_hits = 0;
    double cache_misses = 0;

    SumTable programs;
    SumTable operations;
    SumTable sizes;
    SumTable components;
    SumTable calls;  ///< by operation, size and component
    SumTable left_to_mpi;
    SumTable details;  ///< by operation and component
    SumTable fallbacks;
    SumTable selected;
    SumTable stood_aside;
    SumTable like_jobs;  ///< only the calls that an experiment could give to another component
    std::map<Skip, Skipped> skipped;
};

}  // namespace tenon::tools
