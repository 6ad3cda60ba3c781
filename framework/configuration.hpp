#pragma once

#include "framework/catalog.hpp"
#include "framework/filter.hpp"
#include "framework/team/rules.hpp"
#include "mca_params/registry.hpp"
#include "mca_params/setting.hpp"

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tenon::framework {

/// A process's parameters and components, checked as far as they can be without a job.
class Configuration {
public:
    struct Inputs {
        params::Settings settings;
        std::string home = {};
        std::filesystem::path launch_folder = {};  ///< where relative paths start
        std::filesystem::path installed_components = {};
        std::vector<ModuleLocation> built_in_modules = {};
        std::span<const tenon_parameter> runtime_parameters = {};
        std::span<const tenon_parameter> lenient_parameters = {};  ///< a bad value of these is only a Parameter::fault
    };

    /// Throws SettingError for a wrong value, a framework that is left with no component, and what mca_strict forbids.
    explicit Configuration(Inputs inputs);
    Configuration(const Configuration&) = delete;
    Configuration& operator=(const Configuration&) = delete;
    ~Configuration() = default;

    [[nodiscard]] const params::Registry& parameters() const { return registry_; }
    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    [[nodiscard]] Catalog& catalog() { return catalog_; }
    [[nodiscard]] Filter filter(const Framework& framework) const;

    /// The filter of any list of the framework's components. One that names only wrappers lets them wrap any other.
    [[nodiscard]] Filter filter(const Framework& framework, const params::Parameter& list) const;
    [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }

    /// Whether the parameter belongs to a component that its framework's list excludes, so that no job here can use it.
    [[nodiscard]] bool is_excluded(const params::Parameter& parameter) const;

    /// Settings whose names neither the runtime nor any component declares.
    [[nodiscard]] const std::vector<params::Setting>& unknown() const { return unknown_; }

    /// Settings for components that are not usable here but are known: optional, listed or rejected ones.
    [[nodiscard]] const std::vector<params::Setting>& inactive() const { return inactive_; }

    /// The caller prints these, once for the whole job.
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

private:
    void check_filter(const Framework& framework, std::vector<std::string>& problems);
    void check_rules(std::vector<std::string>& problems);
    [[nodiscard]] bool is_optional(const Framework& framework, const std::string& name) const;
    [[nodiscard]] std::string why_missing(const Framework& framework, const std::string& name) const;
    [[nodiscard]] std::vector<std::string> absent_components() const;
    void classify_unclaimed(std::vector<std::string>& problems);

    params::Registry registry_;
    Catalog catalog_;
    std::vector<Rule> rules_;
    std::vector<params::Setting> unknown_;
    std::vector<params::Setting> inactive_;
    std::vector<std::string> warnings_;
};

}  // namespace tenon::framework
