// The cases for `halt` and `close`.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/batch.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/leaks.hpp"
#include "tools/check/transport/message_stream.hpp"

#include <array>
#include <deque>
#include <thread>

namespace tenon::check::bare {
namespace {

void use_briefly(BareTransport& transport) {
    greet_peers(transport);
    Batch batch;
    for (const Transfer::Kind kind : {Transfer::put, Transfer::get}) batch.add(kind, 100'000);
    for_each_window(transport, batch.extent,
                    [&](Window& window) { batch.run(window, FencedPages(batch.extent).bytes()); });
    transport.reserved();
    transport.barrier();
}

/// Rank 0 begins operations of each kind towards the last rank, which does not poll, and halts. Then both poll.
class HaltTrial {
public:
    /// `window` may be null.
    HaltTrial(BareTransport& transport, const Window* window) : transport_(transport), window_(window) {}

    void run() {
        transport_.trying("to halt with operations pending and a message waiting");
        if (window_ != nullptr) std::ranges::fill(window_->memory, std::byte{0});
        if (transport_.rank == peer_) transport_->try_send(transport_.endpoint(0), 0, {});
        transport_.barrier_without_polling();
        if (transport_.rank == 0) halt_with_operations();
        transport_.barrier_without_polling();

        transport_.trying("to poll after halt");
        if (transport_.rank == peer_ && transport_->moves_data()) {
            operations_
                .emplace_back(transport_, "send_data",
                              [&](auto* done) {
                                  const tenon_status status = transport_->send_data(transport_.endpoint(0), nullptr,
                                                                                    id_, new_buffer(100), done);
                                  return status < 0 ? TENON_DECLINED : status;
                              })
                .test();
        }
        for (const auto end =
                 std::chrono::steady_clock::now() + std::chrono::milliseconds(transport_.is_quick() ? 20 : 200);
             std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(std::chrono::microseconds(100)))
            transport_.rank == 0 ? poll_halted() : poll_survivor();
        if (transport_.rank == 0) verify_origin();
        transport_->halt();
        transport_.barrier_without_polling();
        if (transport_.rank == peer_ && window_ != nullptr &&
            std::ranges::count(window_->memory, std::byte(guard.word(0) & 0xff)) != 0)
            transport_.fail("a put has read its source after halt");
    }

private:
    std::span<std::byte> new_buffer(std::size_t size) { return buffers_.emplace_back(size, std::byte{1}); }

    void add_operations(std::uint64_t id) {
        // None is larger, because UCX 1.13 may crash when it closes an endpoint on which its replies wait for room.
        for (const std::size_t size : {8U, 5000U, 140'000U}) {
            if (window_ == nullptr) break;
            operations_.push_back(window_->get({peer_, mebibyte}, new_buffer(size)));
            operations_.push_back(window_->put({peer_, 0}, new_buffer(size)));
        }
        if (window_ != nullptr) {
            auto* const previous = reinterpret_cast<std::uint64_t*>(new_buffer(8).data());
            operations_.push_back(window_->atomic({peer_, 2 * mebibyte - 8}, {TENON_ATOMIC_BIT_OR, 8, 1, 0, previous}));
        }
        if (transport_.has("flush")) operations_.push_back(flush_of(transport_, transport_.endpoint(peer_)));
        if (transport_->moves_data()) {
            operations_.emplace_back(transport_, "receive_data", [this, target = new_buffer(100), id](auto* done) {
                return transport_->receive_data(transport_.endpoint(peer_), id, target.data(), target.size(), done);
            });
        }
        if (const std::size_t size = std::min(transport_->traits().largest_announced, mebibyte);
            size != 0 && transport_->moves_data()) {
            operations_.emplace_back(transport_, "send_data", [this, data = new_buffer(size), id](auto* done) {
                const tenon_message announcement{transport_.rank, 0, "", 0};
                return transport_->send_data(transport_.endpoint(peer_), &announcement, id, data, done);
            });
        }
    }

    void halt_with_operations() {
        add_operations(id_);
        for (Operation& operation : operations_) operation.test();
        transport_.in_threads(2, [&](std::size_t /*thread*/) { transport_->halt(); });
        for (Operation& operation : operations_) operation.completion().forbid("after `halt`");
        for (std::vector<std::byte>& buffer : buffers_) guard.fill(buffer);
    }

    // A wrapper that adds `halt` cannot stop the transport below it.
    void poll_halted() {
        tenon_message message{};
        const tenon_status status = transport_->receive(message);
        if (status != TENON_RETRY && transport_.has("halt"))
            transport_.fail("after halt, receive did not return TENON_RETRY");
        if (status == TENON_OK) transport_->consume();
    }

    void poll_survivor() {
        try {
            if (tenon_message message{}; !is_lost_ && transport_->receive(message) == TENON_OK) transport_->consume();
        } catch (const Error&) {
            is_lost_ = true;
        }
    }

    void verify_origin() {
        for (const std::vector<std::byte>& buffer : buffers_) {
            if (!guard.difference(buffer).empty())
                transport_.fail(fmt::format("an operation on {} bytes went on after halt", buffer.size()));
        }
        if (!transport_.has("halt")) return;
        for (const int target : {peer_, 0}) {
            if (transport_.reaches(target) && transport_->try_send(transport_.endpoint(target), 0, {}))
                transport_.fail("after halt, send did not return TENON_RETRY");
        }
        const std::size_t earlier = operations_.size();
        add_operations(transport_.next_serial());
        for (Operation& operation : std::span(operations_).subspan(earlier)) {
            const char* const entry = operation.completion().entry;
            const bool is_data = std::string_view(entry).ends_with("_data");
            if (operation.test() ? is_data || operation.finish() : operation.is_accepted() != is_data)
                transport_.fail(
                    fmt::format("after halt, a {} did not {}", entry, is_data ? "stay pending" : "return TENON_RETRY"));
        }
    }

    BareTransport& transport_;
    const Window* const window_;
    const int peer_ = transport_.size - 1;
    const std::uint64_t id_ = transport_.next_serial();
    std::deque<std::vector<std::byte>> buffers_;
    std::vector<Operation> operations_;
    bool is_lost_ = false;  // this rank has taken the halted rank 0 for lost
};

}  // namespace

// The transport under test stays open meanwhile, with a message on its way.
void check_close(BareTransport& transport) {
    if (transport.is_quick()) throw Skipped("--quick opens the transport only once");
    greet_peers(transport);
    MessageStream stream(transport, 100);
    const bool is_sent = stream.offer(transport.rank_at(1));
    LeakDetector detector;
    std::size_t reserved = 0;
    std::string refusal;
    for (std::size_t round = 0; round < LeakDetector::fewest_rounds && refusal.empty(); ++round) {
        transport.trying("to open the transport a second time in the same process, to use it and to close it");
        detector.watch([&] {
            BareTransport second;
            if (second->component().name() != transport->component().name())
                refusal = "it declines to open a second time: " + second.why_not(transport->component().name());
            use_briefly(second);
            reserved = second.reserved().size();
            if (transport.rank != 0) transport.barrier_without_polling();  // rank 0 closes first
        });
        if (transport.rank == 0) transport.barrier_without_polling();
        transport.barrier_without_polling();
    }
    const std::int64_t mapped = reserved == 0 ? LeakDetector::ignored : static_cast<std::int64_t>(reserved / 2);
    if (const std::string leak = detector.leak({1, 1, LeakDetector::ignored, mapped}); !leak.empty())
        transport.fail(fmt::format("each open and close leaks {}", leak));

    transport.trying("to use the first transport after the second has closed");
    if (!transport.exchange(is_sent ? "y" : "")[static_cast<std::size_t>(transport.rank_at(-1))].empty())
        stream.await(transport.rank_at(-1), 1);
    transport.barrier();
    if (!refusal.empty()) throw Skipped(refusal);
}

void check_halt(BareTransport& transport) {
    use_briefly(transport);
    if (std::ranges::none_of(transport->components(), [](const auto* one) { return one->table().has("halt"); })) {
        if (transport.completions.was_any_pending) transport.fail("it has no halt, but left an operation pending");
        return;
    }
    if (transport->reaches_memory()) {
        const Pages pages(transport, memory_kinds(transport).back(), 2 * mebibyte);
        const Window window(transport, pages);
        HaltTrial(transport, window ? &window : nullptr).run();
    } else {
        HaltTrial(transport, nullptr).run();
    }
}

}  // namespace tenon::check::bare
