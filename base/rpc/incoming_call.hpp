#pragma once

#include "base/rpc/rpc_handler.hpp"
#include "base/rpc/rpc_header.hpp"

#include <memory>
#include <vector>

namespace tenon::base {

class RpcEngine;

/// A call that has arrived, as the task that runs and answers it.
class IncomingCall final : public detail::FutureState {
public:
    /// `caller` is a rank of the world. Nobody holds a future of it, so it has only the producer's reference.
    static IncomingCall& make(RpcEngine& exchange, std::shared_ptr<RpcHandler> service, int caller,
                              const RpcHeader& header, std::vector<std::byte> arguments);

    [[nodiscard]] RpcHandler& service() const { return *service_; }
    [[nodiscard]] const RpcHeader& header() const { return header_; }

private:
    IncomingCall(RpcEngine& exchange, std::shared_ptr<RpcHandler> service, int caller, const RpcHeader& header,
                 std::vector<std::byte> arguments);

    void execute() override;
    void give_up(std::exception_ptr error, bool is_cancelled) noexcept override;
    Future<void> end_after(Future<void> served, detail::StateReference self);
    void end(const std::exception_ptr& error) noexcept;

    RpcEngine& rpc_engine_;
    std::shared_ptr<RpcHandler> service_;
    int caller_;
    RpcHeader header_;
    std::vector<std::byte> arguments_;
    std::shared_ptr<detail::ProcedureBody> body_;  // while it runs
    Writer result_;
};

inline constexpr const char* procedure_is_gone =
    "it was destroyed there, or the Runtime was, before the call began. Call drain() first, or pass a barrier once all "
    "ranks have their answers";

}  // namespace tenon::base
