// Runs a list of puts, gets and atomics, and checks the data and the guard bytes on both sides.
#pragma once

#include "tools/check/transport/pattern.hpp"
#include "tools/check/transport/window.hpp"

#include <optional>

namespace tenon::check::bare {

/// An access of a peer's window. Each has bytes of its own there and in the local buffer, `guard_size` from the next.
struct Transfer {
    enum Kind : std::uint8_t {
        put,
        get,
        exchange,  ///< an atomic on 8 bytes
        store,     ///< through the mapping from `attach`, as is a load
        load
    };

    Kind kind;
    std::size_t size;
    std::size_t remote_offset;
    std::size_t local_offset;
    int distance = 1;  ///< from the origin to the target
    std::size_t region = 0;
    std::optional<Pattern> data = {};  ///< pseudo-random if absent
};

struct Batch {
    /// How far the local and the remote bytes lie from a boundary.
    struct Skew {
        std::size_t local;
        std::size_t remote;
    };

    /// Appends a transfer behind the others.
    Transfer& add(Transfer::Kind kind, std::size_t size, Skew skew = {}, std::size_t boundary = 4 * kibibyte);

    /// Collective. `local` is this rank's buffer, which `local_kind` describes.
    void run(const Window& window, std::span<std::byte> local, const char* local_kind = "a private mapping") const;

    std::vector<Transfer> transfers;
    std::size_t extent = 0;        ///< the bytes that `add` has used, in the window and in the buffer
    bool is_concurrent = false;    ///< all are started before any is waited for
    bool has_one_origin = false;   ///< only rank 0 makes the transfers
    bool protects_buffer = false;  ///< the buffer, of whole pages, is read-only during the transfers
};

/// The memory that this rank needs for a transfer from rank 0 to the last rank: `size` if it is one of the two.
inline std::size_t size_for_pair(const BareTransport& transport, std::size_t size) {
    return transport.rank == 0 || transport.rank == transport.size - 1 ? size : 1;
}

}  // namespace tenon::check::bare
