// The options of `tenon stage` and `tenon cache`.
#pragma once

#include "tools/cache/cache.hpp"
#include "tools/command_line/options.hpp"
#include "tools/stage/stage.hpp"

namespace tenon::tools {

inline int stage_command(const Words& words) {
    Command app("LAUNCHER tenon stage [OPTIONS] SOURCE DIRECTORY", "Puts a file or a tree on every node of its job");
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
    Command app("tenon cache [OPTIONS] DIRECTORY", "Lists a build cache, or prunes it");
    CacheOptions options;
    app.add_flag("--json", options.as_json, "Print JSON");
    const auto take_age = [&](const std::string& text) {
        options.max_age = params::parse_duration(text);
        if (!options.max_age)
            throw CLI::ValidationError("--prune-age", utils::quote(text) + " is not a time, such as 30d");
    };
    app.add_option_function<std::string>("--prune-age", take_age, "Remove what has not been used for that long")
        ->type_name("TIME");
    add_size_option(
        app, "--prune-size", [&](auto size) { options.max_size = size; },
        "Remove the least recently used, down to that size");

    const std::optional<Words> paths = parse_mixed(app, words);
    if (!paths) return success;
    if (paths->size() != 1) throw CLI::ValidationError("It takes one DIRECTORY");
    options.directory = paths->front();
    return cache(options);
}

}  // namespace tenon::tools
