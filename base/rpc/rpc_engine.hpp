#pragma once

#include "base/mailbox/mailbox_table.hpp"
#include "base/rpc/pending_calls.hpp"
#include "base/rpc/rpc_header.hpp"

#include <memory>
#include <unordered_map>
#include <vector>

namespace tenon::base {

class TaskPool;

/// Carries the calls and answers of all procedures, through one mailbox that lasts as long as the job. So every call
/// gets an answer, whatever has been destroyed in the meantime.
class RpcEngine final : public CallProgress {
public:
    RpcEngine(MailboxTable& mailbox_table, TaskPool& tasks, Group world);
    RpcEngine(const RpcEngine&) = delete;
    RpcEngine& operator=(const RpcEngine&) = delete;
    ~RpcEngine();

    /// Before the seal that makes it known.
    void add(std::shared_ptr<RpcHandler> service);

    /// Later calls are refused.
    void remove(const RpcHandler& service);
    void remove_all();

    /// After a team's seal. A call that a faster rank has made after that is held until then.
    void note_next_epoch();

    /// `rank` is one of the service's team.
    void call(int rank, Writer& arguments, PendingCalls::Call call);

    /// Whether no call is unanswered, neither this rank's nor one that it has taken in.
    [[nodiscard]] bool is_idle() const { return pending_calls_.is_empty() && !has_queued(); }

    bool receive() override { return mailbox_table_.poll_only(mailbox_); }
    void fail(const std::exception_ptr& error) noexcept override { pending_calls_.close(error); }

    // For an errand:
    void answer(int caller, std::uint64_t slot, Writer& result, const std::exception_ptr& error) noexcept;
    void note_end(RpcHandler& service) noexcept;

private:
    using Message = std::vector<std::byte>;

    void send(int rank, Writer& payload, const RpcHeader& header);
    void handle(int from, Message& message);
    void take_call(int from, const RpcHeader& header, Message& arguments);
    void take_answer(int from, const RpcHeader& header, utils::Bytes answer);
    void admit_early_ones();
    void admit(IncomingCall& errand);

    MailboxTable& mailbox_table_;
    TaskPool& tasks_;
    MailboxState& mailbox_;
    int own_rank_;
    PendingCalls pending_calls_;

    utils::SpinLock lock_;
    std::unordered_map<std::uint64_t, std::shared_ptr<RpcHandler>> services_;
    std::vector<IncomingCall*> early_;
};

}  // namespace tenon::base
