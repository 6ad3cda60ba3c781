#pragma once

#include "base/coll/call.hpp"
#include "base/coll/team_channel.hpp"
#include "framework/component.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tenon::base {

/// Detects that a team's ranks have made different collective calls, and tells all ranks when a call has failed on one.
/// It sends nothing while calls complete promptly. The caller holds the team's lock, except for `digest`.
///
/// No call completes with data from a different call, so ranks that disagree come to a halt. These messages follow:
///
///     probe         rank r -> r + 1      r's call has been unfinished for 20 ms, and this is its signature
///     mismatch      receiver -> sender   the sender's data does not fit the receiver's call
///     error_report  any rank -> rank 0   a probe or mismatch has shown different calls, or the call has thrown here
///     abort         rank 0 -> all        this call and all later ones fail with this error
///
/// A rank holds a probe or mismatch until it has begun the call with that number. If a probe's signature equals its
/// own, it probes the next rank in turn, so the probe goes round the ring once. A mismatch between equal calls is the
/// fault of the component that has sent the data.
class MismatchDetector {
public:
    /// No rank may get more than this many calls ahead of another, since only a limited history of calls is kept.
    static constexpr std::uint64_t longest_lead = 64;

    struct AbortNotice {
        std::uint64_t number;  ///< the call that fails, along with all later ones
        std::exception_ptr error;
    };

    explicit MismatchDetector(TeamChannel& channel) : channel_(channel) {}

    /// The id of the last call that has begun on this rank.
    [[nodiscard]] const CallId& call_id() const { return call_id_; }

    /// Numbers the next call. `call` must stay valid until `record`, which adds it to the history. That is a separate
    /// step so that it does not delay the call's first message.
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

    /// A hash of the calls that have begun since `clear_digest`, or 0 if there are none. Any thread may read it.
    [[nodiscard]] std::uint64_t digest() const noexcept { return digest_.load(std::memory_order_relaxed); }

    /// Called when the program is given the error of a failed call, and so knows that the ranks' calls may differ.
    void clear_digest() noexcept { digest_.store(0, std::memory_order_relaxed); }

    /// Notes that a component has begun a transfer in the last call.
    void note_user(const framework::Component& user) {
        Users& users = users_[call_id_.number % users_.size()];
        if (users.number != call_id_.number) users = {call_id_.number, &user};
        users.last = &user;
    }

    /// The message that blames the components which have begun transfers in that call. Empty if none has.
    [[nodiscard]] std::string blame(std::uint64_t number, const std::string& deed, const char* clause) const;

    /// Whether each rank gives its own counts for that call, so that equal signatures do not show agreement.
    [[nodiscard]] bool may_counts_differ(std::uint64_t number);

    /// Called periodically while the last call is unfinished. Sends a probe if that lasts too long.
    void watch();

    /// Called when `rank` has sent data for call `number` that does not fit this rank's call.
    void report_mismatch(int rank, std::uint64_t number);

    /// Tells rank 0 that the last call has thrown `error` on this rank.
    void report_error(const std::exception_ptr& error);

    void on_packet(const Packet& packet);

    /// Whether any probe or mismatch message is held. `check_probes` handles those whose calls have begun here.
    [[nodiscard]] bool has_probes() const { return !probes_.empty(); }
    void check_probes();

    [[nodiscard]] const std::optional<AbortNotice>& abort_notice() const { return abort_notice_; }

    /// Begins the next generation of calls, after an abort.
    void start_over();

private:
    enum class Type : std::uint8_t { probe, mismatch, error_report, abort };
    enum class Fault : std::uint8_t { usage, setting, memory, other };  // which exception an abort becomes

    struct Header {
        CallId call_id;
        Type type;
        Fault fault;
        std::array<std::uint8_t, 6> padding = {};
    };

    // A composite's children take turns in one call.
    struct Users {
        std::uint64_t number = 0;
        const framework::Component* first = nullptr;
        const framework::Component* last = nullptr;
    };

    struct Message {
        int source;
        Header header;
        std::string text;
    };

    [[nodiscard]] const Call* call_numbered(std::uint64_t number) const;
    void send(int rank, const Header& header, const std::string& text);
    void send_own_call(int rank, std::uint64_t number, Type type);
    void probe_next_rank(std::uint64_t number);
    void compare(const Message& message);
    bool report_stray_send(const Message& message);
    void on_error(const Message& message);

    TeamChannel& channel_;
    CallId call_id_;
    const Call* unrecorded_ = nullptr;
    std::atomic<std::uint64_t> digest_ = 0;
    std::array<Call, 2 * longest_lead> history_;  // the latest calls, by number modulo the size
    std::array<Users, 2 * longest_lead> users_;   // likewise
    // The numbers of the calls that the next rank has been probed for.
    std::array<std::uint64_t, 2 * longest_lead> probed_{};
    std::uint64_t watched_ = 0;  // the number of the call that `watch` saw last
    std::chrono::steady_clock::time_point watched_since_;
    std::vector<Message> probes_;
    std::vector<Message> early_;                   // error reports and aborts that belong to the next generation
    std::optional<std::uint64_t> earliest_error_;  // on rank 0, the lowest call number that it has aborted
    std::optional<AbortNotice> abort_notice_;
};

}  // namespace tenon::base
