#pragma once

#include "framework/component.hpp"

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace tenon::framework {

/// A module file that is not used.
struct Rejection {
    std::string framework;
    std::string name;
    std::filesystem::path file;
    std::string reason;
};

/// Every module in a list of folders. Of two usable ones with one name, the earlier folder's wins.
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
    void join(JobServices& job);

private:
    void load(const std::filesystem::path& file, params::Registry& registry);

    std::vector<std::string> folders_;
    std::vector<std::unique_ptr<Component>> components_;
    std::vector<Rejection> rejections_;
    std::vector<std::string> unreadable_folders_;
    std::vector<std::string> warnings_;
};

}  // namespace tenon::framework
