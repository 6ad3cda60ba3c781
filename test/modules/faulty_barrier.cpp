// A dissemination barrier with a planted fault: FAULT_short has one round too few, and FAULT_mute forgets one signal.
#include "components/barrier/dissemination/schedule.hpp"

#include <tenon/mca/barrier.hpp>

namespace {

using tenon::mca::Host;
using tenon::mca::Team;

class Barrier {
public:
    static tenon::mca::Offer query(Host /*host*/, const tenon_team_shape& /*shape*/) { return {.flag_count = 32}; }

    Barrier(Host /*host*/, Team team) : team_(team), rounds_(tenon::dissemination::schedule(team.size(), 1)) {
#ifdef FAULT_short
        if (!rounds_.empty()) rounds_.pop_back();
#endif
    }

    bool start(std::uint64_t number) {
        number_ = number;
        round_ = 0;
        signal();
        return test();
    }

    bool test() {
        for (; round_ < rounds_.size(); ++round_, signal()) {
            if (team_.read(round_) < number_) return false;
        }
        return true;
    }

private:
    void signal() const {
#ifdef FAULT_mute
        if (team_.rank() == 0 && round_ + 1 == rounds_.size()) return;
#endif
        if (round_ < rounds_.size()) team_.signal(team_.wrap(team_.rank() + rounds_[round_].front()), round_, number_);
    }

    Team team_;
    std::vector<std::vector<int>> rounds_;
    std::uint64_t number_ = 0;
    std::uint32_t round_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::barrier<Barrier>({.name = NAME, .version = "1", .description = "A faulty barrier"}))
