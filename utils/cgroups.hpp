#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace tenon::utils {

/// The folders of a process's cgroups (version 1 or 2) and of all their ancestors, because a limit on any of them
/// applies. An ancestor comes first. `root` is the folder that holds /proc and /sys, which tests replace.
inline std::vector<std::filesystem::path> cgroups(const std::filesystem::path& root, const std::string& controller,
                                                  const std::string& process = "self") {
    std::vector<std::filesystem::path> folders;
    std::ifstream input(root / "proc" / process / "cgroup");
    for (std::string line; std::getline(input, line);) {
        const std::size_t first = line.find(':');
        const std::size_t second = line.find(':', first + 1);
        if (second == std::string::npos) continue;
        const std::string controllers = line.substr(first + 1, second - first - 1);
        if (!controllers.empty() && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos)
            continue;
        std::filesystem::path folder = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
        folders.push_back(folder);
        for (const auto& part : std::filesystem::path(line.substr(second + 1)).relative_path())
            folders.push_back(folder /= part);
    }
    return folders;
}

}  // namespace tenon::utils
