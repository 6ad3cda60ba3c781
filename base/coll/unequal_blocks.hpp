#pragma once

#include "utils/scratch.hpp"

#include <tenon/mca/coll.h>
#include <tenon/detail/request.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace tenon::base {

/// Where the blocks of a gatherv, scatterv, allgatherv or alltoallv lie on this rank. A buffer that has counts has a
/// block for each rank, or none if only the root uses it and this is another rank. Any other buffer is one block.
struct UnequalBlocks {
    using List = std::vector<std::span<std::byte>>;

    /// Throws UsageError if the arguments are invalid.
    UnequalBlocks(const detail::UnequalRequest& request, int rank, int ranks);

    List input;  ///< these are only read
    List output;
};

const char* name_of(const detail::UnequalRequest& request);

/// The message for a `rank` whose own buffer has `count` elements, while the counts of `root` say `expected`.
std::string describe_wrong_count(bool is_input, int rank, std::size_t count, int root, std::size_t expected);

/// Lets a coll component serve an allgatherv or alltoallv with displacements. A component takes only blocks that lie
/// end to end, so a buffer whose blocks do not is copied through scratch space.
class Packing {
public:
    /// Throws UsageError if the arguments are invalid.
    Packing(const detail::UnequalRequest& request, int rank, int ranks);

    /// The same call on packed blocks. The buffers that have counts are null, until `pack` supplies them.
    [[nodiscard]] detail::Request packed(detail::Request request) const;

    /// Sets the buffers of `call`, and fills its input. `scratch` is in use until `unpack`.
    void pack(tenon_coll_call& call, utils::Scratch& scratch) const;

    /// Called when the component is done.
    void unpack(const tenon_coll_call& call) const;

private:
    UnequalBlocks blocks_;
    bool packs_output_;
    bool packs_input_;
};

}  // namespace tenon::base
