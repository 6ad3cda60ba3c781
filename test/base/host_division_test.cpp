#include "base/node/host_division.hpp"

#include "test/support/expectations.hpp"

#include <sys/wait.h>

#include <csignal>

namespace tenon::test {
namespace {

std::string files_used_by(const std::vector<base::FileChoice>& choices) {
    std::string kinds;
    for (const base::FileChoice& one : choices) kinds += base::uses_memfd(one, choices) ? 'm' : 'f';
    return kinds;
}

TEST(HostDivision, RanksPreferTheMemfdButTakeTheNamedFileToStayTogether) {
    EXPECT_EQ(files_used_by({{0, true, true}, {0, true, false}}), "mm");
    EXPECT_EQ(files_used_by({{0, true, true}, {0, false, true}, {2, true, true}}), "ffm");
    EXPECT_EQ(files_used_by({{0, true, true}, {0, false, true}, {0, true, false}}), "ffm");
}

TEST(HostBarrier, ItWaitsForARankUntilThatArrivesEvenIfAChildKeepsTheSocket) {
    base::HostBarrier early;
    base::HostBarrier late;
    late.add(early.open());
    early.add(late.open());
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) ::_exit(::pause());

    int checks = 0;
    early.arrive_and_wait(std::chrono::minutes(1), [&] {
        if (++checks == 3) late.arrive_and_wait(std::chrono::minutes(1), [&] { return ++checks != 0; });
        return checks > 3;
    });
    EXPECT_EQ(checks, 3);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace tenon::test
