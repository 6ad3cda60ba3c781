// The methods of Team that send, receive and probe. A blocking one rethrows a handler's exception before it begins, so
// that no message is lost by that.
#include <tenon/team.hpp>

#include "base/api/team_hold.hpp"
#include "base/coll/arguments.hpp"
#include "base/fibers/wait_table.hpp"
#include "base/p2p/two_sided.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <type_traits>

namespace tenon {
namespace {

using base::Activity;
using base::TagRequest;

[[noreturn, gnu::cold]] void throw_bad_address(const base::TeamState& team, int rank, int tag, bool is_send) {
    if (is_send && (rank == any_rank || tag == any_tag))
        throw UsageError("a send needs a rank and a tag: any_rank and any_tag are for a receive or a probe");
    if (rank != any_rank) base::check_rank(rank, team.size());
    throw UsageError(fmt::format("a tag cannot be negative, and this one is {}", tag));
}

base::Envelope checked_envelope(const base::TeamState& team, int rank, int tag, bool is_send) {
    const bool has_rank = rank >= 0 && rank < team.size();
    const bool is_valid =
        is_send ? has_rank && tag >= 0 : (has_rank || rank == any_rank) && (tag >= 0 || tag == any_tag);
    if (!is_valid) [[unlikely]]
        throw_bad_address(team, rank, tag, is_send);
    return {team.id(), has_rank ? team.group().in_world(rank) : any_rank, tag};
}

TagRequest::Arguments checked_arguments(const base::TeamState& team, const detail::MessageBuffer& message,
                                        bool is_send) {
    return {checked_envelope(team, message.rank, message.tag, is_send),
            team.group(),
            message.element,
            {const_cast<std::byte*>(message.bytes.data()), message.bytes.size()}};
}

void begin_blocking(base::Engine& engine, const char* call) {
    engine.require_may_block(call);
    engine.rethrow_deferred();
}

/// A request on the stack of the thread or task that waits for it.
class BlockingRequest final : public TagRequest {
public:
    using TagRequest::TagRequest;

    void complete(const std::exception_ptr& error) noexcept override {
        if (error) [[unlikely]]
            error_ = error;
        const void* const key = key_;  // the waiter may destroy the request once it is complete
        is_complete_.store(true, std::memory_order_release);
        if (key != nullptr) [[unlikely]]
            base::wake_waits_for(key);
    }

    [[nodiscard]] bool is_blocking() const noexcept override { return true; }

    /// Call it once the request has been started. Even if it throws, the request is complete.
    void wait(base::TeamState& team, Activity activity) {
        try {
            team.engine().wait({.activity = activity, .envelope = &arguments.envelope, .key = key_},
                               [this] { return is_complete(); });
        } catch (...) {
            give_up(team);
            throw;
        }
    }

    /// Called in a catch block. Only a failure of the transports or of the job gets here. A rendezvous cannot be taken
    /// back, so all requests end.
    void give_up(base::TeamState& team) noexcept {
        if (is_complete()) return;
        if (!team.engine().is_closed()) team.engine().raise(base::NodeControlBlock::Cause::transport);
        team.engine().halt_transports();
        team.two_sided().fail(std::current_exception());
        while (!is_complete()) std::this_thread::yield();
    }

    void rethrow_error() const {
        if (error_) [[unlikely]]
            std::rethrow_exception(error_);
    }

private:
    [[nodiscard]] bool is_complete() const { return is_complete_.load(std::memory_order_acquire); }

    const void* const key_ = base::this_thread.fiber == nullptr ? nullptr : this;
    std::exception_ptr error_;
    std::atomic<bool> is_complete_ = false;
};

/// A request that is the state of its own future. `Result` is void for a send, and Status for a receive.
template <class Result>
class FutureRequest final : public detail::ResultState<Result>, public TagRequest {
public:
    FutureRequest(const base::TeamState& team, const Arguments& its_arguments)
        : TagRequest(its_arguments), two_sided_(team.two_sided()), group_owner_(team.team_epoch()) {}

    void complete(const std::exception_ptr& error) noexcept override {
        if (error) {
            this->fail(error);
        } else if constexpr (!std::is_void_v<Result>) {
            this->store(status);
        }
        this->finish();
        two_sided_.note_future_ended();
        this->release();
    }

    [[nodiscard]] bool is_awaited() const noexcept override { return this->has_waiting_coroutine(); }

private:
    base::TwoSided& two_sided_;
    std::shared_ptr<base::TeamEpoch> group_owner_;
};

/// `start` takes the request. An exception of its own goes into the future.
template <class Result, class Start>
Future<Result> start_request(const base::TeamHold& hold, const TagRequest::Arguments& arguments, Start start) {
    auto* const request = new FutureRequest<Result>(hold.team(), arguments);
    Future<Result> future{detail::StatePointer<Result>(request)};
    hold.job().tasks().adopt(*request, detail::FutureState::Kind::message);
    hold.team().two_sided().note_future_begun();
    try {
        start(*request);
    } catch (...) {
        request->complete(std::current_exception());
    }
    return future;
}

[[gnu::noinline]] void send_and_wait(base::TeamState& team, const TagRequest::Arguments& arguments) {
    BlockingRequest request(arguments);
    team.two_sided().sender().start(request);
    request.wait(team, Activity::send);
    request.rethrow_error();
}

std::optional<Status> find_message(const base::TeamState& team, const base::Envelope& envelope) {
    const std::optional<base::TagReceiver::Message> found = team.two_sided().receiver().probe(envelope);
    if (!found) return std::nullopt;
    return Status{team.group().from_world(found->envelope.rank), found->envelope.tag,
                  found->bytes / found->element.size};
}

bool overlap(std::span<const std::byte> first, std::span<const std::byte> second) {
    constexpr std::less<> is_before;
    return !first.empty() && !second.empty() && is_before(first.data(), second.data() + second.size()) &&
           is_before(second.data(), first.data() + first.size());
}

}  // namespace

[[gnu::flatten]] void Team::send_buffer(const detail::MessageBuffer& message) const {
    base::TeamState& team = state();
    begin_blocking(team.engine(), "send");
    const TagRequest::Arguments arguments = checked_arguments(team, message, true);
    if (!team.two_sided().sender().try_send(arguments)) [[unlikely]]
        send_and_wait(team, arguments);
}

[[gnu::flatten]] Status Team::receive_buffer(const detail::MessageBuffer& message) const {
    base::TeamState& team = state();
    begin_blocking(team.engine(), "receive");
    BlockingRequest request(checked_arguments(team, message, false));
    team.two_sided().receiver().start(request);
    request.wait(team, Activity::receive);
    request.rethrow_error();
    return request.status;
}

Future<void> Team::start_send(const detail::MessageBuffer& message) const {
    base::TeamState& team = state();
    team.engine().require_open("send_async");
    base::TagSender& sender = team.two_sided().sender();
    return start_request<void>(*hold(), checked_arguments(team, message, true), [&](TagRequest& request) {
        sender.try_send(request.arguments) ? request.complete(nullptr) : sender.start(request);
    });
}

Future<Status> Team::start_receive(const detail::MessageBuffer& message) const {
    base::TeamState& team = state();
    team.engine().require_open("receive_async");
    return start_request<Status>(*hold(), checked_arguments(team, message, false),
                                 [&](TagRequest& request) { team.two_sided().receiver().start(request); });
}

Status Team::exchange_buffers(const detail::MessageBuffer& sent, const detail::MessageBuffer& received) const {
    base::TeamState& team = state();
    begin_blocking(team.engine(), "send_receive");
    const TagRequest::Arguments send = checked_arguments(team, sent, true);
    BlockingRequest receive(checked_arguments(team, received, false));
    if (overlap(sent.bytes, received.bytes)) throw UsageError("the two buffers of send_receive overlap");
    team.two_sided().receiver().start(receive);
    try {
        if (!team.two_sided().sender().try_send(send)) send_and_wait(team, send);
    } catch (...) {
        receive.give_up(team);
        throw;
    }
    receive.wait(team, Activity::receive);
    receive.rethrow_error();
    return receive.status;
}

Status Team::probe(int rank, int tag) const {
    const base::TeamState& team = state();
    begin_blocking(team.engine(), "probe");
    const base::Envelope envelope = checked_envelope(team, rank, tag, false);
    std::optional<Status> found;
    team.engine().wait({.activity = Activity::probe, .envelope = &envelope}, [&] {
        found = find_message(team, envelope);
        if (!found) team.two_sided().receiver().check_source_of_probe(envelope.rank);
        return found.has_value();
    });
    return found.value();
}

// A loop of these calls is a wait, so it polls as Runtime::poll does.
std::optional<Status> Team::try_probe(int rank, int tag) const {
    const base::TeamState& team = state();
    team.engine().require_open("try_probe");
    const base::Envelope envelope = checked_envelope(team, rank, tag, false);
    if (const std::optional<Status> found = find_message(team, envelope)) return found;
    team.engine().poll();
    team.engine().rethrow_deferred();
    return find_message(team, envelope);
}

}  // namespace tenon
