// The options of `tenon usage`.
#pragma once

#include "tools/command_line/options.hpp"
#include "tools/usage/usage.hpp"

namespace tenon::tools {

inline int usage_command(const Words& words) {
    Command app("tenon usage [OPTIONS] FOLDER...",
                "Adds up the records that jobs have left in usage_receipt_directory");
    UsageOptions options;
    add_setting_options(app, options.settings);
    CLI::Option* const json = app.add_flag("--json", options.as_json, "Print JSON");
    app.add_flag("--csv", options.as_csv, "Print CSV")->excludes(json);
    app.add_option("--report", options.report, "Also write a page with charts")->type_name("FILE.html");

    const std::optional<Words> folders = parse_mixed(app, words);
    if (!folders) return success;
    if (folders->empty()) throw CLI::ValidationError("It takes at least one FOLDER");
    options.folders = *folders;
    return usage(options);
}

}  // namespace tenon::tools
