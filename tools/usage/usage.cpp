#include "tools/usage/usage.hpp"

#include "tools/exit_status.hpp"
#include "tools/usage/record_files.hpp"
#include "tools/usage/usage_page.hpp"
#include "tools/usage/usage_report.hpp"
#include "tools/usage/usage_text.hpp"
#include "utils/output_file.hpp"

#include <tenon/error.hpp>

#include <nlohmann/json.hpp>

#include <iostream>

namespace tenon::tools {

int usage(const UsageOptions& options) {
    if (!options.report.empty()) {
        if (const std::string why = utils::why_not_replaceable(options.report); !why.empty()) throw UsageError(why);
    }
    const JobSettings current(options.settings);
    Totals totals;
    read_records(options.folders, [&](const std::filesystem::path& file, const std::variant<JobRecord, Skip>& content) {
        if (const auto* record = std::get_if<JobRecord>(&content)) return totals.add(*record);
        totals.add(std::get<Skip>(content), file);
    });
    const Json report = usage_report(totals, *current.configuration);
    if (!options.report.empty()) utils::replace_file(options.report, usage_page(report));
    std::cout << (options.as_json ? json_page(report) : options.as_csv ? usage_csv(report) : usage_tables(report));
    return success;
}

}  // namespace tenon::tools
