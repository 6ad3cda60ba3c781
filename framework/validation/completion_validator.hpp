#pragma once

#include "framework/component.hpp"
#include "framework/validation/quarantine.hpp"

#include <tenon/mca/transport.h>

#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace tenon::framework {

/// Gives a transport a stand-in for each completion, and checks that it is called exactly when the contract says.
class CompletionValidator {
public:
    explicit CompletionValidator(const Component& transport) : transport_(transport) {}

    /// `start` takes the stand-in, and calls `entry` with it.
    template <class Start>
    tenon_status follow(const char* entry, tenon_completion* completion, const Start& start) {
        StandIn& stand_in = begin(entry, completion);
        return note_return(stand_in, start(&stand_in));
    }

    /// `cancel` takes the stand-in, and is called unless that has ended.
    template <class Cancel>
    void cancel(tenon_completion* completion, const Cancel& cancel) {
        if (StandIn* const stand_in = find(completion)) {
            cancel(stand_in);
            note_cancelled(*stand_in);
        }
    }

    /// `halt` has returned.
    void note_halt();

private:
    enum class State : std::uint8_t { pending, done, not_pending, cancelled };

    struct StandIn : tenon_completion {
        CompletionValidator* validator = nullptr;
        tenon_completion* real = nullptr;
        const char* entry = "";
        State state = State::pending;
    };

    static void on_done(tenon_completion* stand_in, tenon_status status);
    StandIn& begin(const char* entry, tenon_completion* completion);
    tenon_status note_return(StandIn& stand_in, tenon_status status);
    StandIn* find(const tenon_completion* completion);
    void note_cancelled(StandIn& stand_in);

    // The caller of these holds the lock.
    void end(StandIn& stand_in, State state);
    [[noreturn]] void halt_for(const StandIn& stand_in, const std::string& when) const;

    const Component& transport_;
    // Guards the stand-ins and the members below. The host's `done` runs under it, and the transport never does.
    std::mutex mutex_;
    Quarantine<StandIn> stand_ins_;
    std::unordered_map<const tenon_completion*, StandIn*> pending_;
    bool is_halted_ = false;
};

}  // namespace tenon::framework
