// One side of a comparison, live or by `tenon ab`: some settings on top of the current ones.
#pragma once

#include "framework/configuration.hpp"

#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::base {

/// The keys and values of a side's settings. An empty side stands for the current settings.
///
/// A key is usually a parameter's name. It ends in + if the setting adds, and begins with the section's header if there
/// is one: "[nodes>1] coll_rules+".
using Side = std::vector<std::pair<std::string, std::string>>;
using Sides = std::array<Side, 2>;

inline constexpr std::array side_names = {"a", "b"};

Side side_of(std::span<const params::Setting> settings);
std::vector<params::Setting> settings_of(const Side& side, const params::Origin& origin = {});

/// For example, "barrier=tree barrier_tree_radix=8", or "the current settings".
std::string describe(const Side& side);

/// Parses the text of a parameter file as a side. Throws SettingError if any part is invalid or sets no parameter.
Side side_in(std::string_view file_text, const std::string& origin);

/// Throws SettingError if the configuration `with` a side's settings has a warning that the one `without` them lacks.
/// Deprecations and the catalog's warnings are let through.
void refuse_new_problems(const framework::Configuration& with, const framework::Configuration& without);

/// Replaces synonyms by the parameters' own names, sorts by name, and leaves one setting for each key.
Side in_canonical_form(const Side& side, const params::Registry& registry);

/// Replaces `coll_rules_file` by the rules in that file, behind the side's others. A file would replace the site's, and
/// a job would fail wherever it is missing. A relative path starts from `folder`. Throws SettingError.
Side with_rules_copied(const Side& side, const std::filesystem::path& folder, std::string_view home);

/// Whether the parameter selects a framework's components, as `barrier` does.
bool is_list_of_framework(const std::string& name);

/// Whether the settings have rules, in any section.
bool has_rules(std::span<const params::Setting> settings);

/// Rewrites a side so that it makes the same choices where it can, and leaves the others as they were: its lists and
/// rules are added to those beneath. If there are `rules_beneath`, a rule puts the lists' components ahead of them.
std::vector<params::Setting> as_preferences(std::span<const params::Setting> settings, bool rules_beneath);

}  // namespace tenon::base
