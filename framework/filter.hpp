#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::framework {

/// The parsed value of a framework's selection parameter, as in Open MPI. "" allows all components, "a,b" allows those
/// two in that order of preference, and "^a,b" allows all others.
class Filter {
public:
    /// Throws std::invalid_argument if the list mixes the two forms, or holds an invalid name.
    explicit Filter(std::string_view list);

    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] bool is_include_list() const { return !excludes_ && !names_.empty(); }
    [[nodiscard]] bool allows(std::string_view name) const;

    /// The name's position in an include list, where lower is preferred. It is 0 for all names in any other list.
    [[nodiscard]] std::size_t preference(std::string_view name) const;

private:
    std::vector<std::string> names_;
    bool excludes_ = false;
};

}  // namespace tenon::framework
