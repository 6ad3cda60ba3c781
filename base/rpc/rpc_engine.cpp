#include "base/rpc/rpc_engine.hpp"

#include "base/progress/lost_errors.hpp"
#include "base/rpc/incoming_call.hpp"
#include "base/tasks/task_pool.hpp"
#include "utils/override.hpp"

#include <tenon/detail/message_sink.hpp>
#include <tenon/error.hpp>

namespace tenon::base {
namespace {

bool is_early(const IncomingCall& incoming) {
    return incoming.header().epoch == static_cast<Epoch>(incoming.handler().team_epoch->epoch + 1);
}

}  // namespace

RpcEngine::RpcEngine(MailboxTable& mailbox_table, TaskPool& tasks, const Group& world)
    : mailbox_table_(mailbox_table),
      tasks_(tasks),
      calls_(mailbox_table.add_own<Message>(world, WireTag::calls_id,
                                            [this](int from, Message& message) { handle(from, message); })),
      replies_(mailbox_table.add_own<Message>(world, WireTag::replies_id,
                                              [this](int from, Message& message) { handle(from, message); })),
      own_rank_(world.rank()) {
    tasks.engine().attach(*this);
}

RpcEngine::~RpcEngine() {
    for (IncomingCall* incoming : early_) incoming->release();
}

void RpcEngine::add(std::shared_ptr<RpcHandler> handler) {
    const std::scoped_lock lock(lock_);
    handlers_.emplace(handler->id, std::move(handler));
}

void RpcEngine::remove(const RpcHandler& handler) {
    const std::scoped_lock lock(lock_);
    handlers_.erase(handler.id);
}

void RpcEngine::remove_all() {
    std::unique_lock lock(lock_);
    const auto handlers = std::exchange(handlers_, {});
    const std::vector<IncomingCall*> early = std::exchange(early_, {});
    lock.unlock();
    for (const auto& [id, handler] : handlers) handler->close();
    for (IncomingCall* incoming : early) admit(*incoming);
}

// The early calls must not start before the collective has returned its new object to the program. So this only sends a
// reminder to this rank, which the next poll handles.
void RpcEngine::note_next_epoch() {
    std::unique_lock lock(lock_);
    if (early_.empty()) return;
    lock.unlock();
    Writer nothing;
    const utils::Override as_handler(this_thread.in_handler, true);  // so that the send does not wait for room
    send(own_rank_, nothing, {.type = RpcHeader::Type::reminder});
}

// Replies count as relayed messages. So do the calls of a resumed coroutine, if it may be a procedure's.
void RpcEngine::send(int rank, Writer& payload, const RpcHeader& header) {
    payload.write(header);
    const bool is_reply = header.type == RpcHeader::Type::result || header.type == RpcHeader::Type::error;
    const bool is_relayed =
        !this_thread.in_handler && (is_reply || (this_thread.trampoline != nullptr && suspended_ != 0));
    const utils::Override relay(this_thread.relay, is_relayed ? &flow_control() : this_thread.relay);
    (is_reply ? replies_ : calls_).outbox.send(rank, payload.bytes());
}

void RpcEngine::call(int rank, Writer& arguments, PendingCalls::Call call) {
    const std::shared_ptr<TeamEpoch>& team_epoch = call.handler->team_epoch;
    const int in_world = team_epoch->group.in_world(rank);
    RpcHeader header{.type = RpcHeader::Type::call,
                     .epoch = team_epoch->epoch,
                     .depth = next_depth(),
                     .procedure = call.handler->id};
    tasks_.adopt(*call.future, detail::FutureState::Kind::answer);
    header.slot = pending_calls_.add(std::move(call));
    try {
        send(in_world, arguments, header);
    } catch (const std::bad_alloc&) {
        if (const std::optional<PendingCalls::Call> unsent = pending_calls_.take(header.slot))
            pending_calls_.complete(*unsent);
        throw;
    }
}

void RpcEngine::send_reply(int caller, std::uint64_t slot, Writer& result, const std::exception_ptr& error) noexcept {
    if (tasks_.is_shut_down()) return;
    try {
        if (!error) return send(caller, result, {.type = RpcHeader::Type::result, .slot = slot});
        const std::string message = message_of(error);
        Writer text;
        text.write_bytes(std::as_bytes(std::span(message)));
        send(caller, text, {.type = RpcHeader::Type::error, .slot = slot});
    } catch (...) {
        tasks_.engine().fail_job("answering a remote call", std::current_exception());
    }
}

void RpcEngine::note_end(RpcHandler& handler) noexcept {
    if (IncomingCall* next = handler.next_queued()) tasks_.submit_call(*next, next->header().depth);
    count_queued(-1);
}

// An error here would leave a caller without its reply, so it fails the job.
void RpcEngine::handle(int from, Message& message) try {
    if (message.size() < sizeof(RpcHeader)) throw Error("a remote call is cut short");
    utils::Bytes end = std::span(message).last(sizeof(RpcHeader));
    const auto header = utils::take<RpcHeader>(end);
    message.resize(message.size() - sizeof(RpcHeader));
    if (header.type == RpcHeader::Type::call) {
        on_call(from, header, message);
    } else if (header.type == RpcHeader::Type::reminder) {
        admit_early_ones();
    } else {
        on_reply(from, header, message);
    }
} catch (...) {
    tasks_.engine().fail_job("taking in a remote call", std::current_exception());
}

void RpcEngine::on_call(int from, const RpcHeader& header, Message& arguments) {
    std::unique_lock lock(lock_);
    const auto found = handlers_.find(header.procedure);
    if (found == handlers_.end()) {
        lock.unlock();
        Writer nothing;
        return send_reply(from, header.slot, nothing, std::make_exception_ptr(Error(procedure_is_gone)));
    }
    IncomingCall& incoming = IncomingCall::make(*this, found->second, from, header, std::move(arguments));
    if (is_early(incoming)) return early_.push_back(&incoming);
    const bool has_early = !early_.empty();
    lock.unlock();
    if (has_early) admit_early_ones();  // they arrived first, so they start first
    admit(incoming);
}

void RpcEngine::admit_early_ones() {
    std::unique_lock lock(lock_);
    const auto due = std::stable_partition(early_.begin(), early_.end(),
                                           [](const IncomingCall* incoming) { return is_early(*incoming); });
    const std::vector<IncomingCall*> due_calls(due, early_.end());
    early_.erase(due, early_.end());
    lock.unlock();
    for (IncomingCall* incoming : due_calls) admit(*incoming);
}

void RpcEngine::admit(IncomingCall& incoming) {
    count_queued(1);
    if (incoming.handler().try_start(incoming)) tasks_.submit_call(incoming, incoming.header().depth);
}

void RpcEngine::on_reply(int from, const RpcHeader& header, utils::Bytes reply) {
    const std::optional<PendingCalls::Call> call = pending_calls_.take(header.slot);
    if (!call) return;
    if (header.type == RpcHeader::Type::error) {
        const std::string message(reinterpret_cast<const char*>(reply.data()), reply.size());
        call->future->fail(
            std::make_exception_ptr(RemoteError(call->handler->team_epoch->group.from_world(from), message)));
    } else {
        try {
            call->read(*call->future, Reader(reply));
        } catch (...) {
            call->future->fail(std::current_exception());
        }
    }
    pending_calls_.complete(*call);
}

}  // namespace tenon::base
