// Converts between the bytes of a remote call (RPC) and its typed function and future.
#pragma once

#include <tenon/codec.hpp>
#include <tenon/future.hpp>

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tenon::detail {

class ProcedureBody {
public:
    virtual ~ProcedureBody() = default;

    /// Runs the function. Returns an empty future if the result is written already. Otherwise `result` must stay valid
    /// until the returned future is ready.
    virtual Future<void> serve(Reader arguments, Writer& result) = 0;
};

template <class Function, class Result, class... Arguments>
class ProcedureBodyOf final : public ProcedureBody {
    using Values = std::tuple<std::remove_cvref_t<Arguments>...>;
    static_assert(std::is_invocable_v<Function&, std::remove_cvref_t<Arguments>...>,
                  "the function does not take the procedure's arguments");
    static constexpr bool is_coroutine = is_future<std::invoke_result_t<Function&, std::remove_cvref_t<Arguments>...>>;

public:
    explicit ProcedureBodyOf(Function function) : function_(std::move(function)) {}

    Future<void> serve(Reader arguments, Writer& result) override {
        auto values = arguments.read<Values>();
        arguments.require_end();
        if constexpr (is_coroutine) {
            return await(std::move(values), result);
        } else if constexpr (std::is_void_v<Result>) {
            std::apply(function_, std::move(values));
            return {};
        } else {
            write(result, std::apply(function_, std::move(values)));
            return {};
        }
    }

private:
    template <class Value = Result>
    static void write(Writer& result, const std::type_identity_t<Value>& value) {
        result.write(value);
    }

    /// This coroutine's frame keeps the arguments alive, so the function may take them by reference.
    Future<void> await(Values values, Writer& result) {
        auto started = std::apply(function_, std::move(values));
        if constexpr (std::is_void_v<Result>) {
            co_await started;
        } else {
            const Result value = co_await started;
            write(result, value);
        }
    }

    Function function_;
};

/// Decodes a reply, and stores it in the state of the caller's future.
using AnswerReader = void (*)(FutureState& state, Reader answer);

template <class Result>
void read_answer([[maybe_unused]] FutureState& state, Reader answer) {
    if constexpr (!std::is_void_v<Result>) static_cast<ResultState<Result>&>(state).store(answer.read<Result>());
    answer.require_end();
}

}  // namespace tenon::detail
