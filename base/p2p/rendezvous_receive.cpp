// The receiver's side of the rendezvous.
#include "base/p2p/rendezvous.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <mutex>

namespace tenon::base {

std::shared_ptr<RndvReceive> Rendezvous::accept(int source, utils::Bytes rts, std::span<std::byte> target,
                                                std::shared_ptr<void> owner, RndvReceive::OnComplete on_complete) {
    auto receive = std::make_shared<RndvReceive>(am_dispatcher_.endpoints()[source], Rts::in(rts), target);
    const ReceiveId id{source, receive->rts_.id};
    receive->key_.assign(rts.begin() + sizeof(Rts), rts.end());
    receive->owner_ = std::move(owner);
    if (receive->rts_.is_pushed != 0) accept_head(receive->peer_, receive->rts_);

    const std::scoped_lock receive_lock(receive->lock_);
    std::unique_lock lock(lock_);
    if (!receives_.emplace(id, receive).second) throw Error(fmt::format("rank {} sent the same RTS twice", source));
    const auto head = early_heads_.extract(id);
    lock.unlock();
    if (head) take_head(*receive, head.mapped());
    active_receives_.add(receive);
    try {
        if (receive->rts_.is_pushed != 0) begin_pushed_receive(*receive);
    } catch (...) {
        stop(*receive, false);
        throw;
    }
    receive->on_complete_ = std::move(on_complete);
    return receive;
}

bool Rendezvous::advance(const std::shared_ptr<RndvReceive>& handle) {
    using Stage = RndvReceive::Stage;
    RndvReceive& receive = *handle;
    const std::unique_lock lock(receive.lock_, std::try_to_lock);
    if (!lock) return false;
    const Stage before = receive.stage_;
    if (receive.stage_ == Stage::to_read) begin_read(receive);
    if (receive.stage_ == Stage::getting) test_get(receive);
    if (receive.stage_ == Stage::to_send_cts && try_reply(receive, PacketKind::rndv_cts))
        receive.stage_ = receive.rts_.is_pushed != 0 ? Stage::pushed : Stage::streaming;
    if (receive.stage_ == Stage::pushed && receive.head_.test(receive.peer_) && receive.rest_.test(receive.peer_))
        receive.stage_ = Stage::done;
    if (receive.stage_ == Stage::to_send_fin && (!receive.owes_fin_ || try_reply(receive, PacketKind::rndv_fin)))
        receive.stage_ = Stage::done;
    if (receive.stage_ == before) return false;
    if (receive.stage_ == Stage::streaming || receive.stage_ == Stage::done) active_receives_.remove(handle);
    complete_if_done(receive);
    return true;
}

void Rendezvous::discard(int source, utils::Bytes rts, bool releases_sender) {
    const Rts fixed = Rts::in(rts);
    if (fixed.is_pushed != 0) {
        discard_pushed(am_dispatcher_.endpoints()[source], fixed);
    } else if (fixed.head != 0) {
        const std::scoped_lock lock(lock_);
        if (early_heads_.erase({source, fixed.id}) == 0) early_heads_.try_emplace({source, fixed.id});
    }
    if (releases_sender && fixed.head < fixed.size) am_dispatcher_.send(source, {PacketKind::rndv_fin, 0, fixed.id});
}

void Rendezvous::abandon(const std::shared_ptr<RndvReceive>& handle, bool releases_sender) {
    const std::scoped_lock lock(handle->lock_);
    stop(*handle, releases_sender);
}

// A sender that has had its CTS completes by itself, and its data is dropped. Any other gets its FIN only when the gets
// have ended, because it may then free its buffer. A pushed receive is left to `advance`, which ends it at once.
void Rendezvous::stop(RndvReceive& receive, bool releases_sender) {
    using Stage = RndvReceive::Stage;
    if (receive.is_complete()) return;
    receive.is_abandoned_ = true;
    receive.owes_fin_ = releases_sender;
    receive.head_.cancel(receive.peer_);
    receive.rest_.cancel(receive.peer_);
    if (receive.stage_ == Stage::to_read || receive.stage_ == Stage::to_send_cts) receive.stage_ = Stage::to_send_fin;
    if (receive.stage_ == Stage::getting) receive.get_->stop();
    if (receive.stage_ == Stage::streaming) receive.stage_ = Stage::done;
    complete_if_done(receive);
}

void Rendezvous::fail(const std::exception_ptr& error) noexcept {
    std::unique_lock lock(lock_);
    const auto receives = receives_;
    lock.unlock();
    for (const auto& [id, receive] : receives) {
        std::unique_lock receive_lock(receive->lock_);
        const RndvReceive::OnComplete on_complete = std::exchange(receive->on_complete_, nullptr);
        receive_lock.unlock();
        if (!on_complete) continue;
        abandon(receive, false);
        on_complete(error);
    }
}

bool Rendezvous::is_receiving() {
    const std::scoped_lock lock(lock_);
    return !receives_.empty();
}

void Rendezvous::on_head(const Packet& packet) {
    const ReceiveId id{packet.source, packet.wire_tag.id};
    std::unique_lock lock(lock_);
    const auto found = receives_.find(id);
    if (found == receives_.end()) {
        if (early_heads_.erase(id) == 0) early_heads_.try_emplace(id, packet.payload.begin(), packet.payload.end());
        return;
    }
    const std::shared_ptr<RndvReceive> receive = found->second;
    lock.unlock();
    const std::scoped_lock receive_lock(receive->lock_);
    take_head(*receive, packet.payload);
    complete_if_done(*receive);
}

// If the receive is unknown, it has been abandoned.
void Rendezvous::on_data(const Packet& packet) {
    std::unique_lock lock(lock_);
    const auto found = receives_.find({packet.source, packet.wire_tag.id});
    if (found == receives_.end()) return;
    const std::shared_ptr<RndvReceive> receive = found->second;
    lock.unlock();
    const std::scoped_lock receive_lock(receive->lock_);
    if (receive->is_abandoned_) return;
    const std::span<std::byte> rest = receive->target_.subspan(receive->received_);
    if (receive->stage_ != RndvReceive::Stage::streaming || packet.payload.size() > rest.size())
        throw Error(fmt::format("rank {} sent a fragment that fits no message", packet.source));
    utils::copy_bytes(rest.data(), packet.payload);
    receive->received_ += packet.payload.size();
    if (packet.payload.size() == rest.size()) receive->stage_ = RndvReceive::Stage::done;
    complete_if_done(*receive);
}

void Rendezvous::take_head(RndvReceive& receive, utils::Bytes head) {
    if (!std::exchange(receive.awaits_head_, false) || head.size() != receive.rts_.head) {
        note_error(receive, std::make_exception_ptr(Error(
                                fmt::format("rank {} sent a fragment that fits no message", receive.peer_.rank))));
    } else if (!receive.is_abandoned_) {
        utils::copy_bytes(receive.target_.data(), head);
    }
}

void Rendezvous::begin_read(RndvReceive& receive) {
    Endpoint& peer = receive.peer_;
    const Rts& rts = receive.rts_;
    const std::span<std::byte> rest = receive.target_.subspan(rts.head);
    receive.stage_ = RndvReceive::Stage::to_send_cts;
    try {
        std::unique_ptr<framework::Transport::Remote> attached;
        const framework::Transport::Remote* remote = nullptr;
        if (rts.is_in_heap != 0) {
            const std::size_t heap_size = heaps_.heap_shared_through(peer.transport).size();
            if (rts.offset > heap_size || rts.size > heap_size - rts.offset)
                throw Error(fmt::format("rank {} offered memory outside its heap", peer.rank));
            if (const std::byte* heap = heaps_.mapped(peer.rank)) {
                utils::copy_bytes(rest.data(), {heap + rts.offset + rts.head, rest.size()});
                receive.stage_ = RndvReceive::Stage::to_send_fin;
                return;
            }
            remote = heaps_.whole_heap(peer.rank);
        } else if (!receive.key_.empty()) {
            attached = peer.transport.attach(peer.endpoint, receive.key_);
            remote = attached.get();
        } else if (peer.rank == rank_ && copy_from_self(receive)) {
            receive.stage_ = RndvReceive::Stage::to_send_fin;
        }
        if (remote == nullptr) return;
        receive.get_.emplace(RndvGet::Source{peer.transport, *remote, rts.offset + rts.head}, std::move(attached),
                             rest);
        receive.stage_ = RndvReceive::Stage::getting;
    } catch (const Error&) {
        note_error(receive, std::current_exception());
    }
}

bool Rendezvous::copy_from_self(RndvReceive& receive) {
    const std::shared_ptr<RndvSend> send = find_send(rank_, receive.rts_.id);
    const std::scoped_lock lock(receive.peer_.send_lock);
    if (!send || send->is_complete() || send->data_.size() != receive.target_.size()) return false;
    utils::copy_bytes(receive.target_.data(), send->data_);
    send->is_spoiled_ = false;
    return true;
}

// Gets queue up only on a network, so those within a node need no window.
void Rendezvous::test_get(RndvReceive& receive) {
    Peer& state = state_of(receive.peer_);
    std::unique_lock lock(state.window_lock, std::defer_lock);
    if (receive.peer_.crosses_nodes()) lock.lock();
    const tenon_status status = receive.get_->test(engine_, lock ? &state.window : nullptr);
    if (status == TENON_PENDING) return;
    if (receive.get_->error()) note_error(receive, receive.get_->error());
    receive.get_.reset();
    receive.stage_ =
        status == TENON_OK || receive.is_abandoned_ ? RndvReceive::Stage::to_send_fin : RndvReceive::Stage::to_send_cts;
}

bool Rendezvous::try_reply(RndvReceive& receive, PacketKind kind) {
    const std::uint64_t accepted = state_of(receive.peer_).heads_accepted.load(std::memory_order_relaxed);
    const std::scoped_lock lock(receive.peer_.send_lock);
    return am_dispatcher_.try_send(receive.peer_, {kind, 0, receive.rts_.id},
                                   receive.rts_.is_pushed != 0 ? utils::bytes_of(accepted) : utils::Bytes());
}

void Rendezvous::note_error(RndvReceive& receive, const std::exception_ptr& error) {
    if (receive.error_) return;
    receive.error_ = error;
    receive.has_error_.store(true, std::memory_order_release);
}

void Rendezvous::complete_if_done(RndvReceive& receive) {
    if (receive.stage_ != RndvReceive::Stage::done || receive.is_complete()) return;
    if (receive.awaits_head_ && !receive.is_abandoned_) return;
    {
        const std::scoped_lock lock(lock_);
        const ReceiveId id{receive.peer_.rank, receive.rts_.id};
        receives_.erase(id);  // the caller holds another reference
        if (receive.awaits_head_) early_heads_.try_emplace(id);
    }
    receive.owner_.reset();
    receive.is_complete_.store(true, std::memory_order_release);
    if (receive.on_complete_) std::exchange(receive.on_complete_, nullptr)(receive.error_);
    engine_.wake();
}

}  // namespace tenon::base
