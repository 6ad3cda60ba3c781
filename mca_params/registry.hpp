// Where declarations meet settings.
#pragma once

#include "mca_params/declaration.hpp"
#include "mca_params/setting.hpp"

#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

struct Parameter {
    Declaration declaration;
    Value value = {};
    Origin origin = {};
    std::vector<Setting> shadowed = {};  ///< the settings that lost, strongest first

    /// "barrier = 'central' (site.conf:4)"
    [[nodiscard]] std::string describe() const;
};

class Registry {
public:
    /// `home` is what ~ stands for.
    Registry(std::vector<Setting> settings, std::string home);

    /// Gives each parameter the strongest setting of any of its names. Throws SettingError if that is not a valid
    /// value. Throws std::invalid_argument, and declares none, if a declaration is wrong or a name is taken.
    void declare(std::span<const tenon_parameter> declared, std::string_view owner = "");

    /// By any of its names. Parameters never move.
    [[nodiscard]] const Parameter* find(std::string_view name) const;

    /// These two are for names that are known to be declared.
    [[nodiscard]] const Parameter& at(std::string_view name) const;
    [[nodiscard]] const Value& operator[](std::string_view name) const { return at(name).value; }

    [[nodiscard]] const std::deque<Parameter>& parameters() const { return parameters_; }
    [[nodiscard]] const std::vector<Setting>& settings() const { return settings_; }
    [[nodiscard]] std::vector<std::string> names() const;

    /// The strongest setting of each name that nobody has declared.
    [[nodiscard]] std::vector<Setting> unclaimed() const;

    /// Wrong values that did no harm, because a stronger setting hides them.
    [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }
    [[nodiscard]] const std::vector<std::string>& deprecations() const { return deprecations_; }

    /// Sets the environment variables that the set parameters of `owner` shadow.
    void export_variables(std::string_view owner) const;

private:
    Parameter resolve(Declaration declaration);

    std::vector<Setting> settings_;  // strongest first
    std::string home_;
    std::deque<Parameter> parameters_;
    std::map<std::string, const Parameter*, std::less<>> by_name_;
    std::vector<std::string> problems_;
    std::vector<std::string> deprecations_;
};

}  // namespace tenon::params
