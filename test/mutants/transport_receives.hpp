// How the mutant transport matches the data of `send_data` with `receive_data`.
#pragma once

#include "test/mutants/transport_wire.hpp"

#include <map>
#include <vector>

namespace tenon::test {

/// The receives from one peer, and the announced data that has come before its receive.
class Receives {
public:
    tenon_status post(std::uint64_t id, std::byte* target, tenon_completion* completion) {
        Receive& receive = by_id_[key_of(id)];
        if (target != nullptr) std::ranges::copy(receive.early, target);
        receive = {.is_posted = true, .is_whole = receive.is_whole, .target = target, .completion = completion};
        if (!receive.is_whole) return target == nullptr ? TENON_OK : TENON_PENDING;
        if (target != nullptr || !has_bug("dropped_data_leaks")) by_id_.erase(key_of(id));
        return TENON_OK;
    }

    void deliver(const Packet& piece) {
        const std::uint64_t key = key_of(piece.header.tag);
        if (!piece.header.is_announced && !by_id_.contains(key)) return;
        Receive& receive = by_id_[key];
        const std::span data = std::span(piece.payload).first(piece.header.size);
        if (!receive.is_posted) receive.early.insert(receive.early.end(), data.begin(), data.end());
        if (receive.target != nullptr) std::ranges::copy(data, receive.target + piece.header.offset);
        receive.is_whole = piece.is_last();
        if (!receive.is_whole || !receive.is_posted) return;
        if (receive.completion != nullptr) receive.completion->done(receive.completion, TENON_OK);
        if (receive.target != nullptr || !has_bug("dropped_data_leaks")) by_id_.erase(key);
    }

    void cancel(const tenon_completion& completion) {
        for (auto& [id, receive] : by_id_) {
            if (receive.completion != &completion) continue;
            receive.completion = nullptr;
            if (!has_bug("cancelled_receive_is_filled")) receive.target = nullptr;
        }
    }

private:
    struct Receive {
        bool is_posted = false;
        bool is_whole = false;
        std::byte* target = nullptr;  // null if the data is dropped
        tenon_completion* completion = nullptr;
        std::vector<std::byte> early = {};
    };

    static std::uint64_t key_of(std::uint64_t id) { return has_bug("id_has_32_bits") ? id & UINT32_MAX : id; }

    std::map<std::uint64_t, Receive> by_id_;
};

}  // namespace tenon::test
