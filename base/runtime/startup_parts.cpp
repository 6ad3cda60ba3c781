// The steps of the start-up that build the Job's parts. None of them waits for another rank.
#include "base/runtime/startup.hpp"
#include "base/team/pacer_executor.hpp"
#include "utils/output_file.hpp"

#include <tenon/error.hpp>

#include <algorithm>

namespace tenon::base {
namespace {

using framework::Component;
using framework::Selection;

// The period of the timer that flushes aggregated messages. A batch is sent within one period, plus the kernel's
// wake-up delay.
constexpr std::chrono::microseconds tick_period{800};

InstructionSet instruction_set_for(const params::Parameter& parameter) {
    if (parameter.value.text == "auto") return best_instruction_set();
    const auto asked = static_cast<InstructionSet>(parameter.value.integer - 1);
    if (asked > best_instruction_set()) throw SettingError(parameter.describe() + " asks for what this CPU lacks");
    return asked;
}

}  // namespace

void Startup::build_parts() {
    const params::Registry& parameters = job_.parameters();
    const WaitPolicy policy{
        .spin = share_.oversubscribed ? std::chrono::nanoseconds(0) : parameters["wait_spin_time"].duration(),
        .yield = parameters["wait_yield_time"].duration()};
    job_.engine_ = std::make_unique<Engine>(*job_.control_block_, job_.proc_info().rank, policy, tick_period);
    if (!parameters["trace_file"].text.empty()) {
        job_.trace_ = std::make_unique<Trace>(static_cast<std::size_t>(parameters["trace_event_limit"].integer));
        job_.engine_->attach(*job_.trace_);
    }
    job_.am_dispatcher_ = std::make_unique<AmDispatcher>(*job_.endpoints_, *job_.engine_);

    const EndpointTable::Transports& transports = job_.endpoints_->transports();
    const auto provider = std::ranges::find_if(transports, [](const auto& one) { return one->provides_memory(); });
    const params::Value& limit = parameters["memory_limit"];
    const std::size_t by_default =
        provider == transports.end() ? std::min(default_heap_size_, largest_private_heap()) : default_heap_size_;
    const std::size_t heap_size = limit.is_set ? utils::round_up(limit.size(), utils::page_size()) : by_default;
    const std::size_t spare = utils::heap_stride(heap_size + std::min(heap_size / 2, std::size_t{256} << 20),
                                                 utils::alignment_for(heap_size)) -
                              heap_size;
    const auto may_pin = [](const auto& one) {
        return one->reaches_memory() && !one->declares(TENON_TRANSPORT_FREE_REGISTRATION);
    };
    const Heap::Options options{.local_rank = static_cast<std::size_t>(job_.services_->job().local_rank),
                                .local_ranks = job_.proc_info().local_ranks.size(),
                                .may_be_pinned = std::ranges::any_of(transports, may_pin),
                                .is_rdma = job_.services_->rdma_choice().opens_for_rdma,
                                .copies_at_fork = parameters["memory_fork_copy"].boolean()};
    job_.heap_ = std::make_unique<Heap>(provider == transports.end() ? nullptr : provider->get(), heap_size, spare,
                                        *job_.node_memory_, options);
    const RmaEndpoint::Sizes sizes{.batch = parameters["transport_batch_size"].size(),
                                   .largest_small = parameters["transport_small_size"].size(),
                                   .is_network_rdma = job_.services_->rdma_choice().opens_for_rdma};
    job_.memory_ = std::make_unique<RemoteMemory>(*job_.heap_, *job_.bootstrap_, *job_.endpoints_, *job_.am_dispatcher_,
                                                  *job_.engine_, *job_.control_block_, sizes);
    build_message_layers();
    job_.team_dispatcher_ = std::make_unique<TeamDispatcher>(*job_.am_dispatcher_, *job_.engine_, job_.proc_info().rank,
                                                             job_.proc_info().size);
    job_.failure_detector_ =
        std::make_unique<FailureDetector>(*job_.bootstrap_, *job_.control_block_, std::move(agents_), parameters);
    job_.services_->watch_ranks_through(*job_.failure_detector_);
    job_.stall_detector_ = std::make_unique<StallDetector>(
        *job_.bootstrap_, *job_.engine_, *job_.team_dispatcher_, *job_.mailbox_table_, *job_.two_sided_,
        *job_.failure_detector_, parameters, job_.endpoints_->describe_transports());
    job_.team_settings_ = std::make_unique<TeamSettings>(*job_.configuration_);
    job_.job_map_.instruction_set = instruction_set_for(parameters.at("coll_instruction_set"));
    ChunkExecutor::check_settings(parameters);
    if (const std::filesystem::path file = job_.path_in("usage_file"); job_.proc_info().rank == 0 && !file.empty()) {
        if (const std::string why = utils::why_not_replaceable(file); !why.empty())
            throw SettingError(parameters.at("usage_file").describe() + ": " + why);
    }
    start_scheduler();
    const Group world(job_.proc_info().rank, job_.proc_info().size);
    job_.rpc_engine_ = std::make_unique<RpcEngine>(*job_.mailbox_table_, *job_.tasks_, world);
    open_world();
    job_.idle_detector_ =
        std::make_unique<IdleDetector>(*job_.engine_, job_.world_->async_barrier(), *job_.team_dispatcher_,
                                       *job_.mailbox_table_, *job_.rendezvous_, *job_.two_sided_, *job_.tasks_);
    if (job_.trace_) {
        const params::Parameter& file = parameters.at("trace_file");
        job_.trace_file_ = std::make_unique<TraceFile>(file, job_.path_in("trace_file"), *job_.trace_,
                                                       *job_.mailbox_table_, *job_.engine_, world);
    }
}

void Startup::build_message_layers() {
    AmDispatcher& am_dispatcher = *job_.am_dispatcher_;
    Engine& engine = *job_.engine_;
    const int rank = job_.proc_info().rank;
    job_.rendezvous_ = std::make_unique<Rendezvous>(am_dispatcher, engine, *job_.memory_, rank);
    job_.two_sided_ = std::make_unique<TwoSided>(am_dispatcher, *job_.rendezvous_, engine, job_.parameters());
    job_.mailbox_table_ = std::make_unique<MailboxTable>(am_dispatcher, *job_.rendezvous_, *job_.two_sided_, engine,
                                                         rank, job_.parameters());
}

void Startup::start_scheduler() {
    const std::vector<int>& host_ranks = job_.proc_info().host_ranks;
    const auto position = static_cast<int>(std::ranges::find(host_ranks, job_.proc_info().rank) - host_ranks.begin());
    job_.placement_ = std::make_unique<Placement>(job_.parameters(), host_cpus_, position, share_);
    const int workers = job_.placement_->workers();
    Selection& selection =
        job_.selections_.emplace_back(*job_.configuration_, framework::scheduler_framework(), "this process",
                                      framework::query_priority<tenon_scheduler_table>);
    auto scheduler = selection.choose_first(
        [&](Component& component) { return std::make_unique<framework::Scheduler>(component, workers); });
    selection.choose_wrappers([&](Component& wrapper) { scheduler->wrap(wrapper); });
    job_.tasks_ = std::make_unique<TaskPool>(std::move(scheduler), *job_.engine_, job_.parameters(),
                                             [&placement = *job_.placement_] { placement.bind_worker(0); });
    job_.services_->serve_workers(*job_.placement_, *job_.tasks_);
}

void Startup::open_world() {
    job_.allocator_ = std::make_unique<Allocator>(*job_.heap_, job_.parameters().at("memory_limit"),
                                                  job_.proc_info().local_ranks.size());
    const TeamState::Deps deps{
        .configuration = *job_.configuration_,
        .job_map = job_.job_map_,
        .selection_log = job_.selection_log_,
        .settings = *job_.team_settings_,
        .engine = *job_.engine_,
        .endpoints = *job_.endpoints_,
        .am_dispatcher = *job_.am_dispatcher_,
        .rendezvous = *job_.rendezvous_,
        .two_sided = *job_.two_sided_,
        .team_dispatcher = *job_.team_dispatcher_,
        .mailbox_table = *job_.mailbox_table_,
        .rpc_engine = *job_.rpc_engine_,
        .tasks = *job_.tasks_,
        .storage = {*job_.heap_, *job_.allocator_, *job_.memory_, *job_.control_block_},
    };
    job_.world_ = TeamState::open(deps, {job_.proc_info().rank, job_.proc_info().size}, 0);
}

}  // namespace tenon::base
