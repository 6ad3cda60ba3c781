#include "base/rpc/incoming_call.hpp"

#include "base/rpc/rpc_engine.hpp"
#include "base/tasks/override.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/error.hpp>

namespace tenon::base {

IncomingCall& IncomingCall::make(RpcEngine& exchange, std::shared_ptr<RpcHandler> service, int caller,
                                 const RpcHeader& header, std::vector<std::byte> arguments) {
    auto* const errand = new IncomingCall(exchange, std::move(service), caller, header, std::move(arguments));
    errand->release();
    return *errand;  // NOLINT(clang-analyzer-cplusplus.NewDelete): that was the first of two references
}

IncomingCall::IncomingCall(RpcEngine& exchange, std::shared_ptr<RpcHandler> service, int caller,
                           const RpcHeader& header, std::vector<std::byte> arguments)
    : rpc_engine_(exchange),
      service_(std::move(service)),
      caller_(caller),
      header_(header),
      arguments_(std::move(arguments)) {}

void IncomingCall::execute() {
    body_ = service_->enter();
    if (!body_) throw Error(procedure_is_gone);
    const auto serve = [this] {
        const utils::AtScopeExit left([this] { service_->leave(); });
        const Override exclusive(this_thread.is_exclusive, this_thread.is_exclusive || service_->is_serial);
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
    try {
        co_await served;
    } catch (...) {
        error = std::current_exception();
    }
    end(error);
}

void IncomingCall::end(const std::exception_ptr& error) noexcept {
    body_.reset();
    rpc_engine_.answer(caller_, header_.slot, result_, error);
    rpc_engine_.note_end(*service_);
}

}  // namespace tenon::base
