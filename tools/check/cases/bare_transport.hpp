#pragma once

#include "base/runtime/job.hpp"

#include <atomic>
#include <deque>
#include <functional>
#include <string>
#include <vector>

namespace tenon::check {

/// An open transport that nothing calls but the case. The ranks keep in step through their launcher, so a case can look
/// at memory while the transport gets no chance to catch up.
class BareTransport {
public:
    struct Message {
        int source;
        std::uint64_t tag;
        std::string data;
    };

    /// Memory that every rank has opened to the others.
    struct Window {
        const char* kind;
        std::span<std::byte> memory;
        framework::Transport::Region region;
        std::vector<std::unique_ptr<framework::Transport::Remote>> remotes = {};  ///< by rank; null for this one
    };
    static constexpr std::size_t window_size = std::size_t{2} << 20;

    /// One call of an entry that takes a completion. It lives as long as the transport.
    class Operation : tenon_completion {
    public:
        using Start = std::function<tenon_status(tenon_completion*)>;

        explicit Operation(Start start);

        /// TENON_PENDING until it has ended.
        tenon_status test();
        [[nodiscard]] bool is_pending() const { return returned_ == TENON_PENDING && calls_ == 0; }
        [[nodiscard]] bool was_pending() const { return returned_ == TENON_PENDING; }

        /// What is wrong with the calls of `done`, or nothing.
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
    void* endpoint(int peer) { return job_->endpoints()[peer].endpoint; }

    /// It may leave a peer, this rank too, to another transport.
    bool reaches(int peer) { return &job_->endpoints()[peer].transport == &transport_; }
    [[nodiscard]] std::string why_not(const std::string& name) const {
        return job_->selections().front().reason_against(name).value_or("the site's override file says so");
    }

    /// Lets the transport get on, and puts what it has received in `inbox`.
    void poll();
    void send(int peer, std::uint64_t tag, std::string_view data);

    Operation& begin(Operation::Start start) { return operations_.emplace_back(std::move(start)); }
    [[nodiscard]] const std::deque<Operation>& operations() const { return operations_; }

    /// Polls until it has ended. Returns false if the transport declines.
    bool finish(Operation& operation, const char* entry);
    bool run(const char* entry, Operation::Start start) { return finish(begin(std::move(start)), entry); }

    /// Collective. It polls until all ranks are there. When it returns, none polls any more.
    void barrier();

    /// Takes part in the others' `barrier`, and does not poll.
    void barrier_without_polling();

    /// Collective, and they call nothing of the transport's. The first returns every rank's text.
    std::vector<std::string> exchange(const std::string& own);
    bool holds_on_all(bool holds);

    /// Collective. Empty if the transport provides no memory.
    std::span<std::byte> reserved();

    /// Collective. Those of ordinary and of the transport's own memory that it accepts. Throws Skipped if none.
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
};

}  // namespace tenon::check
