#include "components/common/network/addresses.hpp"

#include "components/common/host_ranks.hpp"
#include "utils/bytes.hpp"
#include "utils/host_name.hpp"
#include "utils/random_token.hpp"
#include "utils/string_list.hpp"

#include <bit>
#include <stdexcept>
#include <utility>

namespace tenon::network {
namespace {

// Packets are raw structures, so ranks can communicate only if their release and byte order are the same.
constexpr const char* wire_format = std::endian::native == std::endian::little
                                        ? "release " PACKAGE_VERSION " (little-endian)"
                                        : "release " PACKAGE_VERSION " (big-endian)";

constexpr const char* addresses_key = "card";

}  // namespace

AllowedInterfaces allowed_interfaces(mca::Host host) {
    const std::string include = host.parameter("transport_if_include").text;
    const std::string exclude = host.parameter("transport_if_exclude").text;
    const std::vector<Interface> all = list_interfaces();
    std::string text = "transport_if_include = '" + include + "' and transport_if_exclude = '" + exclude +
                       "' leave no interface that suits the job, of:";
    for (const Interface& one : all) text += ' ' + one.name + " (" + one.address.text() + ')';
    return {choose_interfaces(all, include, exclude, common::spans_hosts(host)), text};
}

// The published list holds the host's name, then each link, then `wire_format`.
RankAddresses publish_addresses(mca::Host host, std::vector<LinkAddress> links) {
    RankAddresses own{host.job().rank, utils::host_name(), std::move(links)};
    utils::StringList published = {own.host};
    for (const LinkAddress& link : own.links)
        published.push_back(utils::pack({link.kind, link.ip, link.location, link.address}));
    published.emplace_back(wire_format);
    host.publish_bytes(addresses_key, utils::pack(published));
    return own;
}

RankAddresses look_up_addresses(mca::Host host, const RankAddresses& own, int rank) {
    const utils::StringList published = utils::unpack(host.lookup_bytes(rank, addresses_key));
    RankAddresses theirs{rank, published.at(0), {}};
    if (published.back() != wire_format) {
        const std::string format = published.size() == own.links.size() + 2 ? published.back() : "an older release";
        throw std::runtime_error(own.host + " runs " + wire_format + " of Tenon, and rank " + std::to_string(rank) +
                                 " on " + theirs.host + " runs " + format + ". All hosts need the same");
    }
    for (std::size_t index = 0; index < own.links.size(); ++index) {
        const utils::StringList fields = utils::unpack(published.at(1 + index));
        theirs.links.push_back({fields.at(0), fields.at(1), fields.at(2), fields.at(3)});
        const LinkAddress& near = own.links[index];
        const LinkAddress& far = theirs.links[index];
        if (far.kind != near.kind) {
            throw std::runtime_error(describe_both_ends(own, theirs, index) + ": one uses " + near.kind +
                                     ", and the other " + far.kind);
        }
        if (!near.ip.empty() && far.ip == near.ip && !common::is_on_this_host(host, rank)) {
            throw std::runtime_error(describe_both_ends(own, theirs, index) +
                                     ": both hosts have that address. Add the interface to transport_if_exclude");
        }
    }
    return theirs;
}

std::string describe_both_ends(const RankAddresses& own, const RankAddresses& theirs, std::size_t link) {
    const auto describe = [link](const RankAddresses& end) {
        return "rank " + std::to_string(end.rank) + " on " + end.host + " (" + end.links.at(link).location + ")";
    };
    return describe(own) + " cannot reach " + describe(theirs);
}

std::size_t make_job_token(std::span<std::byte> room) {
    const std::uint64_t token = utils::random_token();
    utils::copy_bytes(room.data(), utils::bytes_of(token));
    return sizeof token;
}

std::uint64_t job_token(mca::Host host) {
    utils::Bytes blob = host.job_blob();
    return utils::take<std::uint64_t>(blob);
}

}  // namespace tenon::network
