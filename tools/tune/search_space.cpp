#include "tools/tune/search_space.hpp"

#include "base/config/configure.hpp"
#include "framework/coll/coll.hpp"
#include "framework/transport/transport.hpp"
#include "tools/ab/winner_file.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <cmath>

namespace tenon::tools {
namespace {

constexpr const char* rules_parameter = "coll_rules";
constexpr const char* mpi_component = "native";

Tuning with(Tuning tuning, const std::string& name, const std::string& value) {
    tuning[name] = value;
    return tuning;
}

template <class Predicate>
std::vector<Benchmark> those_of(const Workload& workload, Predicate bears_on) {
    std::vector<Benchmark> focus;
    std::ranges::copy_if(workload.benchmarks(), std::back_inserter(focus), bears_on);
    return focus;
}

/// Whether a parameter is worth trials on such a job. A guest makes only collective calls, and on one node it needs no
/// transport but shared memory.
bool may_help(const std::string& name, const Workload::Profile& profile) {
    if (name == "mpi_team_calls") return profile.has_calls_without_team;
    if (!profile.is_guest) return true;
    if (name == "transport") return profile.records.most("nodes") > 1;
    return name.starts_with("barrier") || name.starts_with("coll") || name.starts_with("transport_");
}

bool leaves_all_to_mpi(const RunRecords& records) {
    const std::set<std::string> only_mpi = {mpi_component};
    return records.selected("barrier") == only_mpi && records.selected("coll") == only_mpi;
}

/// Returns a rule's size condition for one benchmark. It covers the sizes that are nearer to this benchmark's size, on
/// a logarithmic scale, than to that of any other benchmark of the same operation.
std::string sizes_around(const Benchmark& one, const std::vector<Benchmark>& all) {
    std::size_t least = 1;
    std::size_t most = 0;
    for (const Benchmark& other : all) {
        if (other.operation != one.operation || other.bytes == one.bytes) continue;
        const auto middle =
            static_cast<std::size_t>(std::sqrt(static_cast<double>(one.bytes) * static_cast<double>(other.bytes)));
        if (other.bytes < one.bytes) least = std::max(least, middle + 1);
        if (other.bytes > one.bytes) most = most == 0 ? middle : std::min(most, middle);
    }
    if (most == 0) return least == 1 ? "" : fmt::format(" bytes>={}", least);
    return fmt::format(" bytes={}..{}", least, most);
}

}  // namespace

std::vector<std::string> trial_values_for(const params::Declaration& declared) {
    std::vector<std::string> values = {declared.default_value.value_or("")};
    const params::Value usual = declared.default_value ? declared.parse(*declared.default_value, "") : params::Value();
    if (declared.type == TENON_PARAMETER_BOOLEAN) values.emplace_back(usual.boolean() ? "false" : "true");
    if (declared.type == TENON_PARAMETER_CHOICE)
        values.insert(values.end(), declared.choices.begin(), declared.choices.end());
    if (declared.type == TENON_PARAMETER_REAL)
        values.insert(values.end(), {fmt::format("{}", usual.real / 2), fmt::format("{}", usual.real * 2)});
    if (declared.type == TENON_PARAMETER_INTEGER && usual.integer <= 16)
        values.insert(values.end(), {"1", "2", "4", "8", "16"});
    if (declared.type == TENON_PARAMETER_SIZE || declared.type == TENON_PARAMETER_DURATION || usual.integer > 16) {
        const std::int64_t middle =
            std::min<std::int64_t>(usual.integer > 0 ? usual.integer : 64 << 10, INT64_MAX / 16);
        for (const std::int64_t value : {middle / 16, middle / 4, middle * 4, middle * 16})
            values.push_back(std::to_string(value) + (declared.type == TENON_PARAMETER_DURATION ? "ns" : ""));
    }
    std::set<std::string> seen;
    std::erase_if(values, [&](const std::string& value) {
        try {
            return !seen.insert(declared.parse(value, "").text).second;
        } catch (const std::invalid_argument&) {
            return true;
        }
    });
    return values;
}

SearchSpace::SearchSpace(const TuneOptions& options, const JobSettings& current)
    : configuration_(*current.configuration) {
    const params::Registry& registry = configuration_.parameters();
    for (const std::string& name : options.kept) kept_.insert(registry.at(name).declaration.name);
    for (const std::string& word : options.varied) {
        const std::size_t equals = word.find('=');
        const params::Parameter& parameter = registry.at(word.substr(0, equals));
        const std::string& name = parameter.declaration.name;
        std::vector<std::string>& values = varied_[name];
        if (parameter.origin.source == params::Source::override_file)
            throw SettingError("--vary cannot change " + parameter.describe());
        if (equals == std::string::npos) {
            if (base::is_list_of_framework(name) || name == rules_parameter ||
                trial_values_for(parameter.declaration).size() > 1)
                continue;
            throw UsageError(fmt::format("--vary {0} needs its values: --vary {0}=ONE --vary {0}=ANOTHER", name));
        }
        params::Settings settings = base::gather_settings(current.environment);
        settings.values.push_back(
            {name, values.emplace_back(word.substr(equals + 1)), {params::Source::command_line, "--vary"}});
        base::refuse_new_problems(*base::configure(std::move(settings), current.environment), configuration_);
        review_side({{name, values.back()}}, "--vary", current);
    }
}

void SearchSpace::narrow_to(const Workload::Profile& profile) {
    for (const std::string& name : configuration_.parameters().names()) {
        if (!varied_.contains(name) && !may_help(name, profile)) kept_.insert(name);
    }
    if (profile.is_guest) return;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        for (framework::Component* component : configuration_.catalog().components(*framework)) {
            if (check::needs_mpi(configuration_, *component)) unusable_.insert(component);
        }
    }
}

bool SearchSpace::is_free(const params::Parameter& parameter) const {
    const std::string& name = parameter.declaration.name;
    if (kept_.contains(name) || parameter.origin.source == params::Source::override_file) return false;
    if (!varied_.empty()) return varied_.contains(name);
    return parameter.declaration.tunable || base::is_list_of_framework(name) || name == rules_parameter;
}

std::string SearchSpace::value_in(const Tuning& tuning, const std::string& name) const {
    return tuning.contains(name) ? tuning.at(name) : configuration_.parameters()[name].text;
}

std::vector<std::string> SearchSpace::components_of(const framework::Framework& framework) const {
    const framework::Catalog& catalog = configuration_.catalog();
    const framework::Filter exclusions = configuration_.filter(framework).without_preferences();
    std::vector<std::string> names = catalog.names(framework);
    std::erase_if(names, [&](const std::string& name) {
        return unusable_.contains(catalog.find(framework, name)) || !exclusions.allows(name);
    });
    return names;
}

std::vector<std::string> SearchSpace::values_for(const params::Parameter& parameter) const {
    const std::string& name = parameter.declaration.name;
    if (varied_.contains(name) && !varied_.at(name).empty()) return varied_.at(name);
    return base::is_list_of_framework(name) ? components_of(framework::framework_named(name))
                                            : trial_values_for(parameter.declaration);
}

Tuning SearchSpace::simplified(Tuning tuning) const {
    std::erase_if(tuning, [&](const auto& setting) {
        if (setting.first.ends_with('+')) return false;
        const params::Parameter& parameter = configuration_.parameters().at(setting.first);
        return parameter.declaration.parse(setting.second, "~").text == parameter.value.text;
    });
    return tuning;
}

// The rules stay, since they may be for calls that this job never makes. A poor one loses to a new rule ahead of it.
// Exclusions stay too, since a component may be excluded for another reason than its speed.
std::vector<Tuning> SearchSpace::with_defaults(const Tuning& best) const {
    Tuning usual = best;
    for (const params::Parameter& parameter : configuration_.parameters().parameters()) {
        const bool excludes = parameter.value.text.find('^') != std::string::npos;
        if (is_free(parameter) && varied_.empty() && parameter.declaration.name != rules_parameter && !excludes)
            usual[parameter.declaration.name] = parameter.declaration.default_value.value_or("");
    }
    return {usual};
}

std::vector<Tuning> SearchSpace::with_each_value(const Tuning& best, const std::string& name) const {
    std::vector<Tuning> tunings;
    const params::Parameter& parameter = configuration_.parameters().at(name);
    if (!is_free(parameter)) return tunings;
    for (const std::string& value : values_for(parameter)) tunings.push_back(with(best, name, value));
    return tunings;
}

std::vector<Tuning> SearchSpace::with_each_parameter(
    const Tuning& best, const std::function<bool(const params::Declaration&)>& is_wanted) const {
    std::vector<Tuning> tunings;
    for (const params::Parameter& parameter : configuration_.parameters().parameters()) {
        const std::string& name = parameter.declaration.name;
        if (is_wanted(parameter.declaration) && !base::is_list_of_framework(name) && name != rules_parameter)
            std::ranges::move(with_each_value(best, name), std::back_inserter(tunings));
    }
    return tunings;
}

// On several nodes, each transport is also tried second in a list, behind one in use, which can then serve the ranks
// inside a node.
std::vector<Tuning> SearchSpace::with_each_component(const Tuning& best, const framework::Framework& framework,
                                                     const Workload::Profile& profile) const {
    std::vector<Tuning> tunings = with_each_value(best, framework.name);
    if (&framework != &framework::transport_framework() || profile.records.most("nodes") < 2) return tunings;
    for (const Tuning& second : with_each_value(best, framework.name)) {
        for (const std::string& first : profile.records.selected(framework.name)) {
            if (first != second.at(framework.name))
                tunings.push_back(with(best, framework.name, first + ',' + second.at(framework.name)));
        }
    }
    return tunings;
}

// Tries coll components through rules, not through the `coll` list. A rule falls back to the usual choice for a team
// that its component cannot serve, and a list would not.
std::vector<Tuning> SearchSpace::with_each_rule(const Tuning& best, const std::vector<std::string>& conditions,
                                                const std::vector<std::string>& components) const {
    std::vector<Tuning> tunings;
    if (!is_free(configuration_.parameters().at(rules_parameter))) return tunings;
    const framework::Filter allowed(value_in(best, "coll"));
    const bool has_others =
        std::ranges::count(configuration_.parameters().settings(), rules_parameter, &params::Setting::name) != 0;
    const std::string key = std::string(rules_parameter) + (has_others ? "+" : "");
    const std::string rules = best.contains(key) ? best.at(key) : "";
    for (const std::string& name : components) {
        for (const std::string& condition : conditions) {
            if (allowed.allows(name))
                tunings.push_back(
                    with(best, key, fmt::format("{}: {}{}{}", condition, name, rules.empty() ? "" : "; ", rules)));
        }
    }
    return tunings;
}

void SearchSpace::add_coll_stages(std::vector<Stage>& stages, const Workload& workload,
                                  const Workload::Profile& profile) const {
    const std::vector<std::string> colls = components_of(framework::coll_framework());
    if (profile.is_guest) {
        stages.push_back({"all collectives", {}, [this](const Tuning& best) {
                              return with_each_rule(best, {"*"}, {mpi_component});
                          }});
    }
    for (const Benchmark& one : workload.benchmarks()) {
        if (!one.operation || one.operation == framework::barrier_operation) continue;
        const bool has_size = framework::has_size(*one.operation);
        const std::string condition =
            framework::operation_names.at(*one.operation) + (has_size ? sizes_around(one, workload.benchmarks()) : "");
        const auto focus = those_of(workload, [&](const Benchmark& other) {
            return has_size ? other.name == one.name : other.operation == one.operation;
        });
        if (focus.front().name != one.name) continue;
        stages.push_back(
            {condition, focus, [=, this](const Tuning& best) { return with_each_rule(best, {condition}, colls); }});
    }
    if (!workload.benchmarks().empty()) return;
    for (const auto& [operation, bytes] : profile.collectives) {
        const std::string name = framework::operation_names.at(operation);
        std::vector<std::string> conditions = {name};
        if (framework::has_size(operation) && bytes > 1024)
            conditions.insert(conditions.end(), {fmt::format("{} bytes<{}", name, bytes / 4),
                                                 fmt::format("{} bytes>={}", name, bytes / 4)});
        stages.push_back({name, {}, [=, this](const Tuning& best) { return with_each_rule(best, conditions, colls); }});
    }
}

std::vector<Stage> SearchSpace::stages(const Workload& workload, const Workload::Profile& profile) const {
    std::vector<Stage> stages = {
        {"the defaults", workload.benchmarks(), [this](const Tuning& best) { return with_defaults(best); }}};
    std::vector<Stage> later;
    // A guest's transport matters only once Tenon has been given some calls.
    const std::vector<std::string> in_order =
        profile.is_guest ? std::vector<std::string>{"barrier", "coll", "transport"}
                         : std::vector<std::string>{"transport", "barrier", "coll", "scheduler", "pacer", "rcache"};
    for (const std::string& name : in_order) {
        const framework::Framework& framework = framework::framework_named(name);
        const auto focus = those_of(workload, [&](const Benchmark& one) {
            return one.framework == name || (name == "transport" && one.framework != "scheduler");
        });
        const bool is_used =
            workload.benchmarks().empty() ? profile.frameworks.contains(name) || !varied_.empty() : !focus.empty();
        if (!is_used) continue;

        // Each barrier component is tried together with its parameters, since they can change which one is best. The
        // other frameworks have too many parameters, so theirs are tuned after the components are chosen.
        const auto components = [=, this, &framework, &profile](const Tuning& best) {
            if (name == "coll" && varied_.empty() && !profile.records.empty()) return std::vector<Tuning>();
            if (name == "transport" && varied_.empty() && leaves_all_to_mpi(profile.records))
                return std::vector<Tuning>();
            std::vector<Tuning> tunings = with_each_component(best, framework, profile);
            for (std::size_t index = tunings.size(); name == "barrier" && index-- > 0;) {
                const Tuning chosen = tunings[index];
                std::ranges::move(
                    with_each_parameter(chosen, [&](auto& one) { return one.owner == name + '_' + chosen.at(name); }),
                    std::back_inserter(tunings));
            }
            return tunings;
        };
        stages.push_back({name, focus, components});
        if (name == "coll") add_coll_stages(stages, workload, profile);
        later.push_back({"parameters of " + name, focus, [=, this, &profile](const Tuning& best) {
                             const std::set<std::string> in_use = profile.records.selected(name);
                             return with_each_parameter(best, [&](const params::Declaration& one) {
                                 if (!one.name.starts_with(name + '_')) return false;
                                 if (one.owner.empty())
                                     return name != "transport" || !varied_.empty() ||
                                            profile.records.most("nodes") > 1;
                                 const std::string component = one.owner.substr(name.size() + 1);
                                 return profile.records.empty() ? !varied_.empty() || value_in(best, name) == component
                                                                : in_use.contains(component);
                             });
                         }});
    }
    later.push_back({"other parameters", workload.benchmarks(), [this](const Tuning& best) {
                         return with_each_parameter(best, [](const params::Declaration& one) {
                             return !base::is_list_of_framework(one.name.substr(0, one.name.find('_')));
                         });
                     }});
    stages.insert(stages.end(), later.begin(), later.end());
    return stages;
}

}  // namespace tenon::tools
