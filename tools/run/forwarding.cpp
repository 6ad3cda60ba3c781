#include "tools/run/forwarding.hpp"

#include "utils/text.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace tenon::tools {
namespace {

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
    return std::ranges::any_of(
        patterns, [&](const std::string& pattern) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

}  // namespace

Forwarding::Forwarding(const JobSettings& settings) : settings_(settings) {
    const framework::Configuration& configuration = *settings.configuration;
    included_ = utils::split(configuration.parameters()["launch_env_include"].text, ',');
    excluded_ = utils::split(configuration.parameters()["launch_env_exclude"].text, ',');
    for (const framework::Framework* framework : framework::all_frameworks()) {
        for (const framework::Component* component : configuration.catalog().components(*framework)) {
            if (configuration.filter(*framework).allows(component->name()))
                std::ranges::copy(component->variables(), std::back_inserter(included_));
        }
    }
}

bool Forwarding::includes(const std::string& name) const {
    return is_required(name) || (matches_any(included_, name) && !excludes(name));
}

bool Forwarding::excludes(const std::string& name) const { return !is_required(name) && matches_any(excluded_, name); }

bool Forwarding::is_required(const std::string& name) const {
    return name.starts_with("TENON_") || settings_.forwarded.contains(name);
}

}  // namespace tenon::tools
