// The Bootstrap for ranks that a launcher with a PMIx server has started.
#include "base/bootstrap/bootstrap.hpp"
#include "base/bootstrap/mpi_progress.hpp"
#include "base/bootstrap/pmix_info.hpp"
#include "base/bootstrap/pmix_session.hpp"
#include "base/bootstrap/slurm_step.hpp"
#include "mca_params/values.hpp"
#include "utils/host_name.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/detail/wait_monitor.hpp>
#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <map>
#include <thread>
#include <utility>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval_in_fence = 50ms;
constexpr auto poll_interval_beside_mpi = 200us;
constexpr auto launcher_reply_timeout = 1s;

void check(pmix_status_t status, std::string_view action) {
    if (!succeeded(status)) throw Error(fmt::format("PMIx cannot {}: {}", action, PMIx_Error_string(status)));
}

std::string from_stored(const pmix_value_t& value) {
    return std::string(value.data.bo.bytes, value.data.bo.size).substr(1);
}

/// The state of a non-blocking PMIx call. The completion callback owns and frees it, because PMIx may complete the call
/// after the caller has given up, or never.
struct Request {
    /// `start` makes the PMIx call. It is given the request and the completion callback.
    template <class Start>
    static std::future<pmix_status_t> make(std::unique_ptr<Request> request, Start start) {
        std::future<pmix_status_t> answer = request->outcome.get_future();
        const pmix_op_cbfunc_t on_end = [](pmix_status_t status, void* erased) {
            const std::unique_ptr<Request> ended(static_cast<Request*>(erased));
            ended->outcome.set_value(status);
        };
        Request* const pending = request.release();
        if (const pmix_status_t started = start(*pending, on_end); started != PMIX_SUCCESS) on_end(started, pending);
        return answer;
    }

    PmixInfo directives;
    std::promise<pmix_status_t> outcome;
};

class PmixClient final : public Bootstrap {
public:
    explicit PmixClient(std::chrono::nanoseconds timeout) : session_(timeout), timeout_(timeout) {
        const auto rank = static_cast<int>(session_.rank());
        const auto size = static_cast<int>(fetch(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32);
        std::vector<int> on_host;
        const PmixValue local_peers = fetch(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING);
        for (const std::string& peer : utils::split(local_peers->data.string, ','))
            on_host.push_back(static_cast<int>(params::parse_integer(peer).value_or(-1)));
        std::ranges::sort(on_host);
        if (!std::ranges::binary_search(on_host, rank) || on_host.front() < 0 || on_host.back() >= size) {
            throw Error(fmt::format("the launcher gave rank {} of {} the local peers {}", rank, size,
                                    utils::quote(local_peers->data.string)));
        }
        set_rank(rank, size);
        regroup(on_host, on_host);
        has_own_launcher_ = PmixClient::job_value(own_launcher_key).has_value();
        // Only these launchers are trusted with PMIx_Log and with a fence that collects no data. Slurm accepts a log
        // and drops it, and it completes such a fence at once, even if ranks are missing.
        is_launcher_known_ = has_own_launcher_ || std::getenv("PRTE_LAUNCHED") != nullptr ||
                             std::getenv("OMPI_MCA_orte_launch") != nullptr;
        first_prefix_ = fmt::format("tenon.{}.", count_earlier_runtimes());
    }

    [[nodiscard]] std::string host_of(int rank) const override {
        if (std::ranges::binary_search(proc_info().host_ranks, rank)) return utils::host_name();
        const PmixValue name = find_here(static_cast<pmix_rank_t>(rank), PMIX_HOSTNAME, PMIX_STRING);
        return name ? name->data.string : unknown_host;
    }

    void put(const std::string& key, const std::string& value) override {
        std::string bytes = as_stored(value);
        pmix_value_t borrowed{};
        borrowed.type = PMIX_BYTE_OBJECT;
        borrowed.data.bo = {bytes.data(), bytes.size()};
        if (later_prefix_.empty()) first_keys_.push_back(key);
        check(PMIx_Put(PMIX_GLOBAL, full_name_of(key).c_str(), &borrowed), "store " + key);
        has_uncommitted_ = true;
    }

    void fence() override {
        if (!later_prefix_.empty()) return collecting_fence();
        if (proc_info().rank == 0)
            put("prefix",
                utils::pack({fmt::format("tenon.{:016x}.", utils::random_token()), utils::pack(first_keys_)}));
        collecting_fence();
        const utils::StringList naming = utils::unpack(get(0, "prefix"));
        later_prefix_ = naming.at(0);
        first_keys_ = utils::unpack(naming.at(1));
    }

    // A collecting fence distributes everything that has been put. So these values are held back until `barrier`, which
    // comes after the last collecting fence.
    void put_deferred(const std::string& key, const std::string& value) override { deferred_puts_[key] = value; }

    void barrier(const std::function<void()>& on_poll) override {
        for (const auto& [key, value] : std::exchange(deferred_puts_, {})) put(key, value);
        fence_all(!is_launcher_known_, on_poll);
    }

    std::string get(int rank, const std::string& key) override {
        return from_stored(*fetch(static_cast<pmix_rank_t>(rank), full_name_of(key), PMIX_BYTE_OBJECT));
    }

    [[nodiscard]] std::optional<std::string> job_value(const std::string& key) const override {
        const PmixValue value = find_here(PMIX_RANK_WILDCARD, job_key(key), PMIX_BYTE_OBJECT);
        return value ? std::optional(from_stored(*value)) : std::nullopt;
    }

    void log(const std::string& message) override {
        if (!is_launcher_known_) return utils::report(message);
        auto request = std::make_unique<Request>();
        request->directives.add(PMIX_LOG_STDERR, ("tenon: " + message + '\n').c_str(), PMIX_STRING);
        auto outcome = Request::make(std::move(request), [](Request& pending, pmix_op_cbfunc_t on_end) {
            return PMIx_Log_nb(pending.directives.data(), pending.directives.size(), nullptr, 0, on_end, &pending);
        });
        if (outcome.wait_for(launcher_reply_timeout) != std::future_status::ready || !succeeded(outcome.get()))
            utils::report(message);
    }

    // Launchers other than `tenon run` do not all print the message, so the rank prints it itself.
    void abort(int status, const std::string& message) override {
        if (!has_own_launcher_ && !message.empty())
            utils::report(fmt::format("rank {} aborted the job: {}", proc_info().rank, message));
        PMIx_Abort(status, message.c_str(), nullptr, 0);
    }

    void blame(int rank) noexcept override {
        if (!has_own_launcher_) return;
        PmixInfo directives;
        control(directives.add(blame_directive, &rank, PMIX_INT));
    }

    // Errors are ignored. Not every launcher supports the request, and the rank removes the file itself unless it is
    // killed first.
    void register_cleanup(const std::filesystem::path& file) override {
        PmixInfo directives;
        control(directives.add(PMIX_REGISTER_CLEANUP, file.c_str(), PMIX_STRING));
    }

    void finish() noexcept override { session_.end(); }

private:
    // PRRTE's daemons never replace a key that they have from another host. So there the count must include the
    // programs that this rank has run before, and the rank leaves it with its own server. Other servers may lose such a
    // count.
    std::uint32_t count_earlier_runtimes() {
        static std::atomic<std::uint32_t> in_process = 0;
        std::uint32_t earlier = in_process++;
        if (std::getenv("PRTE_LAUNCHED") == nullptr) return earlier;
        constexpr const char* key = "tenon.runtimes";
        if (PmixValue stored; try_get(session_.rank(), key, PMIX_UINT32, PMIX_IMMEDIATE, stored) == PMIX_SUCCESS)
            earlier = std::max(earlier, stored->data.uint32);
        pmix_value_t count{};
        count.type = PMIX_UINT32;
        count.data.uint32 = earlier + 1;
        check(PMIx_Put(PMIX_GLOBAL, key, &count), "store a count");
        has_uncommitted_ = true;
        return earlier;
    }

    // The servers keep every key until the job ends, and may answer with the value of an earlier Runtime, of this
    // process or of a program that the rank has run before. So rank 0 draws a prefix for this Runtime's keys. Those of
    // the first fence cannot have it yet. They are new, or else that fence replaces them before this process has cached
    // any.
    [[nodiscard]] std::string full_name_of(const std::string& key) const {
        const bool is_first = later_prefix_.empty() || std::ranges::count(first_keys_, key) != 0;
        return (is_first ? first_prefix_ : later_prefix_) + key;
    }

    // Polls the process's MPI while it waits, because a rank that has not arrived yet may be waiting for an MPI message
    // from this one.
    void collecting_fence() {
        const std::unique_ptr<MpiProgress> mpi = MpiProgress::find();
        if (!mpi) return fence_all(true, nullptr);
        const auto start = std::chrono::steady_clock::now();
        fence_all(
            true,
            [&] { mpi->poll({.waits_for_collective = true, .waited = std::chrono::steady_clock::now() - start}); },
            poll_interval_beside_mpi);
    }

    void control(PmixInfo& directives) const {
        const pmix_proc_t self = session_.process(session_.rank());
        PMIx_Job_control(&self, 1, directives.data(), directives.size(), nullptr, nullptr);
    }

    void fence_all(bool collects, const std::function<void()>& on_poll,
                   std::chrono::microseconds poll_interval = poll_interval_in_fence) {
        if (std::exchange(has_uncommitted_, false)) check(PMIx_Commit(), "commit");
        if (!std::exchange(has_fenced_, true) && !is_launcher_known_)
            stagger_first_fence(utils::read_environment(), proc_info().local_ranks.front() == 0);
        auto request = std::make_unique<Request>();
        request->directives.add(PMIX_COLLECT_DATA, collects);
        const pmix_proc_t all = session_.process(PMIX_RANK_WILDCARD);
        auto outcome = Request::make(std::move(request), [&](Request& pending, pmix_op_cbfunc_t on_end) {
            return PMIx_Fence_nb(&all, 1, pending.directives.data(), pending.directives.size(), on_end, &pending);
        });
        const auto check_for_failures = [&] {
            if (on_poll) on_poll();
            if (detail::WaitMonitor* const monitor = detail::WaitMonitor::innermost();
                monitor && monitor->should_stop())
                throw detail::Interrupted(
                    fmt::format("rank {} was interrupted in a wait at the launcher", proc_info().rank));
            throw_if_a_rank_has_failed();
        };
        for (const auto end = std::chrono::steady_clock::now() + timeout_;
             outcome.wait_for(poll_interval) != std::future_status::ready; check_for_failures()) {
            if (std::chrono::steady_clock::now() < end) continue;
            throw Error(
                fmt::format("not all {} ranks have met at the launcher after {}. If they are only slow, raise "
                            "startup_timeout",
                            proc_info().size, params::format_duration(timeout_)));
        }
        const pmix_status_t status = outcome.get();
        if (succeeded(status)) return;
        // The fence has failed. Give the launcher time to report which rank has ended, for a better message.
        for (const auto end = std::chrono::steady_clock::now() + launcher_reply_timeout;
             std::chrono::steady_clock::now() < end; check_for_failures())
            std::this_thread::sleep_for(poll_interval_in_fence);
        throw Error(fmt::format("another rank has ended (PMIx: {})", PMIx_Error_string(status)));
    }

    void throw_if_a_rank_has_failed() const {
        if (const std::optional<int> rank = PmixSession::failed_rank()) {
            throw PeerFailed(*rank, fmt::format("rank {} on {} has failed, so rank {} cannot meet the others", *rank,
                                                host_of(*rank), proc_info().rank));
        }
    }

    pmix_status_t try_get(pmix_rank_t rank, const std::string& key, pmix_data_type_t type, const char* flag,
                          PmixValue& value) const {
        const pmix_proc_t process = session_.process(rank);
        const int seconds = static_cast<int>(std::chrono::ceil<std::chrono::seconds>(timeout_).count());
        PmixInfo directives;
        directives.add(PMIX_TIMEOUT, &seconds, PMIX_INT);
        if (flag != nullptr) directives.add(flag, true);
        pmix_value_t* found = nullptr;
        const pmix_status_t status = PMIx_Get(&process, key.c_str(), directives.data(), directives.size(), &found);
        value.reset(found);
        return status == PMIX_SUCCESS && (!value || value->type != type) ? PMIX_ERR_TYPE_MISMATCH : status;
    }

    /// Looks only in this process's cache, without asking the server. Returns null if the key is not there.
    [[nodiscard]] PmixValue find_here(pmix_rank_t rank, const std::string& key, pmix_data_type_t type) const {
        PmixValue value;
        return try_get(rank, key, type, PMIX_OPTIONAL, value) == PMIX_SUCCESS ? std::move(value) : nullptr;
    }

    // A server that has cached a rank's earlier keys may not fetch its later ones, unless it is told to refresh.
    [[nodiscard]] PmixValue fetch(pmix_rank_t rank, const std::string& key, pmix_data_type_t type) const {
        PmixValue value;
        pmix_status_t status = try_get(rank, key, type, nullptr, value);
        if (status == PMIX_ERR_NOT_FOUND) status = try_get(rank, key, type, PMIX_GET_REFRESH_CACHE, value);
        if (status != PMIX_SUCCESS) throw_if_a_rank_has_failed();
        check(status,
              rank == PMIX_RANK_WILDCARD ? "find the job's " + key : fmt::format("find {} of rank {}", key, rank));
        return value;
    }

    PmixSession session_;
    std::chrono::nanoseconds timeout_;
    std::string first_prefix_;      // for the keys of the first fence
    std::string later_prefix_;      // empty until the first fence
    utils::StringList first_keys_;  // those that were put before the first fence
    std::map<std::string, std::string> deferred_puts_;
    bool has_uncommitted_ = false;
    bool has_fenced_ = false;
    bool has_own_launcher_ = false;
    bool is_launcher_known_ = false;
};

}  // namespace

std::unique_ptr<Bootstrap> start_pmix_client(std::chrono::nanoseconds timeout) {
    return std::make_unique<PmixClient>(timeout);
}

}  // namespace tenon::base
