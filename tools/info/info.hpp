// `tenon info`: shows the components and parameters that a job would get.
#pragma once

#include "tools/check/simulator/cluster.hpp"
#include "tools/job_settings.hpp"

#include <optional>
#include <string>

namespace tenon::tools {

struct InfoOptions {
    SettingOptions settings;
    bool as_json = false;
    bool shows_parameters = false;
    std::optional<std::string> get;
    std::optional<std::string> file_to_check;
    bool lists_names = false;
    std::optional<std::string> values_of;
    std::optional<std::string> which;  ///< an operation
    std::optional<std::size_t> bytes;
    check::Cluster cluster;
    bool describes_job = false;  ///< some option does
    params::JobFacts job;        ///< what the options say of the job, for the conditions of sections
};

int info(const InfoOptions& options);

}  // namespace tenon::tools
