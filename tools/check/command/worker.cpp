// The worker process of `tenon check`. It runs cases, and reports events to its supervisor.
#include "base/bootstrap/launcher.hpp"
#include "base/config/configure.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/command/check.hpp"
#include "tools/check/command/event.hpp"
#include "tools/check/command/linkage.hpp"
#include "tools/check/command/parameter_ranges.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "tools/check/transport/bare_transport.hpp"
#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace tenon::tools {
namespace {

using check::Case;
using check::Event;

std::unique_ptr<framework::Configuration> configure_this_process() {
    const utils::Environment environment = utils::read_environment();
    return base::configure(base::gather_settings(environment), environment);
}

void inspect(const framework::Framework& framework, const std::string& name, check::Depth depth) {
    Event{Event::began, check::loading}.emit();
    const auto configuration = configure_this_process();
    const framework::Catalog& catalog = configuration->catalog();
    framework::Component* component = catalog.find(framework, name);
    for (const framework::Rejection& one : catalog.rejections()) {
        // If the module is broken, fail even if another one of the same name was loaded: the user meant this one.
        if (one.framework == framework.name && one.name == name &&
            (component == nullptr || one.kind == framework::Rejection::Kind::broken))
            check::give_up(fmt::format("{} is not loaded: {}", one.location.describe(), one.reason));
    }
    if (component == nullptr) {
        throw UsageError(fmt::format(
            "there is no {} component {}.{} Searched: {}. Name its folder with --mca mca_component_path DIR.",
            framework.name, utils::quote(name), utils::suggestion(name, catalog.names(framework)),
            utils::join(catalog.folders(), ", ")));
    }
    std::vector<std::string> warnings = configuration->warnings();
    for (const framework::Rejection& one : catalog.rejections()) {
        if (one.framework == framework.name && one.name == name && one.kind == framework::Rejection::Kind::other_major)
            warnings.push_back(
                fmt::format("{} is not the file that is checked: {}.", one.location.describe(), one.reason));
    }
    const check::ParameterRanges ranges(configuration->parameters(), component->host().owner(),
                                        depth == check::Depth::thorough);
    tools::Json variations = tools::Json::array();
    for (const auto& [parameter, value] : ranges.variations)
        variations.push_back(tools::Json::array({parameter, value}));
    const check::Linkage linkage = check::linkage_of(component->location());
    const tools::Json facts = {{"version", component->version()},
                               {"abi", component->table().version()},
                               {"file", component->location().describe()},
                               {"exports", linkage.exports},
                               {"libraries", linkage.libraries},
                               {"optional_present", component->table().present()},
                               {"optional_absent", component->table().absent()},
                               {"needs_mpi", check::needs_mpi(*configuration, *component)},
                               {"warnings", warnings},
                               {"variations", variations},
                               {"unvaried", ranges.unvaried}};
    Event{Event::found, json_line(facts)}.emit();
    for (const std::string& library : linkage.libraries)
        check::require(!library.starts_with("libtenon."), "it links to " + library);
    Event{Event::passed}.emit();
}

/// Runs cases. It creates the context that a case needs, and reuses it for the following cases.
class Worker {
public:
    Worker(const CheckOptions& options, const framework::Framework& framework)
        : options_(options), framework_(framework) {}

    /// Returns false if the case has failed.
    bool run(const Case& one) {
        std::visit([&](auto body) { set_up(body); }, one.run);
        tell({Event::began, one.name});
        try {
            const std::string fault = std::visit([&](auto body) { return outcome_of(body); }, one.run);
            tell({fault.empty() ? Event::passed : Event::failed, fault});
            return fault.empty();
        } catch (const check::Skipped& skipped) {
            tell({Event::skipped, skipped.what()});
            return true;
        }
    }

    void end() {
        tell({Event::began, check::ending});
        transport_.reset();
        runtime_.reset();
        configuration_.reset();
        tell({Event::passed});
    }

private:
    // Under an external launcher each rank has its own supervisor, so all ranks report. Otherwise only rank 0 does.
    [[nodiscard]] bool is_followed() const { return rank_ == 0 || options_.ranks == 0; }
    void tell(const Event& event) const {
        if (is_followed()) event.emit();
    }

    [[nodiscard]] check::Scope scope_in(const framework::Configuration& configuration) const {
        const std::string owner = fmt::format("{}_{}", framework_.name, options_.name);
        return {options_.depth, check::declared_limits(configuration.parameters(), owner), is_followed()};
    }

    void set_up(void (* /*body*/)(check::Standalone&)) {
        if (!configuration_) configuration_ = configure_this_process();
    }
    void set_up(std::string (* /*body*/)(check::BareTransport&)) {
        if (transport_) return;
        begin_job();
        transport_.emplace();
        transport_->scope = scope_in(transport_->configuration());
    }
    void set_up(std::string (* /*body*/)(check::InJob&)) {
        if (runtime_) return;
        begin_job();
        transport_.reset();
        runtime_.emplace();
    }

    // One PMIx connection stays open for all cases, because not every launcher lets a rank connect twice.
    void begin_job() {
        if (!connection_ && base::has_pmix_server(utils::read_environment())) {
            connection_ = base::start_pmix_client(options_.time_limit);
            rank_ = connection_->proc_info().rank;
            tell({Event::joined, std::to_string(connection_->proc_info().size)});
        }
        tell({Event::began, check::starting});
    }

    std::string outcome_of(void (*body)(check::Standalone&)) {
        const check::Scope scope = scope_in(*configuration_);
        check::Standalone standalone{*configuration_, *configuration_->catalog().find(framework_, options_.name),
                                     options_.simulated_ranks, scope};
        body(standalone);
        return {};
    }
    std::string outcome_of(std::string (*body)(check::BareTransport&)) {
        if (std::ranges::count((*transport_)->components(), options_.name, &framework::Component::name) == 0)
            throw check::Skipped(fmt::format("'{}' is chosen in its place: {}", (*transport_)->component().name(),
                                             transport_->why_not(options_.name)));
        bool reaches_peers = true;
        for (int peer = 0; peer < transport_->size; ++peer)
            reaches_peers = reaches_peers && (peer == transport_->rank || transport_->reaches(peer));
        if (!transport_->holds_on_all(reaches_peers))
            throw check::Skipped("it leaves some ranks to another transport. Place one rank on each node");
        for (int rank = 0; const std::string& fault : transport_->exchange(body(*transport_))) {
            if (!fault.empty()) return fmt::format("on rank {}, {}", rank, fault);
            ++rank;
        }
        return {};
    }
    std::string outcome_of(std::string (*body)(check::InJob&)) {
        const check::Scope scope = scope_in(check::job_of(runtime_->world()).configuration());
        check::InJob job{*runtime_, framework_, options_.name, scope};
        const auto first_error = check::state_of(runtime_->world()).first_error(body(job));
        return first_error ? fmt::format("on rank {}, {}", first_error->rank, first_error->reason) : "";
    }

    const CheckOptions& options_;
    const framework::Framework& framework_;
    int rank_ = 0;
    std::unique_ptr<base::Bootstrap> connection_;
    std::unique_ptr<framework::Configuration> configuration_;
    std::optional<check::BareTransport> transport_;
    std::optional<Runtime> runtime_;
};

}  // namespace

int run_cases(const CheckOptions& options) {
    const framework::Framework& framework = framework::framework_named(options.framework);
    if (options.cases.empty()) {
        try {
            inspect(framework, options.name, options.depth);
        } catch (const Error& error) {
            Event{Event::refused, error.what()}.emit();
        }
        return success;
    }
    Worker worker(options, framework);
    try {
        for (const Case& one : check::cases_of(framework)) {
            if (std::ranges::count(options.cases, one.name) != 0 && !worker.run(one) && options.stops_early) break;
        }
        worker.end();
    } catch (const PeerFailed& error) {
        // Let the launcher report first: it knows why that rank failed.
        std::this_thread::sleep_for(std::chrono::seconds(1));
        check::give_up(error.what());
    } catch (const std::exception& error) {
        check::give_up(error.what());
    }
    return success;
}

}  // namespace tenon::tools
