// The result of `tenon usage` as JSON, from which its other formats are made.
#pragma once

#include "framework/configuration.hpp"
#include "tools/json_text.hpp"
#include "tools/usage/totals.hpp"

#include <array>
#include <string>
#include <vector>

namespace tenon::tools {

/// A list of rows in the report. All rows of a section have the same keys.
struct ReportSection {
    const char* key;
    const char* title;
    bool has_chart;
};

inline constexpr std::array report_sections = {
    ReportSection{"programs", "By program", true},
    ReportSection{"operations", "By operation", true},
    ReportSection{"sizes", "By block size, in bytes", true},
    ReportSection{"components", "By component", true},
    ReportSection{"calls", "By operation, size and component", false},
    ReportSection{"left_to_mpi", "Left to the MPI", false},
    ReportSection{"details", "Other rows of usage summaries, which the totals leave out", false},
    ReportSection{"fallbacks", "Fallbacks", false},
    ReportSection{"selected", "Selected components", false},
    ReportSection{"stood_aside", "Jobs that stood aside from an experiment", false},
    ReportSection{"skipped", "Skipped files", false},
};

inline constexpr const char* experiments_title = "The experiments with the most core-hours at stake";

/// Has `format`, `totals`, `experiments` and the sections. The suggestions use the components of `configuration`.
Json usage_report(const Totals& totals, framework::Configuration& configuration);

/// The functions below give words for people. A user's text in them is not escaped yet.

/// The report's totals as sentences. The first serves as a headline.
std::vector<std::string> describe_totals(const Json& report);

/// One row of `experiments` as a sentence.
std::string describe_experiment(const Json& row);

/// What stands in place of the lines of a row that has no suggestion.
inline constexpr const char* no_suggestion =
    "No suggestion: no other component can take these calls, or a section cannot name the program.";

std::string column_title(const std::string& key);
std::string cell_text(const std::string& key, const Json& value);

}  // namespace tenon::tools
