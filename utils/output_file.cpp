#include "utils/output_file.hpp"

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <optional>
#include <stdexcept>

namespace tenon::utils {
namespace {

namespace fs = std::filesystem;

std::string cannot_write(const fs::path& file) {
    const std::string why = errno_text();
    return fmt::format("cannot write {}: {}", quote(file.native()), why);
}

/// Whether it is a special file, such as a terminal, a pipe or /dev/null.
bool is_stream(const fs::path& file) {
    std::error_code error;
    return fs::is_other(file, error);
}

/// Returns the descriptor of standard output or error, if that goes to this file. Replacing such a file would lose what
/// the program has printed.
std::optional<int> own_stream_to(const fs::path& file) {
    struct stat named{};
    if (::stat(file.c_str(), &named) != 0) return std::nullopt;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
        if (struct stat open{};
            ::fstat(stream, &open) == 0 && open.st_dev == named.st_dev && open.st_ino == named.st_ino)
            return stream;
    }
    return std::nullopt;
}

fs::path behind_links(const fs::path& file) {
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    return error ? file : real;
}

}  // namespace

void replace_file(const fs::path& file, std::string_view text) {
    if (const std::optional<int> stream = own_stream_to(file)) {
        if (!write_all(*stream, text)) throw std::runtime_error(cannot_write(file));
        return;
    }
    if (is_stream(file)) {
        const FileDescriptor stream(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
        if (!stream || !write_all(stream.get(), text)) throw std::runtime_error(cannot_write(file));
        return;
    }
    const fs::path target = behind_links(file);
    const fs::path draft = target.parent_path() / fmt::format(".tenon-{:016x}", random_token());
    const FileDescriptor output(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (struct stat old{}; output && ::stat(target.c_str(), &old) == 0) ::fchmod(output.get(), old.st_mode & 0777);
    if (output && write_all(output.get(), text) && ::fsync(output.get()) == 0 &&
        std::rename(draft.c_str(), target.c_str()) == 0) {
        return;
    }
    const std::string message = cannot_write(file);
    ::unlink(draft.c_str());
    throw std::runtime_error(message);
}

std::string why_not_replaceable(const fs::path& file) {
    if (own_stream_to(file)) return {};
    std::error_code error;
    const fs::path needed = is_stream(file) ? file : behind_links(file).parent_path() / ".";
    const bool is_folder = fs::is_directory(file, error);
    errno = is_folder ? EISDIR : ENOENT;
    if (file.empty() || is_folder || ::access(needed.c_str(), W_OK) != 0) return cannot_write(file);
    return {};
}

}  // namespace tenon::utils
