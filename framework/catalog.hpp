#pragma once

#include "framework/component.hpp"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace tenon::framework {

/// A module file that is not used.
struct Rejection {
    enum class Kind : std::uint8_t { unknown_framework, hidden, other_major, broken };

    std::string framework;
    std::string name;
    std::filesystem::path file;
    std::string reason = {};
    Kind kind = Kind::broken;
};

/// Every module in a list of folders, and in their subfolders abi1, abi2 and so on. Of two usable ones with one name,
/// the earlier folder's wins.
class Catalog {
public:
    Catalog(std::vector<std::string> folders, params::Registry& registry);

    [[nodiscard]] const std::vector<std::string>& folders() const { return folders_; }

    /// By name.
    [[nodiscard]] std::vector<Component*> components(const Framework& framework) const;
    [[nodiscard]] std::vector<std::string> names(const Framework& framework) const;
    [[nodiscard]] Component* find(const Framework& framework, const std::string& name) const;

    [[nodiscard]] const std::vector<Rejection>& rejections() const { return rejections_; }

    /// Messages about them, and about broken modules.
    [[nodiscard]] const std::vector<std::string>& unreadable_folders() const { return unreadable_folders_; }
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

    /// Lends a job's services to every component.
    void join(JobServices& job, bool is_metered = false);

private:
    void search(const std::string& folder, params::Registry& registry);
    [[nodiscard]] bool deserves_warning(const Rejection& rejection) const;
    void load(const std::filesystem::path& file, params::Registry& registry);

    std::vector<std::string> folders_;
    std::set<std::filesystem::path> searched_;
    std::vector<std::unique_ptr<Component>> components_;
    std::vector<Rejection> rejections_;
    std::vector<std::string> unreadable_folders_;
    std::vector<std::string> warnings_;
};

}  // namespace tenon::framework
