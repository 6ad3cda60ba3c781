#include "tools/run/pmix_events.hpp"

#include <cstdlib>
#include <memory>

namespace tenon::tools {
namespace {

using Details = std::unique_ptr<base::PmixInfo>;

Details about(const pmix_proc_t& process) {
    auto details = std::make_unique<base::PmixInfo>();
    details->add(PMIX_EVENT_AFFECTED_PROC, &process, PMIX_PROC).add(PMIX_EVENT_NON_DEFAULT, true);
    return details;
}

void send(const JobState::Job& job, pmix_status_t event, pmix_data_range_t range, Details details) {
    const pmix_proc_t source = launcher_of(job.name);
    const pmix_op_cbfunc_t discard = [](pmix_status_t, void* lent) { delete static_cast<base::PmixInfo*>(lent); };
    base::PmixInfo* const lent = details.release();
    if (PMIx_Notify_event(event, &source, range, lent->data(), lent->size(), discard, lent) != PMIX_SUCCESS)
        discard(PMIX_ERROR, lent);
}

}  // namespace

pmix_proc_t launcher_of(const std::string& job) {
    const char* const given =
        std::getenv(PMIX_LAUNCHER_RNDZ_URI) == nullptr ? nullptr : std::getenv("PMIX_SERVER_NSPACE");
    return base::process_of(given == nullptr ? job + ".launcher" : given, 0);
}

void announce_failure(const JobState::Job& job, int rank) {
    const std::optional<RankProcess::Ending> ending = job.ranks.at(static_cast<std::size_t>(rank)).ending;
    pmix_status_t event = PMIX_ERR_EXIT_NONZERO_TERM;
    if (ending && ending->by_signal) event = PMIX_ERR_PROC_ABORTED_BY_SIG;
    if (ending && ending->number == 0) event = PMIX_ERR_PROC_TERM_WO_SYNC;
    send(job, event, PMIX_RANGE_LOCAL, about(base::process_of(job.name, static_cast<pmix_rank_t>(rank))));
}

void announce_release(const JobState::Job& job, int rank) {
    const pmix_proc_t process = base::process_of(job.name, static_cast<pmix_rank_t>(rank));
    auto details = std::make_unique<base::PmixInfo>();
    details->add(PMIX_EVENT_CUSTOM_RANGE, &process, PMIX_PROC).add(PMIX_EVENT_NON_DEFAULT, true);
    send(job, PMIX_DEBUGGER_RELEASE, PMIX_RANGE_CUSTOM, std::move(details));
}

void announce_all_ready(const JobState::Job& job) {
    Details details = about(base::process_of(job.name));
    details->add(PMIX_NSPACE, job.name.c_str(), PMIX_STRING);
    send(job, PMIX_READY_FOR_DEBUG, PMIX_RANGE_LOCAL, std::move(details));
}

void announce_end(const JobState::Job& job, int status) {
    const pmix_status_t job_status = status == 0 ? PMIX_SUCCESS : PMIX_ERR_JOB_NON_ZERO_TERM;
    Details details = about(base::process_of(job.name));
    details->add(PMIX_JOB_TERM_STATUS, &job_status, PMIX_STATUS).add(PMIX_EXIT_CODE, &status, PMIX_INT);
    send(job, PMIX_EVENT_JOB_END, PMIX_RANGE_LOCAL, std::move(details));
}

}  // namespace tenon::tools
