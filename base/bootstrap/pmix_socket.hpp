#pragma once

#include "utils/environment.hpp"

namespace tenon::base {

/// The socket that the PMIx library has to its server. Two faults of that library are avoided here, by the socket's
/// options. If the socket cannot be found, they remain.
class PmixSocket {
public:
    PmixSocket() = default;

    /// Call it after PMIx_Init. It switches Nagle's algorithm off. Otherwise a request that follows one without a
    /// reply, as PMIx_Finalize follows the removal of an event handler, waits 40 ms for a delayed acknowledgement.
    explicit PmixSocket(const utils::Environment& environment);

    /// Calls PMIx_Finalize.
    void finalize() const noexcept;

private:
    int descriptor_ = -1;  // the library owns it
    bool is_open_mpis_server_ = false;
};

}  // namespace tenon::base
