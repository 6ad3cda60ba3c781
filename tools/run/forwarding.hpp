// Which environment variables go to other hosts.
#pragma once

#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

class Forwarding {
public:
    explicit Forwarding(const JobSettings& settings);

    /// For a launcher that takes only the variables that it is told.
    [[nodiscard]] bool includes(const std::string& name) const;

    /// For one that takes all.
    [[nodiscard]] bool excludes(const std::string& name) const;

private:
    [[nodiscard]] bool must_go(const std::string& name) const;

    const JobSettings& settings_;
    std::vector<std::string> included_;
    std::vector<std::string> excluded_;
};

}  // namespace tenon::tools
