#pragma once

#include "base/p2p/am_dispatcher.hpp"

#include <cstdint>

namespace tenon::base {

/// Ends each message of the exchange. It comes last, so that the arguments need not be moved to make room for it.
struct RpcHeader {
    enum class Type : std::uint16_t {
        call,
        result,
        error,     ///< its text
        reminder,  ///< from this rank itself: calls that came early may now be due
    };

    Type type;
    Epoch epoch = 0;  ///< of the caller's team
    std::uint32_t depth = 0;
    std::uint64_t procedure = 0;
    std::uint64_t slot = 0;  ///< where the caller keeps its future
};

}  // namespace tenon::base
