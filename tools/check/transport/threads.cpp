// The case for calls from several threads.
#include "tools/check/transport/accessor.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/message_stream.hpp"

#include <thread>

namespace tenon::check::bare {
namespace {

/// Threads send to different endpoints at the same time, take turns at each endpoint, and take turns at receiving.
void send_from_threads(BareTransport& transport) {
    transport.trying("messages from several threads");
    std::vector<int> distances = transport.distances();
    if (transport.reaches(transport.rank)) distances.push_back(0);
    const std::size_t largest = largest_message(transport, 8 * kibibyte);
    MessageStream stream(transport, [&](std::uint64_t number) {
        return MessageStream::Shape{Pattern::random(number).word(0) % largest >> number % 8};
    });
    constexpr std::size_t threads = 3;
    const std::size_t rounds = transport.scope.by_depth(20U, 12'000U, 100'000U) /
                               (transport.is_quick() ? 1 : distances.size() * distances.size());
    std::vector<std::mutex> locks(distances.size());
    transport.in_threads(threads, [&](std::size_t thread) {
        for (std::size_t step = 0; step < rounds * distances.size(); ++step) {
            const std::size_t index = (step + thread) % distances.size();
            const std::scoped_lock lock(locks[index]);
            stream.send(transport.rank_at(distances[index]));
        }
    });
    for (const int distance : distances) stream.await(transport.rank_at(-distance), threads * rounds);
    transport.barrier();
}

/// Calls `work` again and again on rank 0, from several threads. One more calls `prepare_sleep`, as the host's does.
void repeat_in_threads(BareTransport& transport, const std::function<void(std::size_t thread)>& work,
                       std::size_t threads) {
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(transport.scope.by_depth(3, 500, 10'000));
    transport.in_threads(transport.rank == 0 ? threads + 1 : 0, [&](std::size_t thread) {
        do {
            if (int descriptor = -1; thread == threads) {
                transport->prepare_sleep(descriptor);
                std::this_thread::sleep_for(std::chrono::microseconds(100));
            } else {
                work(thread);
            }
        } while (std::chrono::steady_clock::now() < end);
    });
    transport.barrier();
}

constexpr std::size_t accessing_threads = 3;

void access_from_threads(Window& window, std::size_t largest) {
    BareTransport& transport = window.transport;
    std::vector<Accessor> accessors;
    accessors.reserve(accessing_threads);
    for (std::size_t slice = 0; slice < accessing_threads; ++slice) accessors.emplace_back(window, slice, largest);
    transport.trying(
        fmt::format("puts and gets of up to {} bytes, atomics and flushes on {} memory from several threads", largest,
                    name_of(window.kind)));
    repeat_in_threads(transport, [&](std::size_t thread) { accessors[thread].step(); }, accessors.size());

    transport.trying(fmt::format("to register and attach {} memory from several threads, while another uses it",
                                 name_of(window.kind)));
    repeat_in_threads(
        transport,
        [&](std::size_t thread) {
            if (thread == 0) return accessors.front().step();
            const std::span<std::byte> page = window.memory.subspan(thread * utils::page_size(), utils::page_size());
            const auto region = transport->register_uncached(page);
            const auto key = [&] {
                return region ? std::string(static_cast<const char*>(region->key), region->key_size) : "";
            };
            const std::string before = key();
            register_and_attach(window, thread);
            if (key() != before) transport.fail("the key of a registered region has changed");
        },
        3);
}

}  // namespace

void check_threads(BareTransport& transport) {
    send_from_threads(transport);
    for (const std::size_t largest : {4 * kibibyte, 160 * kibibyte}) {
        for_each_window(transport, accessing_threads * Accessor::in_flight * largest,
                        [&](Window& window) { access_from_threads(window, largest); });
        if (transport.is_quick()) break;
    }
}

}  // namespace tenon::check::bare
