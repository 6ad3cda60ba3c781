// A conformance case: one clause of a framework's contract, and a way to put it to the test.
#pragma once

#include "framework/configuration.hpp"
#include "tools/check/cases/scope.hpp"

#include <tenon/runtime.hpp>

#include <chrono>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tenon::check {

class BareTransport;

/// Thrown when a case does not apply to the component. In a job, all ranks must throw it.
class Skipped : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The context of a case that runs in one process, without a job.
struct Standalone {
    framework::Configuration& configuration;
    framework::Component& component;
    int simulated_ranks;  ///< the largest simulated team; 0 lets the case choose
    const Scope& scope;
};

/// The context of a case that all ranks of a job run.
struct InJob {
    Runtime& runtime;
    const framework::Framework& framework;
    const std::string& name;
    const Scope& scope;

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

    /// The test. A function that returns a string returns this rank's error message, or an empty string if it has
    /// passed. A void function calls `give_up` on failure.
    std::variant<void (*)(Standalone&), std::string (*)(BareTransport&), std::string (*)(InJob&)> run;

    /// The optional table entries that the case checks. If the component lacks one, the case checks the default
    /// behaviour.
    std::vector<std::string> entries = {};

    /// Whether the case is repeated, at quick depth, for each value of the component's parameters that is tried.
    bool is_varied = true;

    [[nodiscard]] bool needs_job() const { return run.index() != 0; }
};

using Cases = std::vector<Case>;

/// Returns a framework's cases, in the order in which they must run.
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

/// Fails the running case, and exits without clean-up, which a faulty component might not survive. Any thread may call
/// it.
[[noreturn]] void give_up(const std::string& fault);

inline void require(bool holds, const std::string& fault) {
    if (!holds) give_up(fault);
}

/// How long a case waits for what should happen at once.
inline constexpr std::chrono::seconds wait_limit{5};

}  // namespace tenon::check
