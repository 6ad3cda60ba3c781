// The case that repeats calls until counters wrap around and leaks show.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/accessor.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/leaks.hpp"
#include "tools/check/transport/message_stream.hpp"

namespace tenon::check::bare {
namespace {

/// Runs `round` on rank 0 and the last rank, for `calls` calls each time, until there have been more than 2^20.
/// Unless the check is thorough, it stops after 2^16 if that has taken a second, and earlier on a very slow transport.
void run_long(BareTransport& transport, const std::string& what, const std::function<void(std::size_t calls)>& round) {
    constexpr std::size_t calls = 8448;
    constexpr std::size_t fewest_rounds = 8;
    constexpr std::size_t rounds = 128;
    const auto start = std::chrono::steady_clock::now();
    const bool takes_part = transport.rank == 0 || transport.rank == transport.size - 1;
    LeakDetector detector;
    for (std::size_t done = 0; done < rounds; ++done) {
        transport.trying(fmt::format("{} {} to {} of a long run", what, done * calls + 1, (done + 1) * calls));
        if (takes_part) {
            detector.watch([&] {
                round(calls);
                transport.barrier();
            });
        } else {
            transport.barrier_without_polling();
        }
        const std::chrono::seconds limit(transport.scope.depth == Depth::thorough ? 600
                                         : done + 1 < fewest_rounds               ? 30
                                                                                  : 1);
        if (transport.holds_on_all(std::chrono::steady_clock::now() - start < limit) || done + 1 == rounds) continue;
        transport.scope.not_covered(fmt::format("runs of more than 2^{} {}", done + 1 < fewest_rounds ? 13 : 16, what));
        break;
    }
    constexpr auto each = static_cast<std::int64_t>(calls);
    if (const std::string leak = detector.leak({each / 100, each / 100, 4 * each, 256 * each}); !leak.empty())
        transport.fail(fmt::format("it leaks {} for every {} {}", leak, calls, what));
}

/// The two ranks send to each other and to themselves, and never get far ahead.
void send_long(BareTransport& transport, std::size_t largest) {
    MessageStream stream(transport, [&](std::uint64_t number) {
        const std::uint64_t draw = Pattern::random(number).word(0);
        return MessageStream::Shape{draw % (largest + 1) >> (draw >> 32) % 8};
    });
    const int peer = transport.size - 1 - transport.rank;
    std::uint64_t sent = 0;
    run_long(transport, "messages", [&](std::size_t calls) {
        for (const std::uint64_t end = sent + calls; sent < end;) {
            ++sent;
            for (const int target : {peer, transport.rank}) {
                if (!transport.reaches(target)) continue;
                stream.send(target);
                if (sent % 48 == 0 || sent == end) stream.await(target, sent);
            }
        }
    });
}

/// Rank 0 announces data, and the last rank in turn receives and drops it.
void send_data_long(BareTransport& transport) {
    constexpr std::size_t in_flight = 32;
    const int peer = transport.size - 1 - transport.rank;
    const std::size_t size = std::min<std::size_t>(transport->traits().largest_announced, 100);
    const std::uint64_t first_id = transport.next_serial() << 24;
    std::vector<std::byte> buffers(in_flight * size);
    MessageStream stream(transport, 8);
    std::uint64_t count = 0;
    const auto operation_for = [&](std::uint64_t number) -> Operation {
        const std::span<std::byte> buffer = std::span(buffers).subspan(number % in_flight * size, size);
        const std::uint64_t id = first_id + number;
        void* const endpoint = transport.endpoint(peer);
        if (transport.rank == 0) {
            Pattern::random(id).fill(buffer);
            return {transport, "send_data", [=, &transport, &stream](auto* done) {
                        tenon_status status = TENON_OK;
                        stream.send_by(peer, [&](const tenon_message& announcement) {
                            status = transport->send_data(endpoint, &announcement, id, buffer, done);
                        });
                        return status;
                    }};
        }
        stream.await(peer, number + 1);
        std::byte* const target = number % 2 == 0 ? buffer.data() : nullptr;
        return {transport, "receive_data",
                [=, &transport](auto* done) { return transport->receive_data(endpoint, id, target, size, done); },
                [=, &transport] {
                    const std::string difference = target == nullptr ? "" : Pattern::random(id).difference(buffer);
                    if (!difference.empty())
                        transport.fail(fmt::format("the data of transfer {} was wrong: {}", number + 1, difference));
                }};
    };
    run_long(transport, "transfers of announced data", [&](std::size_t calls) {
        for (std::size_t done = 0; done < calls; done += in_flight) {
            std::vector<Operation> operations;
            while (operations.size() < in_flight) operations.emplace_back(operation_for(count++)).start();
            for (Operation& operation : operations) operation.finish();
            transport.rank == 0 ? stream.await(peer, count / in_flight) : stream.send(peer);
        }
    });
}

void access_long(Window& window) {
    BareTransport& transport = window.transport;
    Accessor accessor(window, 0, 600);
    run_long(transport, fmt::format("puts, flushes, gets and atomics on {} memory", name_of(window.kind)),
             [&](std::size_t calls) {
                 for (std::size_t done = 0; transport.rank == 0 && done < calls; done += Accessor::in_flight)
                     accessor.step();
             });

    const bool was_accepted = transport.rank == 0 && register_and_attach(window, 0);
    run_long(
        transport, fmt::format("registrations and attachments of {} memory", name_of(window.kind)),
        [&](std::size_t calls) {
            for (std::size_t done = 0; was_accepted && done < calls; ++done) {
                if (!register_and_attach(window, done % 16))
                    transport.fail(
                        "it refuses a region or a key that it has accepted before, though each has been given back");
            }
        });
}

}  // namespace

void check_long_runs(BareTransport& transport) {
    if (transport.is_quick()) throw Skipped("--quick leaves them out");
    send_long(transport, largest_message(transport, transport.scope.by_depth(0U, 1000U, 64'000U)));
    if (transport->moves_data() && transport->traits().largest_announced != 0) send_data_long(transport);
    for_each_window(transport, mebibyte, access_long);
}

}  // namespace tenon::check::bare
