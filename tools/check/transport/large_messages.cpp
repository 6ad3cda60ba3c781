// The case for `send_data`, `receive_data` and `cancel_data`.
#include "tools/check/cases/case.hpp"
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/message_stream.hpp"

#include <array>
#include <deque>

namespace tenon::check::bare {
namespace {

struct DataPart {
    enum Fate : std::uint8_t { received, dropped, sender_cancels, receiver_cancels_first, receiver_cancels_midway };

    std::size_t size;
    bool is_announced;
    Fate fate = received;
};

constexpr std::array fate_names = {"", ", which the receiver drops", ", which the sender cancels",
                                   ", whose receive is cancelled before the send",
                                   ", whose receive is cancelled after the send"};

struct DataRound {
    std::vector<DataPart> parts;
    bool receives_late = false;   ///< announced data is asked for after all has been sent, and not as it is announced
    bool has_one_sender = false;  ///< only rank 0 sends
    std::size_t threads = 1;      ///< for the data that is not announced
};

/// Each rank sends the parts to both its neighbours, under the same ids. Receives are posted in the opposite order.
class DataTrial {
public:
    DataTrial(BareTransport& transport, DataRound round) : transport_(transport), round_(std::move(round)) {
        std::vector<int> distances = transport.distances();
        distances.resize(std::min<std::size_t>(distances.size(), round_.has_one_sender ? 1 : 2));
        for (std::size_t index = 0; index < round_.parts.size(); ++index) {
            if (round_.parts[index].is_announced) announced_.push_back(index);
            for (const int distance : distances) {
                if (is_sender(transport.rank))
                    sends_.emplace_back(index, transport.rank_at(-distance), round_.parts[index].size);
                if (is_sender(transport.rank_at(distance)))
                    receives_.emplace_front(index, transport.rank_at(distance), round_.parts[index].size);
            }
        }
    }

    void run() {
        transport_.trying(fmt::format("{} transfers of data, of up to {} bytes", round_.parts.size(),
                                      std::ranges::max(round_.parts, {}, &DataPart::size).size));
        // Each announcement is followed by an ordinary message.
        const std::array<std::size_t, 3> sizes = {40, 0, largest_message(transport_, 64 * kibibyte)};
        MessageStream stream(transport_,
                             [&](std::uint64_t number) { return MessageStream::Shape{sizes.at(number / 2 % 3)}; });
        stream.on_arrival = [&](int source, std::uint64_t number) {
            if (round_.receives_late || number % 2 != 0 || number / 2 >= announced_.size()) return;
            for (End& end : receives_) {
                if (end.peer == source && end.index == announced_[number / 2]) post(end);
            }
        };
        for_each_unannounced(receives_, [&](End& end) { post(end); });
        transport_.barrier_without_polling();

        for (End& end : sends_) {
            if (!part_of(end).is_announced) continue;
            stream.send_by(end.peer, [&](const tenon_message& announcement) { send(end, &announcement); });
            stream.send(end.peer);
        }
        for_each_unannounced(sends_, [&](End& end) { send(end, nullptr); });
        for (int polls = 0; polls < 3; ++polls) transport_.poll();
        for (End& end : receives_) {
            if (!part_of(end).is_announced && part_of(end).fate != DataPart::received) cancel(end);
        }
        finish(sends_);
        if (round_.receives_late) transport_.barrier();

        for (End& end : receives_) {
            stream.await(end.peer, 2 * announced_.size());
            if (round_.receives_late && part_of(end).is_announced) post(end);
        }
        finish(receives_);
        transport_.barrier();
        for (End& end : receives_) {
            expect(end, "the receiver's buffer was written beyond its ends, or after it was given back",
                   guard.difference(end.room.bytes()));
        }
    }

private:
    /// This rank's side of one part.
    struct End {
        End(std::size_t its_index, int its_peer, std::size_t size)
            : index(its_index),
              peer(its_peer),
              room(size + 3 * guard_size),
              bytes(room.bytes().subspan(guard_size + index % 3 * (index % 16), size)) {
            guard.fill(room.bytes());
        }

        std::size_t index;
        int peer;
        FencedPages room;
        std::span<std::byte> bytes;
        std::optional<Operation> operation;  // absent once it is cancelled
    };

    [[nodiscard]] bool is_sender(int rank) const { return rank == 0 || !round_.has_one_sender; }
    [[nodiscard]] const DataPart& part_of(const End& end) const { return round_.parts[end.index]; }
    [[nodiscard]] Pattern data_of(const End& end, int sender) const {
        return Pattern::random(serial_, end.index, static_cast<std::uint64_t>(sender));
    }

    // The ids of a round differ only in their high bits, and those of every other round are near the largest.
    [[nodiscard]] std::uint64_t id_of(const End& end) const {
        const std::uint64_t id = serial_ + (std::uint64_t{end.index} << (end.index % 2 == 0 ? 32 : 48));
        return serial_ / 2 % 2 == 0 ? id : INT64_MAX - id;
    }

    void expect(const End& end, const char* fault, const std::string& difference) const {
        if (difference.empty()) return;
        transport_.fail(
            fmt::format("with {} bytes of {} data under the id {:#x} between this rank and rank {}{}, {}: {}",
                        end.bytes.size(), part_of(end).is_announced ? "announced" : "unannounced", id_of(end), end.peer,
                        fate_names.at(part_of(end).fate), fault, difference));
    }

    void for_each_unannounced(std::deque<End>& ends, const std::function<void(End&)>& action) {
        transport_.in_threads(round_.threads, [&](std::size_t thread) {
            for (End& end : ends) {
                if (!part_of(end).is_announced && end.index % round_.threads == thread) action(end);
            }
        });
    }

    void begin(End& end, const char* entry, Operation::Call call, std::function<void()> on_success) {
        end.operation.emplace(transport_, entry, std::move(call), std::move(on_success)).test();
        if (!end.operation->is_accepted()) expect(end, entry, "it returned TENON_RETRY");
    }

    void send(End& end, const tenon_message* announcement) {
        data_of(end, transport_.rank).fill(end.bytes);
        const auto call = [&](auto* done) {
            return transport_->send_data(transport_.endpoint(end.peer), announcement, id_of(end), end.bytes, done);
        };
        begin(end, "send_data", call, [&end] { guard.fill(end.bytes); });
        if (part_of(end).fate == DataPart::sender_cancels) cancel(end);
    }

    void post(End& end) {
        const auto call = [&](std::byte* target, tenon_completion* done) {
            return transport_->receive_data(transport_.endpoint(end.peer), id_of(end), target, end.bytes.size(), done);
        };
        const DataPart& part = part_of(end);
        if (part.fate == DataPart::dropped) {
            if (call(nullptr, nullptr) != TENON_OK) expect(end, "receive_data", "it did not return TENON_OK");
            return;
        }
        const bool may_be_partial = part.fate == DataPart::sender_cancels && !part.is_announced;
        begin(end, "receive_data", std::bind_front(call, end.bytes.data()), [this, &end, may_be_partial] {
            if (!may_be_partial)
                expect(end, "the data was wrong at the completion", data_of(end, end.peer).difference(end.bytes));
            guard.fill(end.bytes);
        });
        if (part.fate == (part.is_announced ? DataPart::receiver_cancels_midway : DataPart::receiver_cancels_first))
            cancel(end);
    }

    void cancel(End& end) {
        if (!end.operation) return;
        transport_->cancel_data(transport_.endpoint(end.peer), &end.operation->completion());
        end.operation->completion().forbid("after `cancel_data`");
        end.operation.reset();
        guard.fill(end.bytes);
    }

    // Cancelling an operation that has completed must not harm those that are still pending.
    void finish(std::deque<End>& ends) {
        for (End& end : ends) {
            if (end.operation && !end.operation->finish())
                expect(end, end.operation->completion().entry, "it declined");
            cancel(end);
        }
    }

    BareTransport& transport_;
    const DataRound round_;
    const std::uint64_t serial_ = transport_.next_serial();
    std::vector<std::size_t> announced_;  // indices of parts
    std::deque<End> sends_;
    std::deque<End> receives_;
};

void move_each_size(BareTransport& transport, std::size_t largest_announced) {
    constexpr std::size_t most_in_round = 2 * mebibyte;
    Scope scope = transport.scope;
    scope.limits.insert(scope.limits.end(), {largest_announced, transport->traits().largest_message});
    std::vector<std::size_t> sizes = scope.counts_up_to(transport.is_quick() ? 256 * kibibyte : 64 * mebibyte);
    if (scope.depth == Depth::thorough && has_memory_for(transport, 4 * gibibyte + mebibyte)) {
        sizes.push_back(4 * gibibyte + 4099);
    } else {
        scope.not_covered(fmt::format("send_data of more than {} bytes", sizes.back()));
    }
    std::vector<DataPart> parts;
    std::size_t total = 0;
    for (const std::size_t size : sizes) {
        if (transport.is_quick() && size % 2 == 1 && size % 3 == 0) continue;
        parts.push_back({size, false});
        if (size <= largest_announced) parts.push_back({size, true});
        total += size;
        if (total < most_in_round && size != sizes.back()) continue;
        for (const bool is_late : {false, true}) {
            if (is_late && std::ranges::none_of(parts, &DataPart::is_announced)) continue;
            DataTrial(transport, {parts, is_late, size > most_in_round}).run();
        }
        parts.clear();
        total = 0;
    }
}

/// Each fate, between parts that must arrive all the same.
void cancel_and_drop(BareTransport& transport, std::size_t largest_announced) {
    for (const std::size_t size :
         transport.is_quick() ? std::vector<std::size_t>{300'000} : std::vector<std::size_t>{100, 300'000, 3'000'001}) {
        std::vector<DataPart> parts;
        for (const auto fate :
             {DataPart::receiver_cancels_first, DataPart::receiver_cancels_midway, DataPart::sender_cancels})
            parts.insert(parts.end(), {{size, false, fate}, {size / 3, false}});
        const std::size_t announced = std::min(size, largest_announced);
        for (const auto fate : {DataPart::sender_cancels, DataPart::dropped, DataPart::receiver_cancels_midway}) {
            if (announced != 0) parts.insert(parts.end(), {{announced, true, fate}, {announced, true}});
        }
        for (const bool is_late : {false, true}) DataTrial(transport, {parts, is_late}).run();
    }
}

}  // namespace

void check_large_messages(BareTransport& transport) {
    if (!transport->moves_data()) throw Skipped("it has no send_data, so the receiver fetches a large message");
    const std::size_t largest_announced = transport->traits().largest_announced;
    move_each_size(transport, largest_announced);
    cancel_and_drop(transport, largest_announced);

    DataRound many{.parts = {}, .receives_late = true, .threads = 3};
    for (std::size_t index = 0; index < transport.scope.by_depth(30U, 1200U, 3000U); ++index) {
        const std::size_t size = 1 + Pattern::random(index).word(0) % 9000;
        many.parts.push_back({size, index % 4 == 0 && size <= largest_announced});
    }
    DataTrial(transport, many).run();
}

}  // namespace tenon::check::bare
