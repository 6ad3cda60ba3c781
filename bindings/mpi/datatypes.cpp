#include "bindings/mpi/datatypes.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <utility>

namespace tenon::guest {
namespace {

/// Calls `copy` with parts of the pieces whose bytes fit in an int, and with the offset of each part's packed bytes.
template <class Copy>
void for_each_part(std::span<const Piece> pieces, Copy copy) {
    for (std::size_t offset = 0; const Piece& piece : pieces) {
        const std::size_t most = piece.size() == 0 ? 0 : INT32_MAX / piece.type.size;
        for (std::size_t done = 0; most != 0 && done < piece.count && !piece.is_left_alone; done += most) {
            const Piece part = piece.at(static_cast<std::int64_t>(done), std::min(most, piece.count - done));
            copy(part, offset + done * piece.type.size);
        }
        offset += piece.size();
    }
}

/// MPICH's MPI_Pack and MPI_Unpack refuse MPI_BOTTOM. So this describes such a piece anew, from an address that is not
/// null.
class Rebased {
public:
    explicit Rebased(const Piece& piece)
        : address(piece.data()), count(static_cast<int>(piece.count)), type(piece.type.handle) {
        if (address != nullptr) return;
        address = this;
        const auto shift = -reinterpret_cast<MPI_Aint>(address);
        check(PMPI_Type_create_hindexed_block(1, std::exchange(count, 1), &shift, piece.type.handle, &own_type_));
        check(PMPI_Type_commit(&own_type_));
        type = own_type_;
    }
    Rebased(const Rebased&) = delete;
    Rebased& operator=(const Rebased&) = delete;
    ~Rebased() {
        if (own_type_ != MPI_DATATYPE_NULL) PMPI_Type_free(&own_type_);
    }

    void* address;
    int count;
    MPI_Datatype type;

private:
    MPI_Datatype own_type_ = MPI_DATATYPE_NULL;
};

}  // namespace

Datatypes::Datatypes(MPI_Comm self)
    : self_(self),
      get_large_envelope_(reinterpret_cast<tenon_mpi_function>(::dlsym(RTLD_DEFAULT, "PMPI_Type_get_envelope_c"))) {}

// Nothing is cached, since the MPI reuses the handles of freed types.
std::optional<Type> Datatypes::inspect_derived(MPI_Datatype handle) const {
    // Packing nothing is the one way to ask whether a type is valid and committed, without raising the program's
    // handler.
    char from = 0;
    char to = 0;
    int position = 0;
    if (handle == MPI_DATATYPE_NULL || PMPI_Pack(&from, 0, handle, &to, 1, &position, self_) != MPI_SUCCESS)
        return std::nullopt;
    MPI_Count size = 0;
    MPI_Count lower_bound = 0;
    MPI_Count extent = 0;
    MPI_Count first_byte = 0;
    MPI_Count true_extent = 0;
    check(PMPI_Type_size_x(handle, &size));
    check(PMPI_Type_get_extent_x(handle, &lower_bound, &extent));
    check(PMPI_Type_get_true_extent_x(handle, &first_byte, &true_extent));
    const bool is_dense = first_byte == 0 && size == extent && size == true_extent;
    return Type{handle, static_cast<std::size_t>(size), static_cast<std::ptrdiff_t>(extent),
                is_dense && is_in_order(handle), first_byte == 0};
}

// MPI_UNDEFINED for a type that was made with large counts, for which the older functions would raise an error.
int Datatypes::combiner_of(MPI_Datatype handle) const {
    int combiner = MPI_UNDEFINED;
    if (get_large_envelope_ == nullptr) {
        int unused = 0;
        check(PMPI_Type_get_envelope(handle, &unused, &unused, &unused, &combiner));
        return combiner;
    }
    MPI_Count unused = 0;
    MPI_Count large_counts = 0;
    check(call(get_large_envelope_, handle, &unused, &unused, &large_counts, &unused, &combiner));
    return large_counts == 0 ? combiner : MPI_UNDEFINED;
}

// A type without gaps may still list its bytes in any order. This recognises the commonest ones that do not.
bool Datatypes::is_in_order(MPI_Datatype handle) const {
    const int combiner = combiner_of(handle);
    if (combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS) return combiner == MPI_COMBINER_NAMED;
    int count = 0;
    MPI_Aint no_address = 0;
    MPI_Datatype inner = MPI_DATATYPE_NULL;
    check(PMPI_Type_get_contents(handle, combiner == MPI_COMBINER_DUP ? 0 : 1, 0, 1, &count, &no_address, &inner));
    const bool result = is_in_order(inner);
    const int made_by = combiner_of(inner);
    const bool is_predefined = made_by == MPI_COMBINER_NAMED || made_by == MPI_COMBINER_F90_REAL ||
                               made_by == MPI_COMBINER_F90_COMPLEX || made_by == MPI_COMBINER_F90_INTEGER;
    if (!is_predefined) PMPI_Type_free(&inner);
    return result;
}

void Datatypes::pack(std::span<const Piece> pieces, std::byte* bytes) const {
    for_each_part(pieces, [&](const Piece& part, std::size_t offset) {
        const Rebased source(part);
        int position = 0;
        check(PMPI_Pack(source.address, source.count, source.type, bytes + offset, static_cast<int>(part.size()),
                        &position, self_));
    });
}

void Datatypes::unpack(const std::byte* bytes, std::span<const Piece> pieces) const {
    for_each_part(pieces, [&](const Piece& part, std::size_t offset) {
        const Rebased target(part);
        int position = 0;
        check(PMPI_Unpack(bytes + offset, static_cast<int>(part.size()), &position, target.address, target.count,
                          target.type, self_));
    });
}

}  // namespace tenon::guest
