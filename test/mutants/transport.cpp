// A transport for one node that has every entry. It behaves like a network: a put, get or atomic is a packet, which the
// target serves in `receive`. transport_wire.hpp has the protocol.
#include "test/mutants/transport_memory.hpp"
#include "test/mutants/transport_receives.hpp"
#include "test/mutants/transport_wire.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tenon::test {
namespace {

using Bytes = std::span<const std::byte>;

void complete(tenon_completion* completion) {
    if (completion != nullptr) completion->done(completion, TENON_OK);
}

/// What waits for room in a ring. Its data goes in pieces.
struct Outgoing {
    void keep_copy() { rest = copy = std::vector(rest.begin(), rest.end()); }

    Header header;
    Bytes rest = {};
    tenon_completion* completion = nullptr;  // done when all has been written
    std::vector<std::byte> copy = {};
};

/// What waits for a reply. A flush of all endpoints has several, and completes with the last.
struct Request {
    std::byte* target;
    std::shared_ptr<tenon_completion*> completion;
};

class Transport : public OwnMemory {
public:
    struct Endpoint {
        int rank = 0;
        std::deque<Outgoing> queue;
        std::deque<Request> requests;  // replies come in this order
        Receives receives;
        bool is_written = false;  // since the last flush
        int flushes = 0;          // that wait for their replies
    };

    static int query(mca::Host host) {
        if (host.table()->job != nullptr && host.job().nodes > 1) throw mca::Declined("it serves only one node");
        return 0;
    }

    Transport(mca::Host host, tenon_transport_traits& traits)
        : wire_(host), endpoints_(static_cast<std::size_t>(host.job().ranks)) {
        for (int rank = 0; Endpoint & endpoint : endpoints_) endpoint.rank = rank++;
        traits.flags =
            TENON_TRANSPORT_REACHES_ALL | TENON_TRANSPORT_COHERENT_ATOMICS | TENON_TRANSPORT_FREE_REGISTRATION;
        if (!has_bug("never_wakes")) traits.flags |= TENON_TRANSPORT_CROSSES_NODES;
        traits.largest_message = largest_payload - (has_bug("largest_differs") && host.job().rank == 1 ? 64 : 0);
        traits.largest_announced = 300'000;
    }

    Endpoint& connect(int rank) { return endpoints_.at(static_cast<std::size_t>(rank)); }

    bool send(Endpoint& peer, std::uint64_t tag, Bytes data) {
        std::unique_lock lock(mutex_);
        if (is_halted_ && !has_bug("sends_after_halt")) return false;
        if (has_bug("tag_has_63_bits")) tag &= INT64_MAX;
        if (has_bug("empty_message_is_lost") && data.empty()) return true;
        if (has_bug("largest_is_cut")) data = data.first(std::min(data.size(), largest_payload - 8));
        if (has_bug("shared_staging_buffer")) data = stage_unlocked(data, lock);
        while (has_bug("send_waits_for_room") && !wire_.has_room(peer.rank)) std::this_thread::yield();
        const Header header{Header::message, tag};
        if (wire_.has_room(peer.rank) &&
            (peer.queue.empty() || (has_bug("small_message_overtakes") && data.size() < 64))) {
            wire_.write(peer.rank, header, data);
            return true;
        }
        const bool is_full = peer.queue.size() >= most_queued;
        if (is_full && !has_bug("refused_message_is_sent")) return has_bug("drops_when_full");
        Outgoing& queued = peer.queue.emplace_back(Outgoing{header, data});
        if (!has_bug("queued_message_is_not_copied")) queued.keep_copy();
        return !is_full;
    }

    tenon_status receive(tenon_message& message) {
        const std::scoped_lock lock(mutex_);
        if (is_halted_ && !has_bug("goes_on_after_halt")) return TENON_RETRY;
        bool has_worked = false;
        for (std::size_t turn = 0; turn < endpoints_.size(); ++turn) {
            Endpoint& peer = endpoints_[++polled_ %= endpoints_.size()];
            has_worked |= write_queued(peer);
            const Packet* const packet = wire_.peek(peer.rank);
            if (packet == nullptr) continue;
            if (packet->header.type == Header::message) {
                message = {peer.rank, packet->header.tag, packet->payload.data(), packet->header.size};
                if (has_bug("freed_before_consume")) wire_.release(peer.rank);
                return TENON_OK;
            }
            serve(peer, *packet);
            wire_.release(peer.rank);
            has_worked = true;
        }
        return has_worked ? TENON_PENDING : TENON_RETRY;
    }

    void consume() {
        const std::scoped_lock lock(mutex_);
        if (!has_bug("freed_before_consume")) wire_.release(endpoints_[polled_].rank);
    }

    static tenon_remote attach(Endpoint& peer, Bytes key) {
        auto* const region = new Region{peer, nullptr, key};
        std::memcpy(static_cast<void*>(&region->start), key.data(), sizeof region->start);
        return {region, nullptr};
    }
    static void detach(tenon_remote& remote) { delete &region_of(remote); }

    tenon_status put(const tenon_remote& remote, std::uint64_t offset, Bytes source, tenon_completion& completion) {
        if (has_bug("empty_put_never_completes") && source.empty()) return TENON_PENDING;
        if (has_bug("length_has_24_bits")) source = source.first(source.size() % (1 << 24));
        if (has_bug("put_writes_to_source") && !source.empty())
            *const_cast<volatile std::byte*>(source.data()) = source[0];
        if (has_bug("put_keeps_region") && !source.empty())
            std::ignore = wire_.host().acquire_region(const_cast<std::byte*>(source.data()), source.size());
        const bool is_early = has_bug("put_completes_early");
        const Header header{Header::put, 0, region_of(remote).at(offset), source.size()};
        const tenon_status status = start(region_of(remote).peer, {header, source, is_early ? nullptr : &completion});
        return is_early && status == TENON_PENDING ? TENON_OK : status;
    }

    tenon_status get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                     tenon_completion& completion) {
        if (has_bug("large_get_is_aligned") && target.size() > 4096) offset -= offset % 4;
        return start(region_of(remote).peer, {{Header::get, 0, region_of(remote).at(offset), target.size()}},
                     target.data(), &completion);
    }

    tenon_status atomic(const tenon_remote& remote, std::uint64_t offset, const tenon_atomic& atomic,
                        tenon_completion& completion) {
        const Header header{Header::atomic, 0, region_of(remote).at(offset), 0, atomic};
        if (atomic.previous != nullptr)
            return start(region_of(remote).peer, {header}, reinterpret_cast<std::byte*>(atomic.previous), &completion);
        if (has_bug("done_without_pending")) complete(&completion);
        const tenon_status status = start(region_of(remote).peer, {header});
        return status == TENON_PENDING ? TENON_OK : status;
    }

    tenon_status flush(Endpoint* only, tenon_completion& completion) {
        const std::scoped_lock lock(mutex_);
        if (is_halted_) return TENON_RETRY;
        const auto shared = std::make_shared<tenon_completion*>(&completion);
        for (Endpoint& peer : endpoints_) {
            if (only != nullptr && only != &peer && has_bug("flush_cleans_all_endpoints")) peer.is_written = false;
            if ((only != nullptr && only != &peer) || (!peer.is_written && peer.flushes == 0)) continue;
            peer.is_written = false;
            ++peer.flushes;
            peer.requests.push_back({nullptr, shared});
            has_bug("flush_overtakes_puts") ? peer.queue.push_front({{Header::flush}})
                                            : peer.queue.push_back({{Header::flush}});
            write_queued(peer);
            if (has_bug("flush_of_all_covers_one")) break;
        }
        return shared.use_count() == 1 ? TENON_OK : TENON_PENDING;
    }

    tenon_status prepare_sleep(int& descriptor) {
        const std::scoped_lock lock(mutex_);
        if (is_halted_) return TENON_RETRY;
        if (has_bug("never_wakes")) return TENON_DECLINED;
        descriptor = wire_.arm();
        const auto has_work = [this](const Endpoint& peer) {
            return wire_.peek(peer.rank) != nullptr || (!peer.queue.empty() && wire_.has_room(peer.rank));
        };
        return !has_bug("sleeps_with_work") && std::ranges::any_of(endpoints_, has_work) ? TENON_RETRY : TENON_OK;
    }

    void halt() {
        const std::scoped_lock lock(mutex_);
        is_halted_ = true;
    }

    tenon_status send_data(Endpoint& peer, const tenon_message* announcement, std::uint64_t id, Bytes data,
                           tenon_completion& completion) {
        const std::scoped_lock lock(mutex_);
        if (is_halted_) return TENON_PENDING;
        if (has_bug("send_data_retries") && peer.queue.size() >= most_queued) return TENON_RETRY;
        if (announcement != nullptr) {
            const Bytes text(static_cast<const std::byte*>(announcement->data), announcement->size);
            peer.queue.emplace_back(Outgoing{{Header::message, announcement->tag}, text}).keep_copy();
        }
        peer.queue.push_back(
            {{Header::data, id, nullptr, data.size(), {}, announcement != nullptr}, data, &completion});
        write_queued(peer);
        return TENON_PENDING;
    }

    tenon_status receive_data(Endpoint& peer, std::uint64_t id, std::byte* target, std::size_t /*size*/,
                              tenon_completion* completion) {
        const std::scoped_lock lock(mutex_);
        if (is_halted_) return target == nullptr ? TENON_OK : TENON_PENDING;
        return peer.receives.post(id, target, target == nullptr ? nullptr : completion);
    }

    void cancel_data(Endpoint& peer, tenon_completion& completion) {
        const std::scoped_lock lock(mutex_);
        peer.receives.cancel(completion);
        for (Outgoing& one : peer.queue) {
            if (one.completion != &completion) continue;
            one.completion = nullptr;
            if (!has_bug("cancelled_send_is_not_copied")) one.keep_copy();
        }
    }

private:
    static constexpr std::size_t most_queued = 64;

    struct Region {
        [[nodiscard]] std::byte* at(std::uint64_t offset) {
            if (has_bug("keeps_callers_key")) std::memcpy(static_cast<void*>(&start), key.data(), sizeof start);
            return start + (has_bug("offset_has_32_bits") ? offset & UINT32_MAX : offset);
        }

        Endpoint& peer;
        std::byte* start;
        Bytes key;
    };

    static Region& region_of(const tenon_remote& remote) { return *static_cast<Region*>(remote.handle); }

    Bytes stage_unlocked(Bytes data, std::unique_lock<std::mutex>& lock) {
        lock.unlock();
        std::ranges::copy(data, staging_.begin());
        lock.lock();
        return std::span(staging_).first(data.size());
    }

    /// With a `completion`, the operation waits for a reply, which goes to `target`.
    tenon_status start(Endpoint& peer, Outgoing outgoing, std::byte* target = nullptr,
                       tenon_completion* completion = nullptr) {
        const std::scoped_lock lock(mutex_);
        if (is_halted_ || peer.queue.size() >= most_queued) return TENON_RETRY;
        const Header::Type type = outgoing.header.type;
        peer.is_written |= type == Header::put || (type == Header::atomic && !has_bug("flush_forgets_atomics"));
        if (completion != nullptr) peer.requests.push_back({target, std::make_shared<tenon_completion*>(completion)});
        peer.queue.push_back(std::move(outgoing));
        write_queued(peer);
        return TENON_PENDING;
    }

    bool write_queued(Endpoint& peer) {
        bool has_written = false;
        for (; !peer.queue.empty() && wire_.has_room(peer.rank); has_written = true) {
            Outgoing& next = peer.queue.front();
            const Bytes piece = next.rest.first(std::min(next.rest.size(), largest_payload));
            wire_.write(peer.rank, next.header, piece);
            next.header.offset += piece.size();
            next.rest = next.rest.subspan(piece.size());
            if (!next.rest.empty()) continue;
            complete(next.completion);
            if (has_bug("done_twice_when_full") && peer.queue.size() == most_queued) complete(next.completion);
            peer.queue.pop_front();
        }
        return has_written;
    }

    void serve(Endpoint& peer, const Packet& packet) {
        const Header& header = packet.header;
        const auto reply = [&](Bytes data) -> Outgoing& {
            return peer.queue.emplace_back(Outgoing{{Header::reply, header.type, nullptr, data.size()}, data});
        };
        switch (header.type) {
            case Header::put: {
                const bool is_padded = has_bug("put_is_padded") && header.total > 64;
                std::copy_n(packet.payload.begin(), is_padded ? (header.size + 3) / 4 * 4 : header.size,
                            header.address + header.offset);
                break;
            }
            case Header::get: reply({header.address, header.total}); break;
            case Header::atomic: {
                const std::uint64_t before = apply(header.address, header.operation);
                if (header.operation.previous != nullptr) reply(std::as_bytes(std::span(&before, 1))).keep_copy();
                break;
            }
            case Header::flush: reply({}); break;
            case Header::reply: take_reply(peer, packet); break;
            default: peer.receives.deliver(packet);
        }
        write_queued(peer);
    }

    static void take_reply(Endpoint& peer, const Packet& packet) {
        Request& request = peer.requests.front();
        if (has_bug("get_completes_at_first_piece") && packet.header.tag == Header::get)
            complete(std::exchange(*request.completion, nullptr));
        std::copy_n(packet.payload.begin(), packet.header.size, request.target + packet.header.offset);
        if (!packet.is_last()) return;
        if (packet.header.tag == Header::flush) --peer.flushes;
        if (request.completion.use_count() == 1) complete(*request.completion);
        peer.requests.pop_front();
    }

    std::mutex mutex_;  // guards all below, and is held while `done` runs
    Wire wire_;
    std::vector<Endpoint> endpoints_;
    std::size_t polled_ = 0;  // the peer that `receive` has looked at last
    bool is_halted_ = false;
    std::array<std::byte, largest_payload> staging_{};
};

}  // namespace
}  // namespace tenon::test

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::test::Transport>(
    {.name = "mutant", .version = "1", .description = "A correct transport with bugs that can be switched on"}))
