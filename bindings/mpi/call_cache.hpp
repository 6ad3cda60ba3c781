#pragma once

#include "base/coll/call.hpp"
#include "bindings/mpi/collective.hpp"

#include <tenon/mca/coll.h>

#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace tenon::guest {

/// Remembers how a team has made its recent calls. Programs repeat their calls in loops, and checking and translating
/// the arguments takes half as long as a small collective itself.
///
/// It holds only calls whose arguments always mean the same. That leaves out derived types, since the MPI reuses the
/// handles of freed ones, and the `v` forms, whose arrays may change.
class CallCache {
public:
    /// All the arguments of a call, unchecked, except for the communicator.
    struct Key {
        bool operator==(const Key& other) const = default;

        const void* send = nullptr;
        const void* receive = nullptr;
        std::int64_t send_count = 0;
        std::int64_t count = 0;
        MPI_Datatype send_type = {};
        MPI_Datatype type = {};
        MPI_Op operation = {};
        int root = 0;
        Collective collective = Collective::barrier;  ///< an unused entry has this one, which is never looked up
    };

    struct Entry {
        Key key;
        Reason reason;              ///< why the MPI takes the call. If it is absent, the members below are set
        std::int64_t guard_weight;  ///< how much the call counts towards the next guarded one
        base::Call call;
        tenon_coll_call for_component;
    };

    /// The one entry that may hold this key.
    Entry& entry_for(const Key& key) {
        const std::uint64_t word =
            reinterpret_cast<std::uintptr_t>(key.send) * 3 + reinterpret_cast<std::uintptr_t>(key.receive) +
            static_cast<std::uint64_t>(key.count + key.root) * 32 + static_cast<std::uint64_t>(key.collective);
        return entries_[word * 0x9e3779b97f4a7c15U >> (64 - index_bits)];
    }

private:
    static constexpr unsigned index_bits = 5;

    std::array<Entry, std::size_t{1} << index_bits> entries_{};
};

}  // namespace tenon::guest
