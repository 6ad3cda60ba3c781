#pragma once

#include "base/coll/team_channel.hpp"
#include "base/coll/unfinished_call.hpp"

#include <exception>
#include <optional>

namespace tenon::base {

/// A part of a team that gets packets from the switchboard, and polls while it is busy. Any thread may call these.
class ProgressClient {
public:
    [[nodiscard]] virtual TeamChannel& post() = 0;
    [[nodiscard]] virtual bool is_busy() const = 0;
    [[nodiscard]] virtual bool has_futures() const = 0;

    /// Whether the end of one of its calls may lead the program to make another.
    [[nodiscard]] virtual bool may_resume_program() { return has_futures(); }

    /// Returns false if nothing has moved, or another thread is at it.
    virtual bool advance(bool may_run_program_code) = 0;

    /// Now and then, while it is busy.
    virtual void review() = 0;
    virtual std::optional<UnfinishedCall> unfinished() = 0;

    /// A hash of its calls so far, which ranks that agree have alike once all have finished. 0 if there are none.
    [[nodiscard]] virtual std::uint64_t digest() const noexcept { return 0; }

    /// The program makes no more calls.
    virtual void begin_shutdown() {}

    /// Ends all calls, present and future, with that error.
    virtual void fail(const std::exception_ptr& error) noexcept = 0;

protected:
    ~ProgressClient() = default;
};

}  // namespace tenon::base
