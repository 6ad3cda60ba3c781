#pragma once

#include "base/coll/call.hpp"
#include "base/coll/team_channel.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <vector>

namespace tenon::base {

/// Finds out when a team's ranks have made different calls, at no cost while they have not, and tells all ranks when a
/// call has failed on one. Every call needs the team's lock.
///
/// Nothing completes with data from a different call, so ranks that disagree come to a halt. One that has stood for a
/// while asks the next rank whether it has made the same call. That rank answers when it gets there, by objecting or by
/// asking the one after it, so the question goes round once. Objections go to rank 0, whose verdict goes to all.
class MismatchDetector {
public:
    /// A rank must never be further ahead of another.
    static constexpr std::uint64_t longest_lead = 64;

    struct Verdict {
        std::uint64_t number;  ///< this call fails, and all after it
        std::exception_ptr error;
    };

    explicit MismatchDetector(TeamChannel& post) : post_(post) {}

    /// Of the last call that has begun here.
    [[nodiscard]] const CallId& call_id() const { return call_id_; }

    /// `call` must stay until `record`, which is apart so that it need not delay the call's first signal.
    void begin(const Call& call) {
        ++call_id_.number;
        call_id_.signature = call.signature(call_id_.number);
        unrecorded_ = &call;
    }
    void record() {
        if (unrecorded_ == nullptr) return;
        history_[call_id_.number % history_.size()] = *std::exchange(unrecorded_, nullptr);
        digest_.store(utils::mix(digest(), call_id_.signature), std::memory_order_relaxed);
    }

    /// A hash of the calls that have begun since it was last cleared, or 0 for none. It needs no lock.
    [[nodiscard]] std::uint64_t digest() const noexcept { return digest_.load(std::memory_order_relaxed); }

    /// When the program has been given the error of a call that failed, and so knows that the ranks' calls may differ.
    void clear_digest() noexcept { digest_.store(0, std::memory_order_relaxed); }

    /// Call it now and then while the last call is unfinished.
    void watch();

    /// `rank` has sent something for call `number` that does not fit this rank's.
    void challenge(int rank, std::uint64_t number);

    /// The last call has failed here.
    void object(const std::exception_ptr& error);

    void on_packet(const Packet& packet);

    /// Questions are held until this rank has begun the call that they ask about.
    [[nodiscard]] bool holds_questions() const { return !questions_.empty(); }
    void answer_questions();

    [[nodiscard]] const std::optional<Verdict>& verdict() const { return verdict_; }

    /// Begins the next generation.
    void start_over();

private:
    enum class Type : std::uint8_t { question, challenge, rank_error, verdict };
    enum class Fault : std::uint8_t { usage, setting, memory, other };

    struct Header {
        CallId call_id;
        Type type;
        Fault fault;
        std::array<std::uint8_t, 6> padding = {};
    };

    struct Note {
        int source;
        Header header;
        std::string text;
    };

    [[nodiscard]] const Call* call_numbered(std::uint64_t number) const;
    void send(int rank, const Header& header, const std::string& text);
    void ask(int rank, std::uint64_t number, Type type);
    void pass_question_on(std::uint64_t number);
    void compare(const Note& note);
    void judge(const Note& note);

    TeamChannel& post_;
    CallId call_id_;
    const Call* unrecorded_ = nullptr;
    std::atomic<std::uint64_t> digest_ = 0;
    std::array<Call, 2 * longest_lead> history_;
    std::array<std::uint64_t, 2 * longest_lead> asked_{};  // the numbers that the next rank has been asked about
    std::uint64_t watched_ = 0;
    std::chrono::steady_clock::time_point watched_since_;
    std::vector<Note> questions_;
    std::vector<Note> early_;  // objections and verdicts of the next generation
    std::optional<std::uint64_t> earliest_objection_;
    std::optional<Verdict> verdict_;
};

}  // namespace tenon::base
