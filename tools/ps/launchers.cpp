#include "tools/ps/launchers.hpp"

#include "mca_params/values.hpp"
#include "utils/host_name.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;

constexpr int deepest_folder = 3;

bool is_own(const fs::path& file, mode_t type) {
    struct stat status{};
    return ::lstat(file.c_str(), &status) == 0 && status.st_uid == ::geteuid() && (status.st_mode & S_IFMT) == type;
}

bool is_of_launcher(const std::string& folder) {
    return std::ranges::any_of(std::array{"tenon.", "prte", "prtrn.", "ompi."},
                               [&](const char* prefix) { return folder.starts_with(prefix); });
}

// PMIx names the file pmix.HOST.tool.PID, with the host's name in full or cut at a dot.
pid_t launcher_in(const std::string& name) {
    constexpr std::string_view prefix = "pmix.";
    const std::size_t at = name.rfind(".tool.");
    if (!name.starts_with(prefix) || at == std::string::npos ||
        !is_this_host(name.substr(prefix.size(), at - prefix.size())))
        return 0;
    return static_cast<pid_t>(params::parse_integer(name.substr(at + 6)).value_or(0));
}

void search(const fs::path& folder, int depth, std::map<pid_t, fs::path>& found) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
        const fs::path& path = entry->path();
        const pid_t launcher = launcher_in(path.filename());
        if (launcher > 0 && is_own(path, S_IFREG) && ::kill(launcher, 0) == 0) found.emplace(launcher, path);
        if (depth < deepest_folder && (depth > 0 || is_of_launcher(path.filename())) && is_own(path, S_IFDIR))
            search(path, depth + 1, found);
    }
}

}  // namespace

bool is_this_host(const std::string& name) {
    const auto cut = [](const std::string& host) { return host.substr(0, host.find('.')); };
    const std::string own = utils::host_name();
    return name == own || name == cut(own) || cut(name) == own;
}

std::map<pid_t, fs::path> find_launchers() {
    std::map<pid_t, fs::path> found;
    std::error_code ignored;
    search(fs::temp_directory_path(ignored), 0, found);
    return found;
}

}  // namespace tenon::tools
