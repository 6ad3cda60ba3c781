#pragma once

#include <tenon/mca/table.h>

#include <cstdint>
#include <optional>
#include <string>

namespace tenon::utils {

/// Lets the ranks agree whether a transport that can run both over RDMA and over TCP opens for the one or the other.
/// Only the thread that starts the job uses it:
///
///   transport's `query`   sets `offer`
///   host                  takes the offer, and sets `opens_for_rdma` before each `open`
///   transport's `open`    opens for exactly that, or declines
///   host                  leaves `opens_for_rdma` at what the ranks have agreed on
struct RdmaChoice {
    /// The host gives this to `find_extension`. It is private to Tenon's own components.
    struct Extension {
        static constexpr const char* name = "tenon.rdma";
        static constexpr std::uint16_t major = 1;

        tenon_table_header header;
        RdmaChoice* choice;
    };

    /// Why the transport cannot open in each way on this rank. An empty reason means that it is worth trying.
    struct Offer {
        std::string why_not_rdma;
        std::string why_not_tcp;
    };

    std::optional<Offer> offer;
    bool opens_for_rdma = false;
};

}  // namespace tenon::utils
