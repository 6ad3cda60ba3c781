#pragma once

#include "base/progress/engine.hpp"
#include "framework/transport/transport.hpp"

#include <atomic>
#include <memory>

namespace tenon::base {

/// Sees one operation of a transport through: tries again while it has no room, and waits while it is pending.
/// `start` takes a tenon_completion* and returns the entry's status. Returns false if the transport declines.
template <class Start>
bool complete(Engine& engine, const framework::Transport& transport, const char* entry, Start start) {
    struct Completion : tenon_completion {
        Engine* engine = nullptr;
        std::atomic<tenon_status> status = TENON_PENDING;
    };
    auto completion = std::make_unique<Completion>();
    completion->engine = &engine;
    completion->done = [](tenon_completion* erased, tenon_status status) {
        auto* self = static_cast<Completion*>(erased);
        const Engine* owner = self->engine;  // the waiter may free the completion once it sees the status
        self->status.store(status, std::memory_order_release);
        owner->wake();
    };

    tenon_status status = TENON_RETRY;
    engine.wait({Activity::transfer}, [&] {
        status = start(completion.get());
        return status != TENON_RETRY;
    });
    if (status == TENON_PENDING) {
        // If the job fails meanwhile, the transport may still complete it, so it is then left to the transport.
        Completion* const pending = completion.release();
        engine.wait({Activity::transfer}, [&] {
            status = pending->status.load(std::memory_order_acquire);
            return status != TENON_PENDING;
        });
        completion.reset(pending);
    }
    return transport.component().ok_unless(TENON_DECLINED, status, entry);
}

}  // namespace tenon::base
