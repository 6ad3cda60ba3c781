// broadcast_object, gather_object and allgather_object. A Codec is the program's code, so it runs between the steps,
// and never under the team's lock. Each call takes these steps:
//
//     1. The ranks that give an object encode it.
//     2. A control allreduce compares the calls, and sums the sizes. The ranks that get objects make room for them.
//     3. A control allreduce tells all ranks whether one has failed so far.
//     4. The sizes move, except in a broadcast, and then the bytes, by the collectives on buffers.
//     5. The ranks that get objects decode them, and step 3 is repeated.
#include <tenon/collectives.hpp>

#include "base/api/team_hold.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/team/data_call.hpp"
#include "base/team/rooted_unequal_call.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <vector>

namespace tenon {
namespace {

class ObjectCollective {
public:
    ObjectCollective(const base::TeamHold& hold, const detail::ObjectRequest& request, const base::Call& call)
        : hold_(hold), team_(hold.team()), request_(request), call_(call) {}

    void run() {
        const bool is_broadcast = request_.operation == TENON_COLL_BROADCAST;
        const bool is_root = team_.rank() == request_.root;
        const bool receives = is_broadcast ? !is_root : is_root || request_.operation == TENON_COLL_ALLGATHER;

        Writer writer;
        if (!is_broadcast || is_root) attempt([&] { request_.encode(writer); });
        const std::span<const std::byte> own = writer.bytes();
        const std::size_t total = team_.allreduce_sum(std::array<std::uint64_t, 1>{own.size()}, call_)[0];
        std::vector<std::byte> received;
        std::vector<std::size_t> sizes;
        if (receives) {
            attempt([&] {
                received.resize(total);
                sizes.resize(is_broadcast ? 1 : static_cast<std::size_t>(team_.size()), total);
            });
        }
        throw_if_any_rank_failed();

        if (is_broadcast) {
            // A broadcast only reads the root's buffer.
            const std::span data = is_root ? std::span(const_cast<std::byte*>(own.data()), total) : std::span(received);
            step(base::DataCall(team_, detail::Request(TENON_COLL_BROADCAST, data, data, request_.root)));
        } else {
            gather(own, received, sizes);
        }
        attempt([&] { decode(received, sizes); });
        throw_if_any_rank_failed();
    }

private:
    /// Keeps the first exception for `throw_if_any_rank_failed`.
    template <class Action>
    void attempt(Action action) {
        try {
            if (!error_) action();
        } catch (...) {
            error_ = std::current_exception();
        }
    }

    /// A rank that has failed throws its own exception, and the others that of the lowest such rank, as an Error.
    void throw_if_any_rank_failed() {
        const auto from_end = static_cast<std::uint64_t>(error_ ? team_.size() - team_.rank() : 0);
        const int lowest = team_.size() - static_cast<int>(team_.allreduce_max(std::array{from_end}, call_)[0]);
        if (lowest == team_.size()) return;
        const std::string reason = team_.bcast_string(error_ ? base::message_of(error_) : "", lowest);
        if (error_) std::rethrow_exception(error_);
        throw Error(fmt::format("{} has failed on {}: {}", call_.name.text, team_.group().name_of(lowest), reason));
    }

    template <class Work>
    void step(Work work) {
        team_.coll_queue().run(work, base::Activity::collective);
    }

    void gather(std::span<const std::byte> own, std::span<std::byte> received, std::span<std::size_t> sizes) {
        const std::array own_size = {own.size()};
        step(base::DataCall(team_, detail::Request(request_.operation, own_size, sizes, request_.root)));
        if (request_.operation == TENON_COLL_ALLGATHER) {
            step(base::DataCall(team_, detail::Request(TENON_COLL_ALLGATHERV, own, received).counting({}, sizes)));
        } else {
            const detail::UnequalRequest request(TENON_COLL_GATHER, own, {}, {}, received, sizes, {}, request_.root);
            step(base::RootedUnequalCall(team_, request, hold_.job().configuration().catalog().runtime_meter()));
        }
    }

    void decode(std::span<const std::byte> received, std::span<const std::size_t> sizes) const {
        Reader all(received);
        for (const std::size_t size : sizes) {
            Reader one(all.read_bytes(size));
            request_.decode(one);
            one.require_end();
        }
    }

    const base::TeamHold& hold_;
    base::TeamState& team_;
    const detail::ObjectRequest& request_;
    const base::Call& call_;
    std::exception_ptr error_;
};

}  // namespace

void Collectives::run(const detail::ObjectRequest& request) const {
    base::TeamState& team = state();
    const bool has_root = framework::has_root(request.operation);
    const char* const name = request.operation == TENON_COLL_BROADCAST ? "broadcast_object"
                             : has_root                                ? "gather_object"
                                                                       : "allgather_object";
    std::exception_ptr error;
    try {
        if (has_root) base::check_rank(request.root, team.size());
    } catch (const UsageError&) {
        error = std::current_exception();
    }
    if (error) team.refuse(name, error);
    {
        const base::TeamState::CallGuard guard(team, name);
        const base::Call call{.name = name,
                              .root = has_root ? request.root : base::Call::rootless,
                              .digest = utils::mix(0, request.type.name())};
        ObjectCollective(*hold_, request, call).run();
    }
    team.engine().rethrow_deferred();
}

}  // namespace tenon
