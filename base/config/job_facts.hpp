// Finds the facts that the sections of parameter files test, and writes them for logs and run records.
#pragma once

#include "mca_params/condition.hpp"
#include "utils/environment.hpp"

#include <span>
#include <string>

namespace tenon::base {

/// The partition or queue in which a batch system runs this process, or an empty string.
std::string partition_in(const utils::Environment& environment);

/// The name of the program that a command runs, without its folder. For Python, it is the name of the script or module.
std::string program_of(std::span<const std::string> command);

/// That name, for this process.
std::string own_program_name();

/// A JSON object with the facts that are known. The hosts are left out if there are many.
std::string json_of(const params::JobFacts& job);

}  // namespace tenon::base
