#pragma once

#include "bindings/mpi/collective.hpp"
#include "bindings/mpi/datatypes.hpp"

#include <tenon/mca/coll.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace tenon::guest {

/// An array of counts or displacements, from either form of a call.
class Integers {
public:
    Integers() = default;
    template <class Integer>
    Integers(const Integer* values) : values_(values), are_wide_(sizeof(Integer) == sizeof(std::int64_t)) {}

    [[nodiscard]] bool is_null() const { return values_ == nullptr; }
    bool operator==(const Integers& other) const = default;  ///< whether they are one array
    std::int64_t operator[](int index) const {
        using Wide [[gnu::may_alias]] = std::int64_t;
        return are_wide_ ? static_cast<const Wide*>(values_)[index] : static_cast<const int*>(values_)[index];
    }

private:
    const void* values_ = nullptr;
    bool are_wide_ = false;
};

/// A buffer as the program has described it, unchecked. In most calls it has `count` elements for each rank.
struct Buffer {
    const void* address;
    std::int64_t count;
    MPI_Datatype type;
};

/// The same, with a count and a displacement for each rank.
struct UnequalBuffer {
    const void* address;
    Integers counts;
    Integers displacements;
    MPI_Datatype type;
    const MPI_Datatype* types = nullptr;  ///< in MPI_Alltoallw, whose displacements are in bytes
};

/// One rank's part of a collective, with valid arguments, in Tenon's terms. Data is counted in packed bytes, since
/// those are equal on all ranks whatever types they use.
struct Exchange {
    static constexpr std::ptrdiff_t never_in_place = std::numeric_limits<std::ptrdiff_t>::min();

    Collective collective;
    base::Call call;                 ///< what the ranks compare
    tenon_coll_call for_component;   ///< its buffers are not set yet
    const detail::Reducer* reducer;  ///< null unless it reduces

    /// Empty if this rank gives or gets no data.
    std::span<const Piece> input;
    std::span<const Piece> output;

    /// A component takes overlapping buffers only if the input starts this many bytes after the output.
    std::ptrdiff_t in_place_shift;

    /// The size by which the selection decides, and the longest block that the component moves. Both are equal on all
    /// ranks, and are 0 where no such size exists.
    std::size_t selected_size;
    std::size_t longest_block;

    /// Set if this rank sends itself another size than it receives. The other ranks cannot know, and will be in Tenon.
    struct Conflict {
        std::size_t sent;
        std::size_t received;
    };
    std::optional<Conflict> conflict;
};

/// Asks the MPI about arguments that some MPIs allow and others refuse, by making the call on this rank alone.
class ArgumentProbe {
public:
    /// `self` has only this rank, and returns its errors.
    explicit ArgumentProbe(MPI_Comm self) : self_(self) {}

    /// `input` and `output` are the block that this rank sends to itself.
    bool accepts(Collective collective, const Piece& input, const Piece& output, MPI_Op operation);

    /// For an alltoallv or alltoallw on `rank`. It moves no data.
    bool accepts_alltoall(const UnequalBuffer& send, const UnequalBuffer& receive, int rank);

private:
    std::mutex mutex_;  // keeps threads from making collectives on `self_` at once; only the MPI is called under it
    MPI_Comm self_;
};

/// Turns the arguments of one communicator's calls into an Exchange. Each function returns Reason::absent, or why the
/// MPI must take the call. It looks only at the arguments that are significant on this rank.
///
/// A rank must not call its arguments invalid unless the MPI will refuse them, since the other ranks would be in Tenon.
class Arguments {
public:
    Arguments(const Datatypes& datatypes, ArgumentProbe& probe, int rank, int ranks);

    /// It is valid until the next call.
    [[nodiscard]] Exchange& exchange() { return exchange_; }

    Reason broadcast(const Buffer& buffer, int root);

    /// A gather, scatter, allgather or alltoall.
    Reason blocks(Collective collective, const Buffer& send, const Buffer& receive, int root);

    /// Any reduction or scan, except MPI_Reduce_scatter. `receive` has the count and the type.
    Reason reduction(Collective collective, const void* send, const Buffer& receive, MPI_Op operation, int root);
    Reason reduce_scatter(const void* send, void* receive, Integers counts, MPI_Datatype type, MPI_Op operation);

    /// A gatherv, allgatherv or scatterv. `own` is the buffer that has only this rank's block.
    Reason unequal_blocks(Collective collective, const Buffer& own, const UnequalBuffer& all, int root);

    /// An alltoallv or alltoallw.
    Reason unequal_alltoall(Collective collective, const UnequalBuffer& send, const UnequalBuffer& receive);

private:
    void begin(Collective collective, std::size_t size, int root);
    [[nodiscard]] bool is_rank(int root) const { return root >= 0 && root < ranks_; }
    [[nodiscard]] bool describe(const Buffer& buffer, Piece& piece) const;
    [[nodiscard]] bool describe(const UnequalBuffer& buffer, std::vector<Piece>& pieces,
                                std::vector<std::size_t>& offsets) const;
    [[nodiscard]] bool is_allowed(Collective collective, const Piece& input, const Piece& output,
                                  MPI_Op operation = MPI_OP_NULL);
    [[nodiscard]] Piece own_block_of(const Piece& first) const;
    [[nodiscard]] Piece all_blocks_of(const Piece& first) const;

    const Datatypes& datatypes_;
    ArgumentProbe& probe_;
    int rank_;
    int ranks_;
    Exchange exchange_{};

    // What `exchange_` points to:
    Piece input_{};
    Piece output_{};
    std::vector<Piece> inputs_;
    std::vector<Piece> outputs_;
    std::vector<std::size_t> input_offsets_;
    std::vector<std::size_t> output_offsets_;
};

}  // namespace tenon::guest
