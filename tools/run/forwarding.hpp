// Which environment variables go to other hosts.
#pragma once

#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

class Forwarding {
public:
    explicit Forwarding(const JobSettings& settings);

    /// Whether to forward a variable through a launcher that forwards only the ones named to it (mpirun, prterun).
    [[nodiscard]] bool includes(const std::string& name) const;

    /// Whether to withhold a variable from a launcher that forwards all of them (srun).
    [[nodiscard]] bool excludes(const std::string& name) const;

private:
    [[nodiscard]] bool is_required(const std::string& name) const;

    const JobSettings& settings_;
    std::vector<std::string> included_;
    std::vector<std::string> excluded_;
};

}  // namespace tenon::tools
