#pragma once

#include "tools/run/run.hpp"

#include <pmix.h>

#include <span>

namespace tenon::tools {

/// The job to start, as the command line describes it and a PMIx tool may amend it.
struct JobSpec {
    std::vector<Program> programs;
    utils::Environment environment;
    Input input;
    bool stops_in_init;
    std::string folder = {};  ///< for programs that name none; empty for the launcher's own

    [[nodiscard]] int ranks() const { return ranks_of(programs); }

    /// These apply a tool's PMIx directives, or its description of the program. They throw UsageError for a directive
    /// that is required and not supported.
    void apply(std::span<const pmix_info_t> directives);
    void apply(const pmix_app_t& program);
};

}  // namespace tenon::tools
