#include "mca_params/agreement.hpp"

#include "mca_params/sources.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::params {
namespace {

bool is_given_at_launch(Source source) {
    return source == Source::tune_file || source == Source::environment || source == Source::command_line;
}

}  // namespace

std::string Announcement::of(const Registry& registry) {
    utils::StringList items;
    for (const Parameter& parameter : registry.parameters()) {
        const Declaration& declared = parameter.declaration;
        // The files' settings are announced in place of their names, so other nodes need not have the files.
        if (declared.name == param_files_parameter.name) continue;
        if (!declared.uniform && !is_given_at_launch(parameter.origin.source)) continue;
        items.push_back(utils::pack({utils::pack(declared.all_names()), parameter.value.text,
                                     std::to_string(static_cast<int>(parameter.origin.source)), parameter.origin.where,
                                     declared.uniform ? "uniform" : ""}));
    }
    return utils::pack(items);
}

Announcement::Announcement(std::string_view packed) {
    for (const std::string& item : utils::unpack(packed)) {
        const utils::StringList fields = utils::unpack(item);
        items_.push_back({.names = utils::unpack(fields.at(0)),
                          .value = fields.at(1),
                          .origin = {static_cast<Source>(std::stoi(fields.at(2))), fields.at(3)},
                          .uniform = !fields.at(4).empty()});
    }
}

void Announcement::adopt_into(std::vector<Setting>& own, bool on_another_node) const {
    for (const Item& item : items_) {
        if (item.origin.source == Source::default_value || !(item.uniform || on_another_node)) continue;
        const bool has_its_own = std::ranges::any_of(own, [&](const Setting& setting) {
            return setting.origin.source >= item.origin.source && std::ranges::count(item.names, setting.name) != 0;
        });
        if (has_its_own) continue;
        own.push_back({item.names.at(0), item.value, {item.origin.source, item.origin.where + " of rank 0"}});
    }
}

void Announcement::check(const Registry& own) const {
    for (const Item& item : items_) {
        const Parameter* parameter = own.find(item.names.at(0));
        if (!item.uniform || parameter == nullptr || parameter->value.text == item.value) continue;
        throw SettingError(fmt::format("{} must be equal on all ranks, but it is {} ({}) here and {} ({}) on rank 0",
                                       item.names.at(0), utils::quote(parameter->value.text), parameter->origin.where,
                                       utils::quote(item.value), item.origin.where));
    }
}

}  // namespace tenon::params
