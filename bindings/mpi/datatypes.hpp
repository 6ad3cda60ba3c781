#pragma once

#include "bindings/mpi/native.hpp"
#include "bindings/mpi/predefined.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace tenon::guest {

/// Some elements in the program's memory.
struct Piece {
    [[nodiscard]] std::size_t size() const { return count * type.size; }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(address); }

    /// Another range of the same buffer. It starts `first` elements after this one.
    [[nodiscard]] Piece at(std::int64_t first, std::size_t its_count) const {
        return {address + static_cast<std::uintptr_t>(first * type.extent), its_count, type};
    }

    std::uintptr_t address;  ///< no pointer, because it may be an offset from MPI_BOTTOM, which is null
    std::size_t count;
    Type type;
    bool is_left_alone = false;  ///< a part of the result that the program does not get
};

/// Finds out how datatypes lie in memory, and copies data between them and plain bytes. The MPI itself does that copy,
/// so it works for any type, and for any memory that the MPI can reach. Any thread may call these.
class Datatypes {
public:
    /// `self` has only this rank, and returns its errors.
    explicit Datatypes(MPI_Comm self);

    [[nodiscard]] const Predefined& predefined() const { return predefined_; }

    /// Nothing if the MPI would refuse to communicate with that type.
    [[nodiscard]] std::optional<Type> inspect(MPI_Datatype handle) const {
        if (const Predefined::Entry* entry = predefined_.find(handle)) [[likely]]
            return entry->type;
        return inspect_derived(handle);
    }

    /// Whether the next two can copy this piece. The MPI counts the bytes of one copy in an int.
    [[nodiscard]] static bool can_copy(const Piece& piece) { return piece.count == 0 || piece.type.size <= INT32_MAX; }

    /// `bytes` has room for all the pieces, one after another.
    void pack(std::span<const Piece> pieces, std::byte* bytes) const;
    void unpack(const std::byte* bytes, std::span<const Piece> pieces) const;

private:
    [[nodiscard]] std::optional<Type> inspect_derived(MPI_Datatype handle) const;
    [[nodiscard]] int combiner_of(MPI_Datatype handle) const;
    [[nodiscard]] bool is_in_order(MPI_Datatype handle) const;

    MPI_Comm self_;
    Predefined predefined_;
    tenon_mpi_function get_large_envelope_;  // MPI_Type_get_envelope_c, or null before MPI 4
};

}  // namespace tenon::guest
