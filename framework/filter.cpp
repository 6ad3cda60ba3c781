#include "framework/filter.hpp"

#include "mca_params/declaration.hpp"
#include "utils/text.hpp"

#include <algorithm>
#include <stdexcept>

namespace tenon::framework {

Filter::Filter(std::string_view list) : excludes_(utils::trim(list).starts_with('^')) {
    for (const std::string& item : utils::split(list, ',')) {
        const bool marked = item.starts_with('^');
        if (marked && !excludes_) {
            throw std::invalid_argument("a list either includes (a,b) or excludes (^a,b), so ^ must come first");
        }
        const std::string name = utils::lower_case(utils::trim(std::string_view(item).substr(marked ? 1 : 0)));
        if (name.empty()) throw std::invalid_argument("a name must follow ^");
        if (!params::is_valid_name(name))
            throw std::invalid_argument(utils::quote(name) + " is no component's name; separate names with commas");
        if (std::ranges::count(names_, name) == 0) names_.push_back(name);
        if (names_.size() > 256) throw std::invalid_argument("a list has at most 256 names");
    }
}

bool Filter::allows(std::string_view name) const {
    const bool listed = std::ranges::count(names_, name) != 0;
    return is_include_list() ? listed : !listed;
}

std::size_t Filter::preference(std::string_view name) const {
    return is_include_list() ? static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin()) : 0;
}

}  // namespace tenon::framework
