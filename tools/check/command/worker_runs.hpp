#pragma once

#include "tools/check/command/check.hpp"
#include "tools/check/command/event.hpp"
#include "tools/check/command/parameter_ranges.hpp"
#include "tools/check/command/report.hpp"
#include "tools/child_process.hpp"

#include <list>
#include <optional>
#include <string>
#include <vector>

namespace tenon::check {

/// Starts the workers of `tenon check`, follows their events, and turns crashes and hangs into failed cases.
class WorkerRuns {
public:
    /// In place of a number of ranks: this process is a rank of an external launcher's job.
    static constexpr int launched_job = -1;

    /// What a worker is to do. With a variation, only failures go to the report.
    struct Order {
        std::vector<std::string> cases;
        int ranks;  ///< 0 for cases that need no job
        Depth depth;
        std::optional<Variation> variation = {};
    };

    /// What has become of an order's cases.
    struct Tally {
        int passed = 0;
        int failed = 0;
        std::string reason_to_skip = {};
    };

    /// `rank` is this process's rank in the launcher's job, or 0.
    WorkerRuns(const tools::CheckOptions& options, int rank, Report& report);

    /// Loads the module in a worker. Returns its facts, or nothing if it has failed.
    std::optional<tools::Json> inspect();

    /// If a worker dies, its current case fails, and a new worker continues with the remaining ones.
    Tally run(Order order);

    /// Whether no more workers are started: after a hang, since every later case might hang too, or as the user asks.
    [[nodiscard]] bool is_over() const;

    /// Lets rank 0 report first if a worker was lost, and returns whether one was.
    bool wait_for_first_rank() const;

private:
    [[nodiscard]] std::vector<std::string> worker_command(const Order& order) const;
    [[nodiscard]] utils::Environment worker_environment(const Order& order) const;
    [[nodiscard]] std::string command_to_repeat(const Order& order, const std::string& name) const;
    [[nodiscard]] int size_of(const Order& order) const;

    /// Returns whether the worker has ended normally.
    bool run_worker(const Order& order);
    void take(const Event& event, const std::string& name, const Order& order);

    const tools::CheckOptions& options_;
    const int rank_;
    Report& report_;
    std::optional<tools::Json> facts_;
    Tally tally_;
    std::vector<std::string> reached_;  // the cases that the last worker has begun
    int launched_size_ = 0;
    bool has_hung_ = false;
    bool has_lost_a_worker_ = false;
    // Holds the running worker. A hung worker in an external launcher's job stays here until the report is out, because
    // killing it may make the launcher end this process too.
    std::list<tools::ChildProcess> workers_;
};

}  // namespace tenon::check
