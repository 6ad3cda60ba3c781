// Recursive doubling, recursive halving and binomial trees: the fewest rounds, on any transport.
#include "components/coll/doubling/algorithms.hpp"
#include "components/common/coll_runner.hpp"

#include <algorithm>
#include <array>

namespace tenon::doubling {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "halving_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "8K",
                    .help = "Above this size an allreduce is a reduce-scatter and an allgather, which take twice the "
                            "rounds and move fewer bytes. Two ranks save only arithmetic that way, so for them it is "
                            "eight times this on a node, and 32 times across a network."},
};

class Coll : public common::CollRunner {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& /*shape*/) { return {.priority = 30}; }

    Coll(mca::Host host, mca::Team team)
        : team_(team), halving_size_(static_cast<std::size_t>(host.parameter("halving_size").integer)) {
        const std::size_t factor = team.size() != 2 ? 1 : team.shape().mapped != 0 ? 8 : 32;
        halving_size_ = factor * std::min(halving_size_, SIZE_MAX / factor);
    }

    bool start(mca::Call call) { return launch(coroutine_for({team_, call, scratch()})); }

private:
    PolledCoroutine coroutine_for(const Context& context) const {
        switch (context.call->operation) {
            case TENON_COLL_BROADCAST: return broadcast(context);
            case TENON_COLL_REDUCE: return reduce(context);
            case TENON_COLL_ALLREDUCE:
                return context.call->size > halving_size_ ? allreduce_by_halving(context)
                                                          : allreduce_by_doubling(context);
            case TENON_COLL_REDUCE_SCATTER: return reduce_scatter(context);
            case TENON_COLL_GATHER: return gather(context);
            case TENON_COLL_SCATTER: return scatter(context);
            case TENON_COLL_ALLGATHER:
            case TENON_COLL_ALLGATHERV: return allgather(context);
            case TENON_COLL_ALLTOALL: return alltoall(context);
            case TENON_COLL_ALLTOALLV: return alltoallv(context);
            default: return scan(context);
        }
    }

    mca::Team team_;
    std::size_t halving_size_;
};

}  // namespace
}  // namespace tenon::doubling

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::doubling::Coll>({
    .name = "doubling",
    .version = PACKAGE_VERSION,
    .description = "Recursive doubling, halving and binomial trees, in the fewest rounds",
    .parameters = tenon::doubling::parameters,
}))
