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

/// Different for each seed, and at each place.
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

bool flush_all(BareTransport& wire) {
    return wire.run("flush", [&](tenon_completion* done) { return wire->flush(nullptr, done); });
}

std::string deliver_messages(BareTransport& wire) {
    constexpr std::uint64_t count = 400;
    const std::size_t largest = std::min<std::size_t>(wire->traits().largest_message, 1 << 20);
    const auto message = [&](int source, std::uint64_t number) {
        const std::size_t size = number % 50 == 7 ? largest : number * number % 1000;
        return std::pair(~number * 0x9e3779b97f4a7c15, pattern(size, count * static_cast<unsigned>(source) + number));
    };
    for (std::uint64_t number = 0; number < count; ++number) {
        const auto [tag, data] = message(wire.rank, number);
        for (int peer = 0; peer < wire.size; ++peer) {
            std::string buffer = data;
            if (wire.reaches(peer)) wire.send(peer, tag, buffer);
            std::ranges::fill(buffer, '!');
        }
    }
    wire.barrier();
    const std::size_t expected = count * static_cast<std::size_t>(wire.size - (wire.reaches(wire.rank) ? 0 : 1));
    for (const auto end = std::chrono::steady_clock::now() + patience;
         wire.inbox.size() < expected && std::chrono::steady_clock::now() < end;) {
        wire.poll();
    }
    wire.barrier();
    const std::deque<BareTransport::Message> arrived = std::exchange(wire.inbox, {});
    std::map<int, std::uint64_t> next;
    for (const BareTransport::Message& one : arrived) {
        const std::uint64_t number = next[one.source]++;
        if (std::pair(one.tag, one.data) != message(one.source, number))
            return fmt::format("message {} from rank {} was lost, damaged or out of turn", number, one.source);
    }
    return arrived.size() == expected ? "" : fmt::format("{} of {} messages arrived", arrived.size(), expected);
}

std::string provide_memory(BareTransport& wire) {
    if (wire.reserved().empty()) throw Skipped("it has no reserve, so the heap is the host's own");
    if (reinterpret_cast<std::uintptr_t>(wire.reserved().data()) % utils::page_size() != 0)
        return "reserve gave an address that is not page-aligned";
    const std::span<std::byte> pages = wire.reserved().last(4 * utils::page_size());
    const auto count = [&](unsigned char value) {
        return static_cast<std::size_t>(std::ranges::count(pages, std::byte{value}));
    };
    wire->commit(pages.first(utils::page_size()));
    std::ranges::fill(pages.first(utils::page_size()), std::byte{7});
    wire->commit(pages);
    if (count(7) != utils::page_size() || count(0) != 3 * utils::page_size())
        return "commit did not keep what was there, with zeros elsewhere";
    wire->decommit(pages);
    wire->commit(pages);
    return count(0) == pages.size() ? "" : "pages that were decommitted did not come back as zeros";
}

std::string put_and_get(BareTransport& wire) {
    const int right = (wire.rank + 1) % wire.size;
    std::string fault;
    for (const Window& window : wire.windows()) {
        for (const std::size_t size : {1U, 8U, 63U, 4097U, 70'001U, 1'500'003U}) {
            const std::size_t offset = 1 + size % 4099;
            const auto blame = [&](const char* what) {
                if (fault.empty()) fault = fmt::format("{}, with {} bytes of {} memory", what, size, window.kind);
            };
            const auto sent_to = [&](int rank) { return pattern(size, static_cast<unsigned>(rank)); };
            utils::write_shared(&window.memory[offset - 1], bytes_in(std::string(size + 2, '.')));
            wire.barrier();

            std::string buffer = sent_to(right);
            const auto& remote = remote_of(window, right);
            const bool is_put = wire.run("put", [&](auto* done) { return remote.put(offset, bytes_in(buffer), done); });
            buffer.assign(size, '.');
            flush_all(wire);
            wire.barrier();
            if (!wire.holds_on_all(is_put)) utils::write_shared(&window.memory[offset], bytes_in(sent_to(wire.rank)));
            if (text_at(window, offset - 1, size + 2) != '.' + sent_to(wire.rank) + '.')
                blame("after a put and a flush, the target's memory was not as sent");
            wire.barrier();

            buffer.assign(size + 2, '-');
            const std::span target = std::as_writable_bytes(std::span(buffer)).subspan(1, size);
            if (wire.run("get", [&](auto* done) { return remote.get(offset, target, done); }) &&
                buffer != '-' + sent_to(right) + '-')
                blame("a get fetched the wrong bytes");
            if (remote.mapped() != nullptr && std::memcmp(remote.mapped() + offset, sent_to(right).data(), size) != 0)
                blame("the mapping that attach gave did not show the peer's bytes");
            wire.barrier();
        }
    }
    return fault;
}

/// If the origin is done while its target stays away from the transport, the target looks before it calls anything.
bool arrives_with_its_flush(BareTransport& wire, const Window& window, std::size_t size, int round) {
    const int origin = round % wire.size;
    const int target = (origin + 1) % wire.size;
    const std::string data = pattern(size, 100 + static_cast<unsigned>(round));
    BareTransport::Operation& put =
        wire.begin([&](auto* done) { return remote_of(window, target).put(0, bytes_in(data), done); });
    BareTransport::Operation& flush =
        wire.begin([&](auto* done) { return wire->flush(round % 4 < 2 ? wire.endpoint(target) : nullptr, done); });
    const auto is_done = [&] {
        return wire.rank != origin || (put.test() != TENON_PENDING && flush.test() != TENON_PENDING);
    };

    wire.barrier();
    bool was_done = false;
    for (const auto end = std::chrono::steady_clock::now() + 10ms;
         !(was_done = is_done()) && std::chrono::steady_clock::now() < end;)
        wire.poll();
    if (!wire.holds_on_all(was_done)) {
        while (!is_done()) wire.poll();
        wire.rank == origin ? wire.barrier_without_polling() : wire.barrier();
    }
    const bool has_arrived = wire.rank != target || text_at(window, 0, size) == data;
    const bool is_declined = wire.rank == origin && !(wire.finish(put, "put") && wire.finish(flush, "flush"));
    return !wire.holds_on_all(!is_declined) || has_arrived;
}

std::string flush_delivers(BareTransport& wire) {
    std::string fault;
    for (const Window& window : wire.windows()) {
        for (int round = 0; round < 12; ++round) {
            const std::size_t size = std::array{8U, 3000U, 300'000U}.at(static_cast<std::size_t>(round % 3));
            if (arrives_with_its_flush(wire, window, size, round) || !fault.empty()) continue;
            fault = fmt::format("{} before the put's {} bytes had reached the target's {} memory",
                                wire.has("flush") ? "flush was complete" : "it has no flush, and a put was complete",
                                size, window.kind);
        }
    }
    return fault;
}

std::string apply_atomics(BareTransport& wire) {
    if (!wire->declares(TENON_TRANSPORT_COHERENT_ATOMICS))
        throw Skipped("it declares no coherent atomics, so the host sends them as messages");
    std::string fault;
    for (const Window& window : wire.windows()) {
        utils::write_shared(window.memory.data(), bytes_in(std::string(16, '\0')));
        wire.barrier();
        const auto& remote = remote_of(window, (wire.rank + 1) % wire.size);
        alignas(8) std::array<std::byte, 16> model{};
        for (std::uint32_t step = 0; step < 120; ++step) {
            const std::uint32_t width = step / 6 % 2 == 0 ? 8 : 4;
            const std::uint64_t mask = width == 8 ? UINT64_MAX : UINT32_MAX;
            const std::size_t offset = step / 12 % 2 * width;
            std::uint64_t seen = 0;
            std::uint64_t right = 0;
            tenon_atomic atomic{step % 6, width, utils::mix(step + 1, 0) & mask, 0, &seen};
            if (step / 24 % 2 == 0) std::memcpy(&atomic.expected, &model.at(offset), width);
            if (!wire.run("atomic", [&](auto* done) { return remote.atomic(offset, atomic, done); })) continue;
            atomic.previous = &right;
            utils::apply_atomic(&model.at(offset), atomic);
            if ((seen & mask) == right || !fault.empty()) continue;
            fault = fmt::format("operation {} on a word of {} bytes found {:#x}, and not {:#x}", atomic.operation,
                                width, seen, right);
        }
        flush_all(wire);
        wire.barrier();
    }
    return fault;
}

std::string wake_a_sleeper(BareTransport& wire) {
    if (wire.size == 1) throw Skipped("it takes two ranks");
    int descriptor = -1;
    if (!wire.holds_on_all(wire->prepare_sleep(descriptor) != TENON_DECLINED))
        throw Skipped("it gives no descriptor, so the host looks every millisecond");
    wire.barrier();
    std::string fault;
    if (wire.rank == 0) {
        std::this_thread::sleep_for(50ms);
        wire.send(1, 0, "wake up");
    }
    for (; wire.rank == 1 && wire.inbox.empty(); wire.poll()) {
        if (!wire->component().ok_unless(TENON_RETRY, wire->prepare_sleep(descriptor), "prepare_sleep")) continue;
        pollfd watched{descriptor, POLLIN, 0};
        if (fault.empty() && ::poll(&watched, 1, std::chrono::milliseconds(patience).count()) == 0)
            fault = "a message came, and the descriptor did not turn readable";
    }
    wire.barrier();
    wire.inbox.clear();
    return fault;
}

std::string refuse_unknown_extensions(BareTransport& wire) {
    return wire->extension("nobodys_extension", 1) == nullptr ? ""
                                                              : "it gave a table for a name that nobody has defined";
}

std::string complete_once(BareTransport& wire) {
    wire.barrier();
    for (const BareTransport::Operation& operation : wire.operations()) {
        if (std::string fault = operation.fault(); !fault.empty()) return fault;
    }
    return {};
}

std::string stand_still(BareTransport& wire) {
    const Window& window = wire.windows().front();
    if (!wire.has("halt")) {
        const bool was_pending = std::ranges::any_of(wire.operations(), &BareTransport::Operation::was_pending);
        return was_pending ? "it has no halt, but left an operation pending" : "";
    }
    wire.barrier();
    const std::span<std::byte> target = window.memory.last(BareTransport::window_size / 2);
    BareTransport::Operation& get =
        wire.begin([&](auto* done) { return remote_of(window, (wire.rank + 1) % wire.size).get(0, target, done); });
    if (wire.rank == 0) {
        get.test();
        wire->halt();
    }
    const auto state = [&] { return std::pair(get.is_pending(), text_at(window, target.size(), target.size())); };
    const auto before = state();
    try {
        for (const auto end = std::chrono::steady_clock::now() + 50ms; std::chrono::steady_clock::now() < end;)
            wire.poll();
    } catch (const Error&) {
        if (wire.rank == 0) throw;  // the others may well have lost it
    }
    return wire.rank != 0 || state() == before ? "" : "a get went on after halt";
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
