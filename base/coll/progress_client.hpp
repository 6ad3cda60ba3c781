#pragma once

#include "base/coll/team_channel.hpp"
#include "base/coll/unfinished_call.hpp"

#include <cstdint>
#include <exception>
#include <optional>

namespace tenon::base {

/// A part of a team that gets packets from the TeamDispatcher, and is polled while it is busy: a CollQueue or a Pacer.
/// Any thread may call these functions.
class ProgressClient {
public:
    [[nodiscard]] virtual TeamChannel& channel() = 0;
    [[nodiscard]] virtual bool is_busy() const = 0;

    /// Whether an asynchronous call is unfinished.
    [[nodiscard]] virtual bool has_futures() const = 0;

    /// Whether the end of one of its calls may resume the program, which could then make another call.
    [[nodiscard]] virtual bool may_resume_program() { return has_futures(); }

    /// Returns false if nothing has progressed, or if another thread holds the client's lock.
    virtual bool advance(bool may_run_program_code) = 0;

    /// Called periodically while the client is busy, so that it can ask its peers about calls that take long.
    virtual void review() = 0;

    /// The call that holds this client up, if any, for a stall report.
    virtual std::optional<UnfinishedCall> unfinished() = 0;

    /// A hash of the calls so far, or 0 if there are none. Ranks that have made the same calls end with equal hashes.
    [[nodiscard]] virtual std::uint64_t digest() const noexcept { return 0; }

    /// Called when the program will make no more calls.
    virtual void begin_shutdown() {}

    /// Ends all calls, present and future, with that error.
    virtual void fail(const std::exception_ptr& error) noexcept = 0;

protected:
    ~ProgressClient() = default;
};

}  // namespace tenon::base
