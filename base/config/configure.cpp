#include "base/config/configure.hpp"

#include "base/config/installation.hpp"
#include "mca_params/sources.hpp"

namespace tenon::base {

params::Settings gather_settings(const utils::Environment& environment,
                                 const std::map<std::string, std::string>& program) {
    return params::gather({find_installation().site_folder, environment, program});
}

std::unique_ptr<framework::Configuration> configure(params::Settings settings, const utils::Environment& environment) {
    return std::make_unique<framework::Configuration>(
        framework::Configuration::Inputs{.settings = std::move(settings),
                                         .home = utils::value_of(environment, "HOME"),
                                         .launch_folder = params::launch_folder(environment),
                                         .installed_components = find_installation().components,
                                         .built_in_modules = built_in_modules(),
                                         .runtime_parameters = runtime_parameters(),
                                         .lenient_parameters = experiment_parameters()});
}

}  // namespace tenon::base
