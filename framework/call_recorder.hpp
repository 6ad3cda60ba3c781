// Counts barriers and collectives for the run record. A site records every job, so this must cost far less than a
// Meter, whose two readings of the clock take as long as half a barrier.
//
// Calls and bytes are exact. Time is an estimate, for which a call has two parts:
//
//     begin ------ head ------ the last poll of its patience ------ tail ------ end
//
// - Most short calls have only a head, and read no clock. One call in a while is *sampled*: it is timed precisely, and
//   its head also stands for those of the calls since the last sample. Calls that are far apart are all sampled.
// - Every tail is timed, so that no long wait can fall between two samples. Unless the call is sampled, the coarse
//   clock does that. It costs a few nanoseconds, and moves in steps of some milliseconds, whose errors average out.
#pragma once

#include "framework/size_class.hpp"
#include "framework/team/operation.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>

namespace tenon::framework {

/// A recorder counts a team's operations, and these two.
inline constexpr Operation gatherv_operation = operation_count;
inline constexpr Operation scatterv_operation = operation_count + 1;
inline constexpr Operation recorded_operation_count = operation_count + 2;

constexpr const char* recorded_name_of(Operation operation) {
    if (operation < operation_count) return operation_names.at(operation);
    return operation == gatherv_operation ? "gatherv" : "scatterv";
}

/// The system's clocks, in nanoseconds.
struct SystemClocks {
    static std::int64_t precise() noexcept { return read(CLOCK_MONOTONIC); }
    static std::int64_t coarse() noexcept { return read(CLOCK_MONOTONIC_COARSE); }

    static std::int64_t read(clockid_t clock) noexcept {
        timespec now;
        ::clock_gettime(clock, &now);
        return now.tv_sec * 1'000'000'000 + now.tv_nsec;
    }
};

struct CallFigures {
    std::uint64_t calls = 0;
    std::uint64_t bytes = 0;
    std::uint64_t nanoseconds = 0;
};

/// Records calls that follow one another. One thread at a time may use it, but any may call `figures`. A call that
/// fails needs no `end`.
template <class Clocks>
class BasicCallRecorder {
public:
    /// `patience` is the number of polls in the call's head. Give 0 if the call may take long without polls.
    void begin(Operation operation, SizeClass size, std::uint64_t patience) noexcept {
        Slot& slot = slots_[operation][size];
        slot_ = &slot;
        polls_left_ = patience;
        timing_ = Timing::none;
        if (--slot.until_sample == 0) [[unlikely]] {
            begin_sample();
        } else if (patience == 0) {
            begin_tail();
        }
    }

    /// Counts the call that has begun. It is best called once the other ranks have what they are waiting for.
    void count(std::uint64_t bytes) noexcept {
        add(slot_->calls, 1);
        add(slot_->bytes, bytes);
    }

    /// Says that a poll has found the call unfinished.
    void note_poll() noexcept {
        if (--polls_left_ == 0) [[unlikely]]
            begin_tail();
    }

    void end() noexcept {
        if (timing_ == Timing::none) return;
        if (timing_ == Timing::tail)
            return add(slot_->nanoseconds, static_cast<std::uint64_t>(Clocks::coarse() - tail_start_));
        end_sample();
    }

    [[nodiscard]] CallFigures figures(Operation operation, SizeClass size) const noexcept {
        const Slot& slot = slots_[operation][size];
        return {slot.calls.load(std::memory_order_relaxed), slot.bytes.load(std::memory_order_relaxed),
                slot.nanoseconds.load(std::memory_order_relaxed)};
    }

private:
    static constexpr std::int64_t nanoseconds_between_samples = 200'000;
    static constexpr std::int64_t longest_stride = 1021;  // a prime, so that no loop of the program keeps step with it

    enum class Timing : std::uint8_t { none, tail, sample, sample_with_tail };

    // The counters have one writer and publish nothing, so a relaxed load and store are enough.
    struct Slot {
        std::atomic<std::uint64_t> calls = 0;
        std::atomic<std::uint64_t> bytes = 0;
        std::atomic<std::uint64_t> nanoseconds = 0;
        std::int64_t last_sample_end = 0;
        std::int32_t stride = 1;  // the calls from the last sample to the next
        std::int32_t until_sample = 1;
    };

    static void add(std::atomic<std::uint64_t>& counter, std::uint64_t more) noexcept {
        counter.store(counter.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
    }

    [[gnu::noinline]] void begin_sample() noexcept {
        slot_->until_sample = slot_->stride;  // in case the call fails
        timing_ = polls_left_ == 0 ? Timing::sample_with_tail : Timing::sample;
        tail_start_ = sample_start_ = Clocks::precise();
    }

    [[gnu::noinline]] void begin_tail() noexcept {
        const bool is_sample = timing_ == Timing::sample;
        timing_ = is_sample ? Timing::sample_with_tail : Timing::tail;
        tail_start_ = is_sample ? Clocks::precise() : Clocks::coarse();
    }

    // The heads since the last sample cannot have taken longer than the time since then. That limits the harm of a
    // sample in which the thread has lost its CPU.
    [[gnu::noinline]] void end_sample() noexcept {
        Slot& slot = *slot_;
        const std::int64_t now = Clocks::precise();
        const std::int64_t head = (timing_ == Timing::sample ? now : tail_start_) - sample_start_;
        const std::int64_t other_heads = std::min(head * (slot.stride - 1), sample_start_ - slot.last_sample_end);
        add(slot.nanoseconds, static_cast<std::uint64_t>(now - sample_start_ + other_heads));

        const std::int64_t stride = slot.stride;
        const std::int64_t fitting = stride * nanoseconds_between_samples / (now - slot.last_sample_end + 1);
        slot.until_sample = slot.stride =
            static_cast<std::int32_t>(std::clamp<std::int64_t>(fitting, 1, std::min(2 * stride + 1, longest_stride)));
        slot.last_sample_end = now;
    }

    Slot* slot_ = nullptr;  // this and the next four describe the current call
    std::uint64_t polls_left_ = 0;
    Timing timing_ = Timing::none;
    std::int64_t sample_start_ = 0;
    std::int64_t tail_start_ = 0;  // by the precise clock in a sample, and otherwise by the coarse one
    std::array<std::array<Slot, last_size_class + 1>, recorded_operation_count> slots_;
};

using CallRecorder = BasicCallRecorder<SystemClocks>;

}  // namespace tenon::framework
