// How the ranks of a job find each other on a network: which interfaces a rank may use, the addresses that it publishes
// for its links, and the job's token.
#pragma once

#include "utils/interfaces.hpp"

#include <tenon/mca/adapter.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tenon::network {

struct AllowedInterfaces {
    std::vector<Interface> interfaces;  ///< best first
    std::string why_none;               ///< the message to decline with if there is none
};

/// The interfaces that transport_if_include and transport_if_exclude leave.
AllowedInterfaces allowed_interfaces(mca::Host host);

/// One rank's end of a link.
struct LinkAddress {
    std::string kind;      ///< only ends of the same kind can communicate
    std::string ip;        ///< empty unless peers reach it at an IP address
    std::string location;  ///< its device or interface, for messages
    std::string address;   ///< what a peer connects to, in the transport's own format
};

struct RankAddresses {
    int rank = -1;
    std::string host;
    std::vector<LinkAddress> links;
};

/// Publishes this rank's addresses, and returns them.
RankAddresses publish_addresses(mca::Host host, std::vector<LinkAddress> links);

/// Fetches the addresses of `rank`. Throws, naming both ends, if they show that the two ranks cannot communicate.
RankAddresses look_up_addresses(mca::Host host, const RankAddresses& own, int rank);

/// "rank 0 on a (eth0, 10.0.0.1) cannot reach rank 1 on b (eth0, 10.0.0.2)"
std::string describe_both_ends(const RankAddresses& own, const RankAddresses& theirs, std::size_t link);

/// A transport's `prepare_job`: makes the job's random token. `job_token` reads it.
std::size_t make_job_token(std::span<std::byte> room);
std::uint64_t job_token(mca::Host host);

}  // namespace tenon::network
