// The cases that make the same calls many times: from several threads, and until counters wrap around.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/leaks.hpp"
#include "tools/check/transport/message_stream.hpp"

#include <array>
#include <thread>

namespace tenon::check::bare {
namespace {

using Clock = std::chrono::steady_clock;

/// Writes and reads back a slice of the last rank's window, with several operations in flight.
class Accessor {
public:
    static constexpr std::size_t in_flight = 32;
    static constexpr std::size_t slice_size = mebibyte;

    Accessor(const Window& window, std::size_t slice, std::size_t largest)
        : window_(window),
          transport_(window.transport),
          start_(slice * slice_size),
          largest_(largest),
          buffer_(slice_size) {}

    /// Makes `in_flight` puts, flushes, atomics and gets.
    void step() {
        ++steps_;
        for_each_cell([&](std::size_t cell) {
            data_of(cell).fill(buffer_of(cell));
            return window_.put(address_of(cell), buffer_of(cell), [this, cell] { guard.fill(buffer_of(cell)); });
        });
        const std::array is_written = is_done_;
        for_each_cell([&](std::size_t cell) {
            return flush_of(transport_, cell % 2 == steps_ % 2 ? nullptr : transport_.endpoint(peer_));
        });
        for_each_cell([&](std::size_t cell) {
            return window_.get(address_of(cell), buffer_of(cell), [&, cell] {
                if (is_written.at(cell)) expect(cell, "get", data_of(cell).difference(buffer_of(cell)));
            });
        });
        if (!transport_->declares(TENON_TRANSPORT_COHERENT_ATOMICS)) return;
        std::array<std::uint64_t, in_flight> previous{};
        for_each_cell([&](std::size_t cell) {
            return window_.atomic(address_of(cell), {TENON_ATOMIC_ADD, 8, 1, 0, &previous.at(cell)}, [&, cell] {
                if (is_written.at(cell))
                    expect(cell, "fetching atomic", data_of(cell).difference(utils::bytes_of(previous.at(cell))));
            });
        });
        flush_of(transport_).finish();
    }

private:
    [[nodiscard]] Pattern data_of(std::size_t cell) const { return Pattern::random(start_, steps_, cell); }
    [[nodiscard]] Window::Address address_of(std::size_t cell) const {
        return {peer_, start_ + cell * (slice_size / in_flight)};
    }
    std::span<std::byte> buffer_of(std::size_t cell) {
        const std::uint64_t draw = data_of(cell).word(1);
        return std::span(buffer_).subspan(cell * (slice_size / in_flight),
                                          8 + (draw % (largest_ - 8) >> (draw >> 32) % 12));
    }

    void for_each_cell(const std::function<Operation(std::size_t)>& make) {
        std::vector<Operation> operations;
        for (std::size_t cell = 0; cell < in_flight; ++cell) operations.emplace_back(make(cell)).start();
        for (std::size_t cell = 0; cell < in_flight; ++cell) is_done_.at(cell) = operations[cell].finish();
    }

    void expect(std::size_t cell, const char* reader, const std::string& difference) {
        if (difference.empty()) return;
        transport_.fail(fmt::format("after put {} of {} bytes and a flush, a {} found other data: {}",
                                    (steps_ - 1) * in_flight + cell + 1, buffer_of(cell).size(), reader, difference));
    }

    const Window& window_;
    BareTransport& transport_;
    const int peer_ = transport_.size - 1;
    const std::size_t start_;
    const std::size_t largest_;
    std::vector<std::byte> buffer_;
    std::array<bool, in_flight> is_done_{};  // and not declined
    std::uint64_t steps_ = 0;
};

/// Registers a page and attaches a key, and undoes both. Returns false if the transport refuses either.
bool register_and_attach(const Window& window, std::size_t page) {
    BareTransport& transport = window.transport;
    const int peer = transport.size - 1;
    const auto region =
        transport->register_uncached(window.memory.subspan(page * utils::page_size(), utils::page_size()));
    return transport->attach(transport.endpoint(peer), window.key(peer)) != nullptr && region != nullptr;
}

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
    const auto end = Clock::now() + std::chrono::milliseconds(transport.scope.by_depth(3, 700, 10'000));
    transport.in_threads(transport.rank == 0 ? threads + 1 : 0, [&](std::size_t thread) {
        do {
            if (int descriptor = -1; thread == threads) {
                transport->prepare_sleep(descriptor);
                std::this_thread::sleep_for(std::chrono::microseconds(100));
            } else {
                work(thread);
            }
        } while (Clock::now() < end);
    });
    transport.barrier();
}

void access_from_threads(Window& window) {
    BareTransport& transport = window.transport;
    std::vector<Accessor> accessors;
    for (std::size_t slice = 0; slice < window.memory.size() / Accessor::slice_size; ++slice)
        accessors.emplace_back(window, slice, Accessor::slice_size / Accessor::in_flight);
    transport.trying(
        fmt::format("puts, gets, atomics and flushes on {} memory from several threads", name_of(window.kind)));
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

/// Runs `round` on rank 0 and the last rank, for `calls` calls each time, until there have been more than 2^16 (or
/// 2^20 under --thorough). It stops earlier on a slow transport.
void run_long(BareTransport& transport, const std::string& what, const std::function<void(std::size_t calls)>& round) {
    constexpr std::size_t calls = 8448;
    const std::size_t rounds = transport.scope.depth == Depth::thorough ? 128 : 8;
    const auto end = Clock::now() + std::chrono::seconds(transport.scope.depth == Depth::thorough ? 600 : 30);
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
        if (transport.holds_on_all(Clock::now() < end) || done + 1 == rounds) continue;
        transport.scope.not_covered(fmt::format("long runs of {}, for lack of time", what));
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

void check_threads(BareTransport& transport) {
    send_from_threads(transport);
    for_each_window(transport, 3 * Accessor::slice_size, access_from_threads);
}

void check_long_runs(BareTransport& transport) {
    if (transport.is_quick()) throw Skipped("--quick leaves them out");
    send_long(transport, largest_message(transport, transport.scope.by_depth(0U, 1000U, 64'000U)));
    for_each_window(transport, Accessor::slice_size, access_long);
}

}  // namespace tenon::check::bare
