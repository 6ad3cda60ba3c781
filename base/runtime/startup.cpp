#include "base/runtime/startup.hpp"

#include "base/bootstrap/allgather_bootstrap.hpp"
#include "base/bootstrap/exit_watch.hpp"
#include "base/bootstrap/kept_connection.hpp"
#include "base/bootstrap/launcher.hpp"
#include "base/config/configure.hpp"
#include "base/runtime/deferred_shutdown.hpp"
#include "base/runtime/explain.hpp"
#include "base/runtime/find_facts.hpp"
#include "base/tasks/pool_reference.hpp"
#include "framework/transport/job_blobs.hpp"
#include "mca_params/agreement.hpp"
#include "mca_params/sources.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {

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
    for (const framework::Selection& selection : job_.selections_) {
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
