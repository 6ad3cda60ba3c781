// A conformance case: one clause of a framework's contract, and a way to put it to the test.
#pragma once

#include "framework/configuration.hpp"

#include <tenon/runtime.hpp>

#include <chrono>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tenon::check {

class BareTransport;

/// The case does not apply. In a job, all ranks throw it.
class Skipped : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// For a case that has a process to itself.
struct Alone {
    framework::Configuration& configuration;
    framework::Component& component;
    int simulated_ranks;  ///< the most; 0 for the case's own choice
};

/// For a case that all ranks of a job run.
struct InJob {
    Runtime& runtime;
    const framework::Framework& framework;
    const std::string& name;

    /// Whether the component has been chosen for that team, or for the job.
    [[nodiscard]] bool is_used_by(const Team& team) const;

    /// Throws Skipped, with the component's reason, unless the world uses it.
    void require_use() const;
};

base::Job& job_of(const Team& team);
base::TeamState& state_of(const Team& team);

struct Case {
    std::string name;
    std::string clause;

    /// Those that return text return what has gone wrong on this rank, or nothing. The others call `give_up`.
    std::variant<void (*)(Alone&), std::string (*)(BareTransport&), std::string (*)(InJob&)> run;

    /// The optional entries that it checks; or, where one is absent, what its absence means.
    std::vector<std::string> entries = {};

    [[nodiscard]] bool needs_job() const { return run.index() != 0; }
};

using Cases = std::vector<Case>;

/// In the order in which they must run.
Cases cases_of(const framework::Framework& framework);

inline bool needs_peers(const std::string& framework) {
    return framework == "barrier" || framework == "coll" || framework == "transport";
}

Cases barrier_cases();
Cases coll_cases();
Cases pacer_cases();
Cases rcache_cases();
Cases scheduler_cases();
Cases transport_cases();

/// From any thread: fails the running case and ends the process, since a component at fault may not survive a clean-up.
[[noreturn]] void give_up(const std::string& fault);

inline void require(bool holds, const std::string& fault) {
    if (!holds) give_up(fault);
}

/// How long a case waits for what should happen at once.
inline constexpr std::chrono::seconds patience{5};

}  // namespace tenon::check
