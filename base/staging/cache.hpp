#pragma once

#include "base/staging/digest.hpp"
#include "base/staging/lease.hpp"

#include <ctime>
#include <vector>

namespace tenon::base {

/// The cache of build_once in one directory; docs/staging.md describes its layout. An entry is a folder that appears
/// with a single rename. Afterwards only its time of last use changes.
///
/// Each entry has two file locks: the in-use lock (`keep_in_use`, `try_lock_unused`) and the entry lock (`try_lock`). A
/// process that needs both takes the in-use lock first.
class Cache {
public:
    static constexpr std::size_t longest_key = std::size_t{16} << 20;

    /// The entry lock, which is held to build, replace or remove an entry. The holder may take a Lease, but makes no
    /// collective call. The kernel releases the lock if its holder dies. On a file system without locks, every caller
    /// gets it, so two jobs may build the same entry.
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
        std::string key;  ///< the first 4 KiB of the key
        std::uint64_t size;
        std::time_t last_used;
    };

    explicit Cache(const Path& directory);

    [[nodiscard]] static std::string name_of(const std::string& key) { return Digest::of(key).hex(); }
    [[nodiscard]] static Digest digest_of(const File& file);

    [[nodiscard]] const Path& folder() const { return folder_; }
    [[nodiscard]] Path file_of(const std::string& name) const { return folder_ / name / "file"; }

    /// Reads the whole entry. Returns the digest of its file if the file and the key are intact, and nothing otherwise.
    [[nodiscard]] std::optional<Digest> check(const std::string& name) const;

    /// A cheap check, which only compares the file's size with the size in the entry's record.
    [[nodiscard]] bool seems_whole(const std::string& name) const;

    /// Sets the entry's time of last use to the present.
    void note_use(const std::string& name) const;

    /// Takes the entry's in-use lock, shared, until this process ends. The entry need not exist yet.
    void keep_in_use(const std::string& name) const;

    /// Takes the in-use lock exclusively, so that no process can start to use the entry while the returned file is
    /// open. Returns nothing if a process is using the entry.
    [[nodiscard]] std::optional<File> try_lock_unused(const std::string& name) const;

    /// Takes the entry lock. Returns null if another process holds it.
    [[nodiscard]] std::unique_ptr<Lock> try_lock(const std::string& name) const;

    /// Moves `file`, which must be inside `temp_dir`, into a new entry, and replaces a damaged entry if there is one.
    /// The caller must hold the entry lock.
    Digest publish(const std::string& key, const TempDir& temp_dir, const Path& file) const;

    /// The caller must hold both the exclusive in-use lock and the entry lock.
    void remove(const std::string& name) const;

    /// Lists the entries, the most recently used first.
    [[nodiscard]] std::vector<Listing> list() const;

private:
    Path folder_;
};

}  // namespace tenon::base
