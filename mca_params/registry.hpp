// Matches the parameters that are declared with the settings that users gave, and so finds each parameter's value.
#pragma once

#include "mca_params/declaration.hpp"
#include "mca_params/setting.hpp"

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

/// Gives the value of `NAME += added` over the value `weaker`. Throws std::invalid_argument.
using Adder = std::function<std::string(const std::string& added, const std::string& weaker)>;

/// A declared parameter, its value, and where that value came from.
struct Parameter {
    Declaration declaration;
    Adder add = nullptr;  ///< null unless it is a list or holds rules
    Value value = {};
    Origin origin = {};
    std::vector<Setting> parts = {};     ///< the settings that make up the value, strongest first; all but the last add
    std::vector<Setting> shadowed = {};  ///< the settings that were overridden, strongest first
    std::string fault = {};              ///< about a bad value that was tolerated; the parameter then has its default

    /// For messages, such as "barrier = 'central' (site.conf:4)".
    [[nodiscard]] std::string describe() const;
};

/// How some parameters depart from what their type implies.
struct Treatment {
    Adder add = nullptr;  ///< if this is null, a list's items are joined
    bool tolerates_bad_values = false;
};

/// All parameters of a process. A setting is "stronger" than another if it takes precedence; see Source.
class Registry {
public:
    /// `home` is what ~ stands for. Settings that do not apply are only kept, for `settings`.
    Registry(std::vector<Setting> settings, std::string home);

    /// Gives each parameter the strongest setting of any of its names. Throws SettingError if that is not a valid
    /// value. Throws std::invalid_argument, and declares none, if a declaration is wrong or a name is taken.
    void declare(std::span<const tenon_parameter> declared, std::string_view owner = "",
                 const Treatment& treatment = {});

    /// Finds a parameter by any of its names, or returns null. The pointer stays valid when more are declared.
    [[nodiscard]] const Parameter* find(std::string_view name) const;

    /// `at` and `[]` throw SettingError if the name is not declared.
    [[nodiscard]] const Parameter& at(std::string_view name) const;
    [[nodiscard]] const Value& operator[](std::string_view name) const { return at(name).value; }

    [[nodiscard]] const std::deque<Parameter>& parameters() const { return parameters_; }
    /// All that were given, strongest first.
    [[nodiscard]] const std::vector<Setting>& settings() const { return settings_; }
    [[nodiscard]] std::vector<std::string> names() const;

    /// The strongest setting of each name that nobody has declared.
    [[nodiscard]] std::vector<Setting> unclaimed() const;

    /// Messages about invalid values that had no effect, because a stronger setting overrides them.
    [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }
    [[nodiscard]] const std::vector<std::string>& deprecations() const { return deprecations_; }

    /// For each parameter of `owner` that is set and shadows an environment variable, such as UCX_TLS, sets that
    /// variable.
    void export_variables(std::string_view owner) const;

private:
    Parameter resolve(Declaration declaration, const Treatment& treatment);
    void sort_settings_into(Parameter& parameter);

    std::vector<Setting> settings_;  // strongest first
    std::string home_;
    std::deque<Parameter> parameters_;
    std::map<std::string, const Parameter*, std::less<>> by_name_;
    std::vector<std::string> problems_;
    std::vector<std::string> deprecations_;
};

}  // namespace tenon::params
