#pragma once

#include "tools/job_settings.hpp"

#include <optional>
#include <string>

namespace tenon::tools {

struct InfoOptions {
    SettingOptions settings;
    bool as_json = false;
    bool shows_parameters = false;
    std::optional<std::string> get;
};

int info(const InfoOptions& options);

}  // namespace tenon::tools
