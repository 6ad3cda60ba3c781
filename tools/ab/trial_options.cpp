#include "tools/ab/trial_options.hpp"

#include "tools/ab/trial_runner.hpp"
#include "utils/output_file.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <filesystem>

namespace tenon::tools {

bool is_same_path(const std::string& one, const std::string& other) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(one)) ==
           std::filesystem::weakly_canonical(std::filesystem::absolute(other));
}

void TrialOptions::check() const {
    if (measurement.higher_is_better && measurement.metric.empty())
        throw UsageError("--higher-is-better needs --metric: a longer wall time is never better");
    check_metric(measurement.metric);
    if (parameter_file && report_file && is_same_path(*parameter_file, *report_file))
        throw UsageError("--write and --report name one file");
    for (const std::optional<std::string>& file : {parameter_file, report_file}) {
        if (const std::string why = file ? utils::why_not_replaceable(*file) : ""; !why.empty()) throw UsageError(why);
    }
}

void TrialOptions::refuse_to_replace(const JobSettings& current) const {
    std::error_code error;
    for (const params::Setting& setting : current.configuration->parameters().settings()) {
        const std::string& where = setting.origin.where;
        if (parameter_file && std::filesystem::equivalent(where.substr(0, where.rfind(':')), *parameter_file, error))
            throw UsageError(
                fmt::format("the trials start from {}, which the result would replace. Write to another file",
                            utils::quote(where)));
    }
}

}  // namespace tenon::tools
