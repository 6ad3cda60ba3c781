#include "base/staging/cache.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace tenon::base {
namespace {

// A new format must get a new folder name, so that different versions of Tenon can share a directory.
constexpr const char* format_folder = "tenon-cache-1";
constexpr std::size_t longest_record = 4096;

// An empty file that holds the in-use locks. Each entry's lock is on one byte, chosen by the entry's name, so one
// descriptor serves any number of entries.
constexpr const char* use_file = "in-use";

/// Returns false only if another process holds a conflicting lock. On a file system without locks it returns true.
bool lock_use(const File& file, const std::string& name, short type, int command) {
    struct flock byte{};
    byte.l_type = type;
    byte.l_whence = SEEK_SET;
    byte.l_start = std::stol(name.substr(0, 7), nullptr, 16);  // within the 31 bits that any file system can lock
    byte.l_len = 1;
    return TEMP_FAILURE_RETRY(::fcntl(file.descriptor(), command, &byte)) == 0 || (errno != EAGAIN && errno != EACCES);
}

std::string size_line(const File& file) { return fmt::format("size {}\n", file.status().st_size); }

std::string record_of(const File& file, const Digest& digest) {
    return size_line(file) + "xxh128 " + digest.hex() + '\n';
}

void write_durably(const Path& path, std::string_view text) {
    const File file(path, O_WRONLY | O_CREAT | O_EXCL);
    file.write_text(text);
    file.sync();
}

bool is_name_of_entry(const std::string& name) {
    return name.size() == Digest().hex().size() && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

Cache::Cache(const Path& directory) : folder_(std::filesystem::absolute(directory) / format_folder) {}

Digest Cache::digest_of(const File& file) {
    Hasher hasher;
    file.read_in_parts(0, static_cast<std::uint64_t>(file.status().st_size),
                       [&](std::uint64_t, utils::Bytes part) { hasher.add(part); });
    return hasher.digest();
}

std::optional<Digest> Cache::check(const std::string& name) const try {
    if (!seems_whole(name)) return std::nullopt;
    const File file(file_of(name), O_RDONLY | O_NOFOLLOW);
    const Digest digest = digest_of(file);
    const bool is_right = File(folder_ / name / "record").text(longest_record).starts_with(record_of(file, digest)) &&
                          digest_of(File(folder_ / name / "key")).hex() == name;
    return is_right ? std::optional(digest) : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

bool Cache::seems_whole(const std::string& name) const try {
    return File(folder_ / name / "record").text(longest_record).starts_with(size_line(File(file_of(name))));
} catch (const Error&) {
    return false;
}

void Cache::note_use(const std::string& name) const {
    ::utimensat(AT_FDCWD, (folder_ / name / "record").c_str(), nullptr, 0);
}

// The program may use the path that build_once returns after its Runtime has ended, so the locks last as long as the
// process.
void Cache::keep_in_use(const std::string& name) const {
    // Guards `held`. The in-use lock is taken under it, which may block while another process removes the entry.
    static std::mutex mutex;
    static auto& held = *new std::map<std::pair<dev_t, ino_t>, File>;  // never destroyed, so it outlasts all statics
    std::optional<File> file = File::try_open(folder_ / use_file, O_RDONLY | O_NOFOLLOW);
    if (!file) file = File::try_open(folder_ / use_file, O_RDONLY | O_CREAT | O_NOFOLLOW);
    if (!file) return;  // a build will report the cause, and an existing entry can still be used
    const struct stat status = file->status();
    const std::scoped_lock lock(mutex);
    std::erase_if(held, [](const auto& one) {
        struct stat now{};
        return ::fstat(one.second.descriptor(), &now) != 0 || now.st_nlink == 0;
    });
    lock_use(held.try_emplace({status.st_dev, status.st_ino}, std::move(*file)).first->second, name, F_RDLCK,
             F_OFD_SETLKW);
}

std::optional<File> Cache::try_lock_unused(const std::string& name) const {
    File file(folder_ / use_file, O_RDWR | O_CREAT | O_NOFOLLOW);
    return lock_use(file, name, F_WRLCK, F_OFD_SETLK) ? std::optional(std::move(file)) : std::nullopt;
}

// A holder unlinks the lock file when it unlocks. So after locking, check that the name still refers to the opened
// file.
std::unique_ptr<Cache::Lock> Cache::try_lock(const std::string& name) const {
    const Path path = folder_ / (name + ".lock");
    std::optional<File> file = File::try_open(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    if (!file && errno == EACCES) {  // the file is another user's, or the folder is not writable
        file = File::try_open(path);
        errno = EACCES;
    }
    if (!file) fail_on_file("create", path);
    if (::flock(file->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return nullptr;
    const std::optional<struct stat> named = status_of(path);
    return named && named->st_ino == file->status().st_ino ? std::make_unique<Lock>(std::move(*file)) : nullptr;
}

Digest Cache::publish(const std::string& key, const TempDir& temp_dir, const Path& file) const {
    const std::string name = name_of(key);
    const Path entry = temp_dir / "entry";
    make_folders(entry);
    rename_file(file, entry / "file");
    const File content(entry / "file");
    const Digest digest = digest_of(content);
    content.sync();
    write_durably(entry / "key", key);
    write_durably(entry / "record", record_of(content, digest));
    File(entry).sync();

    if (::rename(entry.c_str(), (folder_ / name).c_str()) != 0) {
        if (const std::optional<Digest> others = check(name)) return *others;
        if (status_of(folder_ / name)) rename_file(folder_ / name, temp_dir / "damaged");
        rename_file(entry, folder_ / name);
    }
    File(folder_).sync();
    File(folder_.parent_path()).sync();
    return digest;
}

// Removes the entry in place, because a full disk has no room for a TempDir to move it into. The record is removed
// first, which invalidates the entry in one step.
void Cache::remove(const std::string& name) const {
    if (const std::optional<File> entry = File::try_open(folder_ / name, O_DIRECTORY | O_NOFOLLOW))
        ::unlinkat(entry->descriptor(), "record", 0);
    std::error_code error;
    std::filesystem::remove_all(folder_ / name, error);
    errno = error.value();
    if (error) fail_on_file("remove", folder_ / name);
}

std::vector<Cache::Listing> Cache::list() const {
    std::vector<Listing> entries;
    if (!status_of(folder_)) return entries;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
        const std::string name = entry.path().filename();
        if (!is_name_of_entry(name)) continue;
        if (::access((entry.path() / ".").c_str(), X_OK) != 0 && errno == EACCES) continue;  // another user's
        const std::optional<File> key = File::try_open(entry.path() / "key");
        const std::optional<struct stat> file = status_of(file_of(name));
        const std::optional<struct stat> record = status_of(entry.path() / "record");
        entries.push_back({name, key && S_ISREG(key->status().st_mode) ? key->text(longest_record) : "",
                           file ? static_cast<std::uint64_t>(file->st_size) : 0, record ? record->st_mtime : 0});
    }
    std::ranges::sort(entries, {}, [](const Listing& one) { return std::pair(-one.last_used, one.name); });
    return entries;
}

}  // namespace tenon::base
