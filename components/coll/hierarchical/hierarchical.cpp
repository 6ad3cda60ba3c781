// Collectives in two levels: inside each node or package, and among their leaders. Only the leaders use the network.
// Operations that would gain nothing from two levels go to the `flat` child component, which spans the whole team.
#include "components/common/coll_runner.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::hierarchical {
namespace {

using utils::PolledCoroutine;

constexpr tenon_parameter child_parameter(const char* name, const char* help) {
    return {.name = name,
            .type = TENON_PARAMETER_LIST,
            .flags = TENON_PARAMETER_UNIFORM,
            .default_value = "",
            .help = help};
}

constexpr std::array parameters = {
    mca::grouping_parameter,
    mca::largest_group_parameter,
    child_parameter("group", "What runs inside a group: components to prefer (a,b) or to exclude (^a,b)."),
    child_parameter("leaders", "What runs among the groups' leaders, as a list of coll components."),
    child_parameter("flat", "What runs the operations that have no two-level form, as a list of coll components."),
};

class Coll : public common::CollRunner {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& shape) {
        mca::Offer offer = mca::grouped_offer(host);
        offer.priority = shape.nodes > 1 && shape.ranks_per_node > 1 ? 70 : 1;
        offer.children[TENON_CHILD_GROUP] = "group";
        offer.children[TENON_CHILD_LEADERS] = "leaders";
        offer.children[TENON_CHILD_FLAT] = "flat";
        return offer;
    }

    static int priority_for(mca::Host /*host*/, const tenon_team_shape& shape, std::uint32_t operation,
                            std::size_t /*size*/) noexcept {
        const bool has_levels = operation == TENON_COLL_BROADCAST || operation == TENON_COLL_REDUCE ||
                                operation == TENON_COLL_ALLREDUCE || operation == TENON_COLL_ALLGATHER;
        return has_levels && shape.nodes > 1 && shape.ranks_per_node > 1 ? 70 : 1;
    }

    Coll(mca::Host /*host*/, mca::Team team)
        : team_(team),
          group_(team.child(TENON_CHILD_GROUP)),
          leaders_(team.child(TENON_CHILD_LEADERS)),
          flat_(team.child(TENON_CHILD_FLAT)) {
        for (int rank = 0; rank < team.size(); ++rank) {
            if (team.group_of(rank) == team.group_of(team.rank())) members_.push_back(rank);
            if (rank > 0 && team.group_of(rank) < team.group_of(rank - 1)) groups_are_contiguous_ = false;
        }
    }

    bool start(mca::Call call) {
        call_ = call;
        return launch(begin());
    }

private:
    PolledCoroutine begin() {
        switch (call_->operation) {
            case TENON_COLL_BROADCAST: return broadcast();
            case TENON_COLL_REDUCE: return reduce();
            case TENON_COLL_ALLREDUCE: return allreduce();
            default:
                return call_->operation == TENON_COLL_ALLGATHER && groups_are_contiguous_ ? allgather()
                                                                                          : run(flat_, *call_);
        }
    }

    static PolledCoroutine run(mca::Child child, tenon_coll_call call) {
        if (!child.start(&call)) co_await child;
    }

    /// A copy of the current call with another operation, buffers and root, to hand to a child component.
    [[nodiscard]] tenon_coll_call derived_call(std::uint32_t operation, std::span<const std::byte> input,
                                               std::byte* output, int root = 0) const {
        tenon_coll_call call = *call_;
        call.operation = operation;
        call.input = input.data();
        call.output = output;
        call.size = input.size();
        call.root = root;
        if (operation != TENON_COLL_REDUCE && operation != TENON_COLL_ALLREDUCE) call.combine = nullptr;
        return call;
    }

    PolledCoroutine broadcast_in(mca::Child child, std::span<std::byte> data, int root) const {
        return run(child, derived_call(TENON_COLL_BROADCAST, data, data.data(), root));
    }

    // The root's index in this rank's group, or -1 if the root is in another group. The leader has index 0.
    [[nodiscard]] int root_in_group() const {
        const auto found = std::ranges::find(members_, call_->root);
        return found == members_.end() ? -1 : static_cast<int>(found - members_.begin());
    }

    PolledCoroutine broadcast() {
        const int root = root_in_group();
        if (root > 0) co_await broadcast_in(group_, call_.output(), root);
        if (leaders_) co_await broadcast_in(leaders_, call_.output(), team_.group_of(call_->root));
        if (root <= 0) co_await broadcast_in(group_, call_.output(), 0);
    }

    PolledCoroutine reduce() {
        const bool is_root = team_.rank() == call_->root;
        const std::span<std::byte> sums = is_root ? call_.output() : scratch().take(leaders_ ? call_->size : 0);
        co_await run(group_, derived_call(TENON_COLL_REDUCE, call_.input(), sums.data()));
        if (leaders_)
            co_await run(leaders_, derived_call(TENON_COLL_REDUCE, sums, sums.data(), team_.group_of(call_->root)));
        if (leaders_ && root_in_group() > 0) co_await team_.send(call_->root, sums);
        if (is_root && !leaders_) co_await team_.receive(members_.front(), sums);
    }

    PolledCoroutine allreduce() {
        const std::span<std::byte> sums = call_.output();
        co_await run(group_, derived_call(TENON_COLL_REDUCE, call_.input(), sums.data()));
        if (leaders_) co_await run(leaders_, derived_call(TENON_COLL_ALLREDUCE, sums, sums.data()));
        co_await broadcast_in(group_, sums, 0);
    }

    PolledCoroutine allgather() {
        const std::span<std::byte> of_group = call_.output(members_.front(), group_.size());
        co_await run(group_, derived_call(TENON_COLL_GATHER, call_.input(), of_group.data()));
        if (leaders_) {
            std::vector<std::size_t> offsets(static_cast<std::size_t>(leaders_.size()) + 1);
            for (int rank = 0; rank < team_.size(); ++rank) {
                offsets[static_cast<std::size_t>(team_.group_of(rank)) + 1] = call_.output(0, rank + 1).size();
            }
            tenon_coll_call call = derived_call(TENON_COLL_ALLGATHERV, of_group, call_.output().data());
            call.output_offsets = offsets.data();
            co_await run(leaders_, call);
        }
        co_await broadcast_in(group_, call_.output(0, team_.size()), 0);
    }

    mca::Team team_;
    mca::Child group_;
    mca::Child leaders_;  // empty unless this rank is a leader
    mca::Child flat_;
    std::vector<int> members_;  // the ranks of this rank's group, leader first
    bool groups_are_contiguous_ = true;
    mca::Call call_;
};

}  // namespace
}  // namespace tenon::hierarchical

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::hierarchical::Coll>({
    .name = "hierarchical",
    .version = PACKAGE_VERSION,
    .description = "Inside each node or package, and among their leaders",
    .parameters = tenon::hierarchical::parameters,
}))
