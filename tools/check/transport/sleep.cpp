// The case for `prepare_sleep`, and for the host's `wake`.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/message_stream.hpp"

#include <poll.h>

#include <thread>

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

// A peer on a busy machine may be this late once, so only several such sleeps are a fault.
constexpr auto longest_nap = 2s;
constexpr int most_overslept = 3;

constexpr int sleeping_rank = 0;

/// Waits as the host's threads do: on the transport's descriptor if it gives one, and else on the rank's doorbell.
class Sleeper {
public:
    Sleeper(BareTransport& transport, bool has_descriptor) : transport_(transport), has_descriptor_(has_descriptor) {}

    /// Calls `receive` only as often as the transport asks for it.
    void until(const std::function<bool()>& is_over) {
        while (!is_over()) {
            if ((has_descriptor_ ? nap_on_descriptor(is_over) : nap_on_doorbell()) || ++overslept_ < most_overslept)
                continue;
            transport_.fail(
                has_descriptor_
                    ? "receive had work to do, and the descriptor did not turn readable"
                    : "a message came, and the transport neither gives a descriptor nor called the host's `wake`");
        }
    }

    /// A transport with nothing to do must let the thread sleep.
    void expect_quiet() {
        transport_.trying("to sleep while nothing happens");
        const auto end = std::chrono::steady_clock::now() + longest_nap;
        for (int tries = 0; tries < 1000 || std::chrono::steady_clock::now() < end; ++tries) {
            transport_.poll();
            pollfd watched{-1, POLLIN, 0};
            if (prepare(watched.fd) != TENON_RETRY && ::poll(&watched, 1, 1) == 0) return;
        }
        transport_.fail(
            "receive has nothing to do, and yet prepare_sleep always returns TENON_RETRY or a readable descriptor");
    }

private:
    /// Leaves the descriptor at -1 unless it returns TENON_OK.
    tenon_status prepare(int& descriptor) {
        const tenon_status status = transport_->prepare_sleep(descriptor);
        if (status != TENON_RETRY) transport_->component().ok_unless(TENON_DECLINED, status, "prepare_sleep");
        if (status != TENON_OK) descriptor = -1;
        return status;
    }

    // These two return false if nothing has woken the rank. A completion may come from another thread, and then needs
    // no wake-up.
    bool nap_on_descriptor(const std::function<bool()>& is_over) {
        pollfd watched{-1, POLLIN, 0};
        const tenon_status status = prepare(watched.fd);
        const auto end = std::chrono::steady_clock::now() + longest_nap;
        bool is_woken = status != TENON_OK;
        while (!is_woken && std::chrono::steady_clock::now() < end) is_woken = ::poll(&watched, 1, 1) > 0 || is_over();
        if ((watched.revents & POLLNVAL) != 0) transport_.fail("prepare_sleep gave a descriptor that is not open");
        transport_.poll();
        return is_woken;
    }

    // It spins at first, to notice a `wake` that comes just before its message.
    bool nap_on_doorbell() {
        utils::Doorbell& doorbell = transport_.doorbell();
        const utils::Doorbell::Ticket ticket = doorbell.arm();
        for (int polls = 0; polls < 8; ++polls) {
            if (transport_.poll()) return true;
        }
        const auto start = std::chrono::steady_clock::now();
        while (doorbell.arm() == ticket) {
            const auto waited = std::chrono::steady_clock::now() - start;
            if (waited > longest_nap) return false;
            if (waited > 2ms) doorbell.sleep(ticket, 100ms);
        }
        return true;
    }

    BareTransport& transport_;
    const bool has_descriptor_;
    int overslept_ = 0;
};

/// Runs a round often enough for its fault to count, with each of the sleeper's neighbours as the peer.
void with_each_peer(BareTransport& transport, const std::string& step, const std::function<void(int peer)>& round) {
    transport.trying(step);
    const std::vector<int> distances = transport.distances();
    for (std::size_t turn = 0; turn < most_overslept * (transport.is_quick() ? 1 : distances.size()); ++turn)
        round((sleeping_rank + transport.size + distances[turn % distances.size()]) % transport.size);
}

void let_it_fall_asleep() { std::this_thread::sleep_for(1ms); }

void wake_for_messages(BareTransport& transport, Sleeper& sleeper, std::size_t size, std::uint64_t count,
                       bool is_early) {
    const std::string step = fmt::format("{} messages of {} bytes, sent {} the receiver goes to sleep", count, size,
                                         is_early ? "before" : "after");
    with_each_peer(transport, step, [&](int peer) {
        MessageStream stream(transport, size);
        if (transport.rank == peer) {
            if (!is_early) let_it_fall_asleep();
            for (std::uint64_t number = 0; number < count; ++number) stream.send(sleeping_rank);
        } else if (transport.rank == sleeping_rank) {
            if (is_early) std::this_thread::sleep_for(3ms);
            sleeper.until([&] { return stream.has_received(peer, count); });
        }
        transport.barrier();
    });
}

void wake_many_times(BareTransport& transport, Sleeper& sleeper) {
    transport.trying("many messages, each of which wakes the receiver");
    const int peer = transport.size - 1;
    MessageStream stream(transport, 8);
    for (std::uint64_t count = 1; count <= transport.scope.by_depth(20U, 1100U, 70'000U); ++count) {
        if (transport.rank == peer) {
            stream.send(sleeping_rank);
            stream.await(sleeping_rank, count);
        } else if (transport.rank == sleeping_rank) {
            sleeper.until([&] { return stream.has_received(peer, count); });
            stream.send(peer);
        }
    }
    transport.barrier();
}

void wake_for_own_message(BareTransport& transport, Sleeper& sleeper) {
    with_each_peer(transport, "a message that a rank has sent to itself before it goes to sleep", [&](int /*peer*/) {
        MessageStream stream(transport, 8);
        if (transport.rank != sleeping_rank || !transport.reaches(sleeping_rank)) return;
        stream.send(sleeping_rank);
        sleeper.until([&] { return stream.has_received(sleeping_rank, 1); });
    });
    transport.barrier();
}

/// The sleeper has filled the way to its peer, and so may still hold messages that `send` has accepted.
void wake_for_room(BareTransport& transport, Sleeper& sleeper) {
    const std::size_t size = largest_message(transport, 60 * kibibyte);
    with_each_peer(transport, "to sleep after sending more than a peer has room for", [&](int peer) {
        MessageStream stream(transport, size);
        std::uint64_t count = 0;
        while (transport.rank == sleeping_rank && count * size < 16 * mebibyte && stream.offer(peer)) ++count;
        count = std::stoull(transport.exchange(std::to_string(count))[sleeping_rank]);
        if (transport.rank == peer) {
            let_it_fall_asleep();
            stream.await(sleeping_rank, count);
            stream.send(sleeping_rank);
        } else if (transport.rank == sleeping_rank) {
            sleeper.until([&] { return stream.has_received(peer, 1); });
        }
        transport.barrier();
    });
}

void wake_for_data(BareTransport& transport, Sleeper& sleeper) {
    std::vector<std::byte> buffer(transport.is_quick() ? 100 * kibibyte : 4 * mebibyte);
    for (const bool sleeper_sends : {false, true}) {
        with_each_peer(transport,
                       sleeper_sends ? "send_data while the sender sleeps" : "receive_data while the receiver sleeps",
                       [&](int peer) {
                           const std::uint64_t id = transport.next_serial();
                           const bool sleeps = transport.rank == sleeping_rank;
                           const bool takes_part = sleeps || transport.rank == peer;
                           const bool sends = sleeps == sleeper_sends;
                           Operation operation(transport, sends ? "send_data" : "receive_data", [&](auto* done) {
                               void* const other = transport.endpoint(sleeps ? peer : sleeping_rank);
                               return sends ? transport->send_data(other, nullptr, id, buffer, done)
                                            : transport->receive_data(other, id, buffer.data(), buffer.size(), done);
                           });
                           if (takes_part && !sends) operation.test();
                           transport.barrier_without_polling();
                           if (sleeps) {
                               sleeper.until([&] { return operation.test(); });
                           } else if (takes_part) {
                               let_it_fall_asleep();
                               operation.finish();
                           }
                           transport.barrier();
                       });
    }
}

/// The sleeper is the target of the operations, and then their origin.
void wake_for_operations(const Window& window, Sleeper& sleeper, std::size_t size) {
    BareTransport& transport = window.transport;
    std::vector<std::byte> buffer(size);
    std::uint64_t previous = 0;
    const auto operate = [&](int target, const std::function<void(Operation)>& finish) {
        finish(window.get({target, 0}, buffer));
        finish(window.put({target, 0}, buffer));
        finish(flush_of(transport, transport.endpoint(target)));
        finish(window.atomic({target, 0}, {TENON_ATOMIC_ADD, 8, 1, 0, &previous}));
        finish(flush_of(transport));
    };
    const std::string step = fmt::format(
        "a get and a put of {} bytes of {} memory, an atomic and flushes, while their ", size, name_of(window.kind));
    with_each_peer(transport, step + "target sleeps", [&](int peer) {
        MessageStream stream(transport, 8);
        if (transport.rank == peer) {
            operate(sleeping_rank, [](Operation operation) {
                let_it_fall_asleep();
                operation.finish();
            });
            stream.send(sleeping_rank);
        } else if (transport.rank == sleeping_rank) {
            sleeper.until([&] { return stream.has_received(peer, 1); });
        }
        transport.barrier();
    });
    with_each_peer(transport, step + "origin sleeps", [&](int peer) {
        if (transport.rank != sleeping_rank) return;
        operate(peer, [&](Operation operation) {
            operation.start();
            sleeper.until([&] { return operation.test(); });
        });
    });
    transport.barrier();
}

}  // namespace

void check_sleep(BareTransport& transport) {
    // Connections are made first, because that may wait for timers, which no descriptor signals.
    greet_peers(transport);
    int descriptor = -1;
    const bool has_descriptor = !transport.holds_on_all(transport->prepare_sleep(descriptor) == TENON_DECLINED);
    if (!has_descriptor && transport->declares(TENON_TRANSPORT_CROSSES_NODES))
        throw Skipped("it gives no descriptor, so the host looks every millisecond");

    Sleeper sleeper(transport, has_descriptor);
    wake_for_messages(transport, sleeper, 8, 1, false);
    wake_for_messages(transport, sleeper, 8, 3, true);
    wake_for_messages(transport, sleeper, largest_message(transport, mebibyte), 1, false);
    for (const std::size_t size :
         transport.is_quick() ? std::vector<std::size_t>() : std::vector<std::size_t>{0, 100, 1000})
        wake_for_messages(transport, sleeper, size, 1, false);
    wake_many_times(transport, sleeper);
    if (!has_descriptor) return;

    wake_for_own_message(transport, sleeper);
    if (!transport.is_quick()) wake_for_room(transport, sleeper);
    if (transport->moves_data()) wake_for_data(transport, sleeper);
    for_each_window(transport, 4 * mebibyte, [&](Window& window) {
        wake_for_operations(window, sleeper, 8);
        if (!transport.is_quick()) wake_for_operations(window, sleeper, window.memory.size());
    });
    sleeper.expect_quiet();
    transport.barrier();
}

}  // namespace tenon::check::bare
