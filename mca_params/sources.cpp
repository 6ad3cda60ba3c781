#include "mca_params/sources.hpp"

#include "mca_params/file_parser.hpp"
#include "mca_params/registry.hpp"
#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "utils/errno_text.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

namespace tenon::params {
namespace {

namespace fs = std::filesystem;

constexpr const char* command_line_variable = "TENON_COMMAND_LINE";

Settings read_settings(const fs::path& file, Source source) {
    return parse_file(read_file(file), source, file.native());
}

/// Reads one of the standard files, which need not exist.
void add_standard_file(Settings& settings, const fs::path& file, Source source) {
    if (::access(file.c_str(), R_OK) == 0) {
        settings.append(read_settings(file, source));
        return;
    }
    const int reason = errno;
    std::error_code ignored;
    if ((reason == ENOENT || reason == ENOTDIR) && !fs::is_symlink(file, ignored)) return;
    const std::string problem =
        fmt::format("cannot read the parameter file {}: {}.", utils::quote(file.native()), utils::errno_text(reason));
    // A job must not run without the site's overrides.
    if (source == Source::override_file) throw SettingError(problem);
    settings.problems.push_back(problem);
}

void add_site_files(Settings& settings, const Sources& sources) {
    const std::string named = utils::value_of(sources.environment, "TENON_SITE_DIR");
    const fs::path folder = named.empty() ? sources.installed_site_folder : launch_folder(sources.environment) / named;
    std::error_code error;
    if (!named.empty() && !fs::is_directory(folder, error)) {
        throw SettingError(fmt::format("TENON_SITE_DIR names {}, which is not a directory", utils::quote(named)));
    }
    add_standard_file(settings, folder / "mca-params.conf", Source::site_file);

    const fs::path drop_ins = folder / "mca-params.d";
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(drop_ins, error)) {
        const fs::path& file = entry.path();
        if (file.extension() == ".conf" && !file.filename().native().starts_with('.')) files.push_back(file);
    }
    if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory) {
        settings.problems.push_back(
            fmt::format("cannot list {}: {}.", utils::quote(drop_ins.native()), error.message()));
    }
    std::ranges::sort(files);
    for (const fs::path& file : files) add_standard_file(settings, file, Source::site_file);
}

void add_tune_file(Settings& settings, const std::string& file, std::string_view named_by) {
    std::string bytes;
    try {
        bytes = read_file(file);
    } catch (const SettingError& error) {
        throw SettingError(fmt::format("{} (named by {})", error.what(), named_by));
    }
    const Settings more = parse_file(bytes, Source::tune_file, file);
    for (const Setting& setting : more.values) {
        if (setting.name != param_files_parameter.name) continue;
        throw SettingError(fmt::format("{} ({}) cannot be set in a file named by {}. Name all the files there",
                                       setting.name, setting.origin.where, named_by));
    }
    settings.append(more);
}

}  // namespace

CommandLine CommandLine::read_from(const utils::Environment& environment) {
    CommandLine line;
    try {
        for (const std::string& option : utils::unpack(utils::value_of(environment, command_line_variable))) {
            const utils::StringList words = utils::unpack(option);
            if (words.size() == 1) {
                line.tune_files.push_back(words[0]);
            } else if (words.size() == 2) {
                line.settings.emplace_back(words[0], words[1]);
            } else {
                line.carried.push_back(Setting::unpacked(option));
                if (line.carried.back().origin.source == Source::override_file) throw std::invalid_argument("source");
            }
        }
    } catch (const std::logic_error&) {
        throw SettingError(
            fmt::format("{} is damaged. Only the tenon command sets it: unset it", command_line_variable));
    }
    return line;
}

void CommandLine::write_to(utils::Environment& environment) const {
    const std::string home = utils::value_of(environment, "HOME");
    utils::StringList options;
    for (const auto& [name, value] : settings) options.push_back(utils::pack({name, value}));
    for (const Setting& setting : carried) options.push_back(setting.packed());
    for (const std::string& list : tune_files) {
        const std::vector<std::string> files = utils::split(list, ',');
        if (files.empty()) throw SettingError("--tune needs the name of a file");
        for (const std::string& file : files) {
            options.push_back(utils::pack({fs::absolute(expand_home(file, home).value_or(file)).native()}));
        }
    }
    if (!options.empty()) environment[command_line_variable] += utils::pack(options);
}

void carry_tune_files(const Settings& gathered, utils::Environment& environment) {
    CommandLine line = CommandLine::read_from(environment);
    line.tune_files.clear();
    std::erase_if(line.carried, [](const Setting& one) { return one.origin.source == Source::tune_file; });
    for (const Setting& setting : gathered.values) {
        if (setting.origin.source == Source::tune_file) line.carried.push_back(setting);
    }
    if (std::ranges::count(gathered.values, param_files_parameter.name, &Setting::name) != 0)
        line.settings.emplace_back(param_files_parameter.name, "");
    environment.erase(command_line_variable);
    line.write_to(environment);
}

fs::path launch_folder(const utils::Environment& environment) {
    return utils::value_of(environment, launch_folder_variable);
}

Settings gather(const Sources& sources) {
    const std::string home = utils::value_of(sources.environment, "HOME");
    const CommandLine command_line = CommandLine::read_from(sources.environment);

    Settings settings;
    add_site_files(settings, sources);
    if (!home.empty()) add_standard_file(settings, fs::path(home) / ".tenon/mca-params.conf", Source::user_file);
    for (const auto& [name, value] : sources.program) {
        settings.values.push_back({name, value, {Source::program, "the program"}});
    }
    for (const auto& [variable, value] : sources.environment) {
        if (!variable.starts_with(variable_prefix)) continue;
        settings.values.push_back(
            {variable.substr(variable_prefix.size()), value, {Source::environment, "environment"}});
    }
    for (const auto& [name, value] : command_line.settings) {
        settings.values.push_back({name, value, {Source::command_line, "command line"}});
    }
    settings.values.insert(settings.values.end(), command_line.carried.begin(), command_line.carried.end());
    Settings overrides;
    add_standard_file(overrides, sources.installed_site_folder / "mca-params-override.conf", Source::override_file);

    // Any of the other sources may set mca_param_files, so resolve that one parameter before reading its files.
    std::vector<Setting> so_far = settings.values;
    so_far.insert(so_far.end(), overrides.values.begin(), overrides.values.end());
    Registry early(std::move(so_far), home);
    early.declare({&param_files_parameter, 1});
    const Parameter& named = early.at(param_files_parameter.name);
    for (const std::string& file : utils::split(named.value.text, ',')) {
        add_tune_file(settings, launch_folder(sources.environment) / file,
                      fmt::format("mca_param_files, {}", named.origin.where));
    }
    for (const std::string& file : command_line.tune_files) add_tune_file(settings, file, "--tune");
    settings.append(overrides);
    return settings;
}

}  // namespace tenon::params
