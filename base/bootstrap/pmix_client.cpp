#include "base/bootstrap/bootstrap.hpp"
#include "base/bootstrap/pmix_info.hpp"
#include "mca_params/values.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <utility>

namespace tenon::base {
namespace {

struct ValueDeleter {
    void operator()(pmix_value_t* value) const {
        PMIx_Value_destruct(value);
        std::free(value);  // NOLINT(cppcoreguidelines-no-malloc): PMIx allocates with malloc
    }
};
using Value = std::unique_ptr<pmix_value_t, ValueDeleter>;

void check(pmix_status_t status, std::string_view action) {
    if (!succeeded(status)) throw Error(fmt::format("PMIx cannot {}: {}", action, PMIx_Error_string(status)));
}

// A program that a rank starts inherits the rank's PMIx variables. This one tells it that the rank is taken.
constexpr const char* holder_variable = "TENON_RANK_HOLDER";

std::string rank_name(const utils::Environment& environment) {
    return utils::value_of(environment, "PMIX_NAMESPACE") + ":" + utils::value_of(environment, "PMIX_RANK") + ":";
}

void count_holder(int change) {
    static std::atomic<int> sessions = 0;
    if (sessions.fetch_add(change) + change == 0) {
        ::unsetenv(holder_variable);
    } else {
        ::setenv(holder_variable, (rank_name(utils::read_environment()) + std::to_string(::getpid())).c_str(), 1);
    }
}

/// PMIx counts its users, so an MPI library in the same program can start and end in any order.
class Session {
public:
    explicit Session(std::chrono::nanoseconds timeout) {
        // PMIx_Init has no time limit of its own. The thread that it starts inherits the blocked signals.
        std::packaged_task<std::pair<pmix_status_t, pmix_proc_t>()> connect([] {
            pmix_proc_t self{};
            const pmix_status_t status = PMIx_Init(&self, nullptr, 0);
            return std::pair(status, self);
        });
        auto outcome = connect.get_future();
        std::thread connector = utils::quiet_thread("tenon-pmix", std::move(connect));
        pmix_status_t status = PMIX_ERR_TIMEOUT;
        if (outcome.wait_for(timeout) == std::future_status::ready) {
            connector.join();
            std::tie(status, self_) = outcome.get();
        } else {
            connector.detach();
        }
        if (status == PMIX_SUCCESS) {
            count_holder(1);
            return;
        }
        // PMIx now counts as started, but PMIx_Finalize would crash.
        const utils::Environment environment = utils::read_environment();
        throw Error(fmt::format(
            "cannot reach the launcher's PMIx server: {}. This rank has {}; the server has PMIX_VERSION={} and "
            "PMIX_NAMESPACE={}. If the variables are left from another job, unset PMIX_*, or set startup_alone = true",
            PMIx_Error_string(status), PMIx_Get_version(), utils::quote(utils::value_of(environment, "PMIX_VERSION")),
            utils::quote(utils::value_of(environment, "PMIX_NAMESPACE"))));
    }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() { end(); }

    void end() noexcept {
        if (std::exchange(has_ended_, true)) return;
        count_holder(-1);
        PMIx_Finalize(nullptr, 0);
    }

    [[nodiscard]] pmix_rank_t rank() const { return self_.rank; }

    [[nodiscard]] pmix_proc_t process(pmix_rank_t rank) const {
        pmix_proc_t other = self_;
        other.rank = rank;
        return other;
    }

private:
    pmix_proc_t self_{};
    bool has_ended_ = false;
};

class PmixClient final : public Bootstrap {
public:
    explicit PmixClient(std::chrono::nanoseconds timeout) : session_(timeout), timeout_(timeout) {
        // The server keeps every key for the life of the process, so each runtime in it has keys of its own.
        static std::atomic<int> runtimes = 0;
        prefix_ = fmt::format("tenon.{}.", runtimes++);

        place_.rank = static_cast<int>(session_.rank());
        place_.size = static_cast<int>(fetch(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32);
        place_.local_ranks.clear();
        const Value peers = fetch(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING);
        for (const std::string& peer : utils::split(peers->data.string, ',')) {
            place_.local_ranks.push_back(static_cast<int>(params::parse_integer(peer).value_or(-1)));
        }
        std::ranges::sort(place_.local_ranks);
        if (!std::ranges::binary_search(place_.local_ranks, place_.rank) || place_.local_ranks.front() < 0 ||
            place_.local_ranks.back() >= place_.size) {
            throw Error(fmt::format("the launcher gave rank {} of {} the local peers {}", place_.rank, place_.size,
                                    utils::quote(peers->data.string)));
        }
    }

    [[nodiscard]] const Place& place() const override { return place_; }

    void put(const std::string& key, const std::string& value) override {
        std::string bytes = "=" + value;  // PMIx has no empty values
        pmix_value_t borrowed{};
        borrowed.type = PMIX_BYTE_OBJECT;
        borrowed.data.bo = {bytes.data(), bytes.size()};
        check(PMIx_Put(PMIX_GLOBAL, (prefix_ + key).c_str(), &borrowed), "store " + key);
    }

    void fence() override {
        check(PMIx_Commit(), "commit");

        // PMIx holds the request until it calls back, which may be after the timeout, or never.
        struct Request {
            PmixInfo directives;
            std::promise<pmix_status_t> outcome;
        };
        auto request = std::make_unique<Request>();
        request->directives.add(PMIX_COLLECT_DATA, true);
        std::future<pmix_status_t> outcome = request->outcome.get_future();
        const auto on_end = [](pmix_status_t status, void* erased) {
            const std::unique_ptr<Request> ended(static_cast<Request*>(erased));
            ended->outcome.set_value(status);
        };
        const pmix_proc_t all = session_.process(PMIX_RANK_WILDCARD);
        Request* const lent = request.release();
        const pmix_status_t started =
            PMIx_Fence_nb(&all, 1, lent->directives.data(), lent->directives.size(), on_end, lent);
        if (started != PMIX_SUCCESS) on_end(started, lent);

        if (outcome.wait_for(timeout_) != std::future_status::ready) {
            throw Error(
                fmt::format("not all {} ranks have started Tenon after {}. If they are only slow, raise "
                            "startup_timeout",
                            place_.size, params::format_duration(timeout_)));
        }
        const pmix_status_t status = outcome.get();
        if (!succeeded(status)) {
            throw Error(fmt::format("another rank ended during start-up (PMIx: {})", PMIx_Error_string(status)));
        }
    }

    std::string get(int rank, const std::string& key) override {
        const Value value = fetch(static_cast<pmix_rank_t>(rank), prefix_ + key, PMIX_BYTE_OBJECT);
        return std::string(value->data.bo.bytes, value->data.bo.size).substr(1);
    }

    // Not every launcher offers it, and the file is removed in any case unless this rank is killed first.
    void register_cleanup(const std::filesystem::path& file) override {
        PmixInfo directives;
        directives.add(PMIX_REGISTER_CLEANUP, file.c_str(), PMIX_STRING);
        const pmix_proc_t self = session_.process(session_.rank());
        PMIx_Job_control(&self, 1, directives.data(), directives.size(), nullptr, nullptr);
    }

    void finish() noexcept override { session_.end(); }

private:
    [[nodiscard]] Value fetch(pmix_rank_t rank, const std::string& key, pmix_data_type_t type) const {
        const pmix_proc_t process = session_.process(rank);
        pmix_value_t* found = nullptr;
        const pmix_status_t status = PMIx_Get(&process, key.c_str(), nullptr, 0, &found);
        Value value(found);
        check(status == PMIX_SUCCESS && (!value || value->type != type) ? PMIX_ERR_TYPE_MISMATCH : status,
              rank == PMIX_RANK_WILDCARD ? "find the job's " + key : fmt::format("find {} of rank {}", key, rank));
        return value;
    }

    Session session_;
    std::chrono::nanoseconds timeout_;
    std::string prefix_;
    Place place_;
};

}  // namespace

bool is_child_of_rank(const utils::Environment& environment) {
    const std::string holder = utils::value_of(environment, holder_variable);
    return holder.starts_with(rank_name(environment)) && holder != rank_name(environment) + std::to_string(::getpid());
}

std::unique_ptr<Bootstrap> start_pmix_client(std::chrono::nanoseconds timeout) {
    return std::make_unique<PmixClient>(timeout);
}

}  // namespace tenon::base
