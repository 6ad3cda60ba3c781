#include "tools/usage/record_files.hpp"

#include "utils/file_descriptor.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <set>

namespace tenon::tools {
namespace {

constexpr off_t largest_record = off_t{512} << 10;

// The file's owner may swap it for a link or a FIFO, or make it grow, between any two of these steps.
std::variant<JobRecord, Skip> read_record(const std::filesystem::path& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return Skip::unreadable;
    if (!S_ISREG(status.st_mode)) return Skip::special;
    const utils::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file || ::fstat(file.get(), &status) != 0) return Skip::unreadable;
    if (!S_ISREG(status.st_mode)) return Skip::special;
    if (status.st_size > largest_record) return Skip::huge;

    std::string text(static_cast<std::size_t>(status.st_size), '\0');
    for (std::size_t done = 0; done < text.size();) {
        const ssize_t count = ::read(file.get(), &text[done], text.size() - done);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return Skip::unreadable;
        done += static_cast<std::size_t>(count);
    }
    return parse_job_record(text);
}

void read_folder(const std::filesystem::path& folder, const RecordVisitor& visit) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
        if (!entry->path().filename().native().starts_with('.')) visit(entry->path(), read_record(entry->path()));
    }
    if (!error) return;
    throw Error(fmt::format("cannot list {}: {}{}", utils::quote(folder.native()), error.message(),
                            error == std::errc::permission_denied ? ". Run this as the folder's owner" : ""));
}

}  // namespace

void read_records(const std::vector<std::string>& paths, const RecordVisitor& visit) {
    std::set<std::filesystem::path> distinct;
    std::error_code error;
    for (const std::string& path : paths) {
        distinct.insert(std::filesystem::canonical(path, error));
        if (error) throw UsageError(fmt::format("cannot read {}: {}", utils::quote(path), error.message()));
    }
    for (const std::filesystem::path& path : distinct) {
        if (std::filesystem::is_directory(path, error)) {
            read_folder(path, visit);
        } else if (!distinct.contains(path.parent_path())) {
            visit(path, read_record(path));
        }
    }
}

}  // namespace tenon::tools
