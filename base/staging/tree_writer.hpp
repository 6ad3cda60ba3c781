#pragma once

#include "base/staging/digest.hpp"
#include "base/staging/lease.hpp"
#include "base/staging/manifest.hpp"

namespace tenon::base {

/// Puts a manifest's items into a directory. A file is written only from the moment that it differs from what is there,
/// and in a workshop, so the directory stays as it was until `commit`.
class TreeWriter {
public:
    /// Throws Error if a folder stands where something else should, or the other way round.
    TreeWriter(const Manifest& manifest, Path directory);

    /// Whether all files in that range of the stream are there, with the right size.
    [[nodiscard]] bool may_have(std::uint64_t offset, std::size_t size) const;

    /// Of what it may have.
    [[nodiscard]] Digest digest_of(std::uint64_t offset, std::size_t size) const;

    /// The stream goes through these two, in order. `keep` is for a range that is right already.
    void take(std::uint64_t offset, utils::Bytes bytes);
    void keep(std::uint64_t offset, std::size_t size);

    /// Makes what it has written durable.
    void finish();

    /// Each item appears atomically. Returns how many files and links it has written.
    std::size_t commit();

private:
    using FileStatus = struct stat;
    enum class State : std::uint8_t { missing, alike_so_far, drafted };

    [[nodiscard]] Path place_of(std::size_t item) const { return directory_ / manifest_.items()[item].name; }
    [[nodiscard]] Path draft_of(std::size_t item);
    [[nodiscard]] bool has_already(const Manifest::Segment& segment, utils::Bytes bytes) const;
    void require_unchanged(std::size_t item) const;
    void require_way_to(const Path& folder) const;
    File open_draft(const Manifest::Segment& segment);
    void copy_old(std::size_t item, std::uint64_t offset, std::uint64_t size, const File& draft) const;

    const Manifest& manifest_;
    Path directory_;
    std::vector<State> states_;
    std::vector<FileStatus> found_;  // at the start; zeros where there was nothing
    std::optional<TempDir> workshop_;
};

}  // namespace tenon::base
