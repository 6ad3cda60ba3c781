#include "base/rpc/incoming_call.hpp"

#include "base/rpc/rpc_engine.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/override.hpp"

#include <tenon/error.hpp>

namespace tenon::base {

IncomingCall& IncomingCall::make(RpcEngine& rpc_engine, std::shared_ptr<RpcHandler> handler, int caller,
                                 const RpcHeader& header, std::vector<std::byte> arguments) {
    auto* const incoming = new IncomingCall(rpc_engine, std::move(handler), caller, header, std::move(arguments));
    incoming->release();
    return *incoming;  // NOLINT(clang-analyzer-cplusplus.NewDelete): that was the first of two references
}

IncomingCall::IncomingCall(RpcEngine& rpc_engine, std::shared_ptr<RpcHandler> handler, int caller,
                           const RpcHeader& header, std::vector<std::byte> arguments)
    : rpc_engine_(rpc_engine),
      handler_(std::move(handler)),
      caller_(caller),
      header_(header),
      arguments_(std::move(arguments)),
      load_(sizeof(IncomingCall) + arguments_.capacity()) {
    rpc_engine.flow_control().add_call(load_);
}

void IncomingCall::note_begun() noexcept {
    if (load_ != 0) rpc_engine_.flow_control().remove_call(std::exchange(load_, 0));
}

void IncomingCall::execute() {
    note_begun();
    const utils::Override relay(this_thread.relay, &rpc_engine_.flow_control());
    body_ = handler_->enter();
    if (!body_) throw Error(procedure_is_gone);
    const auto serve = [this] {
        const utils::AtScopeExit left([this] { handler_->leave(); });
        const utils::Override inside(this_thread.procedure, handler_.get());
        return body_->serve(Reader(arguments_), result_);
    };
    Future<void> served = serve();
    if (!served.valid()) return end(nullptr);
    retain();
    std::ignore = end_after(std::move(served), detail::StateReference(this));
}

void IncomingCall::give_up(std::exception_ptr error, bool /*is_cancelled*/) noexcept { end(error); }

Future<void> IncomingCall::end_after(Future<void> served, detail::StateReference /*self*/) {
    std::exception_ptr error;
    rpc_engine_.count_suspended(1);
    try {
        co_await served;
    } catch (...) {
        error = std::current_exception();
    }
    rpc_engine_.count_suspended(-1);
    end(error);
}

void IncomingCall::end(const std::exception_ptr& error) noexcept {
    body_.reset();
    handler_->release_writes();
    rpc_engine_.send_reply(caller_, header_.slot, result_, error);
    rpc_engine_.note_end(*handler_);
}

}  // namespace tenon::base
