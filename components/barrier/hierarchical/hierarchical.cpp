// The hierarchical barrier: ranks signal the leader of their node or package, the leaders run another barrier among
// themselves, and each leader releases its own group. The first and last steps are in shared memory, so only the
// leaders use the network.
#include <tenon/mca/barrier.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace tenon::hierarchical {
namespace {

constexpr std::array parameters = {
    mca::grouping_parameter,
    mca::largest_group_parameter,
    tenon_parameter{.name = "leaders",
                    .type = TENON_PARAMETER_LIST,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "",
                    .help = "The barrier among the groups' leaders: components to prefer (a,b) or to exclude (^a,b)."},
};

// Member i of a group signals its arrival in flag i of its leader. The leader releases each member through that
// member's flag 0.
class Barrier {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& shape) {
        mca::Offer offer = mca::grouped_offer(host);
        offer.priority = shape.nodes > 1 && shape.ranks_per_node > 1 ? 70 : 1;
        offer.flag_count = static_cast<std::uint32_t>(shape.ranks_per_node);
        offer.children[TENON_CHILD_LEADERS] = "leaders";
        return offer;
    }

    Barrier(mca::Host /*host*/, mca::Team team) : team_(team), leaders_(team.child(TENON_CHILD_LEADERS)) {
        for (int rank = 0; rank < team.size(); ++rank) {
            if (rank == team.rank()) index_in_group_ = static_cast<std::uint32_t>(group_.size());
            if (team.group_of(rank) == team.group_of(team.rank())) group_.push_back(rank);
        }
    }

    bool start(std::uint64_t number) {
        number_ = number;
        arrived_ = 1;
        leaders_have_begun_ = false;
        if (!leaders_) team_.signal(group_.front(), index_in_group_, number);
        return test();
    }

    bool test() {
        if (!leaders_) return team_.read(0) >= number_;
        for (; arrived_ < group_.size(); ++arrived_) {
            if (team_.read(arrived_) < number_) return false;
        }
        if (!(std::exchange(leaders_have_begun_, true) ? leaders_.test() : leaders_.start())) return false;
        for (std::size_t member = 1; member < group_.size(); ++member) team_.signal(group_[member], 0, number_);
        return true;
    }

    /// The leaders' barrier counts as one round.
    [[nodiscard]] std::uint32_t round() const noexcept {
        if (!leaders_) return 3;
        return leaders_have_begun_ ? 2 : 1;
    }

private:
    mca::Team team_;
    mca::Child leaders_;      // empty unless this rank is a leader
    std::vector<int> group_;  // the ranks of this rank's group, leader first
    std::uint32_t index_in_group_ = 0;
    std::uint64_t number_ = 0;
    std::uint32_t arrived_ = 0;
    bool leaders_have_begun_ = false;
};

}  // namespace
}  // namespace tenon::hierarchical

TENON_EXPORT_COMPONENT(tenon::mca::barrier<tenon::hierarchical::Barrier>({
    .name = "hierarchical",
    .version = PACKAGE_VERSION,
    .description = "Shared memory inside a node or package, and another barrier among their leaders",
    .parameters = tenon::hierarchical::parameters,
}))
