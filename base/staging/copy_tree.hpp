// Copies a file or a directory tree from one rank to the directories of other ranks:
//
//     root -> all    broadcast of the manifest
//     all            allreduce: which chunks does some rank certainly lack?
//     then for each chunk of 4 MiB:
//       root -> all  broadcast of the chunk's digest, unless some rank certainly lacks the chunk
//       all          allreduce, after such a digest: does any rank's copy differ?
//       root -> all  broadcast of the chunk, if some rank needs it
//     all            sync the new files, check that no rank has failed, and rename the files into place
#pragma once

#include "base/staging/staging_group.hpp"

namespace tenon::base {

struct CopyRequest {
    int root;
    Path source;     ///< read on the root only; see Manifest::of
    Path directory;  ///< empty on a rank that gets no copy
    std::function<void(std::uint64_t done, std::uint64_t total)> on_progress = nullptr;
};

struct CopyOutcome {
    std::size_t files;  ///< the number of files and links in the source
    std::uint64_t bytes;
    std::size_t written;  ///< how many of them this rank had to write
};

/// Collective. The root reads each byte once, and sends only the chunks that some rank lacks. No destination changes
/// until all ranks have all the data. Each rank buffers up to six chunks. An error throws StagingFailed on all ranks.
CopyOutcome copy_tree(const StagingGroup& group, const CopyRequest& request);

}  // namespace tenon::base
