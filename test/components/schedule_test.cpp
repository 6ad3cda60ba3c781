#include "components/barrier/dissemination/schedule.hpp"

#include <gtest/gtest.h>

#include <set>

namespace tenon::dissemination {
namespace {

TEST(DisseminationSchedule, NewsOfARankReachesAllInTheFewestRounds) {
    for (int radix = 1; radix <= 8; ++radix) {
        for (int ranks = 1; ranks <= 130; ++ranks) {
            std::set<int> informed = {0};
            std::size_t before_last_round = 0;
            for (const std::vector<int>& round : schedule(ranks, radix)) {
                EXPECT_LE(round.size(), static_cast<std::size_t>(radix));
                before_last_round = informed.size();
                for (const int rank : std::set(informed)) {
                    for (const int distance : round) informed.insert((rank + distance) % ranks);
                }
            }
            EXPECT_EQ(informed.size(), static_cast<std::size_t>(ranks)) << ranks << " ranks, radix " << radix;
            EXPECT_LT(before_last_round, informed.size()) << ranks << " ranks, radix " << radix;
        }
    }
}

}  // namespace
}  // namespace tenon::dissemination
