#include "base/staging/lease.hpp"

#include "utils/random_token.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <ctime>
#include <fstream>

namespace tenon::base {
namespace {

constexpr std::string_view lease_prefix = ".tenon-lease-";
constexpr std::string_view temp_dir_suffix = ".work";
constexpr std::time_t oldest_foreign_lease = 3600;
constexpr std::size_t longest_lease = 256;

Path lease_in(const Path& directory, const std::string& id) { return directory / (std::string(lease_prefix) + id); }

Path temp_dir_of(Path lease) { return lease += temp_dir_suffix; }

// The first line of a lease, which identifies the running kernel. If the boot id cannot be read, a random text stands
// in for it, which matches no lease.
std::string boot_id_line() {
    std::string id = "unknown " + Lease::draw_id();
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id + '\n';
}

// Gives the owner full access to a tree's folders, because a builder may leave read-only ones.
void make_removable(const Path& folder) noexcept {
    namespace fs = std::filesystem;
    std::error_code error;
    if (!fs::is_directory(fs::symlink_status(folder, error))) return;
    fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, error);
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error))
        make_removable(entry->path());
}

// The lease is removed last, so that a later sweep repeats a removal that was interrupted.
void remove_with_temp_dir(const Path& lease) noexcept {
    std::error_code error;
    std::filesystem::remove_all(temp_dir_of(lease), error);
    if (error) {
        make_removable(temp_dir_of(lease));
        std::filesystem::remove_all(temp_dir_of(lease), error);
    }
    if (!error) ::unlink(lease.c_str());
}

bool is_abandoned(const Path& lease) try {
    const File file(lease, O_RDONLY | O_NOFOLLOW);
    // Read the text before testing the lock. The holder locks before it writes, so if the text is there and the lock is
    // then free, the holder has gone.
    const bool is_of_this_kernel = file.text(longest_lease).starts_with(boot_id_line());
    const bool is_old = std::time(nullptr) - file.status().st_mtime > oldest_foreign_lease;
    if (::flock(file.descriptor(), LOCK_SH | LOCK_NB) == 0) return is_of_this_kernel || is_old;
    return errno != EWOULDBLOCK && is_old;
} catch (const std::exception&) {
    return false;
}

}  // namespace

std::string Lease::draw_id() { return fmt::format("{:016x}{:016x}", utils::random_token(), utils::random_token()); }

std::optional<Lease> Lease::try_take(const Path& directory, const std::string& id, const std::string& note) {
    std::optional<File> file = File::try_open(lease_in(directory, id), O_RDWR | O_CREAT | O_EXCL);
    if (!file && errno == EEXIST) return std::nullopt;
    if (!file) fail_on_file("write in", directory);
    Lease lease(std::move(*file));
    const bool is_locked = TEMP_FAILURE_RETRY(::flock(lease.file_->descriptor(), LOCK_EX)) == 0;
    lease.file_->write_text((is_locked ? boot_id_line() : "unlocked\n") + note + '\n');
    if (!note.empty()) lease.file_->sync();  // so that other machines can read the note
    return lease;
}

std::optional<std::string> Lease::note_of(const Path& directory, const std::string& id) {
    const std::optional<File> file = File::try_open(lease_in(directory, id));
    if (!file && errno != ENOENT && errno != ESTALE) fail_on_file("open", lease_in(directory, id));
    const std::string text = file ? file->text(longest_lease) : "";
    const std::size_t start = text.find('\n') + 1;
    if (!text.ends_with('\n') || start == text.size()) return std::nullopt;
    return text.substr(start, text.size() - start - 1);
}

void Lease::sweep(const Path& directory) noexcept {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error); !error && entry != end(entry);
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name.starts_with(lease_prefix) && !name.ends_with(temp_dir_suffix) && is_abandoned(entry->path()))
            remove_with_temp_dir(entry->path());
    }
}

Lease::~Lease() {
    if (file_) remove_with_temp_dir(file_->path());
}

TempDir::TempDir(const Path& directory)
    : lease_(Lease::try_take(directory, Lease::draw_id()).value()), path_(temp_dir_of(lease_.path())) {
    make_folders(path_);
}

}  // namespace tenon::base
