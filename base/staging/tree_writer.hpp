#pragma once

#include "base/staging/digest.hpp"
#include "base/staging/lease.hpp"
#include "base/staging/manifest.hpp"

namespace tenon::base {

/// Writes a manifest's items into a directory. Incoming data is compared with the existing file, and nothing is written
/// until a difference is found. The new version of a file, its "draft", is written in a TempDir, so the destination is
/// unchanged until `commit`. The class is not thread-safe.
class TreeWriter {
public:
    /// Throws Error if the destination has a folder where the source has none, or the other way round.
    TreeWriter(const Manifest& manifest, Path directory);

    /// Whether all files in this range of the stream already exist, with the right sizes.
    [[nodiscard]] bool may_have(std::uint64_t offset, std::size_t size) const;

    /// The digest of the existing files' bytes in a range for which `may_have` is true.
    [[nodiscard]] Digest digest_of(std::uint64_t offset, std::size_t size) const;

    /// Every range of the stream must be passed, in order, to one of these two. `take` supplies the range's bytes, and
    /// `keep` says that the existing files already have the right bytes.
    void take(std::uint64_t offset, utils::Bytes bytes);
    void keep(std::uint64_t offset, std::size_t size);

    /// Completes the drafts and syncs them to disk.
    void finish();

    /// Renames the drafts into place, so each item appears atomically. Returns the number of files and links written.
    std::size_t commit();

private:
    using FileStatus = struct stat;
    enum class State : std::uint8_t { missing, alike_so_far, drafted };

    [[nodiscard]] Path destination_of(std::size_t item) const { return directory_ / manifest_.items()[item].name; }
    [[nodiscard]] Path draft_of(std::size_t item);
    [[nodiscard]] bool has_already(const Manifest::Segment& segment, utils::Bytes bytes) const;
    void require_unchanged(std::size_t item) const;
    void require_can_rename_into(const Path& folder) const;
    File open_draft(const Manifest::Segment& segment);
    void copy_old(std::size_t item, std::uint64_t offset, std::uint64_t size, const File& draft) const;

    const Manifest& manifest_;
    Path directory_;
    std::vector<State> states_;
    std::vector<FileStatus> found_;  // each item's status at the start; zeros if it did not exist
    std::optional<TempDir> temp_dir_;
};

}  // namespace tenon::base
