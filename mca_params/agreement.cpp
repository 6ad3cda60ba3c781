#include "mca_params/agreement.hpp"

#include "mca_params/sources.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace tenon::params {
namespace {

bool is_given_at_launch(Source source) {
    return source == Source::tune_file || source == Source::environment || source == Source::command_line;
}

bool is_from_section(const Setting& setting) { return !setting.condition.empty(); }

}  // namespace

std::string Announcement::of(const Registry& registry) {
    utils::StringList items;
    for (const Parameter& parameter : registry.parameters()) {
        const Declaration& declared = parameter.declaration;
        // The files' settings are announced in place of their names, so other nodes need not have the files.
        if (declared.name == param_files_parameter.name) continue;
        if (!declared.uniform && !is_given_at_launch(parameter.origin.source) &&
            std::ranges::none_of(parameter.parts, is_from_section))
            continue;
        utils::StringList fields = {utils::pack(declared.all_names()), parameter.value.text, parameter.origin.where,
                                    declared.uniform ? "uniform" : ""};
        for (const Setting& part : parameter.parts | std::views::reverse) {
            if (part.origin.source != Source::default_value) fields.push_back(part.packed());
        }
        items.push_back(utils::pack(fields));
    }
    return utils::pack(items);
}

Announcement::Announcement(std::string_view packed) {
    for (const std::string& item : utils::unpack(packed)) {
        const utils::StringList fields = utils::unpack(item);
        items_.push_back({utils::unpack(fields.at(0)), fields.at(1), fields.at(2), !fields.at(3).empty(), {}});
        std::transform(fields.begin() + 4, fields.end(), std::back_inserter(items_.back().parts), Setting::unpacked);
    }
}

void Announcement::adopt_into(std::vector<Setting>& own, bool on_another_node) const {
    for (const Item& item : items_) {
        const bool is_for_all = item.uniform || std::ranges::any_of(item.parts, is_from_section);
        if (!is_for_all && !on_another_node) continue;
        const auto is_meant = [&](const Setting& one) {
            return one.applies && std::ranges::count(item.names, one.name) != 0;
        };
        std::erase_if(own, [&](const Setting& one) {
            const auto decides_its_source = [&](const Setting& part) {
                return is_from_section(part) && part.origin.source == one.origin.source;
            };
            return is_for_all && is_meant(one) &&
                   (one.origin.source == Source::site_file || std::ranges::any_of(item.parts, decides_its_source));
        });
        // A source is adopted whole, unless this rank has a setting from that one, or a stronger one that replaces it.
        std::vector<Setting> adopted;
        for (Setting part : item.parts) {
            const auto makes_it_needless = [&](const Setting& one) {
                return is_meant(one) && (one.origin.source == part.origin.source ||
                                         (one.origin.source > part.origin.source && !one.adds));
            };
            if (std::ranges::any_of(own, makes_it_needless)) continue;
            part.origin.where += " of rank 0";
            adopted.push_back(std::move(part));
        }
        own.insert(own.end(), adopted.begin(), adopted.end());
    }
}

void Announcement::check(const Registry& own) const {
    for (const Item& item : items_) {
        const Parameter* parameter = own.find(item.names.at(0));
        if (!item.uniform || parameter == nullptr || parameter->value.text == item.value) continue;
        throw SettingError(fmt::format("{} must be equal on all ranks, but it is {} ({}) here and {} ({}) on rank 0",
                                       item.names.at(0), utils::quote(parameter->value.text), parameter->origin.where,
                                       utils::quote(item.value), item.where));
    }
}

}  // namespace tenon::params
