// One side of a comparison, live or by `tenon ab`: some settings on top of the current ones.
#pragma once

#include "framework/configuration.hpp"
#include "utils/environment.hpp"

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::base {

/// The names and values of a side's settings. An empty side stands for the current settings.
using Side = std::vector<std::pair<std::string, std::string>>;
using Sides = std::array<Side, 2>;

inline constexpr std::array side_names = {"a", "b"};

/// For example, "barrier=tree barrier_tree_radix=8", or "the current settings".
std::string describe(const Side& side);

/// Parses the text of a parameter file as a side. Throws SettingError if any part is invalid or sets no parameter.
Side side_in(std::string_view file_text, const std::string& origin);

/// Throws SettingError if the configuration `with` a side's settings has a warning that the one `without` them lacks.
/// Deprecations and the catalog's warnings are let through.
void refuse_new_problems(const framework::Configuration& with, const framework::Configuration& without);

/// Replaces synonyms by the parameters' own names, sorts by name, and keeps the last value of each.
Side in_canonical_form(const Side& side, const params::Registry& registry);

/// Returns the current configuration plus the settings of experiment_a (`index` 0) or experiment_b (1). Stores those
/// settings in `side`. Throws SettingError.
std::unique_ptr<framework::Configuration> configure_side(std::size_t index, const framework::Configuration& current,
                                                         const std::filesystem::path& folder,
                                                         const utils::Environment& environment, Side& side);

}  // namespace tenon::base
