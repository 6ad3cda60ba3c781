#include "tools/run/tool_server.hpp"

#include "tools/run/connections.hpp"
#include "tools/run/pmix_events.hpp"
#include "tools/run/tool_queries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

namespace tenon::tools {
namespace {

constexpr std::size_t bytes_between_checks = std::size_t{1} << 20;
constexpr std::chrono::milliseconds time_to_leave{1000};

std::vector<int> ranks_among(std::span<const pmix_proc_t> processes, const JobState::Job& job) {
    std::vector<int> ranks;
    for (pmix_rank_t rank = 0; rank < job.ranks.size(); ++rank) {
        const auto is_it = [&](const pmix_proc_t& one) {
            return job.name == one.nspace && (one.rank == rank || one.rank == PMIX_RANK_WILDCARD);
        };
        if (std::ranges::any_of(processes, is_it)) ranks.push_back(static_cast<int>(rank));
    }
    return ranks;
}

/// Returns the processes that an event is addressed to, or nullopt if it is for all.
std::optional<std::span<const pmix_proc_t>> addressees_in(std::span<const pmix_info_t> details) {
    if (const pmix_value_t* one = base::find_value(details, PMIX_EVENT_CUSTOM_RANGE, PMIX_PROC))
        return std::span<const pmix_proc_t>(one->data.proc, 1);
    const pmix_value_t* const many = base::find_value(details, PMIX_EVENT_CUSTOM_RANGE, PMIX_DATA_ARRAY);
    if (many == nullptr || many->data.darray->type != PMIX_PROC) return std::nullopt;
    return std::span(static_cast<const pmix_proc_t*>(many->data.darray->array), many->data.darray->size);
}

}  // namespace

std::optional<ToolServer::Spawn> ToolServer::take_spawn() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(spawn_, std::nullopt);
}

void ToolServer::offer_output(Origin origin, std::string_view text) {
    if (!is_output_wanted_ || origin.rank < 0) return;
    const pmix_proc_t source = base::process_of(state_.name(), static_cast<pmix_rank_t>(origin.rank));
    const pmix_byte_object_t bytes{const_cast<char*>(text.data()), text.size()};
    std::promise<void> taken;
    const pmix_op_cbfunc_t on_taken = [](pmix_status_t, void* erased) {
        std::promise<void>(std::move(*static_cast<std::promise<void>*>(erased))).set_value();
    };
    const std::future<void> future = taken.get_future();
    const pmix_iof_channel_t channel =
        origin.channel == Channel::output ? PMIX_FWD_STDOUT_CHANNEL : PMIX_FWD_STDERR_CHANNEL;
    if (PMIx_server_IOF_deliver(&source, channel, &bytes, nullptr, 0, on_taken, &taken) == PMIX_SUCCESS) future.wait();

    // A piece costs PMIx about a kilobyte more than its text.
    bytes_since_check_ += text.size() + 1024;
    if (bytes_since_check_ < bytes_between_checks) return;
    bytes_since_check_ = 0;
    wait_for_room_at_peers();
}

void ToolServer::notify_job_end(int status) {
    input_.stop();
    if (tools_ == 0 && std::getenv(PMIX_LAUNCHER_RNDZ_URI) == nullptr) return;
    announce_end(state_.read(), status);
    wait_for_room_at_peers();
    wait_for_peers_to_leave(time_to_leave);
}

// A refusal would crash PMIx 4.2, so another user's tool gets no reply.
void ToolServer::connect(std::span<const pmix_info_t> details, pmix_tool_connection_cbfunc_t reply, void* request) {
    if (const Handshakes found = drop_untrusted_connections(); found.dropped != 0 || found.kept == 0) return;
    pmix_proc_t name = base::process_of(fmt::format("{}.tool.{}", state_.name(), ++tools_), 0);
    const pmix_value_t* const job = base::find_value(details, PMIX_NSPACE, PMIX_STRING);
    const pmix_value_t* const rank = base::find_value(details, PMIX_RANK, PMIX_PROC_RANK);
    if (job != nullptr && rank != nullptr) name = base::process_of(job->data.string, rank->data.rank);
    reply(PMIX_SUCCESS, &name, request);
}

pmix_status_t ToolServer::query(std::span<const pmix_query_t> queries, pmix_info_cbfunc_t reply, void* request) const {
    auto answers = std::make_unique<base::PmixInfo>();
    const JobState::Job job = state_.read();
    for (const pmix_query_t& one : queries) answer_query(one, job, *answers);
    if (answers->size() == 0) return PMIX_ERR_NOT_FOUND;
    base::PmixInfo* const lent = answers.release();
    reply(
        PMIX_SUCCESS, lent->data(), lent->size(), request,
        [](void* done) { delete static_cast<base::PmixInfo*>(done); }, lent);
    return PMIX_SUCCESS;
}

// PMIx itself tracks which tool wants which output.
pmix_status_t ToolServer::pull_output() {
    is_output_wanted_ = true;
    return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t ToolServer::push_input(std::span<const pmix_proc_t> targets, std::span<const pmix_info_t> directives,
                                     const pmix_byte_object_t* bytes, pmix_op_cbfunc_t reply, void* request) {
    std::vector<int> ranks = ranks_among(targets, state_.read());
    if (ranks.empty()) return PMIX_ERR_NOT_FOUND;
    std::string text = bytes == nullptr || bytes->size == 0 ? "" : std::string(bytes->bytes, bytes->size);
    const bool closes = text.empty() || base::has_flag(directives, PMIX_IOF_COMPLETE);
    const auto done = [=](bool was_taken) { reply(was_taken ? PMIX_SUCCESS : PMIX_ERR_IOF_FAILURE, request); };
    return input_.push({std::move(ranks), std::move(text), closes, done}) ? PMIX_SUCCESS : PMIX_ERR_IOF_FAILURE;
}

pmix_status_t ToolServer::spawn(std::span<const pmix_info_t> directives, std::span<const pmix_app_t> programs,
                                pmix_spawn_cbfunc_t reply, void* request) {
    const std::scoped_lock lock(mutex_);
    if (!blank_ || programs.size() != 1) return PMIX_ERR_NOT_SUPPORTED;
    spawn_ = {*std::exchange(blank_, std::nullopt), nullptr, [=](const std::string* job) {
                  pmix_proc_t name = base::process_of(job == nullptr ? "" : *job);
                  reply(job == nullptr ? PMIX_ERR_JOB_FAILED_TO_LAUNCH : PMIX_SUCCESS, name.nspace, request);
              }};
    try {
        spawn_->spec.apply(directives);
        spawn_->spec.apply(programs.front());
    } catch (const UsageError&) {
        spawn_->error = std::current_exception();
    }
    is_output_wanted_ = true;
    state_.announce();
    return PMIX_SUCCESS;
}

// This only updates the state. PMIx has already passed the event on to the ranks that were waiting for it.
void ToolServer::release(std::span<const pmix_info_t> details) {
    state_.change([&](JobState::Job& job) {
        const std::array all = {base::process_of(job.name)};
        for (const int rank : ranks_among(addressees_in(details).value_or(all), job))
            job.ranks[static_cast<std::size_t>(rank)].is_held = false;
    });
}

// A rank has reached the point where it waits for a debugger. If it was released before it got there, or is running a
// second program, the release event is sent again.
void ToolServer::note_ready(const pmix_proc_t& source) {
    state_.change([&](JobState::Job& job) {
        if (job.name != source.nspace || source.rank >= job.ranks.size()) return;
        JobState::Rank& rank = job.ranks[source.rank];
        const bool is_first_time = !std::exchange(rank.is_ready, true);
        if (!rank.is_held) announce_release(job, static_cast<int>(source.rank));
        if (is_first_time && rank.is_held && std::ranges::all_of(job.ranks, &JobState::Rank::is_ready))
            announce_all_ready(job);
    });
}

}  // namespace tenon::tools
