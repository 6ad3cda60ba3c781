// A transport that only sends, through an inbox for each rank in the node's shared memory. The host carries puts, gets
// and atomics in messages until you add those methods. <tenon/mca/transport.h> has the contract of each.
#include <tenon/mca/transport.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The highest is chosen, unless a list names one."},
};

constexpr std::size_t slot_count = 64;
constexpr std::size_t largest_message = 4096;

// Message n of an inbox uses slot n % slot_count. That slot's turn is 2 * (n / slot_count) while the slot is free for
// that message, and one more while the slot holds it. The sender and then the receiver each increment it.
struct Slot {
    std::atomic<std::uint64_t> turn;
    std::int32_t source;
    std::size_t size;
    std::uint64_t tag;
    std::array<std::byte, largest_message> data;
};

struct Inbox {
    std::atomic<std::uint64_t> claimed;  // how many slots the senders have claimed so far
    int rank;
    std::array<Slot, slot_count> slots;
};

class Transport {
public:
    using Endpoint = Inbox;

    static int query(Host host) { return static_cast<int>(host.parameter("priority").integer); }

    Transport(Host host, tenon_transport_traits& traits)
        : host_(host),
          inboxes_(reinterpret_cast<Inbox*>(
              host.map_node_memory("inboxes", static_cast<std::size_t>(host.job().local_ranks) * sizeof(Inbox)))),
          own_(inboxes_[host.job().local_rank]) {
        host.commit_node_memory(&own_, sizeof own_);
        own_.rank = host.job().rank;
        traits.flags = TENON_TRANSPORT_REACHES_ALL;
        traits.largest_message = largest_message;
    }

    Inbox& connect(int rank) {
        if (host_.local_rank_of(rank) < 0) throw tenon::mca::Declined("the rank is on another node");
        return inboxes_[host_.local_rank_of(rank)];
    }

    bool send(Inbox& inbox, std::uint64_t tag, std::span<const std::byte> data) {
        std::uint64_t number = inbox.claimed;
        do {
            if (inbox.slots[number % slot_count].turn < 2 * (number / slot_count)) return false;
        } while (!inbox.claimed.compare_exchange_weak(number, number + 1));

        Slot& slot = inbox.slots[number % slot_count];
        slot.source = own_.rank;
        slot.size = data.size();
        slot.tag = tag;
        std::ranges::copy(data, slot.data.begin());
        ++slot.turn;
        host_.wake(inbox.rank);
        return true;
    }

    bool receive(tenon_message& message) {
        const Slot& slot = own_.slots[consumed_ % slot_count];
        if (slot.turn % 2 == 0) return false;
        message = {.source = slot.source, .tag = slot.tag, .data = slot.data.data(), .size = slot.size};
        return true;
    }

    void consume() { ++own_.slots[consumed_++ % slot_count].turn; }

private:
    Host host_;
    Inbox* inboxes_;  // by local rank
    Inbox& own_;
    std::uint64_t consumed_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::transport<Transport>({
    .name = "@NAME@",
    .version = "0.1",
    .description = "Messages through inboxes in shared memory",
    .parameters = parameters,
}))
