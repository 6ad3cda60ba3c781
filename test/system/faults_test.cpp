// Ranks that are killed at random moments. FAULT_RUNS is the number of jobs for each transport, and FAULT_SEED their
// seed. With FAULT_HOSTS, the ranks are on those hosts.
#include "test/support/command.hpp"

#include <array>
#include <random>

namespace tenon::test {
namespace {

std::string setting(const char* name, const char* usual) {
    const char* const value = std::getenv(name);
    return value == nullptr ? usual : value;
}

long milliseconds_now() {
    return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Returns the rest of each line that begins with `start`.
Words lines_after(const std::string& start, const std::string& text) {
    Words found;
    for (const std::string& line : lines_of(text)) {
        if (line.starts_with(start)) found.push_back(line.substr(start.size()));
    }
    return found;
}

class Faults : public CommandTest, public testing::WithParamInterface<std::string> {
protected:
    struct Fault {
        std::string phase;
        int ranks;
        int victim;
        long microseconds;
        bool keeps_going;
    };

    void SetUp() override {
        if (!std::filesystem::exists(built::components + "/tenon_transport_" + GetParam() + ".so"))
            GTEST_SKIP() << "it is not built";
        environment["TENON_MCA_transport"] = hosts.empty() ? GetParam() : "shm," + GetParam();
        environment["FI_PROVIDER"] = "tcp";
        environment["UCX_TLS"] = "tcp";
        for (const auto& [name, value] : utils::read_environment()) {
            if (!hosts.empty() && (name.starts_with("OMPI_MCA_") || name.starts_with("SLURM_")))
                environment[name] = value;
        }
    }

    [[nodiscard]] Fault draw(std::mt19937& random, int round) const {
        constexpr std::array phases = {"start-up", "barrier",  "allreduce", "drain",
                                       "call",     "exchange", "suspend",   "shutdown"};
        const std::string phase = phases.at(static_cast<std::size_t>(round) % phases.size());
        const auto below = [&](long limit) { return std::uniform_int_distribution<long>(0, limit - 1)(random); };
        const long start_up = GetParam() == "ofi" ? 900'000 : GetParam() == "ucx" || !hosts.empty() ? 120'000 : 25'000;
        const long longest = phase == "start-up" ? start_up : phase == "shutdown" ? 200L << below(6) : 50'000;
        const bool may_keep_going = hosts.empty() || (phase != "start-up" && !environment.contains("SLURM_JOB_ID"));
        const long ranks = 3 + below(3);
        return {phase, static_cast<int>(ranks), static_cast<int>(below(ranks)), below(longest),
                below(2) == 0 && may_keep_going};
    }

    /// On several hosts, `tenon run` hands the job to another launcher. To keep that launcher from ending the job at
    /// once, a shell around each rank hides the rank's death for two seconds.
    [[nodiscard]] Words launcher_for(const Fault& fault) const {
        if (hosts.empty()) return job(fault.ranks, fault.keeps_going ? Words{"--keep-going"} : Words{});
        const Words hiding = {"sh", "-c", R"("$@" && exit; sleep 2; exit 1)", "sh"};
        return job(fault.ranks, {"--hosts", hosts, "-x", "LD_LIBRARY_PATH"}) + (fault.keeps_going ? hiding : Words{});
    }

    void inject(const Fault& fault) const {
        const std::string victim = std::to_string(fault.victim);
        const Result result = run(launcher_for(fault) + Words{built::scenario, "churn", fault.phase, victim,
                                                              std::to_string(fault.microseconds)});
        const long end = milliseconds_now();
        SCOPED_TRACE(testing::Message() << "rank " << victim << " of " << fault.ranks << " dies " << fault.microseconds
                                        << " us into " << fault.phase
                                        << (fault.keeps_going ? ", and the job keeps going" : "") << ": " << result);
        const Words death = lines_after("dies at ", result.output);
        ASSERT_EQ(death.size(), 1U);
        EXPECT_LT(end - std::stol(death.front()), hosts.empty() && !is_sanitized ? 2000 : 10'000);
        EXPECT_THAT(lines_after("WRONG ", result.output), testing::IsEmpty());
        for (const std::string& process : lines_after("process ", result.output))
            EXPECT_TRUE(eventually([&] { return has_ended(std::stoi(process)); }));
        EXPECT_TRUE(std::filesystem::is_empty(environment.at("TMPDIR")));

        // On several hosts, the other launcher may kill the surviving ranks before they notice the victim's death.
        // PeerFailed may then name one of those ranks instead of the victim.
        const Words told = lines_after("PeerFailed ", result.output);
        EXPECT_NE(result.status, 0);
        if (!hosts.empty() && !fault.keeps_going) return;
        EXPECT_THAT(told, testing::Each(testing::StartsWith(victim + " at ")));
        EXPECT_THAT(lines_after("error: ", result.output), testing::IsEmpty());
        // UCX 1.13 itself aborts a rank whose peer dies in the middle of their handshake.
        const bool has_ucx_aborted = result.errors.find("Assertion `(req->send.wireup.type ==") != std::string::npos;
        if (fault.keeps_going && fault.phase != "shutdown" && !has_ucx_aborted) {
            EXPECT_EQ(std::ssize(told), fault.ranks - 1);
        }
        if (hosts.empty()) {
            EXPECT_THAT(result, exits(137, testing::_, says("rank " + victim + " was killed by signal 9")));
        }
    }

    const std::string hosts = setting("FAULT_HOSTS", "");
};

INSTANTIATE_TEST_SUITE_P(, Faults, testing::Values("shm", "tcp", "ofi", "ucx"),
                         [](const auto& one) { return one.param; });

TEST_P(Faults, ADeathAtAnyMomentEndsTheJobInTimeAndLeavesNothing) {
    std::mt19937 random(std::stoul(setting("FAULT_SEED", "6")));
    for (int round = 0; round < std::stoi(setting("FAULT_RUNS", "8")); ++round) inject(draw(random, round));
}

using StuckPmix = CommandTest;

TEST_F(StuckPmix, AFailedJobStillEndsInTimeWithItsStatusAndLeavesNothing) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer must be loaded first";
    environment["LD_PRELOAD"] = built::tests + "/stuck_pmix.so";
    const Result result = scenario(3, {"churn", "barrier", "1", "1000"}, {"--keep-going"});
    const long end = milliseconds_now();
    EXPECT_THAT(result, exits(137, testing::_, says("rank 1 was killed by signal 9")));
    const Words death = lines_after("dies at ", result.output);
    ASSERT_EQ(death.size(), 1U);
    EXPECT_LT(end - std::stol(death.front()), 2000);
    EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(environment.at("TMPDIR")); }));
}

}  // namespace
}  // namespace tenon::test
