#include "base/bootstrap/pmix_session.hpp"

#include "base/bootstrap/bootstrap.hpp"
#include "base/bootstrap/pmix_info.hpp"
#include "base/bootstrap/pmix_leaks.hpp"
#include "base/bootstrap/pmix_limits.hpp"
#include "base/bootstrap/user_namespace.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <future>
#include <utility>

namespace tenon::base {
namespace {

// A program that a rank starts inherits the rank's PMIx variables. This variable tells such a program that the rank's
// identity is already in use. Its value is NAMESPACE:RANK:PID.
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

// This is a global because PMIx's event handlers take no context. It is never reset, since a failed rank stays failed
// for every later session.
std::atomic<int> first_failed_rank = -1;

[[noreturn]] void end_without_launcher() {
    utils::report("the launcher has gone, so this rank ends.");
    ::_exit(EXIT_FAILURE);
}

// Waits for PMIx_Init, and returns false on a timeout. PMIx_Init may be held for a debugger, and does not notice if the
// launcher ends meanwhile. The launcher's temporary `folder` disappears when it ends, so the loop watches that.
template <class Future>
bool wait_for_launcher(const Future& outcome, std::chrono::nanoseconds timeout, const std::string& folder) {
    const bool had_folder = ::access(folder.c_str(), F_OK) == 0;
    for (constexpr std::chrono::nanoseconds slice = std::chrono::milliseconds(250); timeout.count() > 0;
         timeout -= slice) {
        if (outcome.wait_for(std::min(slice, timeout)) == std::future_status::ready) return true;
        if (had_folder && ::access(folder.c_str(), F_OK) != 0 && errno == ENOENT) end_without_launcher();
    }
    return false;
}

bool server_needs_no_credential(const utils::Environment& environment) {
    return ("," + utils::value_of(environment, "PMIX_SECURITY_MODE") + ",").find(",none,") != std::string::npos;
}

/// By default PMIx sends the user and group ids that this process sees, and the server compares them with its own. In a
/// user namespace they may differ. So while this object exists, PMIx sends none, if the server offers that. `tenon run`
/// does, since it asks the kernel who has connected.
class NoCredentialInUserNamespace {
public:
    explicit NoCredentialInUserNamespace(const utils::Environment& environment)
        : is_needed_(!environment.contains(variable) && server_needs_no_credential(environment) &&
                     id_of_unmapped_users()) {
        static std::array setting = std::to_array("PMIX_MCA_psec=none");  // the environment refers to it
        if (is_needed_) ::putenv(setting.data());
    }
    NoCredentialInUserNamespace(const NoCredentialInUserNamespace&) = delete;
    NoCredentialInUserNamespace& operator=(const NoCredentialInUserNamespace&) = delete;
    ~NoCredentialInUserNamespace() {
        if (is_needed_) ::unsetenv(variable);
    }

private:
    static constexpr const char* variable = "PMIX_MCA_psec";
    bool is_needed_;
};

// Sentences on why PMIx_Init may have failed, each after a space.
std::string likely_causes(pmix_status_t status, const utils::Environment& environment) {
    // Other ranks may have ended since, so that a thread can start again.
    if (status == PMIX_ERROR && !id_of_unmapped_users())
        return utils::with_limits(" PMIx fails so if it can start no thread", utils::process_limits()) + ".";
    if (!id_of_unmapped_users()) return "";
    std::string causes = " A container must share the launcher's network, and belong to the launcher's user.";
    if (const uid_t outer = user_outside_namespace().value_or(::geteuid()); outer != ::geteuid()) {
        causes += fmt::format(
            " This rank has the user id {} in its user namespace, and {} outside it. {} refuses that, so keep the id, "
            "as with `unshare --map-current-user`.",
            ::geteuid(), outer,
            server_needs_no_credential(environment) ? "From version 5.0.9, PMIx" : "A launcher outside");
    }
    return causes;
}

// Runs on PMIx's thread, and passes the event on to the process's other handlers.
void on_event(std::size_t /*handler*/, pmix_status_t event, const pmix_proc_t* /*source*/, pmix_info_t* details,
              std::size_t count, pmix_info_t* /*results*/, std::size_t /*result_count*/,
              pmix_event_notification_cbfunc_fn_t pass_on, void* chain) {
    const pmix_value_t* const affected = find_value({details, count}, PMIX_EVENT_AFFECTED_PROC, PMIX_PROC);
    if (affected != nullptr) {
        int none = -1;
        first_failed_rank.compare_exchange_strong(none, static_cast<int>(affected->data.proc->rank));
    } else if (event == PMIX_ERR_LOST_CONNECTION) {
        end_without_launcher();
    }
    if (pass_on != nullptr) pass_on(PMIX_SUCCESS, nullptr, 0, nullptr, nullptr, chain);
}

}  // namespace

PmixSession::PmixSession(std::chrono::nanoseconds timeout) {
    // PMIx_Init calls setenv, so the environment must be read before it starts.
    const utils::Environment environment = utils::read_environment();
    if (PMIx_Initialized() == 0) require_room_for_pmix();
    const utils::StacksThatFit stacks;
    // PMIx_Init has no timeout, so it runs on a thread that can be abandoned. That thread blocks signals, and PMIx's
    // own thread inherits the mask.
    std::packaged_task<std::pair<pmix_status_t, pmix_proc_t>()> connect([environment] {
        hide_pmix_leaks();
        const HomeForPmix home;
        const NoCredentialInUserNamespace credential(environment);
        pmix_proc_t self{};
        const pmix_status_t status = PMIx_Init(&self, nullptr, 0);
        if (status != PMIX_SUCCESS && status != PMIX_ERR_UNREACH) blame_thread_limit_if_reached();
        return std::pair(status, self);
    });
    auto outcome = connect.get_future();
    std::thread connector;
    try {
        connector = utils::quiet_thread(pmix_thread_name, std::move(connect));
    } catch (const std::runtime_error& error) {
        throw Error(error.what());
    }
    pmix_status_t status = PMIX_ERR_TIMEOUT;
    if (wait_for_launcher(outcome, timeout, utils::value_of(environment, "PMIX_SERVER_TMPDIR"))) {
        connector.join();
        std::tie(status, self_) = outcome.get();
    } else {
        connector.detach();
    }
    if (status == PMIX_SUCCESS) {
        count_holder(1);
        socket_ = PmixSocket(environment);
        std::array events = {PMIX_ERR_LOST_CONNECTION, PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_TERM_WO_SYNC,
                             PMIX_ERR_EXIT_NONZERO_TERM};
        handler_ = PMIx_Register_event_handler(events.data(), events.size(), nullptr, 0, on_event, nullptr, nullptr);
        return;
    }
    // PMIx counts itself as initialised even after this failure, but PMIx_Finalize would crash, so it is not called.
    throw Error(fmt::format(
        "cannot reach the launcher's PMIx server: {}.{} This rank has {}; the server has PMIX_VERSION={} and "
        "PMIX_NAMESPACE={}. If the variables are left from another job, unset PMIX_*, or set startup_alone = true",
        PMIx_Error_string(status), likely_causes(status, environment), PMIx_Get_version(),
        utils::quote(utils::value_of(environment, "PMIX_VERSION")),
        utils::quote(utils::value_of(environment, "PMIX_NAMESPACE"))));
}

void PmixSession::end() noexcept {
    if (std::exchange(has_ended_, true)) return;
    count_holder(-1);
    if (handler_ >= 0) PMIx_Deregister_event_handler(static_cast<std::size_t>(handler_), nullptr, nullptr);
    socket_.finalize();
}

std::optional<int> PmixSession::failed_rank() {
    const int rank = first_failed_rank;
    return rank < 0 ? std::nullopt : std::optional(rank);
}

bool is_child_of_rank(const utils::Environment& environment) {
    const std::string holder = utils::value_of(environment, holder_variable);
    return holder.starts_with(rank_name(environment)) && holder != rank_name(environment) + std::to_string(::getpid());
}

}  // namespace tenon::base
