// A configuration with the staged components, and no settings but a test's own.
#pragma once

#include "framework/configuration.hpp"
#include "test/support/built.hpp"

#include <map>
#include <string>

namespace tenon::test {

using Values = std::map<std::string, std::string>;

inline framework::Configuration::Inputs inputs_of(const Values& values) {
    params::Settings settings;
    for (const auto& [name, value] : values)
        settings.values.push_back({name, value, {params::Source::site_file, "site.conf:4"}});
    return {.settings = settings, .installed_components = built::components};
}

inline framework::Configuration configure(const Values& values) { return framework::Configuration(inputs_of(values)); }

}  // namespace tenon::test
