#include "tools/info/info.hpp"

#include "base/config/configure.hpp"
#include "base/config/job_facts.hpp"
#include "tools/exit_status.hpp"
#include "tools/info/check_file.hpp"
#include "tools/info/report.hpp"
#include "tools/info/which.hpp"
#include "tools/json_text.hpp"
#include "tools/review/review.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <iostream>
#include <set>

namespace tenon::tools {
namespace {

std::string text(const Json& value) { return value.get<std::string>(); }
std::string list(const Json& values) { return utils::join(values.get<std::vector<std::string>>(), ", "); }

void print_detail(std::string_view label, const std::string& detail) {
    if (!detail.empty()) std::cout << fmt::format("      {}{}\n", label, detail);
}

void print_components(const Json& report) {
    std::cout << fmt::format("Tenon {}\ncomponents are looked for in: {}\n", text(report["version"]),
                             list(report["component_path"]));
    for (const Json& framework : report["frameworks"]) {
        std::cout << fmt::format("\n{} (ABI {})\n", text(framework["name"]), text(framework["abi"]));
        for (const Json& component : framework["components"]) {
            std::cout << fmt::format("  {} {} (ABI {}): {}\n", text(component["name"]), text(component["version"]),
                                     text(component["abi"]), text(component["description"]));
            print_detail(component["built_in"].get<bool>() ? "built into: " : "file: ", text(component["file"]));
            print_detail("hides: ", list(component["hides"]));
            print_detail("parameters: ", list(component["parameters"]));
            print_detail("optional entries: ", list(component["optional_present"]));
            print_detail("left to the host's defaults: ", list(component["optional_absent"]));
            if (!component["allowed"].get<bool>()) print_detail("excluded by ", text(framework["selection"]));
        }
    }
    if (!report["rejected"].empty()) std::cout << "\nrejected\n";
    for (const Json& module : report["rejected"]) {
        std::cout << fmt::format("  {}: {}\n", text(module["file"]), text(module["reason"]));
    }
}

std::string assignment(const Json& setting) {
    const std::string value = setting["value"].is_null() ? "(unset)" : text(setting["value"]);
    return fmt::format("{} {} {}  [{}]", text(setting["name"]), setting.value("adds", false) ? "+=" : "=",
                       value.empty() ? "\"\"" : value, text(setting["origin"]));
}

void print_parameters(const Json& report) {
    for (const Json& parameter : report["parameters"]) {
        std::cout << assignment(parameter)
                  << (parameter["state"] == "inactive" ? "  inactive: its component is excluded\n" : "\n");
        for (const Json& setting : parameter["parts"]) print_detail("made of ", assignment(setting));
        for (const Json& setting : parameter["shadowed"]) print_detail("shadows ", assignment(setting));
        print_detail("", text(parameter["help"]));

        std::vector<std::string> facts = {text(parameter["type"])};
        if (!text(parameter["range"]).empty()) facts.push_back(text(parameter["range"]));
        if (const Json& usual = parameter["default"]; !usual.is_null() && !text(usual).empty()) {
            facts.push_back("default " + text(usual));
        }
        if (parameter["uniform"].get<bool>()) facts.emplace_back("equal on all ranks");
        if (parameter["tunable"].get<bool>()) facts.emplace_back("searched by tenon tune");
        print_detail("", utils::join(facts, "; "));
        print_detail("also called: ", list(parameter["synonyms"]));
        print_detail("deprecated names: ", list(parameter["deprecated_names"]));
        print_detail("when set, it overrides the variable ", text(parameter["variable"]));
    }
    for (const Json& setting : report["inactive"]) {
        std::cout << assignment(setting) << "  inactive: its component is not installed\n";
    }
    for (const Json& setting : report["unknown"]) std::cout << assignment(setting) << "  unknown\n";
    for (const Json& setting : report["in_sections"])
        std::cout << assignment(setting) << "  only in jobs with [" << text(setting["section"]) << "]\n";
}

/// Applies the sections that hold for the job that the options describe.
void configure_for_job(const InfoOptions& options, JobSettings& settings) {
    params::JobFacts job = options.job;
    if (!job.partition) job.partition = base::partition_in(settings.environment);
    job.ranks = options.cluster.ranks;
    job.nodes = options.cluster.nodes;
    job.is_mpi = options.cluster.is_guest;
    params::Settings gathered = base::gather_settings(settings.environment);
    if (job.is_mpi) {
        gathered.append(base::guest_defaults());
        settings.configuration = base::configure(gathered, settings.environment);
    }
    const auto apply = [&] {
        if (params::apply_sections(gathered.values, job))
            settings.configuration = base::configure(gathered, settings.environment);
    };
    apply();
    {
        const check::SimulatedJob simulated(*settings.configuration, options.cluster);
        const std::string transport = options.cluster.transport_under(*settings.configuration);
        if (!transport.empty()) job.transport = transport;
    }
    apply();
    if (options.shows_parameters) return;

    // An answer that another option could change says so.
    std::set<std::string> missing;
    for (const params::Setting& setting : gathered.values) {
        using Fact = params::Condition::Fact;
        const params::Condition condition(setting.condition);
        const params::JobFacts example = condition.example_like(job);
        if (setting.applies || example.ranks != job.ranks || example.nodes != job.nodes || example.is_mpi != job.is_mpi)
            continue;
        if (condition.tests(Fact::program) && !job.program) missing.insert("--program");
        if (condition.tests(Fact::host) && job.hosts.empty()) missing.insert("--host");
        if (condition.tests(Fact::transport) && !job.transport) missing.insert("--transport");
        if (job.partition == "" && example.partition != "") missing.insert("--partition");
    }
    if (!missing.empty())
        utils::report("some sections were left out, for lack of " +
                      utils::join(std::vector(missing.begin(), missing.end()), " and ") + '.');
}

std::vector<std::string> words_for(const InfoOptions& options, const framework::Configuration& configuration) {
    if (!options.values_of) return configuration.parameters().names();
    const params::Declaration& declared = configuration.parameters().at(*options.values_of).declaration;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        if (declared.name == framework->name) return configuration.catalog().names(*framework);
    }
    return declared.type == TENON_PARAMETER_BOOLEAN ? std::vector<std::string>{"true", "false"} : declared.choices;
}

}  // namespace

int info(const InfoOptions& options) {
    JobSettings settings(options.settings);
    if (options.which || options.describes_job) configure_for_job(options, settings);
    if (options.which || options.shows_parameters)
        std::ranges::for_each(replaced_rules(settings.configuration->parameters()), utils::report);
    if (options.get) {
        std::cout << settings.configuration->parameters()[*options.get].text << '\n';
        return success;
    }
    if (options.file_to_check) return check_file(*options.file_to_check, settings, options.as_json);
    if (options.lists_names || options.values_of) {
        for (const std::string& word : words_for(options, *settings.configuration)) std::cout << word << '\n';
        return success;
    }
    if (options.which) {
        print_choice(options, *settings.configuration);
        return success;
    }
    const Json report = report_on(*settings.configuration);
    if (options.as_json) {
        std::cout << json_page(report);
    } else if (options.shows_parameters) {
        print_parameters(report);
    } else {
        print_components(report);
    }
    return success;
}

}  // namespace tenon::tools
