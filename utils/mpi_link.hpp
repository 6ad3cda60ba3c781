#pragma once

#include <tenon/mca/transport.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::utils {

/// Carries packets through the point-to-point calls of the MPI that Tenon runs beneath. The methods have the contracts
/// of the transport entries with their names. Only a thread that is inside an MPI call may use the MPI, so on Tenon's
/// own threads `send` and `receive` return false.
class MpiLink {
public:
    /// Under `tenon mpi`, the host gives this to `find_extension`. It is private to Tenon's own components.
    struct Extension {
        static constexpr const char* name = "tenon.mpi";
        static constexpr std::uint16_t major = 1;

        tenon_table_header header;
        MpiLink* link;
    };

    static constexpr std::size_t largest_message = std::size_t{63} << 10;

    virtual bool send(int rank, std::uint64_t tag, std::span<const std::byte> data) = 0;
    virtual bool receive(tenon_message& message) = 0;
    virtual void consume() = 0;

protected:
    ~MpiLink() = default;
};

}  // namespace tenon::utils
