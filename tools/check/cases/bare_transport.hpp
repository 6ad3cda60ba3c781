#pragma once

#include "base/runtime/job.hpp"
#include "tools/check/cases/scope.hpp"

#include <atomic>
#include <deque>
#include <functional>
#include <string>
#include <vector>

namespace tenon::check {

/// An open transport with no runtime above it, so that only the running case calls it. The ranks synchronise through
/// their launcher, so a case can inspect memory without giving the transport a chance to make progress.
class BareTransport {
public:
    struct Message {
        int source;
        std::uint64_t tag;
        std::string data;
    };

    /// Memory that every rank has registered, with the attached remote keys of its peers.
    struct Window {
        const char* kind;
        std::span<std::byte> memory;
        framework::Transport::Region region;
        std::vector<std::unique_ptr<framework::Transport::Remote>> remotes = {};  ///< by rank; null for this one
    };
    static constexpr std::size_t window_size = std::size_t{2} << 20;

    /// One call of a transport entry that takes a completion. The object lives as long as the transport, so that a late
    /// or repeated `done` is caught. `done` writes the atomics, and may run on any thread.
    class Operation : tenon_completion {
    public:
        using Start = std::function<tenon_status(tenon_completion*)>;

        explicit Operation(Start start);

        /// Starts the operation, or tries again after TENON_RETRY. Returns TENON_PENDING until it has completed.
        tenon_status test();
        tenon_completion* completion() { return this; }
        [[nodiscard]] bool is_pending() const { return returned_ == TENON_PENDING && calls_ == 0; }
        [[nodiscard]] bool was_pending() const { return returned_ == TENON_PENDING; }

        /// Returns an error message if `done` was called too often, or else an empty string.
        [[nodiscard]] std::string fault() const;

    private:
        Start start_;
        tenon_status returned_ = TENON_RETRY;
        std::atomic<tenon_status> status_ = TENON_PENDING;
        std::atomic<int> calls_ = 0;
    };

    /// Collective.
    BareTransport();
    BareTransport(const BareTransport&) = delete;
    BareTransport& operator=(const BareTransport&) = delete;
    ~BareTransport();

    framework::Transport* operator->() { return &transport_; }
    [[nodiscard]] bool has(const char* entry) const { return transport_.component().table().has(entry); }
    [[nodiscard]] const framework::Configuration& configuration() const { return job_->configuration(); }
    void* endpoint(int peer) { return job_->endpoints()[peer].endpoint; }

    /// Whether this transport serves `peer`. It may leave any peer, even this rank itself, to another transport.
    bool reaches(int peer) { return &job_->endpoints()[peer].transport == &transport_; }
    [[nodiscard]] std::string why_not(const std::string& name) const {
        return job_->selections().front().reason_against(name).value_or("the site's override file says so");
    }

    /// Makes progress, and appends the messages that have arrived to `inbox`.
    void poll();
    void send(int peer, std::uint64_t tag, std::string_view data);

    Operation& begin(Operation::Start start) { return operations_.emplace_back(std::move(start)); }
    [[nodiscard]] const std::deque<Operation>& operations() const { return operations_; }

    /// Polls until the operation has completed. Returns false if the transport declines it.
    bool finish(Operation& operation, const char* entry);
    bool run(const char* entry, Operation::Start start) { return finish(begin(std::move(start)), entry); }

    /// Collective. Polls the transport until all ranks have arrived. It returns only after every rank has stopped
    /// polling. A temporary thread waits in the launcher's barrier meanwhile.
    void barrier();

    /// Matches `barrier` on the other ranks, but does not poll.
    void barrier_without_polling();

    /// `exchange` is an allgather of strings, and `holds_on_all` a logical AND. Both go through the launcher, and never
    /// call the transport.
    std::vector<std::string> exchange(const std::string& own);
    bool holds_on_all(bool holds);

    /// Collective. Returns memory from the transport's `reserve`, or an empty span if it provides none.
    std::span<std::byte> reserved();

    /// Collective. Returns a window of ordinary memory and one of reserved memory, as far as the transport accepts
    /// them. Throws Skipped if it accepts neither.
    std::deque<Window>& windows();

private:
    void add_window(const char* kind, std::span<std::byte> memory);

    std::deque<Operation> operations_;
    const utils::Mapping ordinary_{window_size, MAP_PRIVATE | MAP_ANONYMOUS};
    std::shared_ptr<base::Job> job_;
    framework::Transport& transport_;
    std::span<std::byte> reserved_;
    std::optional<std::deque<Window>> windows_;
    int exchanges_ = 0;

public:
    const int rank;
    const int size;
    std::deque<Message> inbox;
    Scope scope;
};

}  // namespace tenon::check
