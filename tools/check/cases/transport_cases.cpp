// The conformance cases of transports. The first ones call the transport directly, and the others go through the API.
#include "tools/check/cases/bare_transport.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/scheduler_checks.hpp"
#include "tools/check/transport_checks.hpp"
#include "utils/hash.hpp"
#include "utils/shared_access.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <cstring>

namespace tenon::check {
namespace {

using namespace std::chrono_literals;
using Window = BareTransport::Window;

/// Returns pseudo-random bytes that depend on the seed and on the offset.
std::string pattern(std::size_t size, std::uint64_t seed) {
    std::string text(size, ' ');
    for (std::size_t index = 0; index < size; ++index)
        text[index] = static_cast<char>(utils::mix(seed + 1, index) >> 24);
    return text;
}

utils::Bytes bytes_in(const std::string& text) { return std::as_bytes(std::span(text)); }

std::string text_at(const Window& window, std::size_t offset, std::size_t size) {
    std::string text(size, ' ');
    utils::read_shared(&window.memory[offset], std::as_writable_bytes(std::span(text)));
    return text;
}

const framework::Transport::Remote& remote_of(const Window& window, int rank) {
    return *window.remotes[static_cast<std::size_t>(rank)];
}

bool flush_all(BareTransport& transport) {
    return transport.run("flush", [&](tenon_completion* done) { return transport->flush(nullptr, done); });
}

std::string deliver_messages(BareTransport& transport) {
    constexpr std::uint64_t count = 400;
    const std::size_t largest = std::min<std::size_t>(transport->traits().largest_message, 1 << 20);
    const auto message = [&](int source, std::uint64_t number) {
        const std::size_t size = number % 50 == 7 ? largest : number * number % 1000;
        return std::pair(~number * 0x9e3779b97f4a7c15, pattern(size, count * static_cast<unsigned>(source) + number));
    };
    for (std::uint64_t number = 0; number < count; ++number) {
        const auto [tag, data] = message(transport.rank, number);
        for (int peer = 0; peer < transport.size; ++peer) {
            std::string buffer = data;
            if (transport.reaches(peer)) transport.send(peer, tag, buffer);
            std::ranges::fill(buffer, '!');
        }
    }
    transport.barrier();
    const std::size_t expected =
        count * static_cast<std::size_t>(transport.size - (transport.reaches(transport.rank) ? 0 : 1));
    for (const auto end = std::chrono::steady_clock::now() + wait_limit;
         transport.inbox.size() < expected && std::chrono::steady_clock::now() < end;) {
        transport.poll();
    }
    transport.barrier();
    const std::deque<BareTransport::Message> arrived = std::exchange(transport.inbox, {});
    std::map<int, std::uint64_t> next;
    for (const BareTransport::Message& one : arrived) {
        const std::uint64_t number = next[one.source]++;
        if (std::pair(one.tag, one.data) != message(one.source, number))
            return fmt::format("message {} from rank {} was lost, damaged or out of turn", number, one.source);
    }
    return arrived.size() == expected ? "" : fmt::format("{} of {} messages arrived", arrived.size(), expected);
}

std::string provide_memory(BareTransport& transport) {
    if (transport.reserved().empty()) throw Skipped("it has no reserve, so the heap is the host's own");
    if (reinterpret_cast<std::uintptr_t>(transport.reserved().data()) % utils::page_size() != 0)
        return "reserve gave an address that is not page-aligned";
    const std::span<std::byte> pages = transport.reserved().last(4 * utils::page_size());
    const auto count = [&](unsigned char value) {
        return static_cast<std::size_t>(std::ranges::count(pages, std::byte{value}));
    };
    transport->commit(pages.first(utils::page_size()));
    std::ranges::fill(pages.first(utils::page_size()), std::byte{7});
    transport->commit(pages);
    if (count(7) != utils::page_size() || count(0) != 3 * utils::page_size())
        return "commit did not keep what was there, with zeros elsewhere";
    transport->decommit(pages);
    transport->commit(pages);
    return count(0) == pages.size() ? "" : "pages that were decommitted did not come back as zeros";
}

std::string put_and_get(BareTransport& transport) {
    const int right = (transport.rank + 1) % transport.size;
    std::string fault;
    for (const Window& window : transport.windows()) {
        for (const std::size_t size : {1U, 8U, 63U, 4097U, 70'001U, 1'500'003U}) {
            const std::size_t offset = 1 + size % 4099;
            const auto blame = [&](const char* what) {
                if (fault.empty()) fault = fmt::format("{}, with {} bytes of {} memory", what, size, window.kind);
            };
            const auto sent_to = [&](int rank) { return pattern(size, static_cast<unsigned>(rank)); };
            utils::write_shared(&window.memory[offset - 1], bytes_in(std::string(size + 2, '.')));
            transport.barrier();

            std::string buffer = sent_to(right);
            const auto& remote = remote_of(window, right);
            const bool is_put =
                transport.run("put", [&](auto* done) { return remote.put(offset, bytes_in(buffer), done); });
            buffer.assign(size, '.');
            flush_all(transport);
            transport.barrier();
            if (!transport.holds_on_all(is_put))
                utils::write_shared(&window.memory[offset], bytes_in(sent_to(transport.rank)));
            if (text_at(window, offset - 1, size + 2) != '.' + sent_to(transport.rank) + '.')
                blame("after a put and a flush, the target's memory was not as sent");
            transport.barrier();

            buffer.assign(size + 2, '-');
            const std::span target = std::as_writable_bytes(std::span(buffer)).subspan(1, size);
            if (transport.run("get", [&](auto* done) { return remote.get(offset, target, done); }) &&
                buffer != '-' + sent_to(right) + '-')
                blame("a get fetched the wrong bytes");
            if (remote.mapped() != nullptr && std::memcmp(remote.mapped() + offset, sent_to(right).data(), size) != 0)
                blame("the mapping that attach gave did not show the peer's bytes");
            transport.barrier();
        }
    }
    return fault;
}

/// Checks that a put is visible at its target once the flush has completed. The target does not poll at first, and
/// polls only if the origin cannot complete otherwise. So a flush that completes too early is caught before the
/// target's own progress can hide the fault.
bool arrives_with_its_flush(BareTransport& transport, const Window& window, std::size_t size, int round) {
    const int origin = round % transport.size;
    const int target = (origin + 1) % transport.size;
    const std::string data = pattern(size, 100 + static_cast<unsigned>(round));
    BareTransport::Operation& put =
        transport.begin([&](auto* done) { return remote_of(window, target).put(0, bytes_in(data), done); });
    BareTransport::Operation& flush = transport.begin(
        [&](auto* done) { return transport->flush(round % 4 < 2 ? transport.endpoint(target) : nullptr, done); });
    const auto is_done = [&] {
        return transport.rank != origin || (put.test() != TENON_PENDING && flush.test() != TENON_PENDING);
    };

    transport.barrier();
    bool was_done = false;
    for (const auto end = std::chrono::steady_clock::now() + 10ms;
         !(was_done = is_done()) && std::chrono::steady_clock::now() < end;)
        transport.poll();
    if (!transport.holds_on_all(was_done)) {
        while (!is_done()) transport.poll();
        transport.rank == origin ? transport.barrier_without_polling() : transport.barrier();
    }
    const bool has_arrived = transport.rank != target || text_at(window, 0, size) == data;
    const bool is_declined =
        transport.rank == origin && !(transport.finish(put, "put") && transport.finish(flush, "flush"));
    return !transport.holds_on_all(!is_declined) || has_arrived;
}

std::string flush_delivers(BareTransport& transport) {
    std::string fault;
    for (const Window& window : transport.windows()) {
        for (int round = 0; round < 12; ++round) {
            const std::size_t size = std::array{8U, 3000U, 300'000U}.at(static_cast<std::size_t>(round % 3));
            if (arrives_with_its_flush(transport, window, size, round) || !fault.empty()) continue;
            fault =
                fmt::format("{} before the put's {} bytes had reached the target's {} memory",
                            transport.has("flush") ? "flush was complete" : "it has no flush, and a put was complete",
                            size, window.kind);
        }
    }
    return fault;
}

std::string apply_atomics(BareTransport& transport) {
    if (!transport->declares(TENON_TRANSPORT_COHERENT_ATOMICS))
        throw Skipped("it declares no coherent atomics, so the host sends them as messages");
    std::string fault;
    for (const Window& window : transport.windows()) {
        utils::write_shared(window.memory.data(), bytes_in(std::string(16, '\0')));
        transport.barrier();
        const auto& remote = remote_of(window, (transport.rank + 1) % transport.size);
        alignas(8) std::array<std::byte, 16> model{};
        for (std::uint32_t step = 0; step < 120; ++step) {
            const std::uint32_t width = step / 6 % 2 == 0 ? 8 : 4;
            const std::uint64_t mask = width == 8 ? UINT64_MAX : UINT32_MAX;
            const std::size_t offset = step / 12 % 2 * width;
            std::uint64_t seen = 0;
            std::uint64_t right = 0;
            tenon_atomic atomic{step % 6, width, utils::mix(step + 1, 0) & mask, 0, &seen};
            if (step / 24 % 2 == 0) std::memcpy(&atomic.expected, &model.at(offset), width);
            if (!transport.run("atomic", [&](auto* done) { return remote.atomic(offset, atomic, done); })) continue;
            atomic.previous = &right;
            utils::apply_atomic(&model.at(offset), atomic);
            if ((seen & mask) == right || !fault.empty()) continue;
            fault = fmt::format("operation {} on a word of {} bytes found {:#x}, and not {:#x}", atomic.operation,
                                width, seen, right);
        }
        flush_all(transport);
        transport.barrier();
    }
    return fault;
}

/// Announced data is sent before its receive is posted, and the rest after. The first of each is cancelled: the
/// announced data by its sender, and the other by its receiver.
std::string move_data(BareTransport& transport) {
    if (!transport->moves_data()) throw Skipped("it has no send_data, so the receiver fetches a large message");
    if (transport.size == 1) throw Skipped("it takes two ranks");
    void* const right = transport.endpoint((transport.rank + 1) % transport.size);
    const int left = (transport.rank + transport.size - 1) % transport.size;
    const std::size_t largest = transport->traits().largest_announced;
    const std::array<std::size_t, 7> sizes = {largest, largest,  std::min<std::size_t>(largest, 9001), 1, 700'000,
                                              8,       3'000'001};
    constexpr std::size_t announced = 4;
    std::string fault;
    for (std::size_t id = 0; id < sizes.size(); ++id) {
        if (sizes.at(id) == 0) continue;
        std::string source = pattern(sizes.at(id), 10 * id + static_cast<unsigned>(transport.rank));
        std::string target(source.size() + 2, '-');
        const tenon_message announcement{transport.rank, id, "data", 4};
        BareTransport::Operation& send = transport.begin([&](auto* done) {
            return transport->send_data(right, id < announced ? &announcement : nullptr, id, bytes_in(source), done);
        });
        BareTransport::Operation& receive = transport.begin([&](auto* done) {
            return transport->receive_data(transport.endpoint(left), id, reinterpret_cast<std::byte*>(&target[1]),
                                           source.size(), done);
        });
        if (id >= announced) receive.test();
        if (id == announced) transport->cancel_data(transport.endpoint(left), receive.completion());
        transport.barrier();
        send.test();
        id == 0 ? transport->cancel_data(right, send.completion()) : void(transport.finish(send, "send_data"));
        source.assign(source.size(), '!');
        while (id < announced && transport.inbox.empty()) transport.poll();
        if (id != announced) transport.finish(receive, "receive_data");
        transport.barrier();
        const bool is_announcement_right =
            id >= announced || (transport.inbox.front().tag == id && transport.inbox.front().data == "data");
        const std::string expected = id == announced ? std::string(source.size(), '-')
                                                     : pattern(source.size(), 10 * id + static_cast<unsigned>(left));
        if (fault.empty() && (!is_announcement_right || target != '-' + expected + '-')) {
            fault = fmt::format("the receiver's buffer or the announcement was wrong, with {} bytes{}", source.size(),
                                id == 0 || id == announced ? " and a cancel_data" : "");
        }
        transport.inbox.clear();
    }
    return fault;
}

std::string wake_a_sleeper(BareTransport& transport) {
    if (transport.size == 1) throw Skipped("it takes two ranks");
    int descriptor = -1;
    if (!transport.holds_on_all(transport->prepare_sleep(descriptor) != TENON_DECLINED))
        throw Skipped("it gives no descriptor, so the host looks every millisecond");
    transport.barrier();
    std::string fault;
    if (transport.rank == 0) {
        std::this_thread::sleep_for(50ms);
        transport.send(1, 0, "wake up");
    }
    for (; transport.rank == 1 && transport.inbox.empty(); transport.poll()) {
        if (!transport->component().ok_unless(TENON_RETRY, transport->prepare_sleep(descriptor), "prepare_sleep"))
            continue;
        pollfd watched{descriptor, POLLIN, 0};
        if (fault.empty() && ::poll(&watched, 1, std::chrono::milliseconds(wait_limit).count()) == 0)
            fault = "a message came, and the descriptor did not turn readable";
    }
    transport.barrier();
    transport.inbox.clear();
    return fault;
}

std::string refuse_unknown_extensions(BareTransport& transport) {
    return transport->extension("nobodys_extension", 1) == nullptr
               ? ""
               : "it gave a table for a name that nobody has defined";
}

std::string complete_once(BareTransport& transport) {
    transport.barrier();
    for (const BareTransport::Operation& operation : transport.operations()) {
        if (std::string fault = operation.fault(); !fault.empty()) return fault;
    }
    return {};
}

std::string stand_still(BareTransport& transport) {
    const Window& window = transport.windows().front();
    if (!transport.has("halt")) {
        const bool was_pending = std::ranges::any_of(transport.operations(), &BareTransport::Operation::was_pending);
        return was_pending ? "it has no halt, but left an operation pending" : "";
    }
    transport.barrier();
    const std::span<std::byte> target = window.memory.last(BareTransport::window_size / 2);
    BareTransport::Operation& get = transport.begin(
        [&](auto* done) { return remote_of(window, (transport.rank + 1) % transport.size).get(0, target, done); });
    if (transport.rank == 0) {
        get.test();
        transport->halt();
    }
    const auto state = [&] { return std::pair(get.is_pending(), text_at(window, target.size(), target.size())); };
    const auto before = state();
    try {
        for (const auto end = std::chrono::steady_clock::now() + 50ms; std::chrono::steady_clock::now() < end;)
            transport.poll();
    } catch (const Error&) {
        if (transport.rank == 0) throw;  // the other ranks may see the halted rank 0 as lost
    }
    return transport.rank != 0 || state() == before ? "" : "a get went on after halt";
}

template <std::string (*check)(Runtime&)>
std::string under_the_runtime(InJob& job) {
    job.require_use();
    return check(job.runtime);
}

}  // namespace

Cases transport_cases() {
    const std::vector<std::string> memory = {"register_region", "deregister_region", "attach", "detach", "put", "get"};
    const char* const flushes =
        "transport.h, flush: complete when every put and atomic begun before it has taken effect; if it is absent, a "
        "put "
        "is not complete until then";
    const char* const sends =
        "transport.h, send: copies the message, which then reaches the peer once, whole and in order";
    return {
        {"messages", sends, deliver_messages, {"prepare_job"}},
        {"own_memory",
         "transport.h, reserve and commit: page-aligned memory, in which commit keeps what is there, with zeros "
         "elsewhere",
         provide_memory,
         {"reserve", "commit", "decommit"}},
        {"flush_delivers", flushes, flush_delivers, {"flush"}},
        {"puts_and_gets",
         "transport.h, put and get: any size, complete when the source may be reused or the target is filled",
         put_and_get, memory},
        {"atomics",
         "transport.h, atomic: complete when the word's old value is written to `previous`",
         apply_atomics,
         {"atomic"}},
        {"large_messages",
         "transport.h, send_data and receive_data: the data of an id reaches its target, unless the receiver cancels",
         move_data,
         {"send_data", "receive_data", "cancel_data"}},
        {"wakes_a_sleeper",
         "transport.h, prepare_sleep: the descriptor turns readable when receive has anything to do",
         wake_a_sleeper,
         {"prepare_sleep"}},
        {"extensions",
         "transport.h, extension: NULL if there is none of that name",
         refuse_unknown_extensions,
         {"extension"}},
        {"completions", "transport.h, tenon_completion: done is called once after TENON_PENDING, and otherwise never",
         complete_once},
        {"halts",
         "transport.h, halt: afterwards no operation touches its buffers or completes; if it is absent, nothing is "
         "ever pending",
         stand_still,
         {"halt"}},
        {"busy_target",
         "transport.h, receive: operations make progress there, from a thread of the host's too",
         under_the_runtime<check_busy_target>,
         {"prepare_sleep"}},
        {"fences", flushes, under_the_runtime<check_fences>, {"flush"}},
        {"third_rank", flushes, under_the_runtime<check_flush_of_another_thread>, {"flush"}},
        {"random_accesses", "transport.h, memory: what the transport lacks or declines, the host sends as messages",
         under_the_runtime<check_random_accesses>, memory},
        {"shared_counter",
         "transport.h, TENON_TRANSPORT_COHERENT_ATOMICS: atomic also against the target's CPU",
         under_the_runtime<check_shared_counter>,
         {"atomic"}},
        {"memory_mapped_anew",
         "transport.h, put: the local buffer is any memory",
         [](InJob& job) { return check_memory_that_is_mapped_anew(job.runtime.world()); },
         {"reserve", "commit", "decommit"}},
        {"threads_and_tasks", sends, under_the_runtime<check_all_at_once>},
    };
}

}  // namespace tenon::check
