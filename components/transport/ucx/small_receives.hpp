#pragma once

#include "components/common/network/rail.hpp"

#include <ucp/api/ucp.h>

#include <array>
#include <deque>
#include <span>
#include <vector>

namespace tenon::ucx {

/// A few pre-posted tagged receives that match any small packet. Small packets are tagged because UCX hands a short
/// tagged message to its transport in one piece, but an active message in several, which over TCP takes a slower system
/// call.
class SmallReceives {
public:
    using Rail = network::Rail;

    static constexpr std::size_t largest = 1024;

    explicit SmallReceives(std::deque<Rail::RecvCompletion>& arrivals) : arrivals_(arrivals) {}

    void open() {
        for (Slot& slot : slots_) {
            slot.owner = this;
            unposted_.push_back(&slot);
        }
    }

    [[nodiscard]] bool runs_low() const { return unposted_.size() > slots_.size() / 2; }

    /// Posts all free receives. Those that match an unexpected message complete during this call.
    ucs_status_t post(ucp_worker_h worker) {
        while (!unposted_.empty()) {
            Slot& slot = *unposted_.back();
            unposted_.pop_back();
            ucp_request_param_t request{};
            request.op_attr_mask =
                UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
            request.cb.recv = end;
            request.user_data = &slot;
            slot.is_posted = true;
            slot.request = ::ucp_tag_recv_nbx(worker, slot.bytes.data(), slot.bytes.size(), 0, 0, &request);
            if (UCS_PTR_IS_ERR(slot.request)) [[unlikely]] {
                slot.is_posted = false;
                return UCS_PTR_STATUS(slot.request);
            }
        }
        return UCS_OK;
    }

    void release(Rail::OpContext& op) { unposted_.push_back(&static_cast<Slot&>(op)); }

    /// Call it before the worker is destroyed.
    void cancel(ucp_worker_h worker) noexcept {
        for (const Slot& slot : slots_) {
            if (slot.is_posted) ::ucp_request_cancel(worker, slot.request);
        }
    }

private:
    struct Slot : Rail::OpContext {
        SmallReceives* owner = nullptr;
        void* request = nullptr;
        bool is_posted = false;
        std::array<std::byte, largest> bytes{};
    };

    // The completion callback. Errors are ignored: a packet that is too long cannot be from this job, and a lost peer
    // is reported by its endpoint's error handler.
    static void end(void* request, ucs_status_t status, const ucp_tag_recv_info_t* info, void* erased) noexcept {
        Slot& slot = *static_cast<Slot*>(erased);
        slot.is_posted = false;
        if (status == UCS_OK) [[likely]] {
            slot.owner->arrivals_.push_back({std::span(slot.bytes).first(info->length), &slot});
        } else {
            slot.owner->release(slot);
        }
        ::ucp_request_free(request);
    }

    std::deque<Rail::RecvCompletion>& arrivals_;
    std::array<Slot, 8> slots_;
    std::vector<Slot*> unposted_;
};

}  // namespace tenon::ucx
