#pragma once

#include "base/rpc/pending_calls.hpp"

#include <exception>
#include <memory>
#include <typeinfo>

namespace tenon::base {

class TeamDispatcher;
class TeamHold;
class TeamState;

/// Collective. Returns the new procedure's id. Throws UsageError, on every rank, if their signatures differ.
std::uint64_t agree_on_procedure(TeamState& team, TeamDispatcher& team_dispatcher, const std::type_info& signature);

/// The procedure behind a Procedure<Signature>, from the program's side.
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
    std::shared_ptr<RpcHandler> service_;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace tenon::base
