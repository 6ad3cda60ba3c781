#include "base/api/procedure_owner.hpp"

#include "base/api/team_hold.hpp"
#include "base/coll/arguments.hpp"
#include "base/progress/lost_errors.hpp"

#include <tenon/error.hpp>
#include <tenon/procedure.hpp>

#include <cxxabi.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>

namespace tenon {
namespace base {
namespace {

// During stack unwinding, the destructor waits only this long for running calls, so that a call that never returns
// cannot block the exception. The same goes for a mailbox's handler, during which no suspended call can resume.
constexpr std::chrono::seconds closing_timeout{1};

std::string readable(const std::type_info& type) {
    const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                      std::free);
    return name ? name.get() : type.name();
}

}  // namespace

std::uint64_t agree_on_procedure(TeamState& team, TeamDispatcher& team_dispatcher, const std::type_info& signature) {
    const std::uint64_t hash = utils::mix(0, signature.name());
    // One allreduce finds both the highest and the lowest hash, because the maximum of ~hash is ~(the minimum of hash).
    const auto [id, highest, inverse_of_lowest] = team.allreduce_max(
        std::array{team.rank() == 0 ? team_dispatcher.draw_id() : 0, hash, ~hash}, {.name = "procedure"});
    if (highest == ~inverse_of_lowest) return id;
    const std::string own = readable(signature);
    const std::string first = team.bcast_string(own, 0);
    const TeamState::RankError other = team.first_error(own == first ? "" : own).value_or(TeamState::RankError{0, own});
    throw Disagreement(fmt::format("the ranks of {} disagree on a procedure: rank 0 has {}, and rank {} has {}",
                                   team.name(), first, other.rank, other.reason));
}

ProcedureOwner::ProcedureOwner(std::shared_ptr<TeamHold> hold, std::uint64_t id,
                               std::unique_ptr<detail::ProcedureBody> body, bool one_at_a_time)
    : hold_(std::move(hold)),
      serial_(hold_->team().next_serial()),
      handler_(std::make_shared<RpcHandler>(id, hold_->team().team_epoch(), std::move(body), one_at_a_time)) {
    hold_->job().rpc_engine().add(handler_);
}

ProcedureOwner::~ProcedureOwner() {
    hold_->job().while_running([&] {
        using Clock = std::chrono::steady_clock;
        hold_->job().rpc_engine().remove(*handler_);
        const auto body = handler_->close();
        const bool is_unwinding = std::uncaught_exceptions() > exceptions_at_start_;
        const Clock::time_point deadline =
            is_unwinding || this_thread.in_handler ? Clock::now() + closing_timeout : Clock::time_point::max();
        const int own = this_thread.procedure == handler_.get() ? 1 : 0;
        hold_->job().engine().wait({Activity::closing},
                                   [&] { return handler_->running() == own || Clock::now() > deadline; });
    });
}

void ProcedureOwner::call(int rank, Writer& arguments, detail::StateReference answer, detail::AnswerReader read) const {
    const TeamState& team = hold_->team();
    team.engine().require_open("call");
    check_rank(rank, team.size());
    hold_->job().rpc_engine().call(rank, arguments, {std::move(answer), read, handler_});
}

// Uses the termination detection of MailboxOwner::drain, with the numbers of calls made and answered.
void ProcedureOwner::drain() const {
    TeamState& team = hold_->team();
    const TeamState::CallGuard guard(team, "drain");
    const Call call{.name = "drain of a procedure", .count = serial_};
    for (std::uint64_t answered_by_last_wave = ~std::uint64_t{0};;) {
        std::uint64_t own = 0;
        team.mailbox_table().flush_batches();
        team.engine().wait({Activity::drain}, [&] {
            own = handler_->answered;
            return own == handler_->made;
        });
        const auto [made, answered] = team.allreduce_sum(std::array{handler_->made.load(), own}, call);
        if (made == std::exchange(answered_by_last_wave, answered)) break;
    }
    handler_->acquire_writes();
    team.fence_epoch();
    team.engine().rethrow_deferred();
}

}  // namespace base

namespace detail {
namespace {

const base::ProcedureOwner& require_owner(const std::shared_ptr<base::ProcedureOwner>& owner) {
    if (!owner) throw UsageError("this Procedure is empty: it was moved from, or never made");
    return *owner;
}

}  // namespace

void ProcedureHandle::call(int rank, Writer& arguments, FutureState& answer, AnswerReader read) const {
    StateReference producer(&answer);
    require_owner(owner_).call(rank, arguments, std::move(producer), read);
}

void ProcedureHandle::drain() const { require_owner(owner_).drain(); }

}  // namespace detail
}  // namespace tenon
