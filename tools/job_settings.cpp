#include "tools/job_settings.hpp"

#include "base/bootstrap/launcher.hpp"
#include "base/config/configure.hpp"
#include "utils/log.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

params::Forward parse_forward(const std::string& option) {
    const std::size_t equals = option.find('=');
    params::Forward forward{option.substr(0, equals), std::nullopt, "command line"};
    if (forward.name.empty()) throw SettingError(fmt::format("-x {} names no variable", utils::quote(option)));
    if (equals != std::string::npos) forward.value = option.substr(equals + 1);
    return forward;
}

}  // namespace

void SettingOptions::export_to_this_process() const {
    utils::Environment environment = utils::read_environment();
    command_line.write_to(environment);
    for (const auto& [name, value] : environment) ::setenv(name.c_str(), value.c_str(), 1);
}

bool is_under_a_launcher() {
    const utils::Environment environment = utils::read_environment();
    return base::has_pmix_server(environment) || base::launcher_without_pmix(environment);
}

JobSettings::JobSettings(const SettingOptions& options) : environment(utils::read_environment()) {
    std::error_code no_folder;
    environment[params::launch_folder_variable] = std::filesystem::current_path(no_folder);
    options.command_line.write_to(environment);
    std::vector<params::Forward> forwards = base::gather_settings(environment).forwards;
    std::ranges::transform(options.forwards, std::back_inserter(forwards), parse_forward);

    params::Settings unset;
    for (const params::Forward& forward : forwards) {
        forwarded.insert(forward.name);
        if (forward.value) {
            environment[forward.name] = *forward.value;
        } else if (!environment.contains(forward.name)) {
            unset.problems.push_back(fmt::format("-x {} ({}) forwards nothing, because that variable is not set.",
                                                 utils::quote(forward.name), forward.where));
        }
    }
    // Gather the settings again, because a forwarded variable may itself be a setting.
    params::Settings settings = base::gather_settings(environment);
    settings.append(unset);
    configuration = base::configure(std::move(settings), environment);

    std::string& printed_list = environment[base::printed_warnings_variable];
    const utils::StringList printed = utils::unpack(printed_list);
    for (const std::string& warning : configuration->warnings()) {
        if (std::ranges::count(printed, warning) == 0) utils::report(warning);
    }
    printed_list += utils::pack(configuration->warnings());
}

}  // namespace tenon::tools
