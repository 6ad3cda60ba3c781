// Turns an environment into a Configuration, in two steps: `gather_settings`, then `configure`. The ranks, `tenon run`
// and `tenon info` all take the same steps.
#pragma once

#include "framework/configuration.hpp"
#include "utils/environment.hpp"

#include <tenon/mca/parameter.h>

#include <map>
#include <memory>
#include <span>
#include <string>

namespace tenon::base {

/// This environment variable holds the warnings that the launcher has already printed, as a packed list.
inline constexpr const char* printed_warnings_variable = "TENON_PRINTED_WARNINGS";

/// The parameters that belong to no framework.
std::span<const tenon_parameter> runtime_parameters();

/// Those of live experiments. A bad value of these never stops a job.
std::span<const tenon_parameter> experiment_parameters();

/// The defaults that differ in a job beneath an MPI program.
params::Settings guest_defaults();

params::Settings gather_settings(const utils::Environment& environment,
                                 const std::map<std::string, std::string>& program = {});

std::unique_ptr<framework::Configuration> configure(params::Settings settings, const utils::Environment& environment);

}  // namespace tenon::base
