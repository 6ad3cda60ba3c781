#pragma once

#include "utils/environment.hpp"

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon::base {

/// How ranks find each other before they have a transport.
class Bootstrap {
public:
    struct ProcInfo {
        int rank = 0;
        int size = 1;
        std::vector<int> local_ranks = {0};  ///< of this node, ascending
    };

    virtual ~Bootstrap() = default;

    [[nodiscard]] virtual const ProcInfo& proc_info() const = 0;

    /// From any thread.
    [[nodiscard]] virtual std::string host_of(int rank) const = 0;

    /// Each key is written once. The next `fence` carries the value to every node.
    virtual void put(const std::string& key, const std::string& value) = 0;
    virtual void fence() = 0;

    /// As `put`, but the value travels only to the ranks that ask for it, which they may after the next `barrier`.
    virtual void put_deferred(const std::string& key, const std::string& value) = 0;

    /// A fence that carries nothing. It calls `look` now and then, which may end it by throwing.
    virtual void barrier(const std::function<void()>& look) = 0;

    /// Whether `barrier` still works when the start-up is over.
    [[nodiscard]] virtual bool has_barrier_at_shutdown() const { return true; }

    /// From any thread.
    virtual std::string get(int rank, const std::string& key) = 0;

    /// What the launcher has given the whole job under that key, if anything.
    [[nodiscard]] virtual std::optional<std::string> job_value(const std::string& key) const = 0;

    /// A diagnostic for the user, as `utils::report` would write it. From any thread.
    virtual void log(const std::string& message) = 0;

    /// Sees to it that the user gets the message, if there is one, and asks the launcher to end the job with that
    /// status.
    virtual void abort(int status, const std::string& message) = 0;

    /// Tells `tenon run` whose failure this rank is leaving for, or with `stalled_job`, that it is for a stall.
    virtual void blame(int rank) noexcept = 0;

    /// Asks the launcher to remove a file when this rank ends, however it ends.
    virtual void register_cleanup(const std::filesystem::path& file) = 0;

    /// Tells the launcher that this rank has left properly. Only `proc_info` may follow. The destructor does it
    /// otherwise.
    virtual void finish() noexcept = 0;
};

/// `tenon run` gives its jobs this key.
inline constexpr const char* own_launcher_key = "launcher";

/// It also gives them this variable, which outlasts a library that points PMIx at a server of its own.
inline constexpr const char* job_size_variable = "TENON_JOB_SIZE";

/// How Bootstrap::blame travels: a directive of a job control, with the rank.
inline constexpr const char* blame_directive = "tenon.blame";
inline constexpr int stalled_job = -1;

/// A job of one rank.
std::unique_ptr<Bootstrap> start_alone();

/// A client of the launcher's PMIx server. A connection or a fence that takes longer than `timeout` is an error.
std::unique_ptr<Bootstrap> start_pmix_client(std::chrono::nanoseconds timeout);

/// Whether a rank has started this process while its own Runtime lives. Such a process runs alone.
bool is_child_of_rank(const utils::Environment& environment);

}  // namespace tenon::base
