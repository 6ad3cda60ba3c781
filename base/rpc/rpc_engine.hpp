#pragma once

#include "base/mailbox/mailbox_table.hpp"
#include "base/rpc/pending_calls.hpp"
#include "base/rpc/rpc_header.hpp"

#include <memory>
#include <unordered_map>
#include <vector>

namespace tenon::base {

class TaskPool;

/// Carries the calls and replies of all procedures; rpc_header.hpp has the protocol. Its mailboxes last as long as the
/// job, so a call gets a reply even if its procedure has been destroyed at the callee.
class RpcEngine final : public CallProgress {
public:
    RpcEngine(MailboxTable& mailbox_table, TaskPool& tasks, const Group& world);
    RpcEngine(const RpcEngine&) = delete;
    RpcEngine& operator=(const RpcEngine&) = delete;
    ~RpcEngine();

    /// Registers a procedure. Call it before the epoch fence after which other ranks may call the procedure.
    void add(std::shared_ptr<RpcHandler> handler);

    /// Unregisters a procedure. Later calls to it get an error reply.
    void remove(const RpcHandler& handler);
    void remove_all();

    /// Call it after a team's epoch fence. It releases the calls that faster ranks have already made in the new epoch.
    void note_next_epoch();

    /// Sends a call. `rank` is a rank of the procedure's team.
    void call(int rank, Writer& arguments, PendingCalls::Call call);

    /// Whether all of this rank's calls have their replies, and all accepted incoming calls have finished.
    [[nodiscard]] bool is_idle() const { return pending_calls_.is_empty() && !has_queued(); }

    bool receive() override { return mailbox_table_.poll_only({&replies_, &calls_}); }
    [[nodiscard]] bool holds_up_callers() const noexcept override { return flow_control().is_congested(); }
    void note_standstill() noexcept override { flow_control().note_standstill(); }
    void fail(const std::exception_ptr& error) noexcept override { pending_calls_.close(error); }

    // For an IncomingCall:
    [[nodiscard]] FlowControl& flow_control() const { return calls_.inbox.flow_control(); }
    void count_suspended(int change) noexcept { suspended_ += change; }
    void send_reply(int caller, std::uint64_t slot, Writer& result, const std::exception_ptr& error) noexcept;
    void note_end(RpcHandler& handler) noexcept;

private:
    using Message = std::vector<std::byte>;

    void send(int rank, Writer& payload, const RpcHeader& header);
    void handle(int from, Message& message);
    void on_call(int from, const RpcHeader& header, Message& arguments);
    void on_reply(int from, const RpcHeader& header, utils::Bytes reply);
    void admit_early_ones();
    void admit(IncomingCall& incoming);

    MailboxTable& mailbox_table_;
    TaskPool& tasks_;
    MailboxState& calls_;
    MailboxState& replies_;
    int own_rank_;
    std::atomic<long> suspended_ = 0;  // incoming calls that are coroutines, and have not ended
    PendingCalls pending_calls_;

    utils::SpinLock lock_;  // guards the two members below; no other lock is taken under it
    std::unordered_map<std::uint64_t, std::shared_ptr<RpcHandler>> handlers_;  // by procedure id
    std::vector<IncomingCall*> early_;  // calls made in an epoch that this rank has not reached
};

}  // namespace tenon::base
