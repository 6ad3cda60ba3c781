#pragma once

#include "base/p2p/completion.hpp"
#include "base/p2p/endpoint_table.hpp"

#include <cstdint>
#include <optional>
#include <span>

namespace tenon::base {

/// The head or the rest of a pushed rendezvous, on either side: one call of the transport's `send_data` or
/// `receive_data`. The methods throw Error if that fails.
class PushedPart {
public:
    static std::uint64_t id_of_head(std::uint64_t rendezvous) { return 2 * rendezvous; }
    static std::uint64_t id_of_rest(std::uint64_t rendezvous) { return 2 * rendezvous + 1; }

    void send(Engine& engine, Endpoint& peer, const tenon_message* announcement, std::uint64_t id, utils::Bytes data) {
        note(peer, completion_.emplace(engine).test([&](tenon_completion* done) {
            return peer.transport.send_data(peer.endpoint, announcement, id, data, done);
        }));
    }

    void receive(Engine& engine, Endpoint& peer, std::uint64_t id, std::span<std::byte> target) {
        note(peer, completion_.emplace(engine).test([&](tenon_completion* done) {
            return peer.transport.receive_data(peer.endpoint, id, target.data(), target.size(), done);
        }));
    }

    /// Returns true unless the transport is still at work on it.
    bool test(const Endpoint& peer) {
        if (completion_) note(peer, completion_->test([](tenon_completion* /*done*/) { return TENON_ERROR; }));
        return !completion_;
    }

    /// Once it returns, the transport does not touch the buffer.
    void cancel(Endpoint& peer) noexcept {
        if (completion_)
            completion_->cancel([&](tenon_completion* done) { peer.transport.cancel_data(peer.endpoint, done); });
        completion_.reset();
    }

private:
    void note(const Endpoint& peer, tenon_status status) {
        if (status == TENON_PENDING) return;
        completion_.reset();
        peer.transport.component().expect_ok(status, "a transfer of data");
    }

    std::optional<Completion> completion_;
};

}  // namespace tenon::base
