#pragma once

#include "base/staging/digest.hpp"
#include "base/staging/lease.hpp"

#include <ctime>
#include <vector>

namespace tenon::base {

/// The build cache in one directory; docs/staging.md has its layout. An entry is a folder that one rename has put in
/// place, and that never changes but for its time of use.
class Cache {
public:
    static constexpr std::size_t longest_key = std::size_t{16} << 20;

    /// Held to build, replace or remove an entry. The kernel frees it when its holder dies. Where files cannot be
    /// locked, anybody gets it, and two jobs may then build the same thing.
    class Lock {
    public:
        explicit Lock(File file) : file_(std::move(file)) {}
        Lock(const Lock&) = delete;
        Lock& operator=(const Lock&) = delete;
        ~Lock() { ::unlink(file_.path().c_str()); }

    private:
        File file_;
    };

    struct Listing {
        std::string name;
        std::string key;  ///< its first 4 KiB
        std::uint64_t size;
        std::time_t last_used;
    };

    explicit Cache(const Path& directory);

    [[nodiscard]] static std::string name_of(const std::string& key) { return Digest::of(key).hex(); }
    [[nodiscard]] static Digest digest_of(const File& file);

    [[nodiscard]] const Path& folder() const { return folder_; }
    [[nodiscard]] Path file_of(const std::string& name) const { return folder_ / name / "file"; }

    /// The digest of the entry's file, if that has been read and found right.
    [[nodiscard]] std::optional<Digest> check(const std::string& name) const;

    /// A quick look: whether the file has the size that its record says.
    [[nodiscard]] bool seems_whole(const std::string& name) const;

    void note_use(const std::string& name) const;

    /// Until this process ends, `try_lock_unused` refuses that entry. It need not exist yet.
    void keep_in_use(const std::string& name) const;

    /// Nothing if a process has the entry in use. While the file is open, none can begin to.
    [[nodiscard]] std::optional<File> try_lock_unused(const std::string& name) const;

    /// Null if another process has it.
    [[nodiscard]] std::unique_ptr<Lock> try_lock(const std::string& name) const;

    /// With the lock. Moves `file`, which lies in `workshop`, into a new entry, in the place of any damaged one.
    Digest publish(const std::string& key, const TempDir& workshop, const Path& file) const;

    /// With both locks.
    void remove(const std::string& name) const;

    /// The most recently used first.
    [[nodiscard]] std::vector<Listing> list() const;

private:
    Path folder_;
};

}  // namespace tenon::base
