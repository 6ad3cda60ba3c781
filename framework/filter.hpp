#pragma once

#include "mca_params/registry.hpp"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::framework {

/// The parsed value of a framework's selection parameter:
///
///     ""        any component                    "a,b"     those two, in that order of preference
///     "^a,b"    any but those two                "a,b,*"   those two, and then any other
///     "a,*,^b"  a, and then any other but b
class Filter {
public:
    /// Throws std::invalid_argument if the list has none of these forms, or holds an invalid name.
    explicit Filter(std::string_view list);

    /// Throws SettingError instead.
    explicit Filter(const params::Parameter& parameter);

    /// The list that `NAME += added` makes of `weaker`. Throws std::invalid_argument.
    static std::string add(const std::string& added, const std::string& weaker);

    /// All that the list names, to prefer or to exclude.
    [[nodiscard]] std::vector<std::string> names() const;
    [[nodiscard]] const std::vector<std::string>& preferred() const { return preferred_; }
    [[nodiscard]] bool prefers(std::string_view name) const { return preference(name) < preferred_.size(); }
    [[nodiscard]] bool allows_others() const { return allows_others_; }
    [[nodiscard]] bool allows(std::string_view name) const;

    /// The name's position among the preferred ones. All other names come after those.
    [[nodiscard]] std::size_t preference(std::string_view name) const;

    /// Whether the list expects that this component may be missing, or may decline, so that this needs no warning. That
    /// is so if a * follows its name, or if it was added with +=.
    [[nodiscard]] bool is_optional(std::string_view name) const;

    [[nodiscard]] Filter without_preferences() const;

    /// Allows all other components after the preferred ones, which do not become optional.
    void allow_others() { is_widened_ = !std::exchange(allows_others_, true); }

private:
    std::vector<std::string> preferred_;
    std::vector<std::string> excluded_;
    std::vector<std::string> added_;
    bool allows_others_ = false;
    bool is_widened_ = false;
};

}  // namespace tenon::framework
