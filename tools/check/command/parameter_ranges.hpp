// The values of a component's parameters that `tenon check` tries.
#pragma once

#include "mca_params/registry.hpp"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace tenon::check {

/// A parameter's full name, and a value.
using Variation = std::pair<std::string, std::string>;

struct ParameterRanges {
    /// The ends and the middle of each range, and every choice, apart from the current values. `is_thorough` adds all
    /// values that `tenon tune` tries. `owner` is FRAMEWORK_NAME.
    ParameterRanges(const params::Registry& registry, const std::string& owner, bool is_thorough);

    std::vector<Variation> variations;
    std::vector<std::string> unvaried;  ///< the parameters that have no range, or that the user has set
};

/// The current values of the component's size parameters.
std::vector<std::size_t> declared_limits(const params::Registry& registry, const std::string& owner);

}  // namespace tenon::check
