#pragma once

#include <tenon/codec.hpp>
#include <tenon/detail/procedure_body.hpp>
#include <tenon/export.hpp>
#include <tenon/future.hpp>

#include <memory>
#include <type_traits>
#include <utility>

namespace tenon {
namespace base {
class ProcedureOwner;
}

class Team;

struct ProcedureOptions {
    /// A rank begins a call only when the one before it has ended, in the order of their arrival, so the function needs
    /// no lock. The function must then not wait for a call of the same procedure, which could deadlock.
    bool one_at_a_time = false;
};

namespace detail {

/// The untyped half of a Procedure.
class TENON_API ProcedureHandle {
public:
    ProcedureHandle() = default;
    explicit ProcedureHandle(std::shared_ptr<base::ProcedureOwner> owner) noexcept : owner_(std::move(owner)) {}

    /// Takes over the producer's reference to `answer`, even if it throws.
    void call(int rank, Writer& arguments, FutureState& answer, AnswerReader read) const;
    void drain() const;

private:
    std::shared_ptr<base::ProcedureOwner> owner_;
};

}  // namespace detail

template <class Signature>
class Procedure;

/// A remote procedure (RPC): a function that a team's ranks call on each other. Team::procedure makes one. codec.hpp
/// says which types can be sent.
///
/// A rank receives calls while any of its threads waits or polls, and runs each as a task, so several may run at once.
/// The function may make further calls. If it is a coroutine that returns a Future, the call ends when that is ready.
///
/// This is a handle: copies stand for the same procedure. The destructor of the last copy waits until the function has
/// returned in this rank's other tasks. It waits for nothing else, not even for a coroutine that is past its first
/// `co_await`. Calls that have not begun here then fail with a RemoteError, so `drain` first, or pass a barrier once
/// all ranks have their answers.
template <class Result, class... Arguments>
class Procedure<Result(Arguments...)> {
    static_assert(!detail::is_future<Result>, "name the result itself, also when the function is a coroutine");
    static_assert(((!std::is_lvalue_reference_v<Arguments> || std::is_const_v<std::remove_reference_t<Arguments>>) &&
                   ...),
                  "the function gets copies, so it cannot change the caller's arguments");

public:
    /// Empty, until another is assigned to it.
    Procedure() = default;

    /// Sends the arguments as a mailbox sends a message, also from a handler. If the function throws, the future throws
    /// a RemoteError. The call continues if the future is dropped.
    Future<Result> call(int rank, const std::remove_cvref_t<Arguments>&... arguments) const {
        Writer request;
        request.write(arguments...);
        auto* answer = new detail::ResultState<Result>;
        Future<Result> future{detail::StatePointer<Result>(answer)};
        handle_.call(rank, request, *answer, detail::read_answer<Result>);
        return future;
    }

    /// Collective. Returns when every call made before it, on any rank, has been answered, along with any calls of this
    /// procedure that those calls have made.
    void drain() const { handle_.drain(); }

private:
    friend class Team;

    template <class Function>
    using Body = detail::ProcedureBodyOf<Function, Result, Arguments...>;
    using Plain = Result(std::remove_cvref_t<Arguments>...);

    explicit Procedure(detail::ProcedureHandle handle) noexcept : handle_(std::move(handle)) {}

    detail::ProcedureHandle handle_;
};

}  // namespace tenon
