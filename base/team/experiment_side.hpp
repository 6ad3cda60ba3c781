// One side of a comparison, live or by `tenon ab`: some settings on top of the current ones.
#pragma once

#include "framework/configuration.hpp"
#include "utils/environment.hpp"

#include <array>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {

/// Names and values. Empty for the current settings.
using Side = std::vector<std::pair<std::string, std::string>>;
using Sides = std::array<Side, 2>;

inline constexpr std::array side_names = {"a", "b"};

/// "barrier=tree barrier_tree_radix=8", or "the current settings".
std::string describe(const Side& side);

/// Throws SettingError unless all of it can be read.
Side side_in(std::string_view file_text, const std::string& origin);

/// Throws SettingError for whatever is wrong with `with`, which has the side's settings, and not with `without`.
void refuse_new_problems(const framework::Configuration& with, const framework::Configuration& without);

/// By the parameters' first names, and each once.
Side in_canonical_form(const Side& side, const params::Registry& registry);

/// The current settings with those of experiment_a or experiment_b, which it leaves in `side`. Throws SettingError.
std::unique_ptr<framework::Configuration> configure_side(std::size_t index, const framework::Configuration& current,
                                                         const std::filesystem::path& folder,
                                                         const utils::Environment& environment, Side& side);

}  // namespace tenon::base
