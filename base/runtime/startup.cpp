#include "base/runtime/startup.hpp"

#include "base/bootstrap/allgather_bootstrap.hpp"
#include "base/bootstrap/exit_watch.hpp"
#include "base/bootstrap/kept_connection.hpp"
#include "base/bootstrap/launcher.hpp"
#include "base/bootstrap/node_map.hpp"
#include "base/config/configure.hpp"
#include "base/node/host_division.hpp"
#include "base/runtime/deferred_shutdown.hpp"
#include "base/runtime/explain.hpp"
#include "base/runtime/find_facts.hpp"
#include "base/runtime/open_transports.hpp"
#include "base/tasks/pool_reference.hpp"
#include "base/team/pacer_executor.hpp"
#include "base/topology/limits.hpp"
#include "framework/transport/job_blobs.hpp"
#include "mca_params/agreement.hpp"
#include "mca_params/sources.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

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

// Each rank's default depends on its own limits, but the heaps of a node must be equal. So each leaves its default in
// this list before an agreement, and all take the smallest after it.
std::span<std::size_t> default_heap_sizes(NodeMemory& memory, const Bootstrap::ProcInfo& self) {
    const std::size_t bytes = self.local_ranks.size() * sizeof(std::size_t);
    std::byte* const area = memory.map("default heap sizes", bytes);
    memory.commit({area, bytes});
    return {reinterpret_cast<std::size_t*>(area), self.local_ranks.size()};
}

std::string explain_division(const params::Registry& parameters) {
    return fmt::format(
        "some ranks of one host cannot share memory, so they count as separate nodes and use the network. To let them "
        "share it, give them the same {}, or set memory_directory to a tmpfs folder that they all can write to.",
        parameters["memory_directory"].text);
}

}  // namespace

std::shared_ptr<Job> Startup::run(const std::map<std::string, std::string>& program_settings,
                                  const Gathering* gathering, HostMpi* host) {
    gathering == nullptr ? await_deferred_shutdowns() : await_deferred_shutdowns_briefly();
    if (host == nullptr) watch_for_exit();
    auto job = std::make_shared<Job>();
    job->host_ = host;
    job->job_map_.is_guest = host != nullptr;
    try {
        Startup(*job, gathering).start(program_settings);
    } catch (const SettingError&) {
        if (gathering == nullptr) keep_connection(std::move(job->bootstrap_));
        throw;
    }
    return job;
}

void Startup::start(const std::map<std::string, std::string>& program_settings) {
    BootstrapAgreement agreement = begin(program_settings);
    agreement.attempt([&] {
        build_parts();
        if (job_.host_ != nullptr) job_.engine_->attach(*job_.host_);
    });
    for (const Selection& selection : job_.selections_) {
        for (const std::string& fallback : selection.fallbacks()) agreement.warn(fallback);
        job_.selection_log_.add(selection, selection.fallbacks());
    }
    agreement.agree();

    form_world();
    if (job_.proc_info().rank == 0 && job_.parameters()["mca_explain"].boolean()) utils::report(explain_job());
    PoolReference::open(*job_.tasks_);
}

std::shared_ptr<Job> Startup::run_until_transports() {
    auto job = std::make_shared<Job>();
    Startup(*job).begin({}).agree();
    job->bootstrap_->barrier(nullptr);
    return job;
}

// The steps up to and including the opening of the transports.
BootstrapAgreement Startup::begin(const std::map<std::string, std::string>& program_settings) {
    // The path is made absolute here, because the program may change its directory before the files are written.
    std::error_code no_folder;
    job_.launch_folder_ = std::filesystem::current_path(no_folder) / params::launch_folder(environment_);
    BootstrapAgreement agreement = connect(program_settings);
    NodeFileExchange exchange(*job_.bootstrap_, agreement);
    agree_on_settings(agreement);
    attach_to_node(agreement, std::move(exchange));
    open_transports(agreement);
    return agreement;
}

// Chooses and starts the Bootstrap. A rank whose settings are invalid still connects, so that it can tell the others.
BootstrapAgreement Startup::connect(const std::map<std::string, std::string>& program_settings) {
    std::exception_ptr error;
    const auto read_early = [&](std::vector<params::Setting> values) {
        params::Registry early(std::move(values), utils::value_of(environment_, "HOME"));
        early.declare(runtime_parameters());
        return std::pair(early["startup_alone"].boolean(), early["startup_timeout"].duration());
    };
    auto [alone, timeout] = read_early({});
    try {
        settings_ = gather_settings(environment_, program_settings);
        if (job_.host_ != nullptr) settings_.append(guest_defaults());
        std::tie(alone, timeout) = read_early(settings_.values);
    } catch (const SettingError&) {
        error = std::current_exception();
    }

    alone = alone || is_child_of_rank(environment_);
    if (gathering_ != nullptr) {
        job_.bootstrap_ = start_allgather_bootstrap(*gathering_);
    } else if (!alone && has_pmix_server(environment_)) {
        job_.bootstrap_ = start_pmix_client(timeout);
        keep_connection(nullptr);
        if (const std::string size = utils::value_of(environment_, job_size_variable);
            job_.proc_info().size == 1 && !size.empty() && size != "1") {
            throw Error("`tenon run` started " + size +
                        " processes, but another library has made this one a job of its own, as MPI_Init does. "
                        "Start the program with that library's launcher");
        }
    } else {
        if (error) std::rethrow_exception(error);
        if (const auto complaint = launcher_without_pmix(environment_); complaint && !alone) throw Error(*complaint);
        job_.bootstrap_ = start_alone();
    }

    BootstrapAgreement agreement(*job_.bootstrap_);
    agreement.keep_error(error);
    agreement.attempt(
        [&] { agreement.take_as_printed(utils::unpack(utils::value_of(environment_, printed_warnings_variable))); });
    return agreement;
}

// Rank 0 publishes its settings. The other ranks load their components only after reading these, because the settings
// may say where the components are.
void Startup::agree_on_settings(BootstrapAgreement& agreement) {
    Bootstrap& bootstrap = *job_.bootstrap_;
    const bool is_first = job_.proc_info().rank == 0;
    if (is_first) {
        agreement.attempt([&] {
            using Fact = params::Condition::Fact;
            find_facts(job_.facts_, bootstrap, environment_, job_.host_ != nullptr,
                       params::any_section_tests(settings_.values, Fact::host) ||
                           params::any_section_tests(settings_.values, Fact::nodes));
            params::apply_sections(settings_.values, job_.facts_);
            job_.configuration_ = configure(settings_, environment_);
            const auto is_lacking = [&](const std::string& key) { return !bootstrap.job_value(key); };
            for (const auto& [key, blob] : framework::prepare_job_blobs(*job_.configuration_, is_lacking))
                bootstrap.put(key, blob);
        });
        bootstrap.put("settings", job_.configuration_ ? params::Announcement::of(job_.parameters()) : "");
    }
    bootstrap.fence();
    agreement.attempt([&] {
        if (!is_first) {
            const params::Announcement announcement(bootstrap.get(0, "settings"));
            announcement.adopt_into(settings_.values, job_.proc_info().local_ranks.front() != 0);
            job_.configuration_ = configure(settings_, environment_);
            announcement.check(job_.parameters());
        }
        for (const std::string& warning : job_.configuration_->warnings()) agreement.warn(warning);
    });
}

// Sets up what the ranks of a node share: the node's memory and its control block.
void Startup::attach_to_node(BootstrapAgreement& agreement, NodeFileExchange exchange) {
    const bool is_configured = job_.configuration_ != nullptr;
    const bool may_use_memfd = is_configured && job_.parameters()["memory_backing"].text == "auto";
    const std::filesystem::path folder =
        is_configured ? params::launch_folder(environment_) / job_.parameters()["memory_directory"].text : "";
    std::optional<NodeFile> file = std::move(exchange).finish(may_use_memfd, folder);
    std::optional<double> quota = cpu_quota();
    if (!file) {
        DividedHost host = divide_host(*job_.bootstrap_, agreement, may_use_memfd, folder);
        file = std::move(host.file);
        host_cpus_ = std::move(host.cpus);
        job_.host_barrier_ = std::move(host.barrier);
        // `share_of` divides the quota among all ranks of the host, but each container may have its own.
        if (quota) *quota *= static_cast<double>(host_cpus_.size()) / static_cast<double>(host.quota_sharers);
    }
    CpuSet cpus;
    std::span<std::size_t> heap_sizes;
    agreement.attempt([&] {
        cpus = allowed_cpus();
        job_.node_memory_ = std::make_unique<NodeMemory>(
            std::move(*file), is_configured && job_.parameters()["memory_huge_pages"].boolean());
        job_.control_block_ = std::make_unique<NodeControlBlock>(*job_.node_memory_, job_.proc_info(), cpus);
        heap_sizes = default_heap_sizes(*job_.node_memory_, job_.proc_info());
        heap_sizes[static_cast<std::size_t>(job_.control_block_->local_rank_of(job_.proc_info().rank))] =
            default_heap_size(static_cast<int>(heap_sizes.size()));
    });

    find_nodes(agreement);
    default_heap_size_ = std::ranges::min(heap_sizes);
    job_.job_map_.rank = job_.proc_info().rank;
    job_.job_map_.local_ranks = job_.proc_info().local_ranks;
    job_.job_map_.cpus = cpus;
    if (host_cpus_.empty()) host_cpus_ = job_.control_block_->cpus_of_ranks();
    share_ = share_of(cpus, host_cpus_, quota);
    job_.services_ =
        std::make_unique<ComponentServices>(*job_.bootstrap_, *job_.node_memory_, *job_.control_block_, nodes_);
    if (job_.host_ != nullptr) job_.services_->offer(job_.host_->link());
    job_.configuration_->catalog().join(*job_.services_, job_.is_metered());
}

// Finds each rank's node, and lists the ranks that are the failure detector's agents on each.
void Startup::find_nodes(BootstrapAgreement& agreement) {
    std::vector<std::int32_t> node_map = agree_on_node_map(agreement);
    std::map<std::int32_t, std::vector<int>> agents_of_nodes;
    for (int rank = 0; const std::int32_t node : node_map) {
        std::vector<int>& agents = agents_of_nodes[node];
        if (agents.size() < FailureDetector::agents_per_node) agents.push_back(rank);
        ++rank;
    }
    for (auto& [node, agents] : agents_of_nodes) agents_.push_back(std::move(agents));
    nodes_ = static_cast<int>(agents_.size());
    if (nodes_ > 1) job_.job_map_.nodes = std::move(node_map);
}

void Startup::open_transports(BootstrapAgreement& agreement) {
    const bool is_host_divided = job_.proc_info().local_ranks.size() < job_.proc_info().host_ranks.size();
    EndpointTable::Transports transports;
    try {
        transports = open_agreed_transports(*job_.configuration_, agreement, job_.services_->rdma_choice(), nodes_,
                                            job_.selections_);
    } catch (const SettingError& error) {
        if (!is_host_divided) throw;
        throw SettingError(explain_division(job_.parameters()) + "\n" + error.what());
    }
    const auto stays_in_node = [](const auto& one) { return !one->declares(TENON_TRANSPORT_CROSSES_NODES); };
    if (is_host_divided && std::ranges::any_of(transports, stays_in_node))
        agreement.warn(explain_division(job_.parameters()));
    job_.endpoints_ = std::make_unique<EndpointTable>(std::move(transports), job_.proc_info().size);
    job_.services_->offer_extensions_of(*job_.endpoints_);
}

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
    const std::size_t heap_size = limit.is_set ? utils::round_up(limit.size(), utils::page_size()) : default_heap_size_;
    const std::size_t spare = utils::heap_stride(heap_size + std::min(heap_size / 2, std::size_t{256} << 20),
                                                 utils::alignment_for(heap_size)) -
                              heap_size;
    job_.heap_ = std::make_unique<Heap>(provider == transports.end() ? nullptr : provider->get(), heap_size, spare);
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
    job_.allocator_ =
        std::make_unique<Allocator>(*job_.heap_, job_.node_memory_->budget(), job_.parameters().at("memory_limit"),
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

bool Startup::maps_neighbour() const {
    const std::vector<int>& local_ranks = job_.proc_info().local_ranks;
    const int next = local_ranks[static_cast<std::size_t>(job_.services_->job().local_rank + 1) % local_ranks.size()];
    return job_.memory_->mapped(next) != nullptr;
}

// Fills in the fields of the JobMap that take communication among all ranks. Returns whether rank 0 has team settings
// left to settle, which the same allreduce tells.
bool Startup::complete_job_map() {
    TeamState& world = *job_.world_;
    JobMap& job_map = job_.job_map_;
    const bool writes_record = job_map.rank == 0 && !job_.path_in("usage_receipt_directory").empty();
    const auto [is_oversubscribed, is_unmapped, is_recorded, is_unsettled] =
        world.allreduce_max(std::array<std::uint64_t, 4>{
            share_.oversubscribed ? 1U : 0U, maps_neighbour() ? 0U : 1U, writes_record ? 1U : 0U,
            job_map.rank == 0 && job_.team_settings_->is_unsettled() ? 1U : 0U});
    if (is_recorded != 0) job_.recorders_ = std::make_unique<framework::RecorderPool>();
    job_map.recorders = job_.recorders_.get();
    job_map.is_oversubscribed = is_oversubscribed != 0;
    job_map.nodes_are_mapped = is_unmapped == 0;
    const EndpointTable::Transports& transports = job_.endpoints_->transports();
    const auto crossing =
        std::ranges::find_if(transports, [](const auto& one) { return one->declares(TENON_TRANSPORT_CROSSES_NODES); });
    job_map.transport_in_nodes = transports.front()->component().name();
    if (crossing != transports.end()) job_map.transport_between_nodes = (*crossing)->component().name();
    return is_unsettled != 0;
}

void Startup::settle_team_settings(bool is_unsettled) {
    const bool is_first = job_.proc_info().rank == 0;
    if (is_first) {
        find_facts(job_.facts_, *job_.bootstrap_, environment_, job_.host_ != nullptr,
                   is_unsettled || job_.recorders_ != nullptr);
        job_.facts_.transport = nodes_ > 1 ? job_.job_map_.transport_between_nodes : job_.job_map_.transport_in_nodes;
    }
    const auto join = [this](framework::Catalog& catalog) { catalog.join(*job_.services_, job_.is_metered()); };
    if (is_unsettled) job_.team_settings_->settle(*job_.world_, {job_.facts_, environment_, job_.launch_folder_, join});
    if (!is_first) return;
    for (const std::string& warning : unused_files(job_.team_settings_->configuration().parameters(), job_.facts_))
        utils::report(warning);
}

// Connects the failure detector's keepalive links between nodes. No rank continues until all links are up. So a rank's
// death is always noticed: by the launcher before this point, and through the links after it.
void Startup::connect_failure_detectors() {
    const auto barrier = [this] {
        job_.bootstrap_->barrier([this] { job_.engine_->check_for_failure_in(Activity::collective); });
    };
    barrier();
    if (nodes_ == 1) return;
    job_.failure_detector_->connect();
    barrier();
}

// Where peers' memory is not mapped, their accesses may need this rank to poll, whatever the transport declares.
void Startup::start_progress_thread(bool is_unmapped) {
    if (job_.progress_thread_) return;
    std::vector<framework::Transport*> watched;
    for (const auto& transport : job_.endpoints_->transports()) {
        // A guest makes no remote accesses. So the thread helps only a network library that it can sleep on.
        if (job_.host_ != nullptr && !transport->component().table().has("prepare_sleep")) continue;
        if (is_unmapped || job_.memory_->needs_service(*transport)) watched.push_back(transport.get());
    }
    if (job_.proc_info().size > 1 && !watched.empty())
        job_.progress_thread_ = std::make_unique<ProgressThread>(std::move(watched), *job_.engine_);
}

// The steps that send over the transports. If one fails on this rank, the other ranks learn that through the node's
// failure word.
void Startup::form_world() {
    try {
        connect_failure_detectors();
        // All ranks have the thread or none has. So on one node, they must first agree on whether they are mapped.
        start_progress_thread(nodes_ > 1 && !maps_neighbour());
        if (TraceFile* trace = job_.trace_file_.get()) {
            const std::array inverse = {~static_cast<std::uint64_t>(trace->start())};
            trace->set_origin(static_cast<std::int64_t>(~job_.world_->allreduce_max(inverse, {.name = "start-up"})[0]));
        }
        const bool is_unsettled = complete_job_map();
        start_progress_thread(!job_.job_map_.nodes_are_mapped);
        settle_team_settings(is_unsettled);
        job_.world_->choose_components();
    } catch (const SettingError&) {
        throw;  // every rank throws the same error, so no rank is left waiting
    } catch (const std::exception& error) {
        job_.control_block_->raise(job_.proc_info().rank, NodeControlBlock::Cause::unwound, error.what());
        if (dynamic_cast<const Error*>(&error) == nullptr) throw Error(error.what());
        throw;
    }
}

std::string Startup::explain_job() const {
    const std::optional<CpuSet>& pinned = job_.placement_->cpus();
    const int workers = job_.tasks_->workers();
    const std::string& aside = job_.team_settings_->why_aside();
    return fmt::format("ranks: {}, of which on this node: {}{}; workers on rank 0: {}{}; shared memory is in {}",
                       job_.proc_info().size, job_.proc_info().local_ranks.size(),
                       share_.oversubscribed ? " (more than its CPUs, so waits yield)" : "", workers,
                       pinned && workers > 1 ? ", on CPUs " + describe(*pinned) : "", job_.node_memory_->location()) +
           explain(job_.selections_, *job_.world_,
                   states_of_settings(job_.team_settings_->configuration(), job_.selection_log_)) +
           (aside.empty() ? "" : "\ntenon: the job stands aside from the experiment: " + aside);
}

}  // namespace tenon::base
