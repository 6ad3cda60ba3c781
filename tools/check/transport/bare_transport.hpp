#pragma once

#include "base/runtime/job.hpp"
#include "tools/check/cases/scope.hpp"
#include "tools/check/transport/completions.hpp"
#include "tools/check/transport/side_channel.hpp"

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace tenon::check {

/// An open transport with no runtime above it, so that only the running case calls it. The ranks synchronise through
/// a side channel, so a case can inspect memory without giving the transport a chance to make progress.
///
/// A wait has no time limit of its own. The supervisor reports one that never ends.
class BareTransport {
public:
    /// Collective.
    BareTransport();
    BareTransport(const BareTransport&) = delete;
    BareTransport& operator=(const BareTransport&) = delete;
    ~BareTransport();

    framework::Transport* operator->() { return &transport_; }
    [[nodiscard]] const framework::Configuration& configuration() const { return job_->configuration(); }
    [[nodiscard]] utils::Doorbell& doorbell() const { return job_->control_block().doorbell(); }
    void* endpoint(int peer) { return job_->endpoints()[peer].endpoint; }

    /// Whether the transport below any wrappers has the entry. The host goes by that one.
    [[nodiscard]] bool has(const char* entry) const { return transport_.component().table().has(entry); }

    /// Whether this transport serves `peer`. It may leave any peer, even this rank itself, to another transport.
    bool reaches(int peer) { return &job_->endpoints()[peer].transport == &transport_; }
    [[nodiscard]] std::string why_not(const std::string& name) const {
        return job_->selections().front().reason_against(name).value_or("the site's override file says so");
    }

    /// The rank at that distance in a ring. A negative one counts backwards.
    [[nodiscard]] int rank_at(int distance) const { return ((rank + distance) % size + size) % size; }

    /// The distances at which a case talks to peers: up to two in each direction, each giving another rank.
    [[nodiscard]] std::vector<int> distances() const;

    [[nodiscard]] bool is_quick() const { return scope.depth == Depth::quick; }

    /// Names the step that begins now, as Scope::trying does.
    void trying(const std::string& step);

    /// Fails the case and ends the process. Any thread may call it.
    [[noreturn]] void fail(const std::string& fault);

    /// Calls `receive` once, unless another thread is in it, and hands a message to `on_message`. Returns whether the
    /// transport has done any work.
    bool poll();

    /// Polls until `is_over` returns true. `awaited`, unless it is null, goes into the report of a hang.
    void wait_until(const char* awaited, const std::function<bool()>& is_over);

    /// Calls `work` with 0, 1 and so on, each on a thread of its own, and waits for them. Every other thread moves to
    /// other CPUs.
    void in_threads(std::size_t count, const std::function<void(std::size_t)>& work);

    /// Collective. Polls the transport until all ranks have arrived. It returns only after every rank has stopped
    /// polling.
    void barrier();

    /// Matches `barrier` on the other ranks, but does not poll.
    void barrier_without_polling();

    /// `exchange` is an allgather of strings, and `holds_on_all` a logical AND. Neither calls the transport.
    std::vector<std::string> exchange(const std::string& own) { return side_channel_->exchange(own); }
    bool holds_on_all(bool holds);

    /// Collective. `barrier` and `exchange` in one.
    std::vector<std::string> barrier_and_exchange(const std::string& own);

    /// Counts up from 0. Ranks that call it equally often get the same numbers.
    std::uint64_t next_serial() { return serials_++; }

    /// The address space from the transport's `reserve`, or an empty span if it provides none.
    std::span<std::byte> reserved();

private:
    void poll_until_all_arrive();

    std::string step();

public:
    bare::CompletionPool completions{*this};  ///< outlives the transport, so that a late `done` is caught

private:
    std::shared_ptr<base::Job> job_;
    framework::Transport& transport_;
    std::unique_ptr<bare::SideChannel> side_channel_;
    std::span<std::byte> reserved_;
    std::uint64_t serials_ = 0;
    std::mutex receive_mutex_;  // held from `receive` to `consume`
    std::mutex step_mutex_;     // guards `step_`; no lock is taken under it
    std::string step_;

public:
    const int rank;
    const int size;
    Scope scope;
    std::function<void(const tenon_message&)> on_message;  ///< while it is empty, any message is a fault
};

/// Moves this thread to the CPUs that it is not bound to, if there are any. A launcher often binds a rank to one CPU,
/// where its threads would never run at the same time, and races would stay hidden.
void move_to_other_cpus();

}  // namespace tenon::check
