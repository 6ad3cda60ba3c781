#pragma once

#include "utils/environment.hpp"

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {

/// The out-of-band channel through which ranks find each other before they have a transport: a key-value store with
/// fences, as in PMIx, and a few requests to the launcher.
class Bootstrap {
public:
    struct ProcInfo {
        int rank = 0;
        int size = 1;
        std::vector<int> local_ranks = {0};  ///< the ranks on this node, in ascending order
        std::vector<int> host_ranks = {0};   ///< likewise on this host, which containers may divide into several nodes
    };

    virtual ~Bootstrap() = default;

    [[nodiscard]] const ProcInfo& proc_info() const { return proc_info_; }

    /// A bootstrap takes each host for one node. This corrects that, before any part of the job has been built.
    void regroup(std::vector<int> local_ranks, std::vector<int> host_ranks) {
        proc_info_.local_ranks = std::move(local_ranks);
        proc_info_.host_ranks = std::move(host_ranks);
    }

    /// Returns `unknown_host` if the launcher does not say. May be called from any thread.
    [[nodiscard]] virtual std::string host_of(int rank) const = 0;

    /// Each key may be written only once. The next `fence` delivers the value to every node. Before the first fence, a
    /// rank may use only keys that rank 0 uses too.
    virtual void put(const std::string& key, const std::string& value) = 0;
    virtual void fence() = 0;

    /// Like `put`, but the value is sent only to the ranks that ask for it. They may ask after the next `barrier`.
    virtual void put_deferred(const std::string& key, const std::string& value) = 0;

    /// A fence that need not deliver any data. While it waits it calls `on_poll` periodically, if that is not null.
    /// `on_poll` may end the wait by throwing.
    virtual void barrier(const std::function<void()>& on_poll) = 0;

    /// Whether `barrier` still works after the start-up.
    [[nodiscard]] virtual bool has_barrier_at_shutdown() const { return true; }

    /// Returns the value that `rank` has put. May be called from any thread.
    virtual std::string get(int rank, const std::string& key) = 0;

    /// The value that the launcher has stored for the whole job under `key`, if there is one.
    [[nodiscard]] virtual std::optional<std::string> job_value(const std::string& key) const = 0;

    /// Shows the user a diagnostic, in the form of `utils::report`. May be called from any thread.
    virtual void log(const std::string& message) = 0;

    /// Makes sure that the user sees `message`, unless it is empty, and asks the launcher to end the job with `status`.
    virtual void abort(int status, const std::string& message) = 0;

    /// Tells `tenon run` which rank's failure makes this rank exit. Pass `stalled_job` if the cause is a stall.
    virtual void blame(int rank) noexcept = 0;

    /// Asks the launcher to remove a file when this rank ends, however it ends.
    virtual void register_cleanup(const std::filesystem::path& file) = 0;

    /// Tells the launcher that this rank has shut down properly. Only `proc_info` may be called afterwards. If `finish`
    /// is never called, the destructor does its work.
    virtual void finish() noexcept = 0;

protected:
    void set_rank(int rank, int size) {
        proc_info_.rank = rank;
        proc_info_.size = size;
    }

private:
    ProcInfo proc_info_;
};

inline constexpr const char* unknown_host = "another host";

/// `tenon run` stores a job value under this key, so that ranks can recognise it as their launcher.
inline constexpr const char* own_launcher_key = "launcher";

/// `tenon run` also puts the job's size in this environment variable. The variable stays correct even if another
/// library redirects PMIx to a server of its own.
inline constexpr const char* job_size_variable = "TENON_JOB_SIZE";

/// Bootstrap::blame sends a PMIx job-control request with this directive, whose value is the rank.
inline constexpr const char* blame_directive = "tenon.blame";
inline constexpr int stalled_job = -1;

/// Starts a job of one rank, without a launcher.
std::unique_ptr<Bootstrap> start_alone();

/// Connects to the launcher's PMIx server. A connection or a fence that takes longer than `timeout` is an error.
std::unique_ptr<Bootstrap> start_pmix_client(std::chrono::nanoseconds timeout);

/// Whether this process was started by a rank whose Runtime was alive. Such a process inherits that rank's PMIx
/// variables, but must run as a job of its own.
bool is_child_of_rank(const utils::Environment& environment);

}  // namespace tenon::base
