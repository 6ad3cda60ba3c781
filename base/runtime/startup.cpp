#include "base/runtime/startup.hpp"

#include "base/bootstrap/gathered.hpp"
#include "base/bootstrap/launcher.hpp"
#include "base/pacer/mover.hpp"
#include "base/runtime/configure.hpp"
#include "base/runtime/deferred_shutdown.hpp"
#include "base/runtime/exit_watch.hpp"
#include "base/runtime/explain.hpp"
#include "base/runtime/open_transports.hpp"
#include "base/topology/limits.hpp"
#include "framework/transport/job_blobs.hpp"
#include "mca_params/agreement.hpp"
#include "mca_params/sources.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"

#include <tenon/error.hpp>

#include <algorithm>

namespace tenon::base {
namespace {

using framework::Component;
using framework::Selection;

// A batch leaves within one period, and the kernel adds a little.
constexpr std::chrono::microseconds tick_period{800};

InstructionSet instruction_set_for(const params::Parameter& parameter) {
    if (parameter.value.text == "auto") return best_instruction_set();
    const auto asked = static_cast<InstructionSet>(parameter.value.integer - 1);
    if (asked > best_instruction_set()) throw SettingError(parameter.describe() + " asks for what this CPU lacks");
    return asked;
}

}  // namespace

std::shared_ptr<Job> Startup::run(const std::map<std::string, std::string>& program_settings,
                                  const Gathering* gathering) {
    await_deferred_shutdowns();
    watch_for_exit();
    auto job = std::make_shared<Job>();
    Startup startup(*job, gathering);
    Council council = startup.begin(program_settings);
    council.attempt([&] { startup.build_parts(); });
    for (const Selection& selection : job->selections_) {
        for (const std::string& fallback : selection.fallbacks()) council.warn(fallback);
        job->choices_.add(selection, selection.fallbacks());
    }
    council.vote();

    startup.form_world();
    if (job->place().rank == 0 && job->parameters()["mca_explain"].boolean())
        utils::report(explain(*job, startup.share_));
    return job;
}

std::shared_ptr<Job> Startup::run_until_transports() {
    auto job = std::make_shared<Job>();
    Startup(*job).begin({}).vote();
    job->bootstrap_->meet(nullptr);
    return job;
}

Council Startup::begin(const std::map<std::string, std::string>& program_settings) {
    std::error_code no_folder;  // the program may change its folder before the files are written
    job_.launch_folder_ = std::filesystem::current_path(no_folder) / params::launch_folder(environment_);
    Council council = connect(program_settings);
    NodeFileExchange exchange(*job_.bootstrap_, council);
    agree_on_settings(council);
    meet_node(council, std::move(exchange));
    open_transports(council);
    return council;
}

// A rank whose settings are wrong still connects, so that it can tell the others.
Council Startup::connect(const std::map<std::string, std::string>& program_settings) {
    std::exception_ptr error;
    const auto read_early = [&](std::vector<params::Setting> values) {
        params::Registry early(std::move(values), utils::value_of(environment_, "HOME"));
        early.declare(runtime_parameters());
        return std::pair(early["startup_alone"].boolean(), early["startup_timeout"].duration());
    };
    auto [alone, timeout] = read_early({});
    try {
        settings_ = gather_settings(environment_, program_settings);
        std::tie(alone, timeout) = read_early(settings_.values);
    } catch (const SettingError&) {
        error = std::current_exception();
    }

    alone = alone || is_child_of_rank(environment_);
    if (gathering_ != nullptr) {
        job_.bootstrap_ = start_gathered(*gathering_);
    } else if (!alone && has_pmix_server(environment_)) {
        job_.bootstrap_ = start_pmix_client(timeout);
        if (const std::string size = utils::value_of(environment_, job_size_variable);
            job_.place().size == 1 && !size.empty() && size != "1") {
            throw Error("`tenon run` started " + size +
                        " processes, but another library has made this one a job of its own, as MPI_Init does. "
                        "Start the program with that library's launcher");
        }
    } else {
        if (error) std::rethrow_exception(error);
        if (const auto complaint = launcher_without_pmix(environment_); complaint && !alone) throw Error(*complaint);
        job_.bootstrap_ = start_alone();
    }

    Council council(*job_.bootstrap_);
    council.keep_error(error);
    council.attempt(
        [&] { council.take_as_printed(utils::unpack(utils::value_of(environment_, printed_warnings_variable))); });
    return council;
}

// The others load their components only after they have heard rank 0, which may tell them where to look.
void Startup::agree_on_settings(Council& council) {
    Bootstrap& bootstrap = *job_.bootstrap_;
    const bool is_first = job_.place().rank == 0;
    if (is_first) {
        council.attempt([&] {
            job_.configuration_ = configure(settings_, environment_);
            const auto is_lacking = [&](const std::string& key) { return !bootstrap.job_value(key); };
            for (const auto& [key, blob] : framework::prepare_job_blobs(*job_.configuration_, is_lacking))
                bootstrap.put(key, blob);
        });
        bootstrap.put("settings", job_.configuration_ ? params::Announcement::of(job_.parameters()) : "");
    }
    bootstrap.fence();
    council.attempt([&] {
        if (!is_first) {
            const params::Announcement announcement(bootstrap.get(0, "settings"));
            announcement.adopt_into(settings_.values, job_.place().local_ranks.front() != 0);
            job_.configuration_ = configure(settings_, environment_);
            announcement.check(job_.parameters());
        }
        for (const std::string& warning : job_.configuration_->warnings()) council.warn(warning);
    });
}

void Startup::meet_node(Council& council, NodeFileExchange exchange) {
    const bool is_configured = job_.configuration_ != nullptr;
    NodeFile file = std::move(exchange).finish(
        is_configured && job_.parameters()["memory_backing"].text == "auto",
        is_configured ? params::launch_folder(environment_) / job_.parameters()["memory_directory"].text : "");
    CpuSet cpus;
    council.attempt([&] {
        cpus = allowed_cpus();
        job_.node_memory_ = std::make_unique<NodeMemory>(
            std::move(file), is_configured && job_.parameters()["memory_huge_pages"].boolean());
        job_.board_ = std::make_unique<Board>(*job_.node_memory_, job_.place(), cpus);
    });

    find_nodes(council);
    job_.atlas_.cpus = cpus;
    share_ = share_of(cpus, job_.board_->cpus_of_ranks(), cpu_quota());
    job_.services_ = std::make_unique<ComponentServices>(*job_.bootstrap_, *job_.node_memory_, *job_.board_, nodes_);
    job_.configuration_->catalog().join(*job_.services_, job_.is_metered());
}

// PMIx's own count of nodes is wrong under some launchers.
void Startup::find_nodes(Council& council) {
    const std::vector<int>& neighbours = job_.place().local_ranks;
    utils::StringList own;
    if (job_.place().rank == neighbours.front()) {
        for (const int rank : std::span(neighbours).first(std::min(neighbours.size(), Lookout::keepers_per_node)))
            own.push_back(std::to_string(rank));
    }
    const auto list_nodes = [](const std::vector<utils::StringList>& ballots) {
        utils::StringList nodes;
        for (const utils::StringList& ballot : ballots) {
            if (!ballot.empty()) nodes.push_back(utils::pack(ballot));
        }
        return nodes;
    };
    for (const std::string& node : council.vote(own, list_nodes)) {
        std::vector<int>& keepers = keepers_.emplace_back();
        for (const std::string& rank : utils::unpack(node)) keepers.push_back(std::stoi(rank));
    }
    nodes_ = static_cast<int>(keepers_.size());
}

void Startup::open_transports(Council& council) {
    Peers::Transports transports = open_agreed_transports(*job_.configuration_, council, nodes_, job_.selections_);
    job_.peers_ = std::make_unique<Peers>(std::move(transports), job_.place().size);
    job_.services_->offer_extensions_of(*job_.peers_);
}

void Startup::build_parts() {
    const params::Registry& parameters = job_.parameters();
    const utils::WaitPolicy policy{
        .spin = share_.crowded ? std::chrono::nanoseconds(0) : parameters["wait_spin_time"].duration(),
        .yield = parameters["wait_yield_time"].duration()};
    job_.engine_ = std::make_unique<Engine>(*job_.board_, job_.place().rank, policy, tick_period);
    if (!parameters["trace_file"].text.empty()) {
        job_.trace_ = std::make_unique<Trace>(static_cast<std::size_t>(parameters["trace_event_limit"].integer));
        job_.engine_->attach(*job_.trace_);
    }
    job_.messenger_ = std::make_unique<Messenger>(*job_.peers_, *job_.engine_);

    const Peers::Transports& transports = job_.peers_->transports();
    const auto provider = std::ranges::find_if(transports, [](const auto& one) { return one->provides_memory(); });
    const params::Value& limit = parameters["memory_limit"];
    const std::size_t heap_size = limit.is_set ? utils::round_up(limit.size(), utils::page_size())
                                               : default_heap_size(job_.services_->job().local_ranks);
    const std::size_t spare = utils::heap_stride(heap_size + std::min(heap_size / 2, std::size_t{256} << 20),
                                                 utils::alignment_for(heap_size)) -
                              heap_size;
    job_.heap_ = std::make_unique<Heap>(provider == transports.end() ? nullptr : provider->get(), heap_size, spare);
    const Route::Sizes sizes{.batch = parameters["transport_batch_size"].size(),
                             .largest_small = parameters["transport_small_size"].size()};
    job_.memory_ = std::make_unique<RemoteMemory>(*job_.heap_, *job_.bootstrap_, *job_.peers_, *job_.messenger_,
                                                  *job_.engine_, *job_.board_, sizes);
    job_.post_office_ = std::make_unique<PostOffice>(*job_.peers_, *job_.messenger_, *job_.engine_, parameters);
    job_.switchboard_ =
        std::make_unique<Switchboard>(*job_.messenger_, *job_.engine_, job_.place().rank, job_.place().size);
    job_.lookout_ = std::make_unique<Lookout>(*job_.bootstrap_, *job_.board_, std::move(keepers_), parameters);
    job_.services_->watch_ranks_through(*job_.lookout_);
    job_.stall_watch_ = std::make_unique<StallWatch>(*job_.bootstrap_, *job_.engine_, *job_.switchboard_,
                                                     *job_.post_office_, *job_.lookout_, parameters);
    job_.experiment_ = Experiment::of(job_, environment_, *job_.services_);
    job_.world_ = TeamState::open(job_, {job_.place().rank, job_.place().size}, 0);
    job_.atlas_.instruction_set = instruction_set_for(parameters.at("coll_instruction_set"));
    Mover::check_settings(parameters);
    if (const std::filesystem::path file = job_.path_in("usage_file"); job_.place().rank == 0 && !file.empty()) {
        if (const std::string why = utils::why_not_replaceable(file); !why.empty())
            throw SettingError(parameters.at("usage_file").describe() + ": " + why);
    }
    start_scheduler();
    const Members world(job_.place().rank, job_.place().size);
    job_.exchange_ = std::make_unique<Exchange>(*job_.post_office_, *job_.tasks_, world);
    job_.idle_detector_ = std::make_unique<IdleDetector>(*job_.engine_, job_.world_->roll_call(), *job_.switchboard_,
                                                         *job_.post_office_, *job_.tasks_);
    if (job_.trace_) {
        const params::Parameter& file = parameters.at("trace_file");
        job_.trace_file_ = std::make_unique<TraceFile>(file, job_.path_in("trace_file"), *job_.trace_,
                                                       *job_.post_office_, *job_.engine_, world);
    }
}

void Startup::start_scheduler() {
    job_.placement_ = std::make_unique<Placement>(job_.parameters(), job_.board_->cpus_of_ranks(),
                                                  job_.services_->job().local_rank, share_);
    const int workers = job_.placement_->workers();
    Selection& selection =
        job_.selections_.emplace_back(*job_.configuration_, framework::scheduler_framework(), "this process",
                                      framework::query_priority<tenon_scheduler_table>);
    auto scheduler = selection.choose_first(
        [&](Component& component) { return std::make_unique<framework::Scheduler>(component, workers); });
    job_.tasks_ = std::make_unique<TaskPool>(std::move(scheduler), *job_.engine_);
    job_.services_->serve_workers(*job_.placement_, *job_.tasks_, *job_.post_office_);
}

void Startup::survey() {
    TeamState& world = *job_.world_;
    Atlas& atlas = job_.atlas_;
    const std::vector<int>& neighbours = job_.place().local_ranks;
    const int next = neighbours[static_cast<std::size_t>(job_.services_->job().local_rank + 1) % neighbours.size()];
    const auto [is_crowded, is_unmapped] = world.highest(
        std::array<std::uint64_t, 2>{share_.crowded ? 1U : 0U, job_.memory_->mapped(next) == nullptr ? 1U : 0U});
    atlas.is_crowded = is_crowded != 0;
    atlas.nodes_are_mapped = is_unmapped == 0;
    if (nodes_ > 1) {
        const std::array own = {static_cast<std::uint64_t>(neighbours.front())};
        for (const std::uint64_t node : world.gather({.name = "start-up"}, own))
            atlas.nodes.push_back(static_cast<std::int32_t>(node));
    }
    const Peers::Transports& transports = job_.peers_->transports();
    const auto crossing =
        std::ranges::find_if(transports, [](const auto& one) { return one->declares(TENON_TRANSPORT_CROSSES_NODES); });
    atlas.transport_in_nodes = transports.front()->component().name();
    if (crossing != transports.end()) atlas.transport_between_nodes = (*crossing)->component().name();
}

// Nobody goes on before all lifelines are there, so that no death falls between the launcher's watch and theirs.
void Startup::join_nodes() {
    const auto meet = [this] {
        job_.bootstrap_->meet([this] { job_.engine_->look_for_failure_in(Activity::collective); });
    };
    meet();
    if (nodes_ == 1) return;
    job_.lookout_->connect();
    meet();
}

void Startup::post_sentry() {
    std::vector<framework::Transport*> watched;
    for (const auto& transport : job_.peers_->transports()) {
        if (job_.memory_->needs_service(*transport)) watched.push_back(transport.get());
    }
    if (job_.place().size > 1 && !watched.empty())
        job_.sentry_ = std::make_unique<Sentry>(std::move(watched), *job_.engine_);
}

void Startup::form_world() {
    try {
        join_nodes();
        post_sentry();
        if (TraceFile* trace = job_.trace_file_.get()) {
            const std::array inverse = {~static_cast<std::uint64_t>(trace->start())};
            trace->set_origin(static_cast<std::int64_t>(~job_.world_->highest(inverse, {.name = "start-up"})[0]));
        }
        survey();
        if (job_.experiment_) job_.experiment_->check_agreement(*job_.world_);
        job_.world_->choose_components();
    } catch (const SettingError&) {
        throw;  // on every rank alike
    } catch (const std::exception&) {
        job_.board_->raise(job_.place().rank, Board::Cause::unwound);
        throw;
    }
}

}  // namespace tenon::base
