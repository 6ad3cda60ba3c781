// The case for `flush`, and for the rule that holds without it.
#include "tools/check/transport/cases.hpp"
#include "tools/check/transport/message_stream.hpp"

#include <array>
#include <stdexcept>

namespace tenon::check::bare {
namespace {

constexpr std::size_t flush_window_size = 2 * mebibyte;

/// Some writes of one origin, and the flushes that follow them.
struct FlushRound {
    enum Style : std::uint8_t {
        plain,
        not_awaited,   ///< the flush begins while the writes may be pending
        other_thread,  ///< another thread has made the writes
        second_flush,  ///< an earlier flush, begun before the last write, may be pending
        other_peer,    ///< another endpoint has been flushed after the writes
        get_between,   ///< a get has begun after the writes
        styles
    };

    std::size_t size;  ///< of each write
    std::size_t count;
    bool is_atomic;
    bool flushes_all;  ///< and then the origin writes to several peers
    Style style;
};

constexpr std::array style_names = {"",
                                    ", begun while they were pending",
                                    ", on another thread",
                                    ", begun while an earlier flush was pending",
                                    ", after a flush of another endpoint",
                                    ", after a get had begun"};

/// Thrown on all ranks. The transport is at rest then, so the job can go on and rank 0 can report. The text is empty
/// on a rank that has found no fault.
struct EarlyFlush : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Checks that writes are in their targets' memory once the flush has completed. At first no target polls, then all
/// but one do, and then all, as far as the origin cannot complete otherwise. So a flush that completes too early is
/// caught before a target's own progress can hide the fault.
class FlushTrial {
public:
    FlushTrial(const Window& window, const FlushRound& round, int origin)
        : window_(window),
          transport_(window.transport),
          round_(round),
          origin_(origin),
          source_(round.size * round.count) {
        if (!round.flushes_all) distances_ = {distances_[data_.word(0) % distances_.size()]};
    }

    void run() {
        transport_.trying(describe());
        const std::span<std::byte> written = window_.memory.first(source_.size());
        data_.fill(source_);
        guard.fill(written);
        const bool is_origin = transport_.rank == origin_;
        if (is_origin) plan_steps();
        transport_.barrier_without_polling();

        const int late_target =
            (origin_ + transport_.size + distances_[data_.word(0) % distances_.size()]) % transport_.size;
        const std::chrono::milliseconds brief(transport_.is_quick() ? 2 : 10);
        if (!completes_within(brief, false) &&
            (distances_.size() == 1 || !completes_within(2 * brief, transport_.rank != late_target))) {
            transport_.wait_until("a write or a flush to complete", [&] { return advance(); });
            is_origin ? transport_.barrier_without_polling() : transport_.barrier();
        }
        const bool is_target =
            std::ranges::any_of(distances_, [&](int one) { return transport_.rank_at(-one) == origin_; });
        const std::string difference = is_target ? data_.difference(written) : "";

        bool is_declined = false;
        for (Step& step : steps_) is_declined |= !step.operation.finish() && step.is_write;
        const std::vector<std::string> all =
            transport_.barrier_and_exchange(is_origin ? std::string(is_declined ? "y" : "") : difference);
        if (!all[static_cast<std::size_t>(origin_)].empty() || std::ranges::all_of(all, &std::string::empty)) return;
        if (difference.empty()) throw EarlyFlush("");
        throw EarlyFlush(
            fmt::format("{} before the {}'s {} bytes had reached the target: {} (while trying {})",
                        transport_.has("flush") ? "flush was complete" : "it has no flush, and a write was complete",
                        round_.is_atomic ? "atomic" : "put", round_.size, difference, describe()));
    }

private:
    struct Step {
        Operation operation;
        bool is_write;
        bool waits_for_earlier = false;
    };

    [[nodiscard]] std::string describe() const {
        return fmt::format("{} {} of {} bytes by rank {} to {} memory, and a flush of {}{}", round_.count,
                           round_.is_atomic ? "atomics" : "puts", round_.size, origin_, name_of(window_.kind),
                           round_.flushes_all ? "all endpoints" : "one endpoint", style_names.at(round_.style));
    }

    [[nodiscard]] Operation write(int peer, std::size_t index) const {
        const Window::Address at{peer, index * round_.size};
        if (!round_.is_atomic) return window_.put(at, std::span(source_).subspan(at.offset, round_.size));
        return window_.atomic(at, {TENON_ATOMIC_EXCHANGE, 8, data_.word(index), 0, nullptr});
    }

    void plan_steps() {
        const int peer = transport_.rank_at(distances_.front());
        void* const flushed = round_.flushes_all ? nullptr : transport_.endpoint(peer);
        for (std::size_t index = 0; index < round_.count; ++index) {
            if (round_.style == FlushRound::second_flush && index + 1 == round_.count)
                steps_.push_back({flush_of(transport_, flushed), false});
            for (const int distance : distances_) steps_.push_back({write(transport_.rank_at(distance), index), true});
        }
        if (round_.style == FlushRound::get_between)
            steps_.push_back({window_.get({peer, flush_window_size - fetched_.size()}, fetched_), false});
        if (const int other =
                transport_.rank_at(-distances_.front()) == peer ? origin_ : transport_.rank_at(-distances_.front());
            round_.style == FlushRound::other_peer && transport_.reaches(other))
            steps_.push_back({flush_of(transport_, transport_.endpoint(other)), false});
        steps_.push_back({flush_of(transport_, flushed), false,
                          round_.style != FlushRound::not_awaited || !transport_.has("flush")});
    }

    /// Collective. Whether the origin's last flush completes in that time. `polls` is for the other ranks.
    bool completes_within(std::chrono::milliseconds time, bool polls) {
        const auto end = std::chrono::steady_clock::now() + time;
        transport_.wait_until(nullptr, [&] { return advance() || std::chrono::steady_clock::now() > end; });
        polls&& transport_.rank != origin_ ? transport_.barrier() : transport_.barrier_without_polling();
        return transport_.holds_on_all(advance());
    }

    /// Begins the steps in order, as far as the transport accepts them. Returns whether the last flush has completed.
    bool advance() {
        const auto begin_steps = [this](std::size_t end) {
            const auto has_ended = [](Step& step) { return !step.is_write || step.operation.test(); };
            for (; begun_ < end; ++begun_) {
                Step& step = steps_[begun_];
                if (step.waits_for_earlier && !std::ranges::all_of(std::span(steps_).first(begun_), has_ended)) return;
                step.operation.test();
                if (!step.operation.is_accepted()) return;
            }
        };
        if (steps_.empty()) return true;
        if (round_.style == FlushRound::other_thread && begun_ + 1 < steps_.size()) {
            transport_.in_threads(1, [&](std::size_t /*thread*/) { begin_steps(steps_.size() - 1); });
        } else {
            begin_steps(steps_.size());
        }
        return begun_ == steps_.size() && steps_.back().operation.test();
    }

    const Window& window_;
    BareTransport& transport_;
    const FlushRound round_;
    const int origin_;
    const std::uint64_t serial_ = transport_.next_serial();
    const Pattern data_ = Pattern::random(serial_);
    std::vector<int> distances_ = transport_.distances();
    std::vector<std::byte> source_;
    std::array<std::byte, 8> fetched_{};
    std::vector<Step> steps_;  // empty except at the origin
    std::size_t begun_ = 0;
};

/// Each kind of write with each style and with both kinds of flush. A quick check pairs each with only one.
std::vector<FlushRound> flush_rounds(BareTransport& transport) {
    std::vector<FlushRound> writes = {{8, 1, false, false, {}},
                                      {3000, 2, false, false, {}},
                                      {8, 300, false, false, {}},
                                      {300'000, 2, false, false, {}}};
    if (transport->declares(TENON_TRANSPORT_COHERENT_ATOMICS)) writes.push_back({8, 2, true, false, {}});
    if (!transport.is_quick()) {
        writes.insert(writes.end(), {{100, 2, false, false, {}},
                                     {40'000, 1, false, false, {}},
                                     {1'500'000, 1, false, false, {}},
                                     {8, 256, false, false, {}}});
    }
    std::vector<FlushRound> rounds;
    for (std::size_t index = 0; FlushRound round : writes) {
        for (std::size_t turn = 0; turn < (transport.is_quick() ? 2 : 2 * FlushRound::styles); ++turn) {
            round.flushes_all = turn % 2 == 1;
            round.style = static_cast<FlushRound::Style>((transport.is_quick() ? 2 * index + turn : turn / 2) %
                                                         FlushRound::styles);
            rounds.push_back(round);
        }
        ++index;
    }
    return rounds;
}

/// A message that follows a flush finds the data there. This catches a write that lags by less than a barrier takes.
void signal_after_flushes(const Window& window) {
    BareTransport& transport = window.transport;
    transport.trying(fmt::format("puts to {} memory, each followed by a flush and a message", name_of(window.kind)));
    const int last = transport.size - 1;
    const std::uint64_t serial = transport.next_serial();
    const auto size_of = [](std::uint64_t number) { return std::size_t{8} << number % 16; };
    MessageStream stream(transport, [](std::uint64_t /*number*/) { return MessageStream::Shape{0}; });
    std::vector<std::byte> source(size_of(15));
    std::string outcomes;
    std::map<std::uint64_t, std::string> differences;
    for (std::uint64_t number = 0; number < transport.scope.by_depth(16U, 400U, 4000U); ++number) {
        const Pattern data = Pattern::random(serial, number);
        if (transport.rank == 0) {
            const std::span<std::byte> part = std::span(source).first(size_of(number));
            data.fill(part);
            outcomes += window.put({last, 0}, part).finish() ? 'y' : 'n';
            flush_of(transport, number / 16 % 2 == 0 ? transport.endpoint(last) : nullptr).finish();
            stream.send(last);
            stream.await(last, number + 1);
        } else if (transport.rank == last) {
            stream.await(0, number + 1);
            differences[number] = data.difference(window.memory.first(size_of(number)));
            stream.send(0);
        }
    }
    outcomes = transport.barrier_and_exchange(outcomes).front();
    for (const auto& [number, difference] : differences) {
        if (difference.empty() || outcomes[number] == 'n') continue;
        transport.fail(fmt::format("a message that followed a flush came before the put's {} bytes: {}",
                                   size_of(number), difference));
    }
}

}  // namespace

std::string check_flushes(BareTransport& transport) {
    try {
        require_window(for_each_window(transport, flush_window_size, [&](Window& window) {
            for (int turn = 0; const FlushRound& round : flush_rounds(transport))
                FlushTrial(window, round, turn++ % transport.size).run();
            signal_after_flushes(window);
        }));
    } catch (const EarlyFlush& early) {
        return early.what();
    }
    return {};
}

}  // namespace tenon::check::bare
