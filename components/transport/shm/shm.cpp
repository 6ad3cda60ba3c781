// The transport between the ranks of one node. Symmetric heaps are in node memory, which every rank maps. Messages go
// through rings in node memory. Private memory is reached by cross-memory attach.
#include "components/transport/shm/cma.hpp"
#include "components/transport/shm/heap_pages.hpp"
#include "components/transport/shm/rings.hpp"
#include "utils/bytes.hpp"
#include "utils/shared_access.hpp"

#include <tenon/mca/transport.hpp>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <stdexcept>

namespace tenon::shm {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "inline",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .flags = TENON_PARAMETER_TUNABLE,
                    .default_value = "true",
                    .help = "Puts, gets and atomics are inline loads and stores. If false, they are calls into the "
                            "transport and signals are messages, as across a network."},
    tenon_parameter{
        .name = "ring_size",
        .type = TENON_PARAMETER_SIZE,
        .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
        .default_value = "256K",
        .minimum = "4K",
        .maximum = "64M",
        .help = "The most bytes in flight from one rank to another, rounded up to a power of two. A pair's ring "
                "takes memory only as its messages need it."},
    tenon_parameter{.name = "single_copy",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .flags = TENON_PARAMETER_TUNABLE,
                    .default_value = "true",
                    .help = "Move large messages by cross-memory attach, where the system allows it."},
};

class Transport {
public:
    struct Endpoint {
        explicit Endpoint(int peer) : rank(peer) {}

        int rank;
        std::optional<Rings::SendRing> ring;
        std::atomic<pid_t> process = 0;  // 0 until Cma::probe has succeeded
    };

    static int query(mca::Host /*host*/) { return 100; }

    Transport(mca::Host host, tenon_transport_traits& traits)
        : host_(host),
          hands_out_mappings_(host.parameter("inline").integer != 0),
          rings_(host, std::bit_ceil(static_cast<std::size_t>(host.parameter("ring_size").integer))),
          cma_(host, host.parameter("single_copy").integer != 0) {
        traits.flags =
            TENON_TRANSPORT_REACHES_ALL | TENON_TRANSPORT_COHERENT_ATOMICS | TENON_TRANSPORT_FREE_REGISTRATION;
        traits.largest_message = rings_.largest_message();
    }

    Endpoint& connect(int rank) {
        if (host_.local_rank_of(rank) < 0) throw mca::Declined("the rank is on another node");
        return endpoints_.emplace_back(rank);
    }

    [[gnu::flatten]] bool send(Endpoint& endpoint, std::uint64_t tag, utils::Bytes payload) {
        if (!endpoint.ring) [[unlikely]]
            endpoint.ring = rings_.open_to(endpoint.rank);
        return rings_.send(*endpoint.ring, tag, payload);
    }

    [[gnu::flatten]] bool receive(tenon_message& message) { return rings_.receive(message); }
    void consume() { rings_.consume(); }

    void* reserve(std::size_t size) {
        const std::size_t total = size * static_cast<std::size_t>(host_.job().local_ranks);
        heaps_ = {host_.map_node_memory("heaps", total), total};
        return &heaps_[size * static_cast<std::size_t>(host_.job().local_rank)];
    }
    void commit(void* address, std::size_t size) { heap_pages_.commit({static_cast<std::byte*>(address), size}); }
    void decommit(void* address, std::size_t size) { heap_pages_.decommit({static_cast<std::byte*>(address), size}); }

    void register_region(tenon_region& region) const {
        const auto address = reinterpret_cast<std::uintptr_t>(region.address);
        const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(heaps_.data());
        const bool in_heaps = offset < heaps_.size() && region.size <= heaps_.size() - offset;
        if (!in_heaps) cma_.require_enabled();
        auto* key = new Key{.in_heaps = in_heaps ? 1U : 0U, .start = in_heaps ? offset : address};
        region.handle = key;
        region.key = key;
        region.key_size = sizeof(Key);
    }

    static void deregister_region(tenon_region& region) { delete static_cast<Key*>(region.handle); }

    tenon_remote attach(Endpoint& endpoint, utils::Bytes key_bytes) {
        const auto key = utils::take<Key>(key_bytes);
        if (key.in_heaps != 0) {
            if (key.start >= heaps_.size()) throw std::out_of_range("a peer's key points outside the node's memory");
            std::byte* start = &heaps_[key.start];
            return {.handle = new Attachment{.shared = start, .room = heaps_.size() - key.start},
                    .mapped = hands_out_mappings_ ? start : nullptr};
        }
        if (endpoint.process == 0) endpoint.process = cma_.probe(endpoint.rank);
        return {.handle = new Attachment{.process = endpoint.process, .address = key.start}, .mapped = nullptr};
    }

    static void detach(tenon_remote& remote) { delete static_cast<Attachment*>(remote.handle); }

    tenon_status put(const tenon_remote& remote, std::uint64_t offset, utils::Bytes source,
                     tenon_completion& /*unused*/) {
        const Attachment& region = attachment(remote);
        if (region.shared == nullptr) {
            cma_.write(region.process, region.address + offset, source);
        } else {
            utils::write_shared(region.at(offset, source.size()), source);
        }
        return TENON_OK;
    }

    tenon_status get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                     tenon_completion& /*unused*/) {
        const Attachment& region = attachment(remote);
        if (region.shared == nullptr) {
            cma_.read(region.process, region.address + offset, target);
        } else {
            utils::read_shared(region.at(offset, target.size()), target);
        }
        return TENON_OK;
    }

    static tenon_status atomic(const tenon_remote& remote, std::uint64_t offset, const tenon_atomic& atomic,
                               tenon_completion& /*unused*/) {
        const Attachment& region = attachment(remote);
        if (region.shared == nullptr) throw mca::Declined("cross-memory attach has no atomics");
        utils::apply_atomic(region.at(offset, atomic.width), atomic);
        return TENON_OK;
    }

    /// Puts and atomics are complete when they return, except that their stores may still be in this CPU's store
    /// buffer.
    static tenon_status flush(Endpoint* /*endpoint*/, tenon_completion& /*unused*/) {
        utils::drain_stores();
        return TENON_OK;
    }

private:
    struct Key {
        std::uint64_t in_heaps;
        std::uint64_t start;  // an offset in the heaps, or else an address in the owner
    };

    /// A peer's region: in the mapped heaps if `shared` is set, and else at `address` in `process`.
    struct Attachment {
        /// It checks the bounds, because the offset may have come from a peer.
        [[nodiscard]] std::byte* at(std::uint64_t offset, std::size_t size) const {
            if (offset > room || size > room - offset)
                throw std::out_of_range("an access lies outside the node's memory");
            return shared + offset;
        }

        std::byte* shared = nullptr;
        std::size_t room = 0;
        pid_t process = 0;
        std::uintptr_t address = 0;
    };

    static const Attachment& attachment(const tenon_remote& remote) { return *static_cast<Attachment*>(remote.handle); }

    mca::Host host_;
    bool hands_out_mappings_;
    Rings rings_;
    Cma cma_;
    std::span<std::byte> heaps_;
    HeapPages heap_pages_{host_};
    std::deque<Endpoint> endpoints_;
};

}  // namespace
}  // namespace tenon::shm

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::shm::Transport>({
    .name = "shm",
    .version = PACKAGE_VERSION,
    .description = "Shared memory between the ranks of a node",
    .parameters = tenon::shm::parameters,
}))
