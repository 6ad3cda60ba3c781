// The options of `tenon stage` and `tenon cache`.
#pragma once

#include "tools/cache/cache.hpp"
#include "tools/command_line/options.hpp"
#include "tools/stage/stage.hpp"

namespace tenon::tools {

inline int stage_command(const Words& words) {
    CLI::App app("Puts a file or a tree on every node of its job: LAUNCHER tenon stage [OPTIONS] SOURCE DIRECTORY",
                 "tenon stage");
    StageOptions options;
    add_setting_options(app, options.settings);
    app.add_flag("-q,--quiet", options.is_quiet, "Print nothing but errors");

    const std::optional<Words> paths = parse_mixed(app, words);
    if (!paths) return success;
    if (paths->size() != 2) throw CLI::ValidationError("It takes SOURCE and DIRECTORY");
    options.source = paths->front();
    options.directory = paths->back();
    return stage(options);
}

inline int cache_command(const Words& words) {
    CLI::App app("Lists a build cache, or prunes it: tenon cache [OPTIONS] DIRECTORY", "tenon cache");
    CacheOptions options;
    app.add_flag("--json", options.as_json, "Print JSON");
    const auto take_age = [&](const std::string& text) {
        options.max_age = params::parse_duration(text);
        if (!options.max_age)
            throw CLI::ValidationError("--prune-age", utils::quote(text) + " is not a time, such as 30d");
    };
    const auto take_size = [&](const std::string& text) {
        options.max_size = params::parse_size(text);
        if (!options.max_size)
            throw CLI::ValidationError("--prune-size", utils::quote(text) + " is not a size, such as 10G");
    };
    app.add_option_function<std::string>("--prune-age", take_age, "Remove what has not been used for that long")
        ->type_name("TIME");
    app.add_option_function<std::string>("--prune-size", take_size, "Remove the least recently used, down to that size")
        ->type_name("SIZE");

    const std::optional<Words> paths = parse_mixed(app, words);
    if (!paths) return success;
    if (paths->size() != 1) throw CLI::ValidationError("It takes one DIRECTORY");
    options.directory = paths->front();
    return cache(options);
}

}  // namespace tenon::tools
