#pragma once

#include "bindings/mpi/handle_hash.hpp"
#include "bindings/mpi/native.hpp"

#include <tenon/detail/reducer.hpp>

#include <array>
#include <cstddef>

namespace tenon::guest {

/// How the elements of an MPI datatype lie in memory.
struct Type {
    MPI_Datatype handle;
    std::size_t size;  ///< the bytes of data in one element
    std::ptrdiff_t extent;
    bool is_contiguous;   ///< an array of it has all its data in order from its start, with no gaps
    bool starts_at_zero;  ///< its first byte is at the buffer's address, so that cannot be MPI_BOTTOM
    bool is_predefined = false;
};

/// The MPI's predefined types, and the reductions that the standard defines on each.
class Predefined {
public:
    static constexpr std::size_t operation_count = 12;

    /// For each predefined operation, in the order of `operations_`: how it reduces packed elements, or null.
    using Reducers = std::array<const detail::Reducer*, operation_count>;

    struct Entry {
        Type type{MPI_DATATYPE_NULL, 0, 0, false, false};
        detail::ElementType::Kind kind = detail::ElementType::other;
        const Reducers* reducers = nullptr;
    };

    Predefined();

    /// Null for any other handle, valid or not.
    [[nodiscard]] const Entry* find(MPI_Datatype handle) const {
        for (std::size_t index = hash_of(handle); entries_[index].reducers != nullptr; index = next(index)) {
            if (entries_[index].type.handle == handle) return &entries_[index];
        }
        return nullptr;
    }

    /// Null unless the operation is predefined, and suits the type.
    [[nodiscard]] const detail::Reducer* reducer_for(const Entry& entry, MPI_Op operation) const {
        for (std::size_t index = 0; index < operation_count; ++index) {
            if (operations_[index] == operation) return (*entry.reducers)[index];
        }
        return nullptr;
    }

private:
    [[nodiscard]] std::size_t next(std::size_t index) const { return (index + 1) % entries_.size(); }

    template <class Choose>
    void add(std::initializer_list<MPI_Datatype> handles, detail::ElementType::Kind kind, Choose reducers_for_size);

    std::array<MPI_Op, operation_count> operations_ = {MPI_SUM,  MPI_MAX,  MPI_MIN, MPI_PROD, MPI_BAND,   MPI_BOR,
                                                       MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MAXLOC, MPI_MINLOC};
    std::array<Entry, 256> entries_;  // a hash table with linear probing
};

}  // namespace tenon::guest
