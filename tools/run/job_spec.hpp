#pragma once

#include "tools/run/run.hpp"

#include <pmix.h>

#include <span>

namespace tenon::tools {

/// The job to start, as the command line and then a tool have described it.
struct JobSpec {
    std::vector<Program> programs;
    utils::Environment environment;
    Input input;
    bool stops_in_init;
    std::string folder = {};  ///< for programs that name none; empty for the launcher's own

    [[nodiscard]] int ranks() const { return ranks_of(programs); }

    /// Both throw UsageError for a directive that is required and not known.
    void obey(std::span<const pmix_info_t> directives);
    void obey(const pmix_app_t& program);
};

}  // namespace tenon::tools
