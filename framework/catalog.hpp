#pragma once

#include "framework/component.hpp"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace tenon::framework {

/// A module that was found but is not used, and why.
struct Rejection {
    enum class Kind : std::uint8_t { unknown_framework, hidden, other_major, broken };

    std::string framework;
    std::string name;
    ModuleLocation location;
    std::string reason = {};
    Kind kind = Kind::broken;
};

/// Finds, loads and owns the components. If two usable modules have the same name, the one that is found first is used.
class Catalog {
public:
    /// Where modules are looked for, in this order. Each folder is followed by its subfolders abi1, abi2 and so on.
    struct Sources {
        std::vector<std::string> folders;
        std::vector<ModuleLocation> built_in;  ///< these hide what an earlier installation has left behind
        std::filesystem::path installed;       ///< may be empty
    };

    Catalog(Sources sources, params::Registry& registry);

    [[nodiscard]] const std::vector<std::string>& folders() const { return folders_; }

    /// The framework's components, sorted by name.
    [[nodiscard]] std::vector<Component*> components(const Framework& framework) const;
    [[nodiscard]] std::vector<std::string> names(const Framework& framework) const;
    [[nodiscard]] Component* find(const Framework& framework, const std::string& name) const;

    [[nodiscard]] const std::vector<Rejection>& rejections() const { return rejections_; }

    /// Messages for the user: the folders that could not be listed, and the modules or subfolders that were skipped.
    [[nodiscard]] const std::vector<std::string>& unreadable_folders() const { return unreadable_folders_; }
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

    /// Gives every component the services of a running job. With `is_metered`, each also gets a Meter.
    void join(JobServices& job, bool is_metered = false);

    /// Counts the calls that the runtime serves without a component. Null unless the job is metered.
    [[nodiscard]] Meter* runtime_meter() const { return runtime_meter_.get(); }

private:
    void search(const std::string& folder, params::Registry& registry);
    [[nodiscard]] bool deserves_warning(const Rejection& rejection) const;
    void load(const ModuleLocation& location, params::Registry& registry);

    std::vector<std::string> folders_;
    std::set<std::filesystem::path> searched_;
    std::vector<std::unique_ptr<Component>> components_;
    std::unique_ptr<Meter> runtime_meter_;
    std::vector<Rejection> rejections_;
    std::vector<std::string> unreadable_folders_;
    std::vector<std::string> warnings_;
};

}  // namespace tenon::framework
