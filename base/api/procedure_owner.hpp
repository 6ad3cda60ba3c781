#pragma once

#include "base/rpc/pending_calls.hpp"

#include <exception>
#include <memory>
#include <typeinfo>

namespace tenon::base {

class TeamDispatcher;
class TeamHold;
class TeamState;

/// Collective. Returns the id of a new procedure, which is the same on all ranks. Throws Disagreement on every rank if
/// the ranks' signatures differ.
std::uint64_t agree_on_procedure(TeamState& team, TeamDispatcher& team_dispatcher, const std::type_info& signature);

/// Implements the calls of a Procedure<Signature>, and keeps its RPC handler registered until the program drops its
/// last handle. The destructor waits for calls of the body that other threads are running.
class ProcedureOwner {
public:
    ProcedureOwner(std::shared_ptr<TeamHold> hold, std::uint64_t id, std::unique_ptr<detail::ProcedureBody> body,
                   bool one_at_a_time);
    ProcedureOwner(const ProcedureOwner&) = delete;
    ProcedureOwner& operator=(const ProcedureOwner&) = delete;
    ~ProcedureOwner();

    void call(int rank, Writer& arguments, detail::StateReference answer, detail::AnswerReader read) const;
    void drain() const;

private:
    std::shared_ptr<TeamHold> hold_;
    std::uint64_t serial_;
    std::shared_ptr<RpcHandler> handler_;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace tenon::base
