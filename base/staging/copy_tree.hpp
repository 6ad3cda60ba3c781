#pragma once

#include "base/staging/staging_group.hpp"

namespace tenon::base {

struct CopyOrder {
    int root;
    Path source;     ///< on the root; see Manifest::of
    Path directory;  ///< empty on a rank that gets no copy
    std::function<void(std::uint64_t done, std::uint64_t total)> on_progress = nullptr;
};

struct CopyOutcome {
    std::size_t files;  ///< and links, of the source
    std::uint64_t bytes;
    std::size_t written;  ///< of those, on this rank
};

/// Collective. The root reads each byte once, and sends only the chunks that some rank lacks. No directory changes
/// before all have all the bytes. It holds six chunks of 4 MiB. Throws StagingFailed, on all ranks.
CopyOutcome copy_tree(const StagingGroup& group, const CopyOrder& order);

}  // namespace tenon::base
