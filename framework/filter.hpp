#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::framework {

/// The value of a framework's parameter: "" allows all, "a,b" those two in that order, "^a,b" all others.
class Filter {
public:
    /// Throws std::invalid_argument if it mixes the two forms, or holds what cannot be a name.
    explicit Filter(std::string_view list);

    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] bool is_include_list() const { return !excludes_ && !names_.empty(); }
    [[nodiscard]] bool allows(std::string_view name) const;

    /// Lower is preferred. All tie unless this is an include list.
    [[nodiscard]] std::size_t preference(std::string_view name) const;

private:
    std::vector<std::string> names_;
    bool excludes_ = false;
};

}  // namespace tenon::framework
