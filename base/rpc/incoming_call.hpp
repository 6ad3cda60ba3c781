#pragma once

#include "base/rpc/rpc_handler.hpp"
#include "base/rpc/rpc_header.hpp"

#include <memory>
#include <vector>

namespace tenon::base {

class RpcEngine;

/// An RPC that has arrived. It is the task that runs the procedure and sends the reply.
class IncomingCall final : public detail::FutureState {
public:
    /// `caller` is a rank of the world. No Future refers to the new task, so it holds only the producer's reference.
    static IncomingCall& make(RpcEngine& rpc_engine, std::shared_ptr<RpcHandler> handler, int caller,
                              const RpcHeader& header, std::vector<std::byte> arguments);

    [[nodiscard]] RpcHandler& handler() const { return *handler_; }
    [[nodiscard]] const RpcHeader& header() const { return header_; }

private:
    IncomingCall(RpcEngine& rpc_engine, std::shared_ptr<RpcHandler> handler, int caller, const RpcHeader& header,
                 std::vector<std::byte> arguments);

    ~IncomingCall() override { note_begun(); }

    void note_begun() noexcept;
    void execute() override;
    void give_up(std::exception_ptr error, bool is_cancelled) noexcept override;

    /// For a procedure that is a coroutine: sends the reply once `served` is ready. `self` keeps this object alive
    /// until then.
    Future<void> end_after(Future<void> served, detail::StateReference self);
    void end(const std::exception_ptr& error) noexcept;

    RpcEngine& rpc_engine_;
    std::shared_ptr<RpcHandler> handler_;
    int caller_;
    RpcHeader header_;
    std::vector<std::byte> arguments_;
    std::shared_ptr<detail::ProcedureBody> body_;  // while it runs
    Writer result_;
    std::size_t load_;  // what it adds to the load of the calls' mailbox, until it begins
};

/// The error text for a call whose procedure does not exist at the callee.
inline constexpr const char* procedure_is_gone =
    "it was destroyed there, or the Runtime was, before the call began. Call drain() first, or pass a barrier once all "
    "ranks have their answers";

}  // namespace tenon::base
